package tell

import (
	"slices"
	"strconv"

	"rankbind/bind/gpus"
	"rankbind/bind/job"
	"rankbind/bind/limits"
	"rankbind/bind/snapshot"
)

// threads returns the count that suits the rank, or 0 for none. OpenMP, OpenBLAS
// and MKL then size themselves from the mask, which is never worse than no wrapper.
func (r *Rank) threads() int {
	opts, devices := r.Options, len(gpus.Devices(r.Row.GPUs))
	granted := r.Post.Threads
	switch {
	case opts.Threads == limits.CoreThreads:
	case r.Program.OwnThreads, r.Launches():
		return 0
	case r.Program.ThreadRanks > 0 && (!r.Lone() || opts.AsksForPart(r.Job)):
		return max(1, r.Row.Threads/r.Program.ThreadRanks) // GROMACS would count the whole node's cores
	case r.Program.Mdrun && r.Lone():
		return 0
	case !r.Lone() && !r.Trains() && hasProgressThread(r.Job.Env):
		return max(1, r.Row.Threads-1)
	case !r.Lone(), opts.ThreadBind != "":
	case granted > 0 && granted < len(r.Row.CPUs):
		return max(1, r.Row.Threads/max(1, devices)) // it may start a worker for each
	case devices > 1 || !opts.AsksForPart(r.Job):
		return 0
	}
	return r.Row.Threads
}

// hasProgressThread reports that the MPI is asked for a thread of its own, which spins.
func hasProgressThread(env snapshot.Env) bool {
	return slices.ContainsFunc([]string{"MPICH_ASYNC_PROGRESS", "MPIR_CVAR_ASYNC_PROGRESS", "I_MPI_ASYNC_PROGRESS"}, env.IsOn)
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
