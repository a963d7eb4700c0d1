package bind

import (
	"fmt"
	"slices"
)

// reserve marks out each seat's even share of its home. A seat that wants less
// keeps to the start of its share, so -c does not change how ranks spread.
func (p *pool) reserve(homes []*home) {
	taken := make([]bool, len(p.units))
	for _, h := range homes {
		units := filter(p.openUnits(h), func(u int) bool { return !taken[u] })
		n := len(h.seats)
		size := min(h.share, len(units)/n)
		if size == 0 {
			continue
		}
		shares := p.divide(units, n, size)
		if want := h.seats[0].want; want < size {
			shares = p.shrink(shares, units, want)
		}
		for i, s := range h.seats {
			s.reserved = shares[i]
			for _, u := range s.reserved {
				taken[u] = true
			}
		}
	}
}

// shrink cuts each share down to size, or divides units afresh if only that
// keeps every share inside an L3 group.
func (p *pool) shrink(shares [][]int, units []int, size int) [][]int {
	const l3 = 0
	crosses := func(share []int) bool { return p.partsThatFit(l3, share, 1, size) == nil }
	if slices.ContainsFunc(shares, crosses) && p.partsThatFit(l3, units, len(shares), size) != nil {
		return p.divide(units, len(shares), size)
	}
	for i, share := range shares {
		shares[i] = p.divide(share, 1, size)[0]
	}
	return shares
}

// fill gives every seat what it wants. All the least loaded units go before any
// other, so a far core beats a shared one. Among equals, every seat has its
// turn at its own share, then its home, then its socket, then anywhere.
func (p *pool) fill(homes []*home, ranked []*seat, exact bool) error {
	var waiting []*seat
	for _, h := range homes {
		waiting = append(waiting, h.seats...)
	}
	waiting = append(waiting, filter(ranked, func(s *seat) bool { return len(s.home.zones) == 0 })...)

	tierOf := func(u int) int {
		if p.units[u].last {
			return 2*p.units[u].load + 1
		}
		return 2 * p.units[u].load
	}
	tiers := GroupBy(Sequence(len(p.units)), tierOf)
	slices.SortFunc(tiers, func(a, b []int) int { return tierOf(a[0]) - tierOf(b[0]) })
	free := make([]bool, len(p.units))
	for _, tier := range tiers {
		left, queues := len(tier), make([][]int, len(p.zones))
		for _, u := range tier {
			free[u], queues[p.units[u].zone] = true, append(queues[p.units[u].zone], u)
		}
		// take gives s free units from the front of a list, and returns the rest.
		take := func(s *seat, units []int) []int {
			for ; len(units) > 0 && len(s.got) < s.want; units = units[1:] {
				u := units[0]
				if p.req.OneNUMA && len(s.got) > 0 && p.units[u].zone != p.units[s.got[0]].zone {
					break
				}
				if free[u] {
					s.got, free[u], left = append(s.got, u), false, left-1
				}
			}
			return units
		}
		for _, s := range waiting {
			take(s, s.reserved)
		}
		for ring := range 3 {
			for _, s := range waiting {
				if left == 0 || len(s.got) == s.want {
					continue
				}
				for _, z := range p.paths(s.home)[ring] {
					if queues[z] = take(s, queues[z]); len(s.got) == s.want {
						break
					}
				}
			}
		}
		waiting = filter(waiting, func(s *seat) bool { return len(s.got) < s.want })
	}
	if len(waiting) > 0 && (exact || p.req.Cores > 0) {
		return fmt.Errorf("-c %d would make a rank span NUMA nodes, which aborts under MPICH_OFI_NIC_POLICY=NUMA; ask for fewer cores or change the policy", p.req.Cores)
	}
	return nil
}
