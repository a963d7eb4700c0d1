package node

import (
	"slices"
	"strconv"
	"strings"

	"rankbind/bind"
	"rankbind/detect/files"
)

// A tier is what is known of a NUMA node that has memory and no cores. It may
// be HBM, but also CXL, persistent memory or a GPU's.
type tier struct {
	owners    bind.Set // the nodes whose cores it serves, if the firmware says
	named     bool     // it is called HBM
	other     bool     // it is known to be something else
	bandwidth int
}

// markHBM marks the nodes without cores that are known to be faster than their owners' memory.
func markHBM(node *bind.Node, tierOf func(at int) tier, bandwidthOf func(id int) int) {
	var withCores bind.Set
	for _, core := range node.Cores {
		if !withCores.Has(core.NUMA) {
			withCores = withCores.Union(bind.Set{core.NUMA})
		}
	}
	for at, numa := range node.NUMA {
		if withCores.Has(numa.ID) || numa.NoMemory {
			continue
		}
		t := tierOf(at)
		nearest, distance := nearestWithCores(node, at, withCores)
		if t.owners = t.owners.Intersect(withCores); len(t.owners) == 0 {
			t.owners = nearest
		}
		if t.other || len(t.owners) == 0 {
			continue
		}
		// Without bandwidths, only the distances of Xeon Max (13) and Xeon Phi (31) tell.
		// CXL starts at 14, and a GPU's memory is farther than the other socket's.
		const xeonMax, xeonPhi, gpuMemory = 13, 31, 40
		fast := 0 < distance && distance <= xeonMax || distance == xeonPhi && len(node.Cores[0].CPUs) == 4 && len(node.GPUs) == 0
		if own := bandwidthOf(t.owners[0]); t.bandwidth > 0 && own > 0 {
			fast = t.bandwidth >= 2*own && distance < gpuMemory
		}
		if fast || t.named {
			node.NUMA[at].HBMOf = t.owners
		}
	}
}

// nearestWithCores returns the closest of some nodes to the one at a position, and its distance; 0 if unknown.
func nearestWithCores(node *bind.Node, at int, withCores bind.Set) (nearest bind.Set, least int) {
	for _, numa := range node.NUMA {
		if !withCores.Has(numa.ID) || len(numa.Distances) != len(node.NUMA) {
			continue
		}
		if d := numa.Distances[at]; nearest == nil || d < least {
			nearest, least = bind.Set{numa.ID}, d
		} else if d == least {
			nearest = nearest.Union(bind.Set{numa.ID})
		}
	}
	return nearest, least
}

// findHBM reads the firmware's HMAT. The kernel's own memory tiers rank HBM as slow, so they are not used.
func (t *tree) findHBM() {
	dir := t.root.Open("sys/devices/system/node")
	defer dir.Close()
	initiators := func(id int) string {
		path := "node" + strconv.Itoa(id) + "/access1/initiators"
		if !dir.Exists(path) { // access1 counts only CPUs, but is not always there
			path = strings.Replace(path, "access1", "access0", 1)
		}
		return path
	}
	bandwidth := func(id int) int {
		n, _ := dir.Int(initiators(id) + "/read_bandwidth")
		return n
	}
	others := t.foreignMemory()
	markHBM(t.node, func(at int) tier {
		id := t.node.NUMA[at].ID
		return tier{owners: dir.Numbered(initiators(id), "node"), other: slices.Contains(others, id), bandwidth: bandwidth(id)}
	}, bandwidth)
}

// foreignMemory returns the NUMA nodes of GPUs, and of CXL and persistent memory.
func (t *tree) foreignMemory() []int {
	var ids []int
	for _, gpu := range t.node.GPUs {
		text, _ := t.root.Read(nvidiaDriver + "gpus/" + gpu.PCI + "/numa_status")
		if id, err := bind.NUMACeiling.ID(files.Fields(text, ":")["Node"]); err == nil {
			ids = append(ids, id)
		}
	}
	const dax = "sys/bus/dax/devices/"
	for _, name := range t.root.Names(dax) {
		link := t.root.Link(dax + name)
		if id, err := t.root.Int(dax + name + "/target_node"); err == nil && (strings.Contains(link, "ACPI0017") || strings.Contains(link, "cxl") || strings.Contains(link, "ndbus")) {
			ids = append(ids, id)
		}
	}
	return ids
}

// An xmlMemory is what XML says of a NUMA node.
type xmlMemory struct {
	id, kind   string
	cpus, near bind.Set // its own, and those of the nearest object that has any
	size       int64
	bandwidth  int
}

func (r *xmlReader) addBandwidth(id, value string) {
	if at := slices.IndexFunc(r.memories, func(m xmlMemory) bool { return m.id == id }); at >= 0 && r.bandwidths {
		n, _ := strconv.Atoi(value)
		r.memories[at].bandwidth = max(r.memories[at].bandwidth, n)
	}
}

func (r *xmlReader) markMemory(numaOf map[int]int) {
	bandwidths := map[int]int{}
	for at, memory := range r.memories {
		r.node.NUMA[at].NoMemory = memory.size == 0 && r.node.Memory > 0
		bandwidths[r.node.NUMA[at].ID] = memory.bandwidth
	}
	markHBM(r.node, func(at int) tier {
		memory := r.memories[at]
		t := tier{named: memory.kind == "HBM" || memory.kind == "MCDRAM", bandwidth: memory.bandwidth}
		t.other = !t.named && memory.kind != "" && memory.kind != "SPM"
		var owners []int
		for _, cpu := range memory.near {
			if id, known := numaOf[cpu]; known {
				owners = append(owners, id)
			}
		}
		// One that hangs from the whole machine may still be nearer to a part of it.
		if len(owners) < len(numaOf) || len(r.node.NUMA[0].Distances) == 0 {
			t.owners = bind.NewSet(owners...)
		}
		return t
	}, func(id int) int { return bandwidths[id] })
}
