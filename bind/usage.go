package bind

import "slices"

// A usage is how some ranks load a node. It is the one notion of idle, shared
// and far behind both a plan's notes and an audit's findings.
type usage struct {
	node  *Node
	cores []int          // ranks on each core
	near  []int          // of those, the ranks for which it is not far
	gpus  map[string]Set // ranks on each GPU, by key
	far   Set            // ranks that have a far core
}

func measure(node *Node, ranks []Rank) *usage {
	u := &usage{node: node, cores: make([]int, len(node.Cores)), near: make([]int, len(node.Cores)), gpus: map[string]Set{}}
	far := false
	for i, rank := range ranks {
		// Floating ranks share one set, which can be most of a large node: count a run of them at once.
		if i == 0 || !rank.placedLike(ranks[i-1]) {
			run := 1
			for i+run < len(ranks) && rank.placedLike(ranks[i+run]) {
				run++
			}
			far = u.addCores(rank, run)
		}
		if far {
			u.far = append(u.far, i)
		}
		for _, gpu := range rank.GPUs {
			key := gpu.Key()
			u.gpus[key] = append(u.gpus[key], i)
		}
	}
	return u
}

// addCores counts some ranks that are placed alike, and reports whether they have a far core.
func (u *usage) addCores(rank Rank, ranks int) (far bool) {
	for _, core := range u.node.CoresOf(rank.CPUs) {
		if u.cores[core] += ranks; u.node.Cores[core].far(rank.GPUs) {
			far = true
		} else {
			u.near[core] += ranks
		}
	}
	return far
}

func (r Rank) placedLike(other Rank) bool {
	return r.CPUs.same(other.CPUs) &&
		slices.EqualFunc(r.GPUs, other.GPUs, func(a, b GPU) bool { return slices.Equal(a.NUMA, b.NUMA) })
}

// idleCores returns the cores of the pool that no rank has.
func (u *usage) idleCores(pool Set) Set {
	return Filter(u.node.CoresOf(pool), func(core int) bool { return u.cores[core] == 0 })
}

// idleGPUs returns the GPUs of the pool that no rank has.
func (u *usage) idleGPUs(pool []GPU) []GPU {
	return Filter(pool, func(gpu GPU) bool { return len(u.gpus[gpu.Key()]) == 0 })
}

// sharedGPUs returns the GPUs of the pool that several ranks have.
func (u *usage) sharedGPUs(pool []GPU) []GPU {
	return Filter(pool, func(gpu GPU) bool { return len(u.gpus[gpu.Key()]) > 1 })
}
