package limits

import (
	"fmt"
	"slices"

	"rankbind/bind"
	"rankbind/bind/gpus"
)

// warnings gathers those of the ranks' posts, of their limits and of the map.
func (g *roster) warnings(plan *Plan) []string {
	var found []string
	for _, post := range g.known() {
		for _, warning := range post.Warnings {
			if !slices.Contains(found, warning) {
				found = append(found, warning)
			}
		}
	}
	if g.Post.Small {
		return append(found, plan.Warnings...)
	}
	if g.CPUs.Warning != "" && (!g.CPUs.Unknown || g.leavesMuch(plan)) {
		return append(found, g.CPUs.Warning) // the rest would follow from it
	}
	if forced := g.forced(plan); forced != "" {
		return append(found, forced) // likewise
	}
	return append(found, plan.Warnings...)
}

// leavesMuch reports ranks whose masks hold no more than half of the pool's cores.
func (g *roster) leavesMuch(plan *Plan) bool {
	masks := make([]bind.Set, len(plan.Ranks))
	for rank, l := range plan.Request.Ranks {
		masks[rank] = l.CPUs
	}
	return 2*len(g.Node.CoresOf(bind.UnionOf(masks...))) <= len(g.Node.CoresOf(g.Post.Pool))
}

// forced says what the launcher's limits have done to the map, and what would cure it.
func (g *roster) forced(plan *Plan) string {
	opts, cures := g.Options, g.Job.Cures()
	if opts.CPUs != nil || opts.CPUMap != nil || opts.GPUs != nil || opts.GPUMap != nil || g.Purpose == Divide {
		return ""
	}
	var sharing bind.Set
	used := map[string]bool{}
	for rank, row := range plan.Ranks {
		for _, key := range bind.Keys(row.GPUs) {
			used[key] = true
		}
		if row.SharesGPU && g.posts[rank] != nil && len(plan.Assumed) == 0 {
			sharing = append(sharing, rank)
		}
	}
	if idle := max(g.GPUs.All, len(plan.Request.GPUs)) - len(used); g.GPUs.Own && len(sharing) > 0 && idle > 0 {
		return fmt.Sprintf("the ranks' own GPU lists make %s share a GPU and leave %s of the job's idle; %s", bind.Named("rank", sharing), bind.Count(idle, "GPU"), cures.Lists)
	}
	across := slices.DeleteFunc(plan.Across.Minus(plan.Assumed), func(rank int) bool { return g.posts[rank] == nil })
	cure := ""
	switch {
	case len(across) == 0:
	case plan.Request.Ranks[across[0]].Placed || len(g.CPUs.Own) > 0:
		cure = cures.Placed
	case opts.Cores != 0 || g.keepsAll():
	case len(plan.Request.CPUs) < len(g.Node.CPUs().Minus(opts.Exclude)) && !g.hasAllSockets(plan):
		cure = cures.Pool
	case len(plan.Request.GPUs) < len(gpus.OfVendor(g.Node, g.Job.Env)) && g.Job.Env.Has("SLURM_JOB_ID"):
		cure = "ask Slurm for all of the node's GPUs, or for fewer CPUs"
	case g.GPUs.Own:
		cure = cures.Lists
	}
	if cure == "" {
		return ""
	}
	return fmt.Sprintf("what the job was given puts %s on another socket than the GPU; %s", bind.Named("rank", across), cure)
}

// hasAllSockets reports a pool that lacks only the few cores that sites keep for the system.
func (g *roster) hasAllSockets(plan *Plan) bool {
	return 8*len(g.Node.CoresOf(plan.Request.CPUs)) >= 7*len(g.Node.Cores)
}
