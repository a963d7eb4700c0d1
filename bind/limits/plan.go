package limits

import (
	"slices"

	"rankbind/bind"
)

// A Plan is a launch's map, with the request behind it.
type Plan struct {
	*bind.Plan
	Request bind.Request
	Assumed bind.Set // the absent ranks whose rows only keep their share free
}

// An Outcome is what one rank gets.
type Outcome struct {
	Row      bind.Rank
	Crowded  bool
	Warnings []string // the same for every rank
	Speaks   bool     // this is the rank that prints them
}

// Outcome returns one rank's part of the plan.
func (p *Plan) Outcome(rank int) Outcome {
	return Outcome{Row: p.Ranks[rank], Crowded: p.Crowded, Warnings: p.Warnings, Speaks: rank == 0}
}

// Plan maps the launch beside some claims. peers is by rank; with none, nothing is known of any sibling.
func (s *Setup) Plan(peers []Peer, claims ...bind.Claim) (*Plan, error) {
	g := s.roster(peers)
	req := g.request(peers)
	mapped, err := bind.Map(s.Node, req, claims...)
	if err != nil {
		return nil, err
	}
	plan := &Plan{Plan: mapped, Request: req}
	for rank, post := range g.posts {
		if post != nil && post == g.unknown {
			plan.Assumed = append(plan.Assumed, rank)
		} else if post != nil && (len(g.lists) > 1 || len(req.GPUs) != len(post.GPUs)) {
			plan.Ranks[rank].GPUs = asListed(plan.Ranks[rank].GPUs, post.GPUs, plan.GPUsHeld)
		}
	}
	plan.Warnings = g.warnings(plan)
	return plan, nil
}

// asListed returns a rank's GPUs under the names that its own list has for
// them, and in its order unless claims have chosen another.
func asListed(own, list []bind.GPU, reordered bool) []bind.GPU {
	if len(own) == 0 {
		return nil
	}
	positions := make([]int, len(own))
	for i, gpu := range own {
		positions[i] = bind.Position(list, gpu.Key())
	}
	if !reordered {
		slices.Sort(positions)
	}
	return bind.Pick(list, positions)
}

// Notes returns what plan says under its picture.
func (s *Setup) Notes(plan *Plan) []string {
	return slices.Concat(bind.Advise(s.Node, plan.Request, plan.Plan), s.gpuNotes(), s.Node.Notes)
}
