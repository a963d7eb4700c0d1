package bind

import (
	"cmp"
	"slices"
	"sort"
)

// A home is the zones that a rank should be near, within its reach.
type home struct {
	reach *reach
	zones Set
	room  int // open units
}

type homeKey struct {
	reach *reach
	ids   string
}

// home returns the one home that has these zones.
func (p *pool) home(r *reach, zones Set) *home {
	key := homeKey{r, zones.String()}
	if p.homes[key] == nil {
		p.homes[key] = &home{r, zones, sum(zones, func(z int) int { return p.zones[z].room })}
	}
	return p.homes[key]
}

// nearest returns the home whose zones are closest to the given NUMA nodes.
// Zones that tie are all near. Those with no eligible core count only in a reach without others.
func (p *pool) nearest(r *reach, numa Set) *home {
	key := homeKey{r, numa.String()}
	if p.gpuHomes[key] == nil {
		zones := Filter(r.zones, func(z int) bool { return p.zones[z].eligible > 0 })
		if len(zones) == 0 {
			zones = r.zones
		}
		distances := Mapped(zones, func(z int) int { return p.node.distanceToCore(numa, p.zones[z].core) })
		least := slices.Min(distances)
		p.gpuHomes[key] = p.home(r, Pick(zones, Filter(Sequence(len(zones)), func(i int) bool { return distances[i] == least })))
	}
	return p.gpuHomes[key]
}

// homeOf returns the home of a rank that has the given GPUs.
func (p *pool) homeOf(r *reach, gpus []int) *home {
	switch len(gpus) {
	case 0:
		return p.nearest(r, nil)
	case 1:
		return p.nearest(r, p.req.GPUs[gpus[0]].NUMA)
	}
	return p.home(r, UnionOf(Mapped(gpus, func(gpu int) Set { return p.nearest(r, p.req.GPUs[gpu].NUMA).zones })...))
}

// homesOf gives each seat its home. A CPU-only rank has none, and takes a core that is left.
func (p *pool) homesOf(gpus [][]int) []*home {
	homes := make([]*home, len(p.seats))
	var workers []int
	for i, s := range p.seats {
		if homes[i] = p.home(p.reachOf[i], nil); !s.CPUOnly {
			homes[i], workers = p.homeOf(p.reachOf[i], gpus[i]), append(workers, i)
		}
	}
	alike := func(i int) bool {
		return len(gpus[i]) == 0 && !p.seats[i].FixedGPUs && p.seats[i].Limits == p.seats[workers[0]].Limits
	}
	if len(workers) > 0 && all(workers, alike) {
		for i, h := range p.homesInZones(p.reachOf[workers[0]], len(workers)) {
			homes[workers[i]] = h
		}
	}
	if p.req.OneNUMA {
		slices.SortStableFunc(workers, func(a, b int) int { return p.compareBundles(gpus[a], gpus[b]) })
		for _, same := range GroupBy(workers, func(i int) *home { return homes[i] }) {
			h := homes[same[0]]
			for i, z := range p.spread(len(same), h.zones) {
				homes[same[i]] = p.home(h.reach, Set{z})
			}
		}
	}
	return homes
}

// homesInZones houses ranks that have no GPU: each in one zone, or in whole
// zones when there are more zones than ranks.
func (p *pool) homesInZones(r *reach, n int) []*home {
	room := func(z int) int { return p.zones[z].room }
	zones := Filter(r.zones, func(z int) bool { return room(z) > 0 })
	if len(zones) == 0 {
		zones = r.zones
	}
	var runs [][]int
	if n < len(zones) && !p.req.OneNUMA {
		runs = bundleBySocket(zones, n, false, func(z int) int { return max(room(z), 1) }, func(z int) int { return p.zones[z].core.Socket })
	} else {
		runs = Mapped(p.spread(n, zones), func(z int) []int { return []int{z} })
	}
	runs = arrange(p.req.Order, runs, func(run []int) int { return run[0] })
	return Mapped(runs, func(run []int) *home { return p.home(r, run) })
}

// spread picks one of zones for each of n ranks, as evenly as it can while the smallest share is as large as it can be.
func (p *pool) spread(n int, zones []int) []int {
	room := func(z int) int { return p.zones[z].room }
	total := sum(zones, room)
	share := sort.Search(total, func(less int) bool { return sum(zones, func(z int) int { return room(z) / (less + 1) }) < n })
	counts := spreadEvenly(n, Mapped(zones, func(z int) bin {
		if share == 0 {
			return bin{p.zones[z].core, room(z), max(room(z), 1) * ceilDiv(n, max(total, 1))}
		}
		return bin{p.zones[z].core, room(z), room(z) / share}
	}), socketLevel)
	var picks []int
	for i, z := range zones {
		picks = append(picks, slices.Repeat([]int{z}, counts[i])...)
	}
	return picks
}

// A coreGroup is the seats that have one home and the same options.
type coreGroup struct {
	*home
	Share
	spare Set   // zones that -c socket adds to the home
	seats []int // in the order in which they take its cores
}

// coreGroups lists them, narrowest home first and the homeless last.
func (p *pool) coreGroups(homes []*home, gpus [][]int) []coreGroup {
	type key struct {
		*home
		Share
	}
	seats := Sequence(len(p.seats))
	slices.SortStableFunc(seats, func(a, b int) int {
		if homes[a] != homes[b] {
			return cmp.Or(slices.Compare(homes[a].zones, homes[b].zones), homes[a].reach.index-homes[b].reach.index)
		}
		return p.compareBundles(gpus[a], gpus[b])
	})
	groups := Mapped(GroupBy(seats, func(i int) key { return key{homes[i], p.seats[i].Share} }), func(seats []int) coreGroup {
		group := coreGroup{home: homes[seats[0]], Share: p.seats[seats[0]].Share, seats: seats}
		if group.Cores == SocketCores && len(gpus[seats[0]]) > 0 && !p.req.OneNUMA {
			group.spare = p.spareZones(group.home)
		}
		return group
	})
	slices.SortStableFunc(groups, func(a, b coreGroup) int {
		return cmp.Or(falseFirst(len(a.zones) == 0, len(b.zones) == 0), len(a.zones)-len(b.zones))
	})
	return groups
}

// guest reports a rank that has a home only because its GPUs' own NUMA nodes are out of its reach.
func (p *pool) guest(h *home, gpus []int) bool {
	own := Pick(p.req.GPUs, gpus)
	return all(h.zones, func(z int) bool { return p.zones[z].core.far(own) })
}

// spareZones returns the zones on a home's sockets that have no GPU.
func (p *pool) spareZones(h *home) Set {
	return Filter(h.reach.zones, func(z int) bool { return p.besideHome(h, z) && p.node.spare(p.zones[z].core) })
}

func (p *pool) besideHome(h *home, zone int) bool {
	return !h.zones.Has(zone) && slices.ContainsFunc(h.zones, func(z int) bool { return p.zones[z].core.Socket == p.zones[zone].core.Socket })
}

const ringCount = 4

// rings lists the zones that a group draws on: its home, its spare zones, the
// others of its sockets, and the rest. Within a ring the nearest come first.
func (p *pool) rings(group coreGroup) [][]int {
	from := NewSet(Mapped(group.zones, func(z int) int { return p.zones[z].core.NUMA })...)
	others := group.reach.zones.Minus(group.zones)
	distance := make([]int, len(p.zones))
	for _, z := range others {
		distance[z] = p.node.distanceToCore(from, p.zones[z].core)
	}
	lacksMemory := func(z int) bool { return p.node.lacksMemory(p.zones[z].core.NUMA) }
	gap := func(z int) int {
		if len(group.zones) == 0 {
			return 0
		}
		return max(group.zones[0]-z, z-group.zones[0])
	}
	slices.SortStableFunc(others, func(a, b int) int {
		return cmp.Or(distance[a]-distance[b], falseFirst(lacksMemory(a), lacksMemory(b)), gap(a)-gap(b))
	})
	beside := func(z int) bool { return p.besideHome(group.home, z) }
	return [][]int{group.zones, Filter(others, group.spare.Has), Filter(others, beside), Filter(others, func(z int) bool { return !beside(z) })}
}
