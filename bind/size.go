package bind

import (
	"slices"
	"sort"
)

// size decides how many units each seat wants.
func (p *pool) size(homes []*home) {
	if len(homes) == 0 {
		return
	}
	least, most := 1, 1
	if !p.split {
		p.closeUnusedSlices(homes)
		p.growShares(homes)
		least, most = p.bounds(homes)
	}
	for _, h := range homes {
		for _, s := range h.seats {
			s.want = min(max(h.share, least), most)
		}
	}
}

// closeUnusedSlices leaves the cores of the GPUs that a launch does not use to
// whoever does, when it asked for a number of GPUs or was granted some.
func (p *pool) closeUnusedSlices(homes []*home) {
	used := map[int]bool{}
	for _, h := range homes {
		for _, s := range h.seats {
			if len(s.gpus) == 0 {
				return
			}
			for _, gpu := range s.gpus {
				used[gpu] = true
			}
		}
	}
	if p.req.gpusEach() == 0 && len(p.req.Granted) == 0 {
		return
	}
	keep := make([]bool, len(p.units))
	all := p.inNodeOrder(Sequence(len(p.req.GPUs)))
	for _, gpus := range GroupBy(all, func(gpu int) *home { return p.gpuHome[gpu] }) {
		units := p.eligibleUnits(p.gpuHome[gpus[0]])
		parts := slices.Repeat([][]int{units}, len(gpus))
		if len(units) >= len(gpus) && slices.ContainsFunc(gpus, func(gpu int) bool { return !used[gpu] }) {
			parts = p.divide(units, len(gpus), len(units)/len(gpus))
		}
		for i, gpu := range gpus {
			for _, u := range parts[i] {
				keep[u] = keep[u] || used[gpu]
			}
		}
	}
	for u := range p.units {
		p.units[u].open = p.units[u].open && keep[u]
	}
}

// growShares gives each home's seats one more core in turn until none has room.
// Where homes overlap, the wider draws on its emptiest zone.
func (p *pool) growShares(homes []*home) {
	free := make([]int, len(p.zones))
	for _, u := range p.units {
		if u.open {
			free[u.zone]++
		}
	}
	for growing := homes; len(growing) > 0; {
		growing = filter(growing, func(h *home) bool {
			if sum(h.zones, func(z int) int { return free[z] }) < len(h.seats) {
				return false
			}
			for range h.seats {
				free[slices.MaxFunc(h.zones, func(a, b int) int { return free[a] - free[b] })]--
			}
			h.share++
			return true
		})
	}
}

// bounds returns the fewest and the most cores that a seat may want.
func (p *pool) bounds(homes []*home) (least, most int) {
	n := sum(homes, func(h *home) int { return len(h.seats) })
	spare := p.req.Ranks - n // one core for each CPU-only rank
	even := (len(p.units) - spare) / n
	least = ceilDiv(p.req.MinThreads, max(1, min(p.req.ThreadsPerCore, len(p.units[0].cpus))))
	switch {
	case p.req.Cores > 0:
		return p.req.Cores, p.req.Cores
	case p.req.Cores == MaxCores:
		return even, even
	case p.req.Small:
		least = min(max(least, 1), even)
		return least, least
	}
	cpusPerCore := ceilDiv(len(p.req.CPUs), len(p.units))
	least = min(max(least, ceilDiv(p.req.MinCPUs, cpusPerCore), 1), even)
	if share := min(p.evenOut(homes, n), even); share >= least {
		return share, share
	}
	// Large shares shrink if that is what it takes to bring all up to the least.
	budget := count(p.units, func(u unit) bool { return u.eligible }) - spare
	most = least + sort.Search(len(p.units), func(extra int) bool {
		return sum(homes, func(h *home) int { return len(h.seats) * min(max(h.share, least), least+extra+1) }) > budget
	})
	return least, most
}

// evenOut returns the equal share for a lopsided pool, and 0 for any other.
func (p *pool) evenOut(homes []*home, n int) int {
	near := make([]bool, len(p.zones))
	smallest := homes[0].share
	for _, h := range homes {
		smallest = min(smallest, h.share)
		for _, z := range h.zones {
			near[z] = true
		}
	}
	counts := func(u unit) bool { return u.open && (near[u.zone] || len(p.req.GPUs) == 0) }
	share := count(p.units, counts) / n
	if smallest >= share/2 || p.req.OneNUMA || p.ranksOwnWholeSlices(homes, n) {
		return 0
	}
	for i, u := range p.units {
		p.units[i].last = u.last || !counts(u)
	}
	return share
}

// ranksOwnWholeSlices reports that there are GPUs to spare and every GPU has a
// near core of its own. Such ranks stay near, however uneven their shares.
func (p *pool) ranksOwnWholeSlices(homes []*home, n int) bool {
	gpus := func(h *home) int { return sum(h.seats, func(s *seat) int { return len(s.gpus) }) }
	return sum(homes, gpus) > n && !slices.ContainsFunc(homes, func(h *home) bool { return h.room < gpus(h) })
}
