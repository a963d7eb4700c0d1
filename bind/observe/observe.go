// Package observe works out, from snapshots of running processes, which are ranks
// or workers, how they are bound, what they could have had, and where they should move.
package observe

import (
	"rankbind/bind"
	"rankbind/bind/gpus"
	"rankbind/bind/job"
	"rankbind/bind/nics"
	"rankbind/bind/snapshot"
)

// An Observation is how running ranks are bound, and what is wrong with that.
type Observation struct {
	Ranks     []*Rank
	Launches  []*Launch
	Findings  []Finding
	Unchecked []string

	node     *bind.Node
	observer *snapshot.Snapshot
}

// A Rank is a family, a worker's too, and how it is bound.
type Rank struct {
	*Family
	Job        *job.Job  // the chief's
	Row        bind.Rank // Threads are the busy ones
	Number, Of int
	Launch     *Launch

	list  []bind.GPU // what its list names; none if that cannot be resolved
	doubt bool       // it uses a GPU, but which is unknown
}

// A Launch is the ranks of one launcher, or the workers of one program.
type Launch struct {
	Ranks    []*Rank
	Obstacle string // what it does that no wrapper can mend, if it does
	// Launcher and Remedy are a command that would cure its findings, if one is known.
	Launcher string
	Remedy   []string

	kinds map[string]bool // of its findings
	room  *room
}

// A room is what some launches could have had between them: their Slurm
// allocation, or outside Slurm whatever the observer may use.
type room struct {
	ranks    []*Rank
	launches int
	cpus     bind.Set
	gpus     []bind.GPU
}

// Observe reads the families' bindings, and judges them.
func Observe(node *bind.Node, families []*Family, observer *snapshot.Snapshot) *Observation {
	o := &Observation{node: node, observer: observer}
	for _, family := range families {
		if rank := o.newRank(family); rank != nil {
			o.Ranks = append(o.Ranks, rank)
		}
	}
	for _, ranks := range bind.GroupBy(o.Ranks, func(r *Rank) string { return r.Job.Env["SLURM_JOB_ID"] }) {
		room := &room{ranks: ranks}
		for _, ranks := range bind.GroupBy(ranks, (*Rank).launchID) {
			o.addLaunch(&Launch{Ranks: ranks, room: room, kinds: map[string]bool{}})
		}
		o.audit(room)
	}
	for _, f := range o.Findings {
		for _, r := range f.Ranks {
			r.Launch.kinds[f.Kind] = true
		}
	}
	for _, l := range o.Launches {
		l.Obstacle = l.obstacle()
		l.Launcher, l.Remedy = o.remedy(l)
	}
	if unknown := bind.Filter(o.Ranks, func(r *Rank) bool { return len(r.Row.GPUs) == 0 && !r.doubt }); len(unknown) > 0 && len(node.GPUs) > 0 {
		o.Unchecked = append(o.Unchecked, "No GPU is known for "+NamePIDs(unknown)+": the driver shows none in use, and no list of its own can be read.")
	}
	if doubtful := bind.Filter(o.Ranks, func(r *Rank) bool { return r.doubt }); len(doubtful) > 0 {
		o.Unchecked = append(o.Unchecked, "No GPU is known for "+NamePIDs(doubtful)+": it holds several, and nothing says which it works on.")
	}
	return o
}

// newRank returns nil for a process that has just ended.
func (o *Observation) newRank(family *Family) *Rank {
	chief := family.Chief
	mask := bind.UnionOf(bind.Mapped(chief.Threads, func(t snapshot.Thread) bind.Set { return t.Mask })...).Intersect(o.node.CPUs())
	if len(mask) == 0 {
		return nil
	}
	snap := chief.Snapshot
	snap.Self.Mask = mask
	r := &Rank{Family: family, Job: identify(&snap), Row: o.node.Row(mask, nil)}
	if len(snap.Cpuset) == 0 && r.Job.Starter != nil {
		snap.Cpuset = r.Job.Starter.Mask
	}
	snap.Cpuset = snap.Cpuset.Union(mask)
	r.Number, r.Of, r.Row.Threads = r.Job.Rank, r.Job.Size, len(r.busy())
	r.Row.Adapters, _, _ = nics.Told(o.node, r.Job.Env)
	return r
}

// busy returns the masks of the family's threads that want one of the chief's CPUs.
func (r *Rank) busy() (masks []bind.Set) {
	for _, p := range r.Members {
		for _, thread := range p.Threads {
			if thread.Busy && len(thread.Mask.Intersect(r.Row.CPUs)) > 0 {
				masks = append(masks, thread.Mask)
			}
		}
	}
	return masks
}

func (r *Rank) launchID() snapshot.ID {
	if r.Job.Starter != nil {
		return r.Job.Starter.ID
	}
	return r.First.Self.ID
}

func (o *Observation) addLaunch(l *Launch) {
	o.Launches = append(o.Launches, l)
	l.room.launches++
	o.findGPUs(l.Ranks)
	j := l.Ranks[0].Job
	cpus, scheduled := j.Allocation()
	if l.room.addGPUs(j.StepGPUs(o.node)); !scheduled {
		cpus = o.observer.Cpuset
		l.room.addGPUs(gpus.Visible(o.node, o.observer.Self.Env).Compute())
	}
	sets := []bind.Set{l.room.cpus, cpus.Intersect(o.node.CPUs())}
	for i, r := range l.Ranks {
		if r.Launch, sets = l, append(sets, r.Row.CPUs); r.Worker {
			r.Number, r.Of = i, len(l.Ranks)
		}
		if l.room.addGPUs(r.Row.GPUs); scheduled {
			l.room.addGPUs(r.list)
		}
	}
	l.room.cpus = bind.UnionOf(sets...)
}

func (r *room) addGPUs(list []bind.GPU) {
	for _, gpu := range list {
		if bind.Position(r.gpus, gpu.Key()) < 0 {
			r.gpus = append(r.gpus, gpu)
		}
	}
}

// PIDs returns the chiefs' pids.
func PIDs(ranks []*Rank) []int {
	return bind.Mapped(ranks, func(r *Rank) int { return r.Job.Self.PID })
}

// NamePIDs words them: "pids 7-9".
func NamePIDs(ranks []*Rank) string { return bind.Named("pid", bind.NewSet(PIDs(ranks)...)) }

func rowsOf(ranks []*Rank) []bind.Rank {
	return bind.Mapped(ranks, func(r *Rank) bind.Rank { return r.Row })
}

// bound reports a rank that rankbind has bound.
func (r *Rank) bound() bool {
	return r.Job.AlreadyBound() || r.Job.Launcher == job.None && r.Job.Env.Has(job.BoundVariable)
}

// given returns the CPUs that rankbind gave a rank, if it did.
func (r *Rank) given() (cpus bind.Set) {
	if r.bound() {
		cpus, _ = bind.CPUCeiling.Set(r.Job.Env["RANKBIND_MY_CPUS"])
	}
	return cpus
}
