package limits

import (
	"cmp"
	"slices"

	"rankbind/bind"
)

// A Plan is a launch's map, with the request behind it.
type Plan struct {
	*bind.Plan
	Request bind.Request
	Posts   []*Post // what each rank was planned as asking for; nil where its row only keeps a share free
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

// Unmet returns the peers of a rank that knows nothing of its siblings.
func (s *Setup) Unmet() []Peer {
	peers := make([]Peer, s.Size)
	peers[s.Rank].Post = s.Post
	return peers
}

// Claim returns the way in which a launch of these ranks claims.
func (s *Setup) Claim(peers []Peer) ClaimMode { return s.roster(peers).whole().Claim }

// Plan maps the launch beside some claims. peers is by rank.
func (s *Setup) Plan(peers []Peer, claims ...bind.Claim) (*Plan, error) {
	r := s.roster(peers)
	table := r.gpuTable()
	req := r.request(table)
	mapped, err := bind.Map(s.Node, req, claims...)
	if err != nil {
		return nil, err
	}
	plan := &Plan{Plan: mapped, Request: req, Posts: slices.Clone(r.posts)}
	plan.Warnings = r.warnings(plan)
	for _, gpusToo := range []bool{true, false} {
		if !intrudes(plan.Ranks, peers) {
			break
		}
		req.Ranks = besideBusy(s.Node, plan.Request, peers, gpusToo)
		if moved, err := bind.Map(s.Node, req, claims...); err == nil {
			moved.Warnings, plan.Plan = plan.Warnings, moved
			break
		}
	}
	for rank, post := range r.posts {
		if post == r.standIn {
			plan.Posts[rank] = nil
		} else if len(table.lists) > 1 || len(req.GPUs) != len(post.GPUs) {
			plan.Ranks[rank].GPUs = asListed(plan.Ranks[rank].GPUs, post.GPUs, plan.GPUsHeld)
		}
	}
	if s.Options.Soft && s.Purpose != Survey {
		r.soften(plan, peers)
	}
	return plan, nil
}

// intrudes reports that a rank is busy on something which the rows give only to others.
func intrudes(rows []bind.Rank, peers []Peer) bool {
	var strayed []bind.Claim
	for rank, peer := range peers {
		if len(peer.Busy.CPUs) > 0 {
			strayed = append(strayed, peer.Busy.Minus(bind.ClaimOf(rows[rank])))
		}
	}
	return len(strayed) > 0 && bind.Together(strayed...).Overlaps(bind.ClaimOf(rows...))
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

// AddMemory gives a row this rank's memory policy, which no sibling needs to know.
func (s *Setup) AddMemory(row *bind.Rank) (err error) {
	row.Memory, err = s.Node.Policy(cmp.Or(s.Options.Membind, s.Job.Membind()), row.NUMA)
	return err
}

// Notes returns what plan says under its picture.
func (s *Setup) Notes(plan *Plan) []string {
	return slices.Concat(bind.Advise(s.Node, plan.Request, plan.Plan), s.gpuNotes(), s.Node.Notes)
}
