package bind

import "slices"

// A seat is a rank whose cores the rules choose.
type seat struct {
	*Limits
	rank int
	cpus Set // its limit, less what others need more
}

// seats lists the ranks whose CPUs are not fixed. They keep off the fixed
// ones' cores if that leaves them any.
func (s *site) seats() []seat {
	var fixed []Set
	for _, l := range s.req.Ranks {
		if l.FixedCPUs {
			fixed = append(fixed, l.CPUs)
		}
	}
	var seats []seat
	for rank, l := range s.req.Ranks {
		if !l.FixedCPUs {
			seats = append(seats, seat{l, rank, l.CPUs})
		}
	}
	taken := UnionOf(fixed...)
	return keepOff(keepOff(seats, taken), s.node.WholeCores(taken))
}

// keepOff takes CPUs out of the limits of the seats that have others.
func keepOff(seats []seat, taken Set) []seat {
	if len(taken) == 0 {
		return seats
	}
	var before, after Set
	return Mapped(seats, func(s seat) seat {
		if !s.cpus.same(before) {
			before, after = s.cpus, s.cpus.Minus(taken)
		}
		if len(after) > 0 {
			s.cpus = after
		}
		return s
	})
}

// wholePool is all the CPUs that any rank may use, as if every rank might. The
// GPUs are dealt by the room that they have in it.
func (s *site) wholePool(seats []seat) *pool {
	if reaches, _ := reachesOf(seats); len(reaches) == 1 && len(seats) == len(s.req.Ranks) {
		return s.newPool(seats)
	}
	cpus := UnionOf(Mapped(s.req.Ranks, func(l *Limits) Set { return l.CPUs })...)
	return s.newPool(Mapped(Sequence(len(s.req.Ranks)), func(rank int) seat { return seat{s.req.Ranks[rank], rank, cpus} }))
}

// separate sorts seats into pools that have no CPU in common, so that each can be
// divided by itself. Ranks too many for their limits get a pool of their own:
// they share, and no other rank has to.
func (p *pool) separate(seats []seat) []*pool {
	reaches, reachOf := reachesOf(seats)
	if len(reaches) == 1 && len(seats) == len(p.seats) && len(p.reaches) == 1 && slices.Equal(reaches[0].cpus, p.cpus) {
		return []*pool{p}
	}
	var pools []*pool
	group := overlapping(reaches)
	for _, members := range GroupBy(Sequence(len(seats)), func(i int) int { return group[reachOf[i].index] }) {
		part := p.newPool(Pick(seats, members))
		crowded, others := part.crowded()
		if len(crowded) == 0 {
			pools = append(pools, part)
			continue
		}
		taken := UnionOf(Mapped(crowded, func(s seat) Set { return s.cpus })...)
		pools = slices.Concat(pools, part.separate(crowded), part.separate(keepOff(others, taken)))
	}
	return pools
}

// overlapping gives the same number to reaches that are joined by common CPUs.
func overlapping(reaches []*reach) []int {
	parent := Sequence(len(reaches))
	root := func(i int) int {
		for parent[i] != i {
			parent[i], i = parent[parent[i]], parent[i]
		}
		return i
	}
	user := map[int]int{}
	for i, r := range reaches {
		for _, cpu := range r.cpus {
			if other, used := user[cpu]; used {
				parent[root(i)] = root(other)
			}
			user[cpu] = i
		}
	}
	return Mapped(Sequence(len(reaches)), root)
}

// crowded finds the seats that cannot have a core each, or else a unit each,
// while the others can.
func (p *pool) crowded() (crowded, others []seat) {
	if len(p.reaches) == 1 {
		return nil, nil
	}
	for _, counts := range []func(int) bool{func(u int) bool { return p.units[u].first }, func(int) bool { return true }} {
		book, short := p.limitBookings(counts), make([]bool, len(p.reaches))
		for _, r := range p.reachOf {
			if !short[r.index] && !book.add(r.index) {
				for taker, rival := range book.tried {
					short[taker] = short[taker] || rival
				}
			}
		}
		if slices.Contains(short, true) && slices.Contains(short, false) {
			for i, s := range p.seats {
				if short[p.reachOf[i].index] {
					crowded = append(crowded, s)
				} else {
					others = append(others, s)
				}
			}
			return crowded, others
		}
	}
	return nil, nil
}

// limitBookings books the units that count to the pool's reaches.
func (p *pool) limitBookings(counts func(unit int) bool) *bookings {
	return newBookings(p.perZone(counts), Mapped(p.reaches, func(r *reach) []Set { return []Set{r.zones} }))
}
