package limits

import (
	"slices"

	"rankbind/bind"
	"rankbind/bind/gpus"
)

// Alone is the outcome for a rank that cannot meet its siblings. One with no
// limits of its own plans as usual. Another takes its GPUs' slice of the pool if
// those can be its alone, and otherwise keeps what the launcher gave it.
func (s *Setup) Alone() (Outcome, error) {
	placed := len(s.CPUs.Own) > 0
	devices := len(gpus.Devices(s.GPUs.Pool))
	all := max(s.GPUs.All, devices)
	if s.GPUs.All == 0 {
		all = len(gpus.OfVendor(s.Node, s.Job.Env))
	}
	if s.Size == 1 || s.Options.Soft || !placed && (!s.GPUs.Own || devices > 0 && devices*s.Size <= all) {
		plan, err := s.Plan(s.Unmet())
		if err != nil {
			return Outcome{}, err
		}
		return plan.Outcome(s.Rank), nil
	}

	// Every rank makes the map that it would make with no limits, for the GPU that is its own there.
	free, post := *s, *s.Post
	free.Post = &post
	post.Pool, post.Own, post.OwnList, post.Cores = s.Node.CPUs(), nil, false, 0
	plan, err := free.Plan(free.Unmet())
	if err != nil {
		return Outcome{}, err
	}
	out, kept := plan.Outcome(s.Rank), s.CPUs.Own
	if !placed {
		kept = s.CPUs.Pool.Intersect(s.Job.Self.Mask)
	}
	if len(kept) == 0 || s.elsewhere() {
		kept = s.CPUs.Pool
	}
	own := out.Row.GPUs
	if s.GPUs.Own && post.GPUMap == nil && !post.WithoutGPU.Has(s.Rank) {
		own = s.GPUs.Pool
	}
	row, err := bind.Map(s.Node, bind.Request{CPUs: kept, GPUs: own, Threads: out.Row.Threads, Ranks: bind.Alike(1, bind.Limits{
		CPUs: kept, GPUs: bind.Sequence(len(own)), Adapters: post.Adapters, FixedCPUs: true, FixedGPUs: true, Share: post.Share})})
	if err != nil {
		return Outcome{}, err
	}
	out.Row, out.Warnings = row.Ranks[0], slices.Clone(post.Warnings)
	if s.CPUs.Warning != "" && !post.Small {
		out.Warnings = append(out.Warnings, s.CPUs.Warning)
	}
	return out, nil
}
