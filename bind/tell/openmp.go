package tell

import (
	"strconv"

	"rankbind/bind/job"
	"rankbind/bind/limits"
	"rankbind/bind/snapshot"
)

// threads returns the count that suits the rank's program, or 0 where any would do it harm.
func (r *Rank) threads() int {
	program, opts := r.Program, r.Options
	mayStartWorkers := program.Python && r.Job.Launcher == job.None && opts.Cores == 0 && !r.Post.Small
	if r.Launches() || mayStartWorkers || program.OwnThreads || program.ThreadRanks < 0 && len(r.Row.GPUs) > 0 {
		return 0
	}
	return max(1, r.Row.Threads/max(1, program.ThreadRanks))
}

func setOpenMP(r *Rank, changes snapshot.Changes) {
	env, opts := r.Job.Env, r.Options
	switch threads := r.threads(); {
	case opts.Threads > 0:
		changes.Set(job.ThreadsVariable, strconv.Itoa(opts.Threads))
	case opts.Threads == limits.KeepThreads, r.Job.UserThreads() != "":
	case threads == 0:
		changes.Remove(env, job.ThreadsVariable) // at most an outer rankbind's
	default:
		changes.Set(job.ThreadsVariable, strconv.Itoa(threads))
	}
	// Spinning threads starve whatever shares their cores.
	if r.Crowded && !env.Has("OMP_WAIT_POLICY") {
		changes.Set("OMP_WAIT_POLICY", "passive")
	}
	if opts.ThreadBind == "" || r.Workers != nil && r.Launches() {
		changes.Remove(env, StrayPlacements(env, r.Row.CPUs)...)
		return
	}
	changes.Remove(env, placementVariables[:]...)
	changes.Set("OMP_PROC_BIND", opts.ThreadBind)
	if changes.Set("OMP_PLACES", "cores"); r.Row.Threads > r.Row.Cores {
		changes.Set("OMP_PLACES", "threads")
	}
}
