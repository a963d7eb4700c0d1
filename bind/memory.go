package bind

import (
	"errors"
	"fmt"
	"slices"
)

// A Membind says where a rank's memory should be. The empty one leaves that to the kernel.
type Membind string

// The choices.
const (
	Local      Membind = "local"
	Preferred  Membind = "preferred"
	Interleave Membind = "interleave"
	HBM        Membind = "hbm"
)

// A Memory is a policy in the kernel's terms: bind, preferred or interleave. The zero one sets none.
type Memory struct {
	Policy string
	NUMA   Set
}

// Policy returns the memory policy for a rank whose cores are on the given NUMA nodes.
func (n *Node) Policy(choice Membind, numa Set) (Memory, error) {
	switch choice {
	case "":
		return Memory{}, nil
	case Local:
		return Memory{"bind", n.memoryNear(numa)}, nil
	case HBM:
		fast := Filter(n.NUMA, func(node NUMANode) bool { return len(node.HBMOf) > 0 })
		own := Filter(fast, func(node NUMANode) bool { return slices.ContainsFunc(node.HBMOf, numa.Has) })
		switch {
		case len(fast) == 0:
			return Memory{}, errors.New("--membind hbm: no NUMA node without CPUs is known to be faster than the ordinary memory; " +
				"HBM in cache mode or as the only memory needs no option")
		case len(own) == 0:
			return Memory{}, fmt.Errorf("--membind hbm: the node has HBM, but none that serves %s", Named("NUMA node", numa))
		}
		return Memory{string(Preferred), NewSet(Mapped(own, func(node NUMANode) int { return node.ID })...)}, nil
	}
	return Memory{string(choice), n.memoryNear(numa)}, nil
}

// memoryNear returns those of some NUMA nodes that have memory, or else the
// nearest that have both memory and cores.
func (n *Node) memoryNear(numa Set) Set {
	hasMemory := func(id int) bool { return !n.lacksMemory(id) }
	if own := Filter(numa, hasMemory); len(own) > 0 || len(numa) == 0 {
		return own
	}
	others := Filter(n.NUMAOf(n.cpus), hasMemory)
	return Filter(others, func(id int) bool { return n.distance(numa, id) == n.between(numa, others) })
}
