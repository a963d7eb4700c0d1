package observe

import (
	"cmp"
	"slices"

	"rankbind/bind"
	"rankbind/bind/job"
	"rankbind/bind/snapshot"
)

// A Family is the processes of one rank, or of one worker: a process that uses
// a GPU, and that a program started for itself.
type Family struct {
	Chief   *snapshot.Running   // the one that uses the GPU, else most CPU time
	First   *snapshot.Running   // the one that the launcher started; for a worker, the program
	Members []*snapshot.Running // the chief too
	Worker  bool
}

type process = *snapshot.Running

// A forest is some processes, by pid.
type forest map[int]process

func newForest(processes []process) forest {
	f := make(forest, len(processes))
	for _, p := range processes {
		f[p.Self.PID] = p
	}
	return f
}

// parent allows for a pid that was used again while the processes were read.
func (f forest) parent(p process) process {
	if parent := f[p.Self.Parent]; parent != nil && parent.Self.Start <= p.Self.Start {
		return parent
	}
	return nil
}

// nearest returns the first of a process and its ancestors that is one of some kind, or nil.
func (f forest) nearest(p process, is func(process) bool) process {
	for range len(f) {
		if p == nil || is(p) {
			return p
		}
		p = f.parent(p)
	}
	return nil
}

// mps is the name of MPS's daemon, and of its server, which holds a context for its clients.
const mps = "nvidia-cuda-mps"

// usesGPU does not count what a forked child, such as a data loader, has only inherited.
func (f forest) usesGPU(p process) bool {
	held, parent := snapshot.Held(p.Uses), f.parent(p)
	if p.Self.Forked && parent != nil {
		held = bind.Filter(held, func(u snapshot.Use) bool { return !hasHandle(snapshot.Held(parent.Uses), u.Handle) })
	}
	return len(held) > 0 && p.Self.Name != mps
}

func hasHandle(uses []snapshot.Use, handle string) bool {
	return slices.ContainsFunc(uses, func(u snapshot.Use) bool { return u.Handle == handle })
}

// workersIn returns a family for each process that uses a GPU, with its descendants that use none.
func workersIn(processes []process) (workers []*Family) {
	f := newForest(processes)
	chief := func(p process) process { return f.nearest(p, f.usesGPU) }
	for _, members := range bind.GroupBy(processes, chief) {
		if chief := chief(members[0]); chief != nil {
			workers = append(workers, &Family{Chief: chief, First: f.nearest(chief, f.isProgram), Members: members, Worker: true})
		}
	}
	return workers
}

// isProgram reports what a user started: its parent is unseen, a daemon, or a shell with job control.
func (f forest) isProgram(p process) bool {
	parent := f.parent(p)
	return parent == nil || parent.Foreign != p.Foreign || parent.Self.PID == 1 || parent.Self.Session != p.Self.Session ||
		parent.Self.Shell && parent.Self.Group != p.Self.Group
}

// Families picks the ranks and the workers out of some processes. Those with the named pids count as ranks.
// With none named, the observer's siblings are its own copies, unless they use a GPU.
func Families(processes []process, named bind.Set, observer *snapshot.Snapshot) (families []*Family) {
	processes = bind.Filter(processes, func(p process) bool { return !p.Self.Env.Has(job.HelperVariable) && p.Self.Name != mps })
	f, jobs := newForest(processes), map[process]*job.Job{}
	for _, p := range processes {
		if j := identify(&p.Snapshot); (j.Launcher != job.None || j.Env.Has(job.BoundVariable)) && !j.Interactive() {
			jobs[p] = j
		}
	}
	first := func(p process) process {
		return f.nearest(p, func(p process) bool {
			above := jobs[f.nearest(f.parent(p), func(p process) bool { return jobs[p] != nil })]
			return named.Has(p.Self.PID) || jobs[p] != nil && (above == nil || !above.SameRank(jobs[p]))
		})
	}
	// A launcher's daemon is a rank of whatever started it, but not one to audit.
	launches := map[process]bool{}
	for _, j := range jobs {
		if j.Starter != nil {
			launches[first(f[j.Starter.PID])] = true
		}
	}
	own := identify(observer)
	for _, members := range bind.GroupBy(processes, first) {
		first, workers := first(members[0]), workersIn(members)
		j := jobs[first]
		switch {
		case len(workers) == 1 && !launches[first] && (j != nil && j.Launcher != job.None || workers[0].Chief == first && j != nil):
			families = append(families, &Family{Chief: workers[0].Chief, First: first, Members: members})
		case len(workers) > 0 || first == nil || launches[first]:
			families = append(families, workers...)
		case named.Has(first.Self.PID):
			families = append(families, &Family{Chief: first, First: first, Members: members})
		case j.Starter == nil || own.Starter == nil || j.Starter.ID != own.Starter.ID:
			// On a tie, the child rather than its script.
			chief := slices.MaxFunc(bind.Filter(members, func(p process) bool { return jobs[p] != nil }), func(a, b process) int {
				return cmp.Or(cmp.Compare(a.Self.CPUTime, b.Self.CPUTime), a.Self.PID-b.Self.PID)
			})
			families = append(families, &Family{Chief: chief, First: first, Members: members})
		}
	}
	return families
}

// identify lets a launcher whose variables are incomplete count, since the process is running.
func identify(snap *snapshot.Snapshot) *job.Job {
	j, _ := job.Identify(snap, job.NoOverride)
	return j
}
