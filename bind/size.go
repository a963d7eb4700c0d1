package bind

import (
	"slices"
	"sort"
)

// sizes say how many units each seat gets.
type sizes struct {
	open   []bool    // by unit: it counts towards a share
	share  []int     // by group: the near units that each of its seats can have
	booked *bookings // where those are
	want   []int     // by seat
	last   []bool    // by unit: taken only after the others that are as loaded
	limits *bookings // keeps a seat off the units that another cannot do without; nil if none could be
}

// withinSlices returns the open units, less the slices of the GPUs that the
// launch leaves to others: when it asked for a number of GPUs, or was granted some.
func (p *pool) withinSlices(gpus, dealt [][]int) []bool {
	open := Mapped(p.units, func(u unit) bool { return u.open })
	used := make([]bool, len(p.req.GPUs))
	leaves := false
	for i, s := range p.seats {
		if s.Placed || len(gpus[i]) == 0 && !s.CPUOnly {
			return open
		}
		leaves = leaves || !s.CPUOnly && (s.gpusEach() > 0 || s.Granted)
		for _, gpu := range gpus[i] {
			used[gpu] = true
		}
	}
	if !leaves {
		return open
	}
	// A GPU whose rank has its cores elsewhere needs no slice here.
	elsewhere := NewSet(slices.Concat(dealt...)...)
	sharers := p.inNodeOrder(Filter(Sequence(len(used)), func(gpu int) bool { return used[gpu] || !elsewhere.Has(gpu) }))
	keep := make([]bool, len(p.units))
	slice := func(zones Set, gpus []int) {
		units := Filter(p.unitsOf(zones), func(u int) bool { return p.units[u].eligible })
		parts := slices.Repeat([][]int{units}, len(gpus))
		if len(units) >= len(gpus) && slices.ContainsFunc(gpus, func(gpu int) bool { return !used[gpu] }) {
			parts = p.divide(units, len(gpus), len(units)/len(gpus))
		}
		for i, gpu := range gpus {
			for _, u := range parts[i] {
				keep[u] = keep[u] || used[gpu] && open[u]
			}
		}
	}
	for _, same := range GroupBy(sharers, p.gpuHome) {
		slice(p.gpuHome(same[0]).zones, same)
	}
	if slices.ContainsFunc(p.seats, func(s seat) bool { return s.Cores == SocketCores }) {
		spare := func(gpu int) Set { return p.spareZones(p.gpuHome(gpu)) }
		for _, same := range GroupBy(sharers, func(gpu int) string { return spare(gpu).String() }) {
			slice(spare(same[0]), same)
		}
	}
	return keep
}

// size decides how many units each seat wants.
func (p *pool) size(groups []coreGroup, gpus [][]int, open []bool) sizes {
	s := sizes{open: open, share: make([]int, len(groups)), want: make([]int, len(p.seats)), last: Mapped(p.units, func(u unit) bool { return u.last })}
	least := slices.Repeat([]int{1}, len(groups))
	most := least
	if !p.split {
		s.share, s.booked = p.growShares(groups, open)
		equal, counts := p.evenOut(groups, gpus, s.share, open)
		for u := range counts {
			s.last[u] = s.last[u] || !counts[u]
		}
		if slices.ContainsFunc(groups, func(group coreGroup) bool { return len(group.spare) > 0 }) {
			for u := range open {
				s.last[u] = s.last[u] || !open[u] // a spare core before one of another GPU's slice
			}
		}
		least, most = p.bounds(groups, s.share, equal)
		for n, group := range groups {
			most[n] = p.insideL3(group, open, least[n], most[n])
		}
	}
	floor := make([]int, len(p.seats))
	for n, group := range groups {
		for _, i := range group.seats {
			if floor[i], s.want[i] = least[n], most[n]; p.idle != nil {
				floor[i], s.want[i] = p.idle[p.seats[i].rank].units, p.idle[p.seats[i].rank].units
			}
		}
	}
	if len(p.reaches) > 1 || sum(s.want, func(n int) int { return n }) > len(p.units) {
		s.want, s.limits = p.grant(floor, s.want)
	}
	return s
}

// growShares gives each group's seats one more near core in turn, until none has
// room. Beside ranks that take what they can, one that wants a number stops there.
func (p *pool) growShares(groups []coreGroup, open []bool) ([]int, *bookings) {
	book := newBookings(p.perZone(func(u int) bool { return open[u] }), Mapped(groups, func(group coreGroup) []Set { return []Set{group.zones, group.spare} }))
	mixed := !all(groups, coreGroup.counted)
	share := make([]int, len(groups))
	for growing := Sequence(len(groups)); len(growing) > 0; {
		growing = Filter(growing, func(n int) bool {
			group := groups[n]
			if mixed && group.counted() && share[n] >= max(group.Cores, p.threadCores(group.Share)) || !book.addAll(n, len(group.seats)) {
				return false
			}
			share[n]++
			return true
		})
	}
	return share, book
}

// insideL3 returns the largest size from least to most at which a group's shares
// each fit inside an L3 group, where the user gave a thread count; otherwise most.
// A rank that is alone keeps its size, since the count may be for its workers.
func (p *pool) insideL3(group coreGroup, open []bool, least, most int) int {
	if group.MinThreads == 0 || len(group.spare) > 0 || group.Cores == SocketCores || len(p.req.Ranks) == 1 {
		return most
	}
	units := Filter(p.unitsOf(group.zones), func(u int) bool { return open[u] })
	for size := most; size >= least; size-- {
		if p.partsThatFit(l3Level, units, len(group.seats), size) != nil {
			return size
		}
	}
	return most
}

// threadCores is the cores that a rank's OpenMP threads need.
func (p *pool) threadCores(s Share) int {
	return max(1, ceilDiv(s.MinThreads, max(1, min(s.ThreadsPerCore, len(p.units[0].core.CPUs.Intersect(p.cpus))))))
}

// bounds returns the fewest cores that each group's seats need, and what they should have.
func (p *pool) bounds(groups []coreGroup, share []int, equal int) (least, most []int) {
	exact := func(group coreGroup) int {
		if group.CPUOnly {
			return 1
		}
		return max(group.Cores, 0)
	}
	others := len(p.seats) - sum(groups, func(group coreGroup) int { return min(exact(group), 1) * len(group.seats) })
	even := max(1, (len(p.units)-sum(groups, func(group coreGroup) int { return exact(group) * len(group.seats) }))/max(others, 1))
	least, most = make([]int, len(groups)), make([]int, len(groups))
	for n, group := range groups {
		floor := min(max(p.threadCores(group.Share), ceilDiv(group.MinCPUs, ceilDiv(len(p.cpus), len(p.units)))), even)
		switch {
		case exact(group) > 0:
			least[n] = exact(group)
		case group.Cores == MaxCores:
			least[n] = even
		case group.Small:
			least[n] = min(p.threadCores(group.Share), even)
		case min(equal, even) >= floor:
			least[n] = min(equal, even)
		default:
			least[n], most[n] = floor, share[n]
		}
	}
	for n, group := range groups {
		if group.MostCores > 0 && exact(group) == 0 {
			least[n], most[n] = min(least[n], group.MostCores), min(most[n], group.MostCores)
		}
	}
	// Large shares shrink if that is what it takes to bring all up to their least.
	capped := func(n, limit int) int { return max(least[n], min(most[n], limit)) }
	budget := count(p.units, func(u unit) bool { return u.eligible })
	limit := sort.Search(len(p.units), func(limit int) bool {
		return sum(Sequence(len(groups)), func(n int) int { return len(groups[n].seats) * capped(n, limit+1) }) > budget
	})
	return least, Mapped(Sequence(len(groups)), func(n int) int { return capped(n, limit) })
}

// evenOut returns the equal share for a lopsided pool and the units that it is
// a share of; for any other pool, nothing.
func (p *pool) evenOut(groups []coreGroup, gpus [][]int, share []int, open []bool) (equal int, counts []bool) {
	working := Filter(Sequence(len(groups)), func(n int) bool { return !groups[n].CPUOnly })
	if len(working) == 0 || len(p.reaches) > 1 || p.req.OneNUMA ||
		slices.ContainsFunc(working, func(n int) bool { return groups[n].counted() || groups[n].Cores == MaxCores }) {
		return 0, nil
	}
	groups = Pick(groups, working)
	near := UnionOf(Mapped(groups, func(group coreGroup) Set { return group.zones })...)
	anywhere := all(gpus, func(gpus []int) bool { return len(gpus) == 0 })
	counts = Mapped(Sequence(len(p.units)), func(u int) bool { return open[u] && (anywhere || near.Has(p.units[u].zone)) })
	equal = count(counts, func(is bool) bool { return is }) / sum(groups, func(group coreGroup) int { return len(group.seats) })
	if slices.Min(Pick(share, working)) >= equal/2 || ranksOwnWholeSlices(groups, gpus) {
		return 0, nil
	}
	return equal, counts
}

// ranksOwnWholeSlices reports that there are GPUs to spare and every GPU has a
// near core of its own. Such ranks stay near, however uneven their shares.
func ranksOwnWholeSlices(groups []coreGroup, gpus [][]int) bool {
	has := func(group coreGroup) int { return sum(group.seats, func(i int) int { return len(gpus[i]) }) }
	return sum(groups, has) > sum(groups, func(group coreGroup) int { return len(group.seats) }) &&
		all(groups, func(group coreGroup) bool { return group.room >= has(group) })
}

// grant cuts wants down to what the limits allow. The seats take a unit each in
// turn, first up to their floors.
func (p *pool) grant(floor, want []int) ([]int, *bookings) {
	book := p.limitBookings(func(int) bool { return true })
	granted := make([]int, len(want))
	for _, goal := range [][]int{floor, want} {
		for growing := Sequence(len(want)); len(growing) > 0; {
			growing = Filter(growing, func(i int) bool {
				if granted[i] >= goal[i] || !book.add(p.reachOf[i].index) {
					return false
				}
				granted[i]++
				return true
			})
		}
	}
	return granted, book
}
