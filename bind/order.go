package bind

import (
	"cmp"
	"slices"
)

// number puts the seats in rank order, and adds those of the CPU-only ranks.
func (p *pool) number(seats []*seat) []*seat {
	seats = slices.Clone(seats)
	if p.req.GPUMap == nil {
		p.sortSeats(seats)
	}
	ranked := make([]*seat, p.req.Ranks)
	for rank := range ranked {
		if p.req.CPUOnly.Has(rank) {
			ranked[rank] = &seat{home: p.home(nil), want: 1}
		} else {
			ranked[rank], seats = seats[0], seats[1:]
		}
	}
	return ranked
}

func (p *pool) sortSeats(seats []*seat) {
	slices.SortStableFunc(seats, p.compareSeats)
	if p.req.Order != ByGPUs && p.req.Order != Cyclic {
		return
	}
	stop := func(s *seat) int {
		if len(s.gpus) > 0 {
			return slices.Min(s.gpus)
		}
		return s.home.zones[0]
	}
	lap := map[*seat]int{}
	if p.req.Order == Cyclic {
		for _, group := range GroupBy(seats, stop) {
			for i, s := range group {
				lap[s] = i
			}
		}
	}
	slices.SortStableFunc(seats, func(a, b *seat) int { return cmp.Or(lap[a]-lap[b], stop(a)-stop(b)) })
}

// straighten undoes the shuffle that far cores, second threads and claims
// cause: a home's GPUs take its shares in order, and in the default order so
// do the ranks. Only like is swapped for like, so no rank's counts change.
func (p *pool) straighten(homes []*home, ranked []*seat) {
	type shape struct{ cores, gpus int }
	shapeOf := func(s *seat) shape { return shape{len(s.got), len(s.gpus)} }
	for _, h := range homes {
		for _, alike := range GroupBy(h.seats, shapeOf) {
			shares := make([][]int, len(alike))
			for i, s := range alike {
				shares[i] = intoSet(s.got)
			}
			slices.SortFunc(shares, func(a, b []int) int { return a[0] - b[0] })
			for i, s := range alike {
				s.got = shares[i]
			}
		}
	}
	if p.req.GPUMap != nil || p.req.Order == ByGPUs || p.req.Order == Cyclic {
		return
	}
	for _, ranks := range GroupBy(p.req.workers(), func(rank int) shape { return shapeOf(ranked[rank]) }) {
		alike := make([]*seat, len(ranks))
		for i, rank := range ranks {
			alike[i] = ranked[rank]
		}
		slices.SortFunc(alike, func(a, b *seat) int { return a.got[0] - b.got[0] })
		for i, rank := range ranks {
			ranked[rank] = alike[i]
		}
	}
}
