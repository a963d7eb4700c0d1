package limits

import (
	"slices"

	"rankbind/bind"
)

// Under --soft nobody has asked for rankbind, so a launch moves only if all its
// ranks' CPUs are known, none binds itself, and none would be worse off.

// BindsItself reports a rank with a binding of its own, which it should keep in silence.
func (f Facts) BindsItself() bool {
	p := f.Program
	return f.Options.OwnBinding || p.Binds || p.SetsGPUs != "" || p.Launcher
}

// present returns the CPUs that the rank keeps if the launch stays.
func (s *Setup) present() bind.Set {
	if s.elsewhere() {
		return s.CPUs.Pool
	}
	return s.Job.Self.Mask.Intersect(s.Node.CPUs())
}

// stays reports a rank that holds its whole launch in place. Under a grant, wider masks would start more threads than may run.
func (s *Setup) stays(granted int) bool {
	return s.BindsItself() || s.Lone() || granted > 0 && granted < len(s.Node.CoresOf(s.CPUs.Pool))
}

// soften gives every rank the CPUs that it has, unless the plan is sure to be no worse.
func (r *roster) soften(plan *Plan, peers []Peer) {
	plan.Warnings = nil
	// An absent rank is like the others only if nothing has set those apart.
	stay := slices.ContainsFunc(peers, func(p Peer) bool { return len(p.Busy.CPUs) > 0 }) || slices.ContainsFunc(r.present, func(p *Post) bool {
		return p.Stays || len(r.absent) > 0 && (r.standIn != nil || !p.Pool.Within(p.Present))
	})
	if !stay && !r.elsewhere() {
		present := bind.Mapped(r.posts, func(p *Post) bind.Set { return p.Present.Minus(r.Options.Exclude) })
		// A program that sees several GPUs may use any of them.
		seeing := slices.Clone(plan.Ranks)
		for rank, post := range r.posts {
			seeing[rank].GPUs = post.GPUs
			stay = stay || len(seeing[rank].CPUs) < min(len(present[rank]), max(post.MinThreads, post.MinCPUs))
		}
		stay = stay || r.Node.Worse(present, plan.Ranks) || r.Node.Worse(present, seeing)
	}
	for rank, post := range r.posts {
		if stay && len(post.Present) > 0 {
			plan.Ranks[rank] = r.Node.Row(post.Present, plan.Ranks[rank].GPUs)
		}
	}
}
