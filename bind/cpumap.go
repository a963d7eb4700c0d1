package bind

import "slices"

// seatByCPUMap seats ranks whose CPUs were given, and finds them GPUs.
func (p *pool) seatByCPUMap() []*seat {
	seats := make([]*seat, p.req.Ranks)
	var workers []*seat
	for rank := range seats {
		var cpus []int
		for _, core := range p.node.CoresOf(p.req.CPUMap[rank]) {
			cpus = append(cpus, p.req.keepThreads(p.node.Cores[core].CPUs.Intersect(p.req.CPUMap[rank]))...)
		}
		seats[rank] = &seat{cpus: NewSet(cpus...)}
		switch {
		case p.req.CPUOnly.Has(rank):
		case p.req.GPUMap != nil:
			seats[rank].gpus = p.req.GPUMap[rank]
		case len(p.req.GPUs) > 0:
			workers = append(workers, seats[rank])
		}
	}
	if len(workers) > 0 {
		slices.SortStableFunc(workers, func(a, b *seat) int { return p.node.coreOf[a.cpus[0]] - p.node.coreOf[b.cpus[0]] })
		p.followCPUs(workers)
	}
	return seats
}

// followCPUs gives each seat the nearest GPUs that are not already carrying
// their part of the ranks. GPUs on a NUMA node that no rank needs stay idle.
func (p *pool) followCPUs(seats []*seat) {
	gpus := p.inNodeOrder(p.req.usableGPUs())
	each := max(1, p.req.gpusEach())
	groups, perGPU := p.byNUMA(gpus), ceilDiv(len(seats)*each, len(gpus))
	type pair struct{ seat, group, distance int }
	var pairs []pair
	for i, s := range seats {
		numa := p.node.NUMAOf(s.cpus)
		for j, group := range groups {
			distance := 0
			for k, id := range p.req.GPUs[group[0]].NUMA {
				if d := p.node.distance(numa, id); k == 0 || d < distance {
					distance = d
				}
			}
			pairs = append(pairs, pair{i, j, distance})
		}
	}
	slices.SortStableFunc(pairs, func(a, b pair) int { return a.distance - b.distance })
	has, takers := make([]int, len(seats)), make([][]int, len(groups))
	for _, pr := range pairs {
		n := min(each-has[pr.seat], perGPU*len(groups[pr.group])-len(takers[pr.group]))
		takers[pr.group] = append(takers[pr.group], slices.Repeat([]int{pr.seat}, n)...)
		has[pr.seat] += n
	}
	for _, pr := range pairs {
		// A rank that spans NUMA nodes also takes the GPUs left over on them.
		if p.req.gpusEach() == 0 && pr.distance == 0 && len(takers[pr.group]) == 0 {
			takers[pr.group] = []int{pr.seat}
		}
	}
	for j, group := range groups {
		slices.Sort(takers[j])
		for i, taker := range takers[j] {
			first, end := i*len(group)/len(takers[j]), (i+1)*len(group)/len(takers[j])
			if end == first || p.req.gpusEach() > 0 {
				end = first + 1
			}
			seats[taker].gpus = append(seats[taker].gpus, group[first:end]...)
		}
	}
}
