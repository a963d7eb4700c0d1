// Package observe works out, from snapshots of running processes, which are
// ranks, how they are bound, and what they could have had.
package observe

import (
	"slices"
	"strconv"

	"rankbind/bind"
	"rankbind/bind/gpus"
	"rankbind/bind/job"
	"rankbind/bind/nics"
	"rankbind/bind/program"
	"rankbind/bind/snapshot"
)

// An Observation is how running ranks are bound, and what they could have had.
type Observation struct {
	Jobs     []*job.Job
	Rows     []bind.Rank // Threads are the busy ones
	Launches []bind.Set  // positions in Jobs
	CPUs     bind.Set
	GPUs     []bind.GPU
	Notes    []string

	node *bind.Node
}

// Observe reads the ranks' bindings. Under Slurm they could have had their
// allocation; elsewhere, whatever the observer may use.
func Observe(node *bind.Node, ranks []*snapshot.Running, observer *snapshot.Snapshot) *Observation {
	o := &Observation{node: node}
	for _, rank := range ranks {
		if mask := rank.Self.Mask.Intersect(node.CPUs()); len(mask) > 0 {
			j := identify(&rank.Snapshot)
			row := node.Row(mask, nil)
			row.Threads = rank.Busy
			row.Adapters, _, _ = nics.Told(node, j.Env)
			o.Jobs, o.Rows = append(o.Jobs, j), append(o.Rows, row)
		}
	}
	launches := bind.GroupBy(bind.Sequence(len(o.Jobs)), func(i int) snapshot.ID {
		if starter := o.Jobs[i].Starter; starter != nil {
			return starter.ID
		}
		return o.Jobs[i].Self.ID
	})
	for _, launch := range launches {
		o.Launches = append(o.Launches, launch)
		j := o.Jobs[launch[0]]
		cpus, scheduled := j.Allocation()
		if o.addGPUs(j.StepGPUs(node)); !scheduled {
			cpus = observer.Cpuset
			o.addGPUs(gpus.Visible(node, observer.Self.Env).Compute())
		}
		o.CPUs = o.CPUs.Union(cpus.Intersect(node.CPUs()))
		o.findGPUs(launch)
		if slices.ContainsFunc(launch, o.pinsItself) {
			o.Notes = append(o.Notes, "The program of pid "+strconv.Itoa(j.Self.PID)+" sets its own mask, which undoes any binding; turn that off in its options.")
		}
	}
	return o
}

// identify lets a launcher whose variables are incomplete count, since the process is running.
func identify(snap *snapshot.Snapshot) *job.Job {
	j, _ := job.Identify(snap, job.NoOverride)
	return j
}

func (o *Observation) addGPUs(list []bind.GPU) {
	for _, gpu := range list {
		if bind.Position(o.GPUs, gpu.Key()) < 0 {
			o.GPUs = append(o.GPUs, gpu)
		}
	}
}

// findGPUs works out the GPUs of one launch's ranks: those that rankbind
// recorded, else a list that is one device or the rank's alone.
func (o *Observation) findGPUs(launch bind.Set) {
	const unknown = "Some ranks were given no GPU of their own, so their choice of GPU is the program's and is not checked."
	lists, sharing := map[int]*gpus.List{}, map[string]int{}
	for _, i := range launch {
		lists[i] = gpus.Visible(o.node, o.Jobs[i].Env)
		sharing[bind.Labels(lists[i].GPUs)]++
	}
	for _, i := range launch {
		j, list := o.Jobs[i], lists[i]
		recorded := slices.DeleteFunc(gpus.All(o.node, j.Env), func(g bind.GPU) bool { return !slices.Contains(j.Outer().GPUs, g.Key()) })
		switch {
		case len(recorded) > 0 && bound(j):
			o.Rows[i].GPUs = recorded
		case list.Inherited != "" && (len(gpus.Devices(list.GPUs)) == 1 || sharing[bind.Labels(list.GPUs)] == 1):
			o.Rows[i].GPUs = list.GPUs
		case len(list.GPUs) > 0 && !slices.Contains(o.Notes, unknown):
			o.Notes = append(o.Notes, unknown)
		}
		o.addGPUs(o.Rows[i].GPUs)
	}
}

func bound(j *job.Job) bool {
	return j.AlreadyBound() || j.Launcher == job.None && j.Env.Has(job.BoundVariable)
}

// pinsItself reports a rank that has left the CPUs that rankbind gave it, or whose options say that it will.
func (o *Observation) pinsItself(i int) bool {
	j := o.Jobs[i]
	given, _ := bind.CPUCeiling.Set(j.Env["RANKBIND_MY_CPUS"])
	_, asked := program.Unpinned(j.Self.Args)
	return asked || bound(j) && len(given) > 0 && !o.Rows[i].CPUs.Within(given)
}

// Remedy returns the words, from "rankbind" on, that would bind a launch well;
// none if no command is known to. Beside other launches, it has to leave them room.
func (o *Observation) Remedy(launch bind.Set, adapters bool) []string {
	args, unpinned := program.Unpinned(o.Jobs[launch[0]].Self.Args)
	if !unpinned && slices.ContainsFunc(launch, o.pinsItself) {
		return nil
	}
	var words []string
	if adapters {
		words = []string{"env"}
		for _, name := range nics.Inherited(o.Jobs[launch[0]].Env) {
			words = append(words, "-u", name)
		}
	}
	words = append(words, "rankbind")
	cores := len(o.node.CoresOf(o.CPUs)) / len(o.Jobs)
	switch {
	case len(o.Launches) == 1:
	case cores == 0:
		words = append(words, "--small")
	case len(o.GPUs) > 0:
		words = append(words, "-c", strconv.Itoa(cores), "-g", "1")
	default:
		words = append(words, "-c", strconv.Itoa(cores))
	}
	if slices.ContainsFunc(launch, func(i int) bool { return o.Rows[i].Threads > len(o.Rows[i].CPUs) }) {
		words = append(words, "--omp-threads", strconv.Itoa(max(cores, 1)))
	}
	if adapters {
		words = append(words, "--nics", "own")
	}
	return slices.Concat(words, []string{"--"}, args)
}
