package bind

import (
	"cmp"
	"math"
	"slices"
)

// A route is the cheapest way for one more rank to end up on each GPU: it takes
// a GPU of its list, where an earlier rank may give way and take another.
type route struct {
	cost []int       // by GPU; unreachable if there is no way
	via  []*gpuGroup // by GPU: who moves onto it
	from map[*gpuGroup]int
}

const unreachable = math.MaxInt

// match gives each of a group's ranks one GPU. Earlier groups give way where that
// evens the loads, or at the same loads brings the ranks nearer in sum; so the
// order of the groups does not matter.
func (d *dealer) match(g *gpuGroup) {
	left := len(g.ranks)
	if len(d.gpuGroups) == 1 && slices.Max(d.load) == 0 {
		// Whole rounds need no choosing.
		for _, gpu := range g.list {
			g.singles[gpu] = left / len(g.list)
			d.seat(g.singles[gpu], gpu)
		}
		left %= len(g.list)
	}
	for r := (*route)(nil); left > 0; left-- {
		if r == nil {
			r = d.routes(g)
		}
		end := slices.MinFunc(Filter(Sequence(len(d.load)), func(gpu int) bool { return r.cost[gpu] != unreachable }), func(a, b int) int {
			return cmp.Or(d.lessLoaded(a, b), r.cost[a]-r.cost[b], d.roomier(a, b))
		})
		d.seat(1, end)
		mover := r.via[end]
		mover.singles[end]++
		if mover == g {
			continue // nobody gave way, so the routes stand
		}
		for mover != g {
			gpu := r.from[mover]
			mover.singles[gpu]--
			mover = r.via[gpu]
			mover.singles[gpu]++
		}
		r = nil
	}
}

// routes is Bellman and Ford's search, from a group through the GPUs that others hold.
func (d *dealer) routes(start *gpuGroup) *route {
	r := &route{cost: slices.Repeat([]int{unreachable}, len(d.load)), via: make([]*gpuGroup, len(d.load)), from: map[*gpuGroup]int{}}
	reached := map[*gpuGroup]int{start: 0}
	holders := make([][]*gpuGroup, len(d.load))
	for _, g := range d.gpuGroups {
		for _, gpu := range g.list {
			if g != start && g.singles[gpu] > 0 {
				holders[gpu] = append(holders[gpu], g)
			}
		}
	}
	for queue := []*gpuGroup{start}; len(queue) > 0; queue = queue[1:] {
		g := queue[0]
		for _, gpu := range g.list {
			cost := reached[g] + g.cost[gpu]
			if cost >= r.cost[gpu] {
				continue
			}
			r.cost[gpu], r.via[gpu] = cost, g
			for _, holder := range holders[gpu] {
				if before, seen := reached[holder]; !seen || cost-holder.cost[gpu] < before {
					reached[holder], r.from[holder], queue = cost-holder.cost[gpu], gpu, append(queue, holder)
				}
			}
		}
	}
	return r
}
