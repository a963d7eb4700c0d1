package job

import (
	"fmt"
	"os"
	"slices"
	"time"

	"rankbind/bind"
	"rankbind/detect/proc"
)

// Inspect identifies another process. A launcher whose variables are incomplete
// still counts, since the process is running.
func Inspect(pid int) (*Job, error) {
	process, err := proc.Stat(pid)
	if err != nil || process.State == 'Z' {
		return nil, fmt.Errorf("no process has pid %d", pid)
	}
	env, err := process.Env()
	if err != nil {
		return nil, fmt.Errorf("cannot read the environment of pid %d (%w); name a process of your own", pid, err)
	}
	j, _ := Identify(process, env, NoOverride)
	if j.Mask = j.mask(); len(j.Mask) == 0 {
		return nil, fmt.Errorf("pid %d has just ended", pid)
	}
	return j, nil
}

// Running finds this user's ranks. A rank may be a script and its children; the
// one that has used most CPU time stands for it.
func Running() []*Job {
	self := proc.Self()
	ours := []int{os.Getpid()}
	for ancestor := range self.Ancestors() {
		ours = append(ours, ancestor.PID)
	}
	var found []*Job
	byPID := map[int]*Job{}
	for _, process := range proc.Mine() {
		j, err := Inspect(process.PID)
		if err != nil || slices.Contains(ours, process.PID) || j.Launcher == None && !j.Env.Has(BoundVariable) {
			continue
		}
		if interactive := j.Launcher == Slurm && process.Terminal && process.IsShell(); !interactive {
			found, byPID[process.PID] = append(found, j), j
		}
	}
	top := func(j *Job) *Job {
		for parent := byPID[j.Self.Parent]; parent != nil && parent.sameRank(j); parent = byPID[j.Self.Parent] {
			j = parent
		}
		return j
	}
	// A launcher's daemon is a rank of whatever started it, but not one to audit.
	launches := map[*Job]bool{}
	for _, j := range found {
		if j.Starter != nil && byPID[j.Starter.PID] != nil {
			launches[top(byPID[j.Starter.PID])] = true
		}
	}
	var ranks []*Job
	for _, family := range bind.GroupBy(found, top) {
		if !launches[top(family[0])] {
			slices.Reverse(family) // on a tie, the child rather than its script
			ranks = append(ranks, slices.MaxFunc(family, func(a, b *Job) int { return int(a.Self.CPUTime) - int(b.Self.CPUTime) }))
		}
	}
	return ranks
}

func (j *Job) sameRank(child *Job) bool {
	if j.Launcher == None && child.Launcher == None {
		return j.Env[BoundVariable] == child.Env[BoundVariable]
	}
	return j.Bound().Rank == child.Bound().Rank
}

// mask returns the CPUs that any of the process's threads may run on.
func (j *Job) mask() bind.Set {
	var masks []bind.Set
	for _, thread := range j.Self.Threads() {
		if mask, err := proc.Affinity(thread.PID); err == nil {
			masks = append(masks, mask)
		}
	}
	return union(masks)
}

// BusyThreads counts the threads that want a CPU. Above enough, it looks again
// a few times and takes the least, so that a passing burst does not count.
func (j *Job) BusyThreads(enough int) int {
	count := func() int {
		return len(slices.DeleteFunc(j.Self.Threads(), func(t proc.Process) bool { return t.State != 'R' }))
	}
	busy := count()
	for range 3 {
		if busy > enough {
			time.Sleep(2 * time.Millisecond)
			busy = min(busy, count())
		}
	}
	return busy
}

// Allocation returns the CPUs that Slurm is known to have given a running
// rank's job, and whether it is in a Slurm job at all.
func (j *Job) Allocation() (cpus bind.Set, scheduled bool) {
	if !j.Env.Has("SLURM_JOB_ID") {
		return nil, false
	}
	if j.Launcher != Slurm && j.Starter != nil {
		cpus, _ = proc.Affinity(j.Starter.PID)
		return cpus, true
	}
	masks, _, _ := slurmMasks(j.Env, max(j.Size, 1))
	return union(masks), true
}
