package bind

import (
	"cmp"
	"slices"
)

// A gpuGroup is the ranks to which GPUs are dealt alike.
type gpuGroup struct {
	ranks []int // in the order of their cores
	list  Set   // the GPUs that they may have
	each  int   // 0 for an even part of all
	numa  Set   // where placed ranks are
	cost  []int // by GPU

	bundles [][]int // each rank's GPUs, once they are chosen
	singles []int   // until then, ranks on each GPU
}

// A dealer hands out a request's GPUs.
type dealer struct {
	*pool
	gpuGroups []*gpuGroup
	homes     []*home       // by GPU
	load      []int         // ranks on each GPU
	seated    map[*home]int // ranks in each home
	slice     map[*home]int // cores for each GPU, if that is what a rank will get
}

// deal returns each rank's GPUs. Ranks with a fixed list have it, and those
// that want several choose next. The others get one each, as evenly as their
// lists allow, and then share out what is left.
func (p *pool) deal() [][]int {
	dealt := make([][]int, len(p.req.Ranks))
	if len(p.req.GPUs) == 0 {
		return dealt
	}
	d := &dealer{pool: p, gpuGroups: p.gpuGroups(), homes: Mapped(Sequence(len(p.req.GPUs)), p.gpuHome),
		load: make([]int, len(p.req.GPUs)), seated: map[*home]int{}}
	for rank, l := range p.req.Ranks {
		if l.FixedGPUs && !l.CPUOnly {
			dealt[rank] = l.GPUs
			d.seat(1, l.GPUs...)
		}
	}
	for _, g := range d.gpuGroups {
		g.list = d.neighbours(g)
	}
	for _, g := range d.gpuGroups {
		g.cost = d.cost(g)
	}
	d.slice = d.sliceSizes()
	for _, g := range d.gpuGroups {
		for g.each > 1 && len(g.bundles) < len(g.ranks) {
			g.bundles = append(g.bundles, d.takeSeveral(g))
		}
	}
	for _, g := range d.gpuGroups {
		if g.each <= 1 {
			d.match(g)
		}
	}
	d.shareOutRest()
	for _, g := range d.gpuGroups {
		for i, bundle := range d.inRankOrder(g) {
			dealt[g.ranks[i]] = p.leastClaimedFirst(bundle)
		}
	}
	return dealt
}

// gpuGroups lists them, shortest list first.
func (p *pool) gpuGroups() []*gpuGroup {
	type key struct {
		list, numa string
		each       int
		placed     bool
	}
	keys := map[*Limits]key{}
	ranks := Filter(Sequence(len(p.req.Ranks)), func(rank int) bool {
		l := p.req.Ranks[rank]
		if _, known := keys[l]; !known {
			k := key{list: l.GPUs.String(), each: l.gpusEach(), placed: l.Placed}
			if l.Placed {
				k.numa = p.node.NUMAOf(l.CPUs).String()
			}
			keys[l] = k
		}
		return len(l.GPUs) > 0 && !l.FixedGPUs && !l.CPUOnly
	})
	gpuGroups := Mapped(GroupBy(ranks, func(rank int) key { return keys[p.req.Ranks[rank]] }), func(ranks []int) *gpuGroup {
		l := p.req.Ranks[ranks[0]]
		g := &gpuGroup{ranks: ranks, list: l.GPUs, each: min(l.gpusEach(), len(l.GPUs)), singles: make([]int, len(p.req.GPUs))}
		if l.Placed {
			first := func(rank int) int { return p.node.coreOf[p.req.Ranks[rank].CPUs[0]] }
			g.numa, g.ranks = p.node.NUMAOf(l.CPUs), slices.SortedStableFunc(slices.Values(ranks), func(a, b int) int { return first(a) - first(b) })
		}
		return g
	})
	slices.SortStableFunc(gpuGroups, func(a, b *gpuGroup) int { return len(a.list) - len(b.list) })
	return gpuGroups
}

// seat counts n more ranks on some GPUs.
func (d *dealer) seat(n int, gpus ...int) {
	for i, gpu := range gpus {
		if d.load[gpu] += n; i == 0 || d.homes[gpu] != d.homes[gpus[i-1]] {
			d.seated[d.homes[gpu]] += n
		}
	}
}

// sliceSizes returns the cores that come with a GPU, if ranks are fewer than GPUs and take what comes.
func (d *dealer) sliceSizes() map[*home]int {
	slice := map[*home]int{}
	takes := func(g *gpuGroup) bool {
		return (g.each > 1 || len(g.ranks) < len(g.list)) && !d.req.Ranks[g.ranks[0]].counted() && d.req.Ranks[g.ranks[0]].Cores != MaxCores
	}
	if all(d.gpuGroups, takes) {
		for _, same := range GroupBy(d.homes, func(g *home) *home { return g }) {
			slice[same[0]] = same[0].room / len(same)
		}
	}
	return slice
}

// lessLoaded prefers the GPU with fewer of this launch's ranks, then of others'.
func (d *dealer) lessLoaded(a, b int) int {
	return cmp.Or(d.load[a]-d.load[b], d.gpuClaims[a]-d.gpuClaims[b])
}

// roomier prefers the GPU that leaves a rank more cores, then the first in the list.
func (d *dealer) roomier(a, b int) int {
	x, y := d.homes[a], d.homes[b]
	if x == y {
		return a - b
	}
	return cmp.Or(d.slice[y]-d.slice[x], y.room*(d.seated[x]+1)-x.room*(d.seated[y]+1), a-b)
}

// cost is what it takes for a group to have each GPU: the distance from placed
// ranks, and a little more if ranks with a shorter list could use it.
func (d *dealer) cost(g *gpuGroup) []int {
	cost := make([]int, len(d.load))
	for _, other := range d.gpuGroups {
		if len(other.list) < len(g.list) {
			for _, gpu := range other.list {
				cost[gpu] = 1
			}
		}
	}
	for _, gpu := range g.list {
		cost[gpu] += 2 * d.node.between(g.numa, d.req.GPUs[gpu].NUMA)
	}
	return cost
}

// coreBy returns the first core of a GPU's home.
func (d *dealer) coreBy(gpu int) *Core { return d.zones[d.homes[gpu].zones[0]].core }

// byNUMA gathers the GPUs that sit on the same NUMA nodes.
func (d *dealer) byNUMA(gpus []int) [][]int {
	return GroupBy(gpus, func(gpu int) string { return d.req.GPUs[gpu].NUMA.String() })
}

// takeSeveral chooses one rank's GPUs, a NUMA node's at a time. It prefers, in
// order: the least loaded; the cheapest; those linked to the ones that it has; a
// node that has all that it needs; one close to its first; and the most cores.
func (d *dealer) takeSeveral(g *gpuGroup) []int {
	var has []int
	better := func(a, b int) int { return cmp.Or(d.lessLoaded(a, b), g.cost[a]-g.cost[b]) }
	for len(has) < g.each {
		free := slices.SortedStableFunc(slices.Values(g.list.Minus(NewSet(has...))), better)
		var first Device
		if len(has) > 0 {
			first = d.req.GPUs[has[0]].Device
		}
		type place struct{ numa, island string }
		offers := GroupBy(Filter(free, func(gpu int) bool { return better(gpu, free[0]) == 0 }), func(gpu int) place {
			return place{d.req.GPUs[gpu].NUMA.String(), d.req.GPUs[gpu].Island}
		})
		enough := func(offer []int) int { return min(len(offer), g.each-len(has)) }
		unlinked := func(offer []int) bool { return len(has) > 0 && d.req.GPUs[offer[0]].Island != first.Island }
		distance := func(offer []int) int {
			return d.node.distanceToCore(first.NUMA, d.coreBy(offer[0]))
		}
		best := slices.MinFunc(offers, func(a, b []int) int {
			return cmp.Or(falseFirst(unlinked(a), unlinked(b)), enough(b)-enough(a), distance(a)-distance(b), d.roomier(a[0], b[0]))
		})
		best = best[:enough(best)]
		d.seat(1, best...)
		has = append(has, best...)
	}
	return has
}

// shareOutRest gives each GPU that has no rank to the nearest group that takes
// all it can get. Placed ranks leave a far one, unless it was listed for them.
func (d *dealer) shareOutRest() {
	has := map[*gpuGroup]int{}
	for _, gpu := range d.inNodeOrder(Sequence(len(d.load))) {
		if d.load[gpu] > 0 {
			continue
		}
		distance := func(g *gpuGroup) int { return d.node.between(g.numa, d.req.GPUs[gpu].NUMA) }
		takers := Filter(d.gpuGroups, func(g *gpuGroup) bool {
			return g.each == 0 && g.list.Has(gpu) && (distance(g) == 0 || len(g.list) < len(d.load))
		})
		if len(takers) == 0 {
			continue
		}
		g := slices.MinFunc(takers, func(a, b *gpuGroup) int {
			return cmp.Or(distance(a)-distance(b), has[a]*len(b.ranks)-has[b]*len(a.ranks))
		})
		g.singles[gpu]++
		has[g]++
	}
}

// inRankOrder returns the GPUs of each of a group's ranks.
func (d *dealer) inRankOrder(g *gpuGroup) [][]int {
	bundles := g.bundles
	if bundles == nil {
		var gpus []int
		for _, gpu := range d.inNodeOrder(g.list) {
			gpus = append(gpus, slices.Repeat([]int{gpu}, g.singles[gpu])...)
		}
		if bundles = slices.Collect(slices.Chunk(gpus, 1)); len(gpus) > len(g.ranks) {
			bundles = d.bundleAll(gpus, len(g.ranks))
		}
	}
	if len(bundles) < len(g.list) || g.each > 1 {
		slices.SortStableFunc(bundles, func(a, b []int) int {
			return cmp.Or(slices.Compare(d.homeOf(d.reaches[0], a).zones, d.homeOf(d.reaches[0], b).zones), d.compareBundles(a, b))
		})
	}
	return arrange(d.req.Order, bundles, slices.Min[[]int])
}

// bundleAll cuts GPUs into a bundle for each of fewer ranks, as evenly as NUMA nodes allow.
func (d *dealer) bundleAll(gpus []int, n int) [][]int {
	groups := d.byNUMA(gpus)
	size := func(group []int) int { return len(group) }
	var bundles [][]int
	if n < len(groups) {
		socket := func(group []int) int { return d.coreBy(group[0]).Socket }
		for _, run := range bundleBySocket(groups, n, true, size, socket) {
			bundles = append(bundles, slices.Concat(run...))
		}
		return bundles
	}
	// The group whose ranks have most GPUs gets the next rank (its first, at
	// infinity); cores only break ties.
	counts := apportion(n, groups, size, func(group []int, r int) (float64, float64) {
		if r == 1 {
			return ratio(1, 0), 0
		}
		return ratio(len(group), r-1), ratio(sum(d.homes[group[0]].zones, func(z int) int { return d.zones[z].eligible }), r)
	})
	for i, group := range groups {
		runs, _ := bundle(group, counts[i], one)
		bundles = append(bundles, runs...)
	}
	return bundles
}
