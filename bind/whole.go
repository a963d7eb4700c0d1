package bind

import (
	"cmp"
	"slices"
)

// A refill gives the seats their units again, so that as few as can be span a socket, and then a NUMA node.
type refill struct {
	*pool
	want  []int
	rings [][][]int // by seat
	left  [][]int   // by zone
	got   [][]int
}

// keepWhole puts whole before near. Where ranks want more than their homes have,
// filling gives each a piece of its own and a piece of another's. It is better
// for some to be near and the others far, if each is then in one piece.
func (p *pool) keepWhole(groups []coreGroup, sizes sizes, got, gpus [][]int) [][]int {
	r := &refill{pool: p, want: Mapped(got, func(units []int) int { return len(units) }), rings: make([][][]int, len(got)),
		left: make([][]int, len(p.zones)), got: make([][]int, len(got))}
	spills := false
	for _, group := range groups {
		for _, i := range group.seats {
			if len(group.spare) > 0 {
				return got // it has asked to span them
			}
			spills = spills || p.spans(got[i], numaLevel) && !all(got[i], func(u int) bool { return group.zones.Has(p.units[u].zone) })
		}
	}
	if !spills {
		return got
	}
	var hosts, guests []int
	for _, group := range groups {
		rings := p.rings(group)
		for _, i := range group.seats {
			if r.rings[i] = rings; p.guest(group.home, gpus[i]) {
				guests = append(guests, i)
			} else {
				hosts = append(hosts, i)
			}
		}
	}
	// No seat may have a unit that is more loaded than those that were needed before.
	for _, u := range NewSet(slices.Concat(append(slices.Clip(got), p.tiers(sizes.last)[0])...)...) {
		r.left[p.units[u].zone] = append(r.left[p.units[u].zone], u)
	}
	r.run(slices.SortedStableFunc(slices.Values(append(hosts, guests...)), func(a, b int) int { return r.want[b] - r.want[a] }))
	spanning := func(got [][]int, level int) int {
		return count(got, func(units []int) bool { return p.spans(units, level) })
	}
	if all(Sequence(len(got)), r.full) && cmp.Or(spanning(r.got, socketLevel)-spanning(got, socketLevel), spanning(r.got, numaLevel)-spanning(got, numaLevel)) < 0 {
		return r.got
	}
	return got
}

func (p *pool) spans(units []int, level int) bool {
	return slices.ContainsFunc(units, func(u int) bool {
		return boundaries[level](p.units[u].core) != boundaries[level](p.units[units[0]].core)
	})
}

func (r *refill) full(i int) bool { return len(r.got[i]) == r.want[i] }

// run fits the seats into one NUMA node each, then into one socket, then anywhere.
// At each step all have a turn near their homes before any goes farther.
func (r *refill) run(seats []int) {
	for ring := range ringCount {
		for _, i := range seats {
			at := slices.IndexFunc(r.rings[i][ring], func(z int) bool { return len(r.left[z]) >= r.want[i] })
			if !r.full(i) && at >= 0 {
				z := r.rings[i][ring][at]
				r.got[i] = r.divide(r.left[z], 1, r.want[i])[0]
				r.left[z] = Set(r.left[z]).Minus(r.got[i])
			}
		}
	}
	seats = Filter(seats, func(i int) bool { return !r.full(i) })
	room, socketOf := map[int]int{}, map[int]int{}
	for z, units := range r.left {
		room[r.zones[z].core.Socket] += len(units)
	}
	for ring := range ringCount {
		for _, i := range seats {
			for _, z := range r.rings[i][ring] {
				socket := r.zones[z].core.Socket
				if _, housed := socketOf[i]; !housed && room[socket] >= r.want[i] {
					socketOf[i], room[socket] = socket, room[socket]-r.want[i]
				}
			}
		}
	}
	r.take(seats, func(i, zone int) bool {
		socket, housed := socketOf[i]
		return housed && socket == r.zones[zone].core.Socket
	})
	r.take(seats, func(int, int) bool { return true })
}

// take gives seats the nearest units that are left in the zones that they may have.
func (r *refill) take(seats []int, may func(seat, zone int) bool) {
	for ring := range ringCount {
		for _, i := range seats {
			for _, z := range r.rings[i][ring] {
				if n := min(len(r.left[z]), r.want[i]-len(r.got[i])); may(i, z) {
					r.got[i], r.left[z] = append(r.got[i], r.left[z][:n]...), r.left[z][n:]
				}
			}
		}
	}
}
