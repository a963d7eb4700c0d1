package launch

import (
	"slices"
	"strconv"
	"strings"

	"rankbind/bind"
	"rankbind/detect/job"
	"rankbind/detect/proc"
)

// OpenMP is what the user asked of the threads.
type OpenMP struct {
	Threads int    // 0 to suit the rank, or KeepThreads
	Bind    string // "", "spread" or "close"
}

// KeepThreads, as OpenMP.Threads, leaves OMP_NUM_THREADS alone.
const KeepThreads = -1

// ThreadsVariable is OpenMP's thread count.
const ThreadsVariable = "OMP_NUM_THREADS"

func (e *Environment) setOpenMP(row bind.Rank, crowded bool, changes proc.Changes) {
	env := e.Job.Env
	switch {
	case e.OpenMP.Threads > 0:
		changes.Set(ThreadsVariable, strconv.Itoa(e.OpenMP.Threads))
	case e.OpenMP.Threads == KeepThreads, e.Job.UserThreads() != "":
	case job.IsLauncher(e.programName()), slices.ContainsFunc(e.Program, setsThreads):
		changes.Remove(env, ThreadsVariable) // at most an outer rankbind's
	default:
		changes.Set(ThreadsVariable, strconv.Itoa(row.Threads))
	}
	// Spinning threads starve whatever shares their cores.
	if crowded && !env.Has("OMP_WAIT_POLICY") {
		changes.Set("OMP_WAIT_POLICY", "passive")
	}
	if e.OpenMP.Bind != "" {
		changes.Remove(env, placementVariables[:]...)
		changes.Set("OMP_PROC_BIND", e.OpenMP.Bind)
		if changes.Set("OMP_PLACES", "cores"); row.Threads > row.Cores {
			changes.Set("OMP_PLACES", "threads")
		}
		return
	}
	changes.Remove(env, StrayPlacements(env, row.CPUs)...)
}

// setsThreads knows the arguments that must agree with OMP_NUM_THREADS, or
// GROMACS aborts and Kokkos ignores it.
func setsThreads(arg string) bool {
	name, _, _ := strings.Cut(arg, "=")
	return slices.Contains([]string{"-ntomp", "-ntomp_pme", "-nt", "-ntmpi", "--kokkos-num-threads", "--kokkos-threads"}, name)
}
