package limits

import (
	"fmt"
	"slices"

	"rankbind/bind"
	"rankbind/bind/gpus"
)

// warnings gathers those of the ranks' posts, of their limits and of the map.
func (r *roster) warnings(plan *Plan) []string {
	var found []string
	for _, post := range r.present {
		for _, warning := range post.Warnings {
			if !slices.Contains(found, warning) {
				found = append(found, warning)
			}
		}
	}
	if r.lead.Small {
		return append(found, plan.Warnings...)
	}
	if r.lead.CPUWarning != "" && (!r.lead.Unknown || r.leavesMuch(plan)) {
		return append(found, r.lead.CPUWarning) // the rest would follow from it
	}
	if forced := r.forced(plan); forced != "" {
		return append(found, forced) // likewise
	}
	return append(found, plan.Warnings...)
}

// leavesMuch reports ranks whose masks hold no more than half of the pool's cores.
func (r *roster) leavesMuch(plan *Plan) bool {
	masks := make([]bind.Set, len(plan.Ranks))
	for rank, l := range plan.Request.Ranks {
		masks[rank] = l.CPUs
	}
	return 2*len(r.Node.CoresOf(bind.UnionOf(masks...))) <= len(r.Node.CoresOf(r.lead.Pool))
}

// forced says what the launcher's limits have done to the map, and what would cure it.
func (r *roster) forced(plan *Plan) string {
	cures, ownLists := r.Job.Cures(), slices.ContainsFunc(r.present, func(p *Post) bool { return p.OwnList })
	if r.lead.Chosen {
		return ""
	}
	var sharing bind.Set
	used := map[string]bool{}
	for rank, row := range plan.Ranks {
		for _, key := range bind.Keys(row.GPUs) {
			used[key] = true
		}
		if row.SharesGPU && len(r.absent) == 0 {
			sharing = append(sharing, rank)
		}
	}
	if idle := max(r.lead.JobGPUs, len(plan.Request.GPUs)) - len(used); ownLists && len(sharing) > 0 && idle > 0 {
		return fmt.Sprintf("the ranks' own GPU lists make %s share a GPU and leave %s of the job's idle; %s", bind.Named("rank", sharing), bind.Count(idle, "GPU"), cures.Lists)
	}
	across := plan.Across.Minus(r.absent)
	cure := ""
	switch {
	case len(across) == 0:
	case plan.Request.Ranks[across[0]].Placed || len(r.lead.Own) > 0:
		cure = cures.Placed
	case r.lead.Cores != 0 && r.lead.Cores != bind.SocketCores:
	case len(plan.Request.CPUs) < len(r.Node.CPUs())-r.lead.Excluded && !bind.NearlyAll(len(r.Node.CoresOf(plan.Request.CPUs)), len(r.Node.Cores)):
		cure = cures.Pool
	case len(plan.Request.GPUs) < len(gpus.OfVendor(r.Node, r.Job.Env)) && r.Job.Env.Has("SLURM_JOB_ID"):
		cure = "ask Slurm for all of the node's GPUs, or for fewer CPUs"
	case ownLists:
		cure = cures.Lists
	}
	if cure == "" {
		return ""
	}
	return fmt.Sprintf("what the job was given puts %s on another socket than the GPU; %s", bind.Named("rank", across), cure)
}

// Starved says how the launcher has given the ranks too few of the job's cores, if it has and the user has not chosen them.
func (s *Setup) Starved() string {
	if s.Post.Chosen || len(s.CPUs.Own) > 0 || s.elsewhere() {
		return ""
	}
	pool := s.CPUs.Pool.Union(s.Options.Exclude.Intersect(s.Job.Cpuset))
	return s.Job.Starved(s.Node, pool, max(s.GPUs.All, len(s.GPUs.Pool)), len(gpus.OfVendor(s.Node, s.Job.Env)))
}
