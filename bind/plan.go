package bind

import "slices"

// A Plan is the map for every rank of a launch on one node.
type Plan struct {
	Ranks    []Rank
	Warnings []string
	Notes    []string

	Crowded   bool // a rank shares a core, with a sibling or another launch
	CoresHeld bool // another launch holds one of its cores
	GPUsHeld  bool // another launch holds one of its GPUs
}

// A Rank is one row of a plan.
type Rank struct {
	CPUs    Set
	Cores   int
	NUMA    Set
	Threads int // how many OpenMP threads suit it
	GPUs    []GPU
}

// Row describes a rank that has the given CPUs and GPUs.
func (n *Node) Row(cpus Set, gpus []GPU) Rank {
	cores := len(n.CoresOf(cpus))
	return Rank{CPUs: cpus, Cores: cores, NUMA: n.NUMAOf(cpus), Threads: cores, GPUs: gpus}
}

// Map plans a launch. Claims move ranks to the least claimed cores and GPUs,
// but never change how many each gets.
func Map(node *Node, req Request, claims ...Claim) (*Plan, error) {
	if err := req.check(node); err != nil {
		return nil, err
	}
	p := newPool(node, &req, nil, nil)
	seats, err := p.place(nil)
	if err != nil {
		return nil, err
	}
	if len(claims) > 0 {
		// Only OneNUMA can make this fail; the idle node's plan then stands.
		busy := newPool(node, &req, claims, seats)
		if moved, err := busy.place(seats); err == nil {
			p, seats = busy, moved
		}
	}
	plan := &Plan{Ranks: p.rows(seats)}
	use := measure(node, plan.Ranks)
	plan.markHeld(node, claims, use)
	plan.remark(node, &req, use)
	return plan, nil
}

// place is the whole algorithm. It seats each rank by its GPUs or a NUMA node,
// sizes the shares, and fills each with the nearest free cores. The seats come
// back in rank order. Those of idle, if given, fix the size of each share.
func (p *pool) place(idle []*seat) ([]*seat, error) {
	if p.req.CPUMap != nil {
		return p.seatByCPUMap(), nil
	}
	seats := p.seat()
	ranked := p.number(seats)
	homes := p.gather(seats)
	p.size(homes)
	for rank, s := range idle {
		ranked[rank].want = len(s.got)
	}
	p.reserve(homes)
	if err := p.fill(homes, ranked, idle != nil); err != nil {
		return nil, err
	}
	p.straighten(homes, ranked)
	return ranked, nil
}

// rows turns seats into what the ranks are told.
func (p *pool) rows(seats []*seat) []Rank {
	rows := make([]Rank, len(seats))
	domains := map[*home]Rank{}
	for rank, s := range seats {
		switch {
		case s.cpus != nil:
			rows[rank] = p.row(s.cpus)
		case p.floating:
			h := s.home
			if zone := p.units[s.got[0]].zone; !h.zones.Has(zone) {
				h = p.home(Set{zone})
			}
			if _, known := domains[h]; !known {
				domains[h] = p.row(p.cpusOf(p.unitsOf(h)))
			}
			rows[rank] = domains[h]
			rows[rank].Threads = 1
		default:
			rows[rank] = p.row(p.cpusOf(s.got))
		}
		for _, gpu := range NewSet(s.gpus...) {
			rows[rank].GPUs = append(rows[rank].GPUs, p.req.GPUs[gpu])
		}
	}
	return rows
}

func (p *pool) row(cpus Set) Rank {
	row := p.node.Row(cpus, nil)
	if p.req.ThreadsPerCore > 0 {
		row.Threads = len(cpus)
	}
	return row
}

func (plan *Plan) markHeld(node *Node, claims []Claim, use *usage) {
	for _, claim := range claims {
		plan.CoresHeld = plan.CoresHeld || slices.ContainsFunc(node.CoresOf(claim.CPUs), func(core int) bool { return use.cores[core] > 0 })
		plan.GPUsHeld = plan.GPUsHeld || slices.ContainsFunc(claim.GPUs, func(key string) bool { return len(use.gpus[key]) > 0 })
	}
	plan.Crowded = plan.CoresHeld || slices.Max(use.cores) > 1
}
