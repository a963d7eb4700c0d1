package bind

import (
	"cmp"
	"slices"
)

// A pool is the part of a node that a request may use, cut into units.
type pool struct {
	node    *Node
	req     *Request
	units   []unit
	zones   []zone
	homes   map[string]*home
	gpuHome []*home // by position in req.GPUs
	gpuLoad []int   // ranks of other launches, by position in req.GPUs

	split    bool // more ranks than cores: a unit is a hardware thread
	floating bool // more ranks than those: each thread is several units
}

// A unit is the least that a rank can be given: a core, while there are enough.
type unit struct {
	cpus Set
	core *Core
	zone int
	load int  // units are given out in rising order of load
	last bool // given out after the others of its load

	eligible bool // counts towards a share on an idle node
	open     bool // counts towards a share now
}

// A zone is the pool's part of one NUMA node.
type zone struct {
	numa, socket int
	units        []int
}

// A home is the zones that some ranks should be near.
type home struct {
	zones Set
	room  int     // open units
	seats []*seat // in the order in which they take its cores
	share int     // cores that each of them can have
	paths [][]int // zones to draw on: its own, its sockets', the rest
}

func newPool(node *Node, req *Request, claims []Claim, idle []*seat) *pool {
	p := &pool{node: node, req: req, homes: map[string]*home{}}
	p.cut(claims)
	p.openLeastLoaded(idle)
	zoneOf := map[int]int{}
	for i := range p.units {
		u := &p.units[i]
		if _, seen := zoneOf[u.core.NUMA]; !seen {
			zoneOf[u.core.NUMA] = len(p.zones)
			p.zones = append(p.zones, zone{numa: u.core.NUMA, socket: u.core.Socket})
		}
		u.zone = zoneOf[u.core.NUMA]
		p.zones[u.zone].units = append(p.zones[u.zone].units, i)
	}
	held := map[string]int{}
	for _, claim := range claims {
		for _, key := range claim.GPUs {
			held[key]++
		}
	}
	for _, gpu := range req.GPUs {
		p.gpuHome = append(p.gpuHome, p.home(p.nearestZones(gpu.NUMA)))
		p.gpuLoad = append(p.gpuLoad, held[gpu.Key()])
	}
	return p
}

// cut makes the units. A core's later threads, and a thread's last copy, count
// as more loaded, so that nothing is shared while anything is free.
func (p *pool) cut(claims []Claim) {
	held := make([]int, len(p.node.Cores))
	for _, claim := range claims {
		for _, core := range p.node.CoresOf(claim.CPUs) {
			held[core]++
		}
	}
	threads, fast := 0, 0
	inPool := p.node.CoresOf(p.req.CPUs)
	cores := make([]unit, 0, len(inPool))
	for _, i := range inPool {
		core := &p.node.Cores[i]
		cpus := p.req.keepThreads(core.CPUs.Intersect(p.req.CPUs))
		cores = append(cores, unit{cpus: cpus, core: core, load: held[i], last: core.Efficiency})
		threads += len(cpus)
		if !core.Efficiency {
			fast++
		}
	}
	for i := range cores {
		cores[i].eligible = !cores[i].last || p.req.Ranks > fast
	}
	p.split, p.floating = p.req.Ranks > len(cores), p.req.Ranks > threads
	if !p.split {
		p.units = cores
		return
	}
	copies := ceilDiv(p.req.Ranks, threads)
	for _, core := range cores {
		for thread := range core.cpus {
			for round := range copies {
				u := core
				u.cpus, u.load = core.cpus[thread:thread+1], thread*(len(claims)+1)+core.load
				if p.floating {
					u.load = (round + 1) / copies
				}
				p.units = append(p.units, u)
			}
		}
	}
}

// openLeastLoaded opens the eligible units, up to the lowest load that leaves
// enough of them for the shares of the idle node's plan.
func (p *pool) openLeastLoaded(idle []*seat) {
	var loads []int
	for _, u := range p.units {
		if u.eligible {
			loads = append(loads, u.load)
		}
	}
	slices.Sort(loads)
	need := len(loads)
	if idle != nil && !p.split {
		need = min(need, sum(idle, func(s *seat) int { return len(s.got) }))
	}
	for i := range p.units {
		u := &p.units[i]
		u.open = u.eligible && u.load <= loads[max(need, 1)-1]
	}
}

// nearestZones returns the zones with eligible cores that are closest to the
// given NUMA nodes. Zones that tie are all near.
func (p *pool) nearestZones(numa Set) Set {
	var nearest Set
	least := 0
	for i, z := range p.zones {
		if !slices.ContainsFunc(z.units, func(u int) bool { return p.units[u].eligible }) {
			continue
		}
		switch d := p.node.distance(numa, z.numa); {
		case nearest == nil || d < least:
			nearest, least = Set{i}, d
		case d == least:
			nearest = append(nearest, i)
		}
	}
	return nearest
}

// home returns the one home that has these zones.
func (p *pool) home(zones Set) *home {
	key := zones.String()
	if p.homes[key] == nil {
		h := &home{zones: zones}
		h.room = len(p.openUnits(h))
		p.homes[key] = h
	}
	return p.homes[key]
}

func (p *pool) unitsOf(h *home) []int {
	var units []int
	for _, z := range h.zones {
		units = append(units, p.zones[z].units...)
	}
	return units
}

func (p *pool) openUnits(h *home) []int {
	return filter(p.unitsOf(h), func(u int) bool { return p.units[u].open })
}

func (p *pool) eligibleUnits(h *home) []int {
	return filter(p.unitsOf(h), func(u int) bool { return p.units[u].eligible })
}

func (p *pool) cpusOf(units []int) Set {
	var cpus []int
	for _, u := range units {
		cpus = append(cpus, p.units[u].cpus...)
	}
	return intoSet(cpus)
}

// paths lists the zones that a home draws on, in three rings: its own, the
// others of its sockets, the rest. Within a ring the nearest come first.
func (p *pool) paths(h *home) [][]int {
	if h.paths != nil {
		return h.paths
	}
	var numa, sockets []int
	for _, z := range h.zones {
		numa, sockets = append(numa, p.zones[z].numa), append(sockets, p.zones[z].socket)
	}
	from, local := NewSet(numa...), NewSet(sockets...)
	others := Sequence(len(p.zones)).Minus(h.zones)
	distance := make([]int, len(p.zones))
	for _, z := range others {
		distance[z] = p.node.distance(from, p.zones[z].numa)
	}
	gap := func(z int) int {
		if len(h.zones) == 0 {
			return 0
		}
		return max(h.zones[0]-z, z-h.zones[0])
	}
	slices.SortStableFunc(others, func(a, b int) int { return cmp.Or(distance[a]-distance[b], gap(a)-gap(b)) })
	h.paths = [][]int{
		h.zones,
		filter(others, func(z int) bool { return local.Has(p.zones[z].socket) }),
		filter(others, func(z int) bool { return !local.Has(p.zones[z].socket) }),
	}
	return h.paths
}
