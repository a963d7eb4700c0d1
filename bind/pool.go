package bind

import (
	"cmp"
	"slices"
	"strconv"
)

// A pool is the CPUs that some ranks compete for, cut into units. It does not
// change once it is made; the maps only remember answers.
type pool struct {
	*site
	seats   []seat
	cpus    Set
	units   []unit
	zones   []zone
	reaches []*reach // the different limits
	reachOf []*reach // by seat

	split    bool // more ranks than cores: a unit is a hardware thread
	floating bool // more ranks than those: each thread is several units

	homes    map[homeKey]*home
	gpuHomes map[homeKey]*home
}

// A unit is the least that a rank can be given: a core, while there are enough.
type unit struct {
	cpus Set
	core *Core
	zone int

	first    bool // of its core's units
	lastCopy bool // of a thread that floating ranks share
	thread   int  // which of its core's threads
	claims   int  // other launches on its core
	last     bool // given out after the others that are as loaded

	eligible bool // counts towards a share on an idle node
	open     bool // counts towards a share now
}

// byLoad puts first the unit whose use would share least: nothing is shared
// while anything is free.
func byLoad(a, b unit) int {
	return cmp.Or(falseFirst(a.lastCopy, b.lastCopy), a.thread-b.thread, a.claims-b.claims)
}

// A zone is the part of one NUMA node that the same ranks may use. Where no
// rank has limits of its own, it is the pool's part of that node.
type zone struct {
	core     *Core // its first
	units    []int
	room     int // open units
	eligible int
}

// A reach is the zones that a rank's limits allow.
type reach struct {
	index int // in pool.reaches
	cpus  Set
	zones Set
}

func (s *site) newPool(seats []seat) *pool {
	p := &pool{site: s, seats: seats, homes: map[homeKey]*home{}, gpuHomes: map[homeKey]*home{}}
	p.reaches, p.reachOf = reachesOf(seats)
	p.cpus = UnionOf(Mapped(p.reaches, func(r *reach) Set { return r.cpus })...)
	cores := p.coreUnits()
	threads := sum(cores, func(u unit) int { return len(u.cpus) })
	p.split, p.floating = len(seats) > len(cores), len(seats) > threads
	if p.units = cores; p.split {
		p.units = threadUnits(cores, ceilDiv(len(seats), threads))
	}
	p.openLeastLoaded()
	p.cutZones()
	return p
}

func reachesOf(seats []seat) (reaches, bySeat []*reach) {
	known := map[string]*reach{}
	bySeat = make([]*reach, len(seats))
	for i, s := range seats {
		if i > 0 && s.cpus.same(seats[i-1].cpus) {
			bySeat[i] = bySeat[i-1]
			continue
		}
		key := s.cpus.String()
		if known[key] == nil {
			known[key] = &reach{index: len(reaches), cpus: s.cpus}
			reaches = append(reaches, known[key])
		}
		bySeat[i] = known[key]
	}
	return reaches, bySeat
}

// coreUnits makes a unit of each core.
func (p *pool) coreUnits() []unit {
	keep := p.seats[0].ThreadsPerCore
	if len(p.reaches) > 1 || !all(p.seats, func(s seat) bool { return s.ThreadsPerCore == keep }) {
		keep = 0 // each row is trimmed by itself
	}
	inPool := p.node.CoresOf(p.cpus)
	needsMemory := p.fitsBesideMemory(inPool)
	cores := Mapped(inPool, func(i int) unit {
		core := &p.node.Cores[i]
		return unit{cpus: keepThreads(core.CPUs.Intersect(p.cpus), keep), core: core, first: true, claims: p.coreClaims[i],
			last: core.Kind != Ordinary || needsMemory && p.node.lacksMemory(core.NUMA)}
	})
	enough := len(p.seats) <= count(cores, func(u unit) bool { return !u.last })
	for i := range cores {
		cores[i].eligible = !cores[i].last || !enough
	}
	return cores
}

// fitsBesideMemory reports that the ranks need only some NUMA nodes, and that
// those with memory will do.
func (p *pool) fitsBesideMemory(cores Set) bool {
	if !slices.ContainsFunc(p.node.NUMA, func(n NUMANode) bool { return n.NoMemory }) ||
		!all(p.seats, func(s seat) bool { return len(s.GPUs) == 0 }) {
		return false
	}
	cores = Filter(cores, func(i int) bool { return !p.node.lacksMemory(p.node.Cores[i].NUMA) })
	if all(p.seats, func(s seat) bool { return s.counted() }) {
		return sum(p.seats, func(s seat) int { return max(s.Cores, s.MinThreads, 1) }) <= len(cores)
	}
	return p.req.OneNUMA && len(p.seats) <= len(p.node.NUMAOf(p.node.CPUsOf(cores)))
}

// threadUnits makes some copies of each hardware thread.
func threadUnits(cores []unit, copies int) []unit {
	var units []unit
	for _, core := range cores {
		for thread := range core.cpus {
			for round := range copies {
				u := core
				u.cpus, u.first = core.cpus[thread:thread+1], thread == 0 && round == 0
				if copies == 1 {
					u.thread = thread
				} else {
					u.claims, u.lastCopy = 0, round == copies-1
				}
				units = append(units, u)
			}
		}
	}
	return units
}

// openLeastLoaded opens the eligible units, up to the fewest claims that leave
// enough of them for the shares of the idle node's plan.
func (p *pool) openLeastLoaded() {
	most := slices.Max(p.coreClaims)
	if p.idle != nil && !p.split {
		claims := Mapped(Filter(p.units, func(u unit) bool { return u.eligible }), func(u unit) int { return u.claims })
		slices.Sort(claims)
		need := sum(p.seats, func(s seat) int { return p.idle[s.rank].units })
		most = claims[max(min(need, len(claims)), 1)-1]
	}
	for i := range p.units {
		p.units[i].open = p.units[i].eligible && p.units[i].claims <= most
	}
}

func (p *pool) cutZones() {
	type key struct {
		domain int
		users  string
	}
	zoneOf := map[key]int{}
	for i := range p.units {
		u := &p.units[i]
		users, k := p.reaches, key{domain: u.core.domain()}
		if len(users) > 1 {
			users = Filter(users, func(r *reach) bool { return slices.ContainsFunc(u.cpus, r.cpus.Has) })
			for _, r := range users {
				k.users += strconv.Itoa(r.index) + " "
			}
		}
		var seen bool
		if u.zone, seen = zoneOf[k]; !seen {
			u.zone, zoneOf[k] = len(p.zones), len(p.zones)
			p.zones = append(p.zones, zone{core: u.core})
			for _, r := range users {
				r.zones = append(r.zones, u.zone)
			}
		}
		z := &p.zones[u.zone]
		if z.units = append(z.units, i); u.eligible {
			z.eligible++
		}
		if u.open {
			z.room++
		}
	}
}

func (p *pool) unitsOf(zones Set) []int {
	var units []int
	for _, z := range zones {
		units = append(units, p.zones[z].units...)
	}
	return intoSet(units)
}

func (p *pool) cpusOf(units []int) Set {
	var cpus []int
	for _, u := range units {
		cpus = append(cpus, p.units[u].cpus...)
	}
	return intoSet(cpus)
}

// perZone counts the units of each zone that pass a test.
func (p *pool) perZone(counts func(unit int) bool) []int {
	return Mapped(p.zones, func(z zone) int { return count(z.units, counts) })
}
