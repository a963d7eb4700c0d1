package node

import (
	"errors"
	"slices"

	"rankbind/bind"
)

// finish joins what the XML gives in separate places: cores, NUMA nodes, kinds
// of core, distances and GPUs.
func (r *xmlReader) finish() (*bind.Node, error) {
	if len(r.node.Cores) == 0 {
		return nil, errors.New("the file has no PU objects, so it was trimmed and its cores are unknown; " + howToSave)
	}
	numaOf := r.placeCores()
	r.markKinds()
	r.setDistances()
	r.markMemory(numaOf)
	var err error
	if r.node.Adapters, err = r.finishAdapters(numaOf); err != nil {
		return nil, err
	}
	r.node.GPUs, err = r.gpus(numaOf)
	return r.node, err
}

// placeCores puts each core in the smallest NUMA node that covers it; HBM and
// CXL nodes repeat or widen the cpuset of the real one. It returns each CPU's node.
func (r *xmlReader) placeCores() map[int]int {
	numaOf, size := map[int]int{}, map[int]int{}
	for i, memory := range r.memories {
		id := r.node.NUMA[i].ID
		if size[id] = len(memory.cpus); memory.kind != "" && memory.kind != "DRAM" {
			size[id] += bind.CPUCeiling.Max // it has cores only where nothing else does
		}
		for _, cpu := range memory.cpus {
			if other, seen := numaOf[cpu]; !seen || size[id] < size[other] || size[id] == size[other] && id < other {
				numaOf[cpu] = id
			}
		}
	}
	if len(r.node.NUMA) == 0 {
		r.node.NUMA = []bind.NUMANode{{ID: 0}}
		return numaOf
	}
	for i, core := range r.node.Cores {
		id, known := numaOf[core.CPUs[0]]
		if !known {
			id = bind.NoNUMA
		}
		r.node.Cores[i].NUMA = id
	}
	return numaOf
}

func (r *xmlReader) markKinds() {
	cores := r.node.Cores
	capacities, frequencies, atoms := make([]int, len(cores)), make([]int, len(cores)), false
	for i, core := range cores {
		if at := slices.IndexFunc(r.kinds, func(k xmlKind) bool { return k.cpus.Has(core.CPUs[0]) }); at >= 0 {
			kind := r.kinds[at]
			capacities[i], frequencies[i] = kind.capacity, kind.frequency
			if kind.atom {
				cores[i].Kind, atoms = bind.Efficiency, true
			}
		}
	}
	switch {
	case atoms:
	case slices.Min(capacities) < slices.Max(capacities):
		markByCapacity(cores, capacities)
	default:
		markByFrequency(cores, frequencies, func() bool { return r.amd })
	}
}

// setDistances uses the matrix if it covers every NUMA node.
func (r *xmlReader) setDistances() {
	m, n := r.matrix, len(r.node.NUMA)
	at := bind.Sequence(n)
	if len(m.ids) > 0 {
		for i, numa := range r.node.NUMA {
			at[i] = slices.Index(m.ids[:min(n, len(m.ids))], numa.ID)
		}
	}
	if len(m.values) != n*n || slices.Contains(at, -1) {
		return
	}
	for i := range n {
		for j := range n {
			r.node.NUMA[i].Distances = append(r.node.NUMA[i].Distances, m.values[at[i]*n+at[j]])
		}
	}
}
