package bind

import (
	"cmp"
	"math"
	"slices"
)

// A seat is a rank's place in the plan.
type seat struct {
	gpus     []int // positions in Request.GPUs
	home     *home
	want     int
	reserved []int // the units that it tries first
	got      []int
	cpus     Set // given outright by --cpu-map
}

// seat gives each working rank its GPUs and its home.
func (p *pool) seat() []*seat {
	n, gpus := len(p.req.workers()), p.inNodeOrder(p.req.usableGPUs())
	var bundles [][]int
	switch each := p.req.gpusEach(); {
	case p.req.GPUMap != nil:
		for _, rank := range p.req.workers() {
			bundles = append(bundles, p.req.GPUMap[rank])
		}
	case n == 0:
	case len(gpus) == 0:
		return p.seatInZones(n)
	case each == 0 && n < len(gpus):
		bundles = p.dealAll(gpus, n)
	default:
		bundles = p.dealExactly(gpus, n, max(each, 1))
	}
	seats := make([]*seat, len(bundles))
	for i, bundle := range bundles {
		var zones Set
		for _, gpu := range bundle {
			zones = zones.Union(p.gpuHome[gpu].zones)
		}
		if len(bundle) == 0 {
			zones = p.nearestZones(nil)
		}
		seats[i] = &seat{gpus: p.inNodeOrder(bundle), home: p.home(zones)}
	}
	return seats
}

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

// seatInZones seats ranks that have no GPU: each in one zone, or in whole
// zones when there are more zones than ranks.
func (p *pool) seatInZones(n int) []*seat {
	room := make([]int, len(p.zones))
	for z := range room {
		room[z] = p.home(Set{z}).room
	}
	zones := filter(Sequence(len(p.zones)), func(z int) bool { return room[z] > 0 })
	var runs [][]int
	if n < len(zones) && !p.req.OneNUMA {
		runs = bundleBySocket(zones, n, false, func(z int) int { return room[z] }, func(z int) int { return p.zones[z].socket })
	} else {
		for _, z := range p.spread(n, zones) {
			runs = append(runs, Set{z})
		}
	}
	seats := make([]*seat, n)
	for i, run := range runs {
		seats[i] = &seat{home: p.home(run)}
	}
	return seats
}

// spread picks one of zones for each of n ranks, in proportion to their room.
func (p *pool) spread(n int, zones []int) []int {
	room := func(z int) int { return p.home(Set{z}).room }
	total := max(1, sum(zones, room))
	counts := apportion(n, zones,
		func(z int) int { return max(room(z), 1) * ceilDiv(n, total) },
		func(z, r int) float64 { return float64(room(z)) / float64(r) })
	var picks []int
	for i, z := range zones {
		picks = append(picks, slices.Repeat([]int{z}, counts[i])...)
	}
	return picks
}

// bundleBySocket is bundle, with no run across sockets unless there are fewer
// runs than sockets. Unless all is set, a socket too light to help is left out.
func bundleBySocket[T any](items []T, n int, all bool, weight, socket func(T) int) [][]T {
	sockets := GroupBy(items, socket)
	if n < len(sockets) {
		runs, _ := bundle(items, n, weight)
		return runs
	}
	counts := apportion(n, sockets, func(in []T) int { return len(in) }, func(in []T, r int) float64 {
		if all && r == 1 {
			return math.Inf(1)
		}
		_, lightest := bundle(in, r, weight)
		return float64(lightest)
	})
	var runs [][]T
	for i, in := range sockets {
		if counts[i] > 0 {
			some, _ := bundle(in, counts[i], weight)
			runs = append(runs, some...)
		}
	}
	return runs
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
	// The group whose ranks have most GPUs gets the next rank; room breaks ties.
	counts := apportion(n, groups, size, func(group []int, r int) float64 {
		room := count(p.unitsOf(p.gpuHome[group[0]]), func(u int) bool { return p.units[u].eligible })
		return float64(len(group))/float64(r-1) + 1e-12*float64(room)/float64(r)
	})
	for i, group := range groups {
		runs, _ := bundle(group, counts[i], one)
		bundles = append(bundles, runs...)
	}
	return bundles
}

// dealExactly gives n ranks the same number of GPUs each. Whole rounds cover
// every GPU. The remaining ranks take the least claimed GPUs, from one NUMA
// node if they can, where their shares will be largest; then in visible order.
func (p *pool) dealExactly(gpus []int, n, each int) [][]int {
	var bundles [][]int
	ranks, population := map[*home]int{}, map[*home]int{}
	for _, h := range p.gpuHome {
		population[h]++
	}
	rounds := 0
	if each == 1 {
		rounds = n / len(gpus)
	}
	for i := range rounds * len(gpus) {
		at := i / rounds
		bundles = append(bundles, gpus[at:at+1])
		ranks[p.gpuHome[gpus[at]]]++
	}
	for free := p.byNUMA(slices.Clone(gpus)); len(bundles) < n; {
		var bundle []int
		for len(bundle) < each {
			need := each - len(bundle)
			key := func(group []int) []int {
				h, take := p.gpuHome[group[0]], min(need, len(group))
				distance, slice := 0, 0
				if len(bundle) > 0 {
					distance = p.node.distance(p.req.GPUs[bundle[0]].NUMA, p.zones[h.zones[0]].numa)
				}
				if rounds == 0 && p.req.Cores == 0 && !p.req.Small {
					slice = h.room / population[h]
				}
				return []int{p.gpuLoad[group[take-1]], -take, distance, -slice, -h.room << 16 / (ranks[h] + 1), group[0]}
			}
			var best int
			var bestKey []int
			for i, group := range free {
				slices.SortFunc(group, func(a, b int) int { return cmp.Or(p.gpuLoad[a]-p.gpuLoad[b], a-b) })
				if k := key(group); bestKey == nil || slices.Compare(k, bestKey) < 0 {
					best, bestKey = i, k
				}
			}
			take := min(need, len(free[best]))
			ranks[p.gpuHome[free[best][0]]]++
			bundle = append(bundle, free[best][:take]...)
			if free[best] = free[best][take:]; len(free[best]) == 0 {
				free = slices.Delete(free, best, best+1)
			}
		}
		bundles = append(bundles, bundle)
	}
	return bundles
}

// gather lists the homes in use, narrowest first, each with its seats.
func (p *pool) gather(seats []*seat) []*home {
	byHome := func(s *seat) *home { return s.home }
	seats = slices.SortedStableFunc(slices.Values(seats), p.compareSeats)
	if p.req.OneNUMA {
		for _, group := range GroupBy(seats, byHome) {
			for i, z := range p.spread(len(group), group[0].home.zones) {
				group[i].home = p.home(Set{z})
			}
		}
	}
	var homes []*home
	for _, group := range GroupBy(seats, byHome) {
		group[0].home.seats = group
		homes = append(homes, group[0].home)
	}
	slices.SortStableFunc(homes, func(a, b *home) int { return len(a.zones) - len(b.zones) })
	return homes
}

func (p *pool) compareSeats(a, b *seat) int {
	if a.home != b.home {
		return slices.Compare(a.home.zones, b.home.zones)
	}
	return slices.CompareFunc(a.gpus, b.gpus, p.compareGPUs)
}
