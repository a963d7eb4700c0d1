// Package bind holds the model of a node and the rules that map ranks onto it.
// It does no I/O and reads no environment or clock, so every rank that gives
// it the same values reaches the same plan.
package bind

import (
	"errors"
	"fmt"
	"slices"
)

// A Node is one machine. Build its fields, then call Finish.
type Node struct {
	Name     string
	CPUModel string
	Memory   int64 // bytes; 0 if unknown
	Cores    []Core
	NUMA     []NUMANode
	GPUs     []Device  // each vendor's in the order of its runtime
	Adapters []Adapter // in PCI order; read only for those who use them
	Notes    []string  // what could not be read

	cpus   Set
	coreOf []int       // by CPU number; -1 if there is no such CPU
	numaAt map[int]int // NUMA id to position in NUMA
	socket map[int]int // NUMA id to the socket of its first core
}

// A Core is the hardware threads (CPUs) that share one execution unit.
type Core struct {
	CPUs   Set
	Socket int
	NUMA   int // NoNUMA if unknown
	L3     int
	Kind   CoreKind
}

// A CoreKind says why a core serves only after the ordinary ones.
type CoreKind string

// The kinds of core.
const (
	Ordinary   CoreKind = ""
	Efficiency CoreKind = "efficiency"
	Isolated   CoreKind = "isolated"  // the scheduler does not balance threads over these
	Assistant  CoreKind = "assistant" // A64FX keeps these for the system
)

// NoNUMA marks a core that no NUMA node lists.
const NoNUMA = -1

// A NUMANode may have no cores: GPU memory and HBM appear as such.
type NUMANode struct {
	ID        int
	Distances []int // to each entry of Node.NUMA; empty if unknown
	NoMemory  bool
	HBMOf     Set // the nodes whose cores this one serves as fast memory
}

// Finish checks the node, puts its cores in tree order and numbers its sockets
// and L3 groups densely. At each level the lowest CPU number comes first, as
// in hwloc's logical order.
func (n *Node) Finish() error {
	if err := n.checkCores(); err != nil {
		return err
	}
	if len(n.GPUs) > GPUCeiling.Max {
		return GPUCeiling.Refuse(Count(len(n.GPUs), "GPU"))
	}
	slices.SortFunc(n.Cores, func(a, b Core) int { return a.CPUs[0] - b.CPUs[0] })
	cores, l3 := make([]Core, 0, len(n.Cores)), 0
	for socket, inSocket := range GroupBy(n.Cores, func(c Core) int { return c.Socket }) {
		for _, inNUMA := range GroupBy(inSocket, func(c Core) int { return c.NUMA }) {
			for _, inL3 := range GroupBy(inNUMA, func(c Core) int { return c.L3 }) {
				for _, core := range inL3 {
					core.Socket, core.L3 = socket, l3
					cores = append(cores, core)
				}
				l3++
			}
		}
	}
	n.Cores = cores
	n.coreOf = slices.Repeat([]int{-1}, n.cpus[len(n.cpus)-1]+1)
	for i, core := range n.Cores {
		for _, cpu := range core.CPUs {
			n.coreOf[cpu] = i
		}
	}
	return n.indexNUMA()
}

func (n *Node) checkCores() error {
	cpus := make([]int, 0, sum(n.Cores, func(c Core) int { return len(c.CPUs) }))
	for _, core := range n.Cores {
		if len(core.CPUs) == 0 {
			return errors.New("a core has no CPUs")
		}
		cpus = append(cpus, core.CPUs...)
	}
	if len(cpus) == 0 {
		return errors.New("it lists no CPUs")
	}
	slices.Sort(cpus)
	for i, cpu := range cpus[1:] {
		if cpu == cpus[i] {
			return fmt.Errorf("CPU %d is in two cores", cpu)
		}
	}
	n.cpus = cpus
	return nil
}

func (n *Node) indexNUMA() error {
	if len(n.NUMA) > NUMACeiling.Max {
		return NUMACeiling.Refuse(Count(len(n.NUMA), "NUMA node"))
	}
	n.numaAt, n.socket = map[int]int{}, map[int]int{}
	for i, numa := range n.NUMA {
		if _, seen := n.numaAt[numa.ID]; seen {
			return fmt.Errorf("NUMA node %d is listed twice", numa.ID)
		}
		if len(numa.Distances) != 0 && len(numa.Distances) != len(n.NUMA) {
			return fmt.Errorf("NUMA node %d has %d distances for %d nodes", numa.ID, len(numa.Distances), len(n.NUMA))
		}
		n.numaAt[numa.ID] = i
	}
	for _, core := range slices.Backward(n.Cores) {
		if _, known := n.numaAt[core.NUMA]; !known && core.NUMA != NoNUMA {
			return fmt.Errorf("CPU %d is on NUMA node %d, which is not listed", core.CPUs[0], core.NUMA)
		}
		n.socket[core.NUMA] = core.Socket
	}
	return nil
}

// CPUs returns every CPU of the node.
func (n *Node) CPUs() Set { return n.cpus }

// CoresOf returns the positions in Cores of the cores that hold any of cpus.
func (n *Node) CoresOf(cpus Set) Set {
	cores := make([]int, 0, len(cpus))
	for _, cpu := range cpus {
		if cpu < len(n.coreOf) && n.coreOf[cpu] >= 0 {
			cores = append(cores, n.coreOf[cpu])
		}
	}
	return intoSet(cores)
}

// CPUsOf returns every CPU of the cores at the given positions.
func (n *Node) CPUsOf(cores []int) Set {
	var cpus []int
	for _, core := range cores {
		cpus = append(cpus, n.Cores[core].CPUs...)
	}
	return intoSet(cpus)
}

// WholeCores returns every CPU of the cores that hold any of cpus.
func (n *Node) WholeCores(cpus Set) Set { return n.CPUsOf(n.CoresOf(cpus)) }

// NUMAOf returns the NUMA nodes that hold any of cpus.
func (n *Node) NUMAOf(cpus Set) Set {
	var ids []int
	for _, core := range n.CoresOf(cpus) {
		if id := n.Cores[core].NUMA; id != NoNUMA {
			ids = append(ids, id)
		}
	}
	return intoSet(ids)
}

// NearlyAll reports that so many of a node's cores or CPUs are as good as all of them. Sites keep up to an eighth for the system.
func NearlyAll(some, all int) bool { return 8*some >= 7*all }
