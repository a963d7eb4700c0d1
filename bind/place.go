package bind

// A site is a request on a node, as other launches have left it.
type site struct {
	node *Node
	req  *Request

	coreClaims []int        // launches on each core
	gpuClaims  []int        // their ranks on each of req.GPUs
	gpuLeads   []int        // of those, the ranks for which it is device 0
	idle       []assignment // beside claims, what the ranks get without them
}

// An assignment is what the rules give one rank.
type assignment struct {
	cpus   Set
	units  int
	floats bool
	gpus   []int // positions in Request.GPUs
}

func newSite(node *Node, req *Request, claims []Claim, idle []assignment) *site {
	s := &site{node: node, req: req, idle: idle, coreClaims: make([]int, len(node.Cores))}
	ranks, leads := map[string]int{}, map[string]int{}
	for _, claim := range claims {
		for _, core := range node.CoresOf(claim.CPUs) {
			s.coreClaims[core]++
		}
		for _, key := range claim.GPUs {
			ranks[key]++
		}
		for _, key := range claim.Leads {
			leads[key]++
		}
	}
	for _, key := range Keys(req.GPUs) {
		s.gpuClaims, s.gpuLeads = append(s.gpuClaims, ranks[key]), append(s.gpuLeads, leads[key])
	}
	return s
}

// place is the whole algorithm. It deals the GPUs, and then each set of ranks
// that compete for the same CPUs divides them. The assignments are in rank order.
func (s *site) place() ([]assignment, error) {
	assignments := make([]assignment, len(s.req.Ranks))
	seats := s.seats()
	whole := s.wholePool(seats)
	dealt := whole.deal()
	for rank, l := range s.req.Ranks {
		assignments[rank] = assignment{cpus: l.CPUs, gpus: dealt[rank]}
	}
	for _, p := range whole.separate(seats) {
		placed, err := p.place(dealt)
		if err != nil {
			return nil, err
		}
		for i, seat := range p.seats {
			assignments[seat.rank] = placed[i]
		}
	}
	return assignments, nil
}

// place gives each seat a home by its GPUs or a NUMA node, sizes the shares,
// and fills each with the nearest free cores. The assignments are in the seats' order.
func (p *pool) place(dealt [][]int) ([]assignment, error) {
	gpus := Mapped(p.seats, func(s seat) []int { return dealt[s.rank] })
	homes := p.homesOf(gpus)
	groups := p.coreGroups(homes, gpus)
	sizes := p.size(groups, gpus, p.withinSlices(gpus, dealt))
	got := p.fill(groups, sizes, p.reserve(groups, sizes, gpus))
	for i, s := range p.seats {
		if len(got[i]) < sizes.want[i] && (p.idle != nil || s.Cores > 0) || len(got[i]) == 0 {
			return nil, errSpans(s.Cores)
		}
	}
	got = p.straighten(groups, sizes, p.keepWhole(groups, sizes, got, gpus), gpus)
	return Pick(p.assignments(groups, got, gpus), p.inCoreOrder(got, gpus)), nil
}

// assignments turns units into CPUs. A seat that floats has all of its home.
func (p *pool) assignments(groups []coreGroup, got, gpus [][]int) []assignment {
	assignments := make([]assignment, len(p.seats))
	domains := map[*home]Set{}
	for _, group := range groups {
		for _, i := range group.seats {
			assignments[i] = assignment{units: len(got[i]), floats: p.floating, gpus: gpus[i]}
			if !p.floating {
				assignments[i].cpus = p.cpusOf(got[i]).Intersect(p.seats[i].cpus)
				continue
			}
			h := group.home
			if zone := p.units[got[i][0]].zone; !h.zones.Has(zone) {
				h = p.home(h.reach, Set{zone})
			}
			if domains[h] == nil {
				domains[h] = p.cpusOf(p.unitsOf(h.zones))
			}
			assignments[i].cpus = domains[h]
		}
	}
	return assignments
}
