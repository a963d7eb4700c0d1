package bind

import (
	"cmp"
	"fmt"
	"slices"
)

// reserve marks out each seat's even share of its home. A seat that wants less
// keeps to the start of its share, so -c does not change how ranks spread.
func (p *pool) reserve(groups []coreGroup, sizes sizes, gpus [][]int) [][]int {
	reserved := make([][]int, len(p.seats))
	taken := make([]bool, len(p.units))
	for n, group := range groups {
		if sizes.share[n] == 0 {
			continue
		}
		// Later groups' bookings stand, but which units they are is left open as long as can be.
		var all, unpromised []int
		spare := map[int]int{}
		for _, z := range group.zones {
			left := Filter(p.zones[z].units, func(u int) bool { return sizes.open[u] && !taken[u] })
			promised := sum(Filter(sizes.booked.inZone[z], func(b booking) bool { return b.taker > n }), func(b booking) int { return b.units })
			spare[z] = max(0, len(left)-promised)
			all, unpromised = append(all, left...), append(unpromised, left[:spare[z]]...)
		}
		shares := p.shares(group, intoSet(all), sizes.share[n], sizes.want[group.seats[0]], gpus)
		if slices.ContainsFunc(slices.Concat(shares...), func(u int) bool { spare[p.units[u].zone]--; return spare[p.units[u].zone] < 0 }) {
			shares = p.shares(group, intoSet(unpromised), sizes.share[n], sizes.want[group.seats[0]], gpus)
		}
		for k, share := range shares {
			reserved[group.seats[k]] = share
			for _, u := range share {
				taken[u] = true
			}
		}
	}
	return reserved
}

// shares cuts units into one for each of a group's seats; none if they are too few.
func (p *pool) shares(group coreGroup, units []int, share, want int, gpus [][]int) [][]int {
	size := min(share, len(units)/len(group.seats))
	if size == 0 {
		return nil
	}
	// Where the home is too small for all, its guests go elsewhere: they are far from their GPUs anyway.
	hosts := Filter(Sequence(len(group.seats)), func(k int) bool { return want > size && !p.guest(group.home, gpus[group.seats[k]]) })
	if 0 < len(hosts) && len(hosts) < len(group.seats) {
		shares := make([][]int, len(group.seats))
		for n, share := range p.divide(units, len(hosts), min(want, len(units)/len(hosts))) {
			shares[hosts[n]] = share
		}
		return shares
	}
	shares := p.divide(units, len(group.seats), size)
	if want >= size {
		return shares
	}
	for k, i := range group.seats {
		shares[k] = p.besideLead(shares[k], group.reach, gpus[i], want)
	}
	return p.shrink(shares, units, want)
}

// besideLead keeps a share next to the rank's device 0, where claims have chosen that.
func (p *pool) besideLead(share []int, r *reach, gpus []int, want int) []int {
	if p.idle == nil || len(gpus) < 2 {
		return share
	}
	zones := p.homeOf(r, gpus[:1]).zones
	if near := Filter(share, func(u int) bool { return zones.Has(p.units[u].zone) }); len(near) >= want {
		return near
	}
	return share
}

// shrink cuts each share down to size, or divides units afresh if only that
// keeps every share inside an L3 group.
func (p *pool) shrink(shares [][]int, units []int, size int) [][]int {
	crosses := func(share []int) bool { return p.partsThatFit(l3Level, share, 1, size) == nil }
	if slices.ContainsFunc(shares, crosses) && p.partsThatFit(l3Level, units, len(shares), size) != nil {
		return p.divide(units, len(shares), size)
	}
	return Mapped(shares, func(share []int) []int { return p.divide(share, 1, size)[0] })
}

// tiers sorts the units into those that are given out together, first to last.
func (p *pool) tiers(last []bool) [][]int {
	before := func(a, b int) int { return cmp.Or(byLoad(p.units[a], p.units[b]), falseFirst(last[a], last[b])) }
	type key struct {
		lastCopy, last bool
		thread, claims int
	}
	tiers := GroupBy(Sequence(len(p.units)), func(u int) key { return key{p.units[u].lastCopy, last[u], p.units[u].thread, p.units[u].claims} })
	slices.SortFunc(tiers, func(a, b []int) int { return before(a[0], b[0]) })
	return tiers
}

// fill returns each seat's units. All the least loaded ones go before any other,
// so a far core beats a shared one. Among equals, every seat has its turn at its
// own share, then at each of its group's rings.
func (p *pool) fill(groups []coreGroup, sizes sizes, reserved [][]int) [][]int {
	got := make([][]int, len(p.seats))
	short := func(i int) bool { return len(got[i]) < sizes.want[i] }
	rings := make([][][]int, len(groups))
	free := make([]bool, len(p.units))
	for _, tier := range p.tiers(sizes.last) {
		left, queues := len(tier), make([][]int, len(p.zones))
		for _, u := range tier {
			free[u], queues[p.units[u].zone] = true, append(queues[p.units[u].zone], u)
		}
		// take gives a seat free units from the front of a list, and returns the rest.
		take := func(i int, units []int) []int {
			for ; len(units) > 0 && short(i); units = units[1:] {
				u := units[0]
				if !free[u] {
					continue
				}
				if p.req.OneNUMA && len(got[i]) > 0 && p.units[u].core.domain() != p.units[got[i][0]].core.domain() ||
					sizes.limits != nil && !sizes.limits.spend(p.reachOf[i].index, p.units[u].zone) {
					break
				}
				got[i], free[u], left = append(got[i], u), false, left-1
			}
			return units
		}
		for _, group := range groups {
			for _, i := range group.seats {
				take(i, reserved[i])
			}
		}
		for ring := range ringCount {
			for n, group := range groups {
				for _, i := range group.seats {
					if left == 0 || !short(i) {
						continue
					}
					if rings[n] == nil {
						rings[n] = p.rings(group)
					}
					for _, z := range rings[n][ring] {
						if queues[z] = take(i, queues[z]); !short(i) {
							break
						}
					}
				}
			}
		}
	}
	return got
}

func errSpans(cores int) error {
	return fmt.Errorf("-c %d would make a rank span NUMA nodes, which aborts under MPICH_OFI_NIC_POLICY=NUMA; ask for fewer cores or change the policy", cores)
}
