package bind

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
	var cores Set
	for i, rank := range ranks {
		// Floating ranks share one set, which can be most of a large node.
		if i == 0 || !sameSlice(rank.CPUs, ranks[i-1].CPUs) {
			cores = node.CoresOf(rank.CPUs)
		}
		far := false
		for _, core := range cores {
			u.cores[core]++
			if node.Cores[core].far(rank.GPUs) {
				far = true
			} else {
				u.near[core]++
			}
		}
		if far {
			u.far = append(u.far, i)
		}
		for _, gpu := range rank.GPUs {
			u.gpus[gpu.Key()] = append(u.gpus[gpu.Key()], i)
		}
	}
	return u
}

func sameSlice(a, b Set) bool { return len(a) == len(b) && len(a) > 0 && &a[0] == &b[0] }

// idleCores returns the cores of the pool that no rank has.
func (u *usage) idleCores(pool Set) Set {
	return filter(u.node.CoresOf(pool), func(core int) bool { return u.cores[core] == 0 })
}

// idleGPUs returns the GPUs of the pool that no rank has.
func (u *usage) idleGPUs(pool []GPU) []GPU {
	return filter(pool, func(gpu GPU) bool { return len(u.gpus[gpu.Key()]) == 0 })
}

// sharedGPUs returns the GPUs of the pool that several ranks have.
func (u *usage) sharedGPUs(pool []GPU) []GPU {
	return filter(pool, func(gpu GPU) bool { return len(u.gpus[gpu.Key()]) > 1 })
}
