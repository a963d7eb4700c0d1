package bind

import (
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
