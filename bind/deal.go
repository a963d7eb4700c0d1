package bind

import (
	"cmp"
	"slices"
)

// compareGPUs orders GPUs as their cores are ordered.
func (p *pool) compareGPUs(a, b int) int {
	x, y := &p.req.GPUs[a], &p.req.GPUs[b]
	return cmp.Or(slices.Compare(p.gpuHome[a].zones, p.gpuHome[b].zones),
		slices.Compare(x.NUMA, y.NUMA), x.Index-y.Index, x.Part-y.Part)
}

func (p *pool) inNodeOrder(gpus []int) []int {
	return slices.SortedStableFunc(slices.Values(gpus), p.compareGPUs)
}

// byNUMA gathers the GPUs that sit on the same NUMA nodes.
func (p *pool) byNUMA(gpus []int) [][]int {
	return GroupBy(gpus, func(gpu int) string { return p.req.GPUs[gpu].NUMA.String() })
}

// dealAll deals every GPU out to fewer ranks, as evenly as NUMA nodes allow.
func (p *pool) dealAll(gpus []int, n int) [][]int {
	groups := p.byNUMA(gpus)
	size := func(group []int) int { return len(group) }
	var bundles [][]int
	if n < len(groups) {
		socket := func(group []int) int { return p.zones[p.gpuHome[group[0]].zones[0]].socket }
		for _, run := range bundleBySocket(groups, n, true, size, socket) {
			bundles = append(bundles, slices.Concat(run...))
		}
		return bundles
	}
	// The group whose ranks have most GPUs gets the next rank (its first, at
	// infinity); cores only break ties.
	counts := apportion(n, groups, size, func(group []int, r int) float64 {
		cores := len(p.eligibleUnits(p.gpuHome[group[0]]))
		return float64(len(group))/float64(r-1) + 1e-12*float64(cores)/float64(r)
	})
	for i, group := range groups {
		runs, _ := bundle(group, counts[i], one)
		bundles = append(bundles, runs...)
	}
	return bundles
}

// A dealer hands out GPUs to ranks that each take the same number.
type dealer struct {
	*pool
	free  [][]int       // by NUMA node, least claimed first
	ranks map[*home]int // seated so far
	slice map[*home]int // cores for each GPU, if that is what a rank will get
}

// dealExactly gives n ranks the same number of GPUs each. Whole rounds cover
// every GPU, and the remaining ranks choose.
func (p *pool) dealExactly(gpus []int, n, each int) [][]int {
	d := dealer{pool: p, free: p.byNUMA(slices.Clone(gpus)), ranks: map[*home]int{}, slice: map[*home]int{}}
	for _, group := range d.free {
		slices.SortFunc(group, func(a, b int) int { return cmp.Or(p.gpuLoad[a]-p.gpuLoad[b], a-b) })
	}
	var bundles [][]int
	if rounds := n / len(gpus); each == 1 && rounds > 0 {
		for i, gpu := range gpus {
			bundles = append(bundles, slices.Repeat([][]int{gpus[i : i+1]}, rounds)...)
			d.ranks[p.gpuHome[gpu]] += rounds
		}
	} else if p.req.Cores == 0 && !p.req.Small {
		for _, same := range GroupBy(p.gpuHome, func(h *home) *home { return h }) {
			d.slice[same[0]] = same[0].room / len(same)
		}
	}
	for len(bundles) < n {
		var bundle []int
		for len(bundle) < each {
			bundle = append(bundle, d.take(bundle, each-len(bundle))...)
		}
		bundles = append(bundles, bundle)
	}
	return bundles
}

// take returns up to need more GPUs of one NUMA node, for a rank that has some.
// It prefers, in order: the least claimed; a node that has all it needs; one
// close to those it has; the largest share of cores; and visible order.
func (d *dealer) take(has []int, need int) []int {
	var best, most int
	var bestKey []int
	for i, group := range d.free {
		h, load, distance := d.gpuHome[group[0]], d.gpuLoad[group[0]], 0
		n := count(group[:min(need, len(group))], func(gpu int) bool { return d.gpuLoad[gpu] == load })
		if len(has) > 0 {
			distance = d.node.distance(d.req.GPUs[has[0]].NUMA, d.zones[h.zones[0]].numa)
		}
		key := []int{load, -n, distance, -d.slice[h], -(h.room << 16) / (d.ranks[h] + 1), group[0]}
		if bestKey == nil || slices.Compare(key, bestKey) < 0 {
			best, most, bestKey = i, n, key
		}
	}
	taken := d.free[best][:most]
	d.ranks[d.gpuHome[taken[0]]]++
	if d.free[best] = d.free[best][most:]; len(d.free[best]) == 0 {
		d.free = slices.Delete(d.free, best, best+1)
	}
	return taken
}
