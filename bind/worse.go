package bind

// Worse reports that some rank would lose by going from its present CPUs to its row: CPUs that it has
// to itself or its part of those that it shares, or nearness to its GPU. So would all, if a CPU fell idle.
func (n *Node) Worse(present []Set, rows []Rank) bool {
	planned := Mapped(rows, func(row Rank) Set { return row.CPUs })
	if !UnionOf(present...).Within(UnionOf(planned...)) {
		return true
	}
	had, gets := n.parts(present), n.parts(planned)
	for rank, row := range rows {
		// A part is rounded down, since whole cores are dealt.
		if gets[rank]+1e-6 < min(had[rank], max(1, float64(int(had[rank]+1e-6)))) || n.farness(row.CPUs, row.GPUs) > n.farness(present[rank], row.GPUs) {
			return true
		}
	}
	return false
}

// parts returns how many cores' worth each of some masks has, where those that share a core share it evenly.
func (n *Node) parts(masks []Set) []float64 {
	cores, users := Mapped(masks, n.CoresOf), make([]int, len(n.Cores))
	for _, own := range cores {
		for _, core := range own {
			users[core]++
		}
	}
	return Mapped(cores, func(own Set) (part float64) {
		for _, core := range own {
			part += 1 / float64(users[core])
		}
		return part
	})
}

// farness is the mean distance from some CPUs' cores to the nearest of some GPUs, in thousandths.
func (n *Node) farness(cpus Set, gpus []GPU) int {
	near, cores := UnionOf(Mapped(gpus, func(g GPU) Set { return g.NUMA })...), n.CoresOf(cpus)
	return 1000 * sum(cores, func(core int) int { return n.distanceToCore(near, &n.Cores[core]) }) / max(1, len(cores))
}
