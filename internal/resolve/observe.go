package resolve

import (
	"slices"
	"strconv"

	"rankbind/bind"
	"rankbind/detect/gpus"
	"rankbind/detect/job"
	"rankbind/detect/proc"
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
// allocation; elsewhere, whatever the observer, with environment env, may use.
func Observe(node *bind.Node, jobs []*job.Job, env proc.Env) (*Observation, error) {
	o := &Observation{node: node}
	cpuset, err := proc.Cpuset()
	if err != nil {
		return nil, err
	}
	for _, j := range jobs {
		if mask := j.Mask.Intersect(node.CPUs()); len(mask) > 0 {
			row := node.Row(mask, nil)
			row.Threads = j.BusyThreads(len(mask))
			o.Jobs, o.Rows = append(o.Jobs, j), append(o.Rows, row)
		}
	}
	launches := bind.GroupBy(bind.Sequence(len(o.Jobs)), func(i int) proc.ID {
		if starter := o.Jobs[i].Starter; starter != nil {
			return starter.ID
		}
		return o.Jobs[i].Self.ID
	})
	for _, launch := range launches {
		o.Launches = append(o.Launches, launch)
		j := o.Jobs[launch[0]]
		cpus, scheduled := j.Allocation()
		switch {
		case !scheduled:
			cpus = cpuset
			o.addGPUs(gpus.Visible(node, env).GPUs)
		case j.StarterEnv.Has("SLURM_GPUS_ON_NODE"):
			o.addGPUs(gpus.Visible(node, j.StarterEnv).GPUs)
		}
		o.CPUs = o.CPUs.Union(cpus.Intersect(node.CPUs()))
		o.findGPUs(launch)
	}
	return o, nil
}

func (o *Observation) addGPUs(list []bind.GPU) {
	for _, gpu := range list {
		if gpus.Position(o.GPUs, gpu.Key()) < 0 {
			o.GPUs = append(o.GPUs, gpu)
		}
	}
}

// findGPUs works out the GPUs of one launch's ranks: those that rankbind
// recorded, else a list that is one device or the rank's alone.
func (o *Observation) findGPUs(launch bind.Set) {
	lists, sharing := map[int]*gpus.List{}, map[string]int{}
	for _, i := range launch {
		lists[i] = gpus.Visible(o.node, o.Jobs[i].Env)
		sharing[bind.Labels(lists[i].GPUs)]++
	}
	for _, i := range launch {
		j, list := o.Jobs[i], lists[i]
		recorded := slices.DeleteFunc(slices.Clone(list.GPUs), func(g bind.GPU) bool { return !slices.Contains(j.Outer().GPUs, g.Key()) })
		switch {
		case len(recorded) > 0 && (j.AlreadyBound() || j.Launcher == job.None):
			o.Rows[i].GPUs = recorded
		case list.Inherited != "" && (len(gpus.Devices(list.GPUs)) == 1 || sharing[bind.Labels(list.GPUs)] == 1):
			o.Rows[i].GPUs = list.GPUs
		case len(list.GPUs) > 0 && len(o.Notes) == 0:
			o.Notes = append(o.Notes, "Some ranks were given no GPU of their own, so their choice of GPU is the program's and is not checked.")
		}
		o.addGPUs(o.Rows[i].GPUs)
	}
}

// Remedy returns the options with which rankbind would bind a launch well.
// Beside other launches, it has to leave them room.
func (o *Observation) Remedy(launch bind.Set) []string {
	var options []string
	cores := len(o.node.CoresOf(o.CPUs)) / len(o.Jobs)
	if len(o.Launches) > 1 {
		if options = []string{"--small"}; cores > 0 {
			options = []string{"-c", strconv.Itoa(cores)}
		}
		if cores > 0 && len(o.GPUs) > 0 {
			options = append(options, "-g", "1")
		}
	}
	tooMany := func(i int) bool { return o.Rows[i].Threads > len(o.Rows[i].CPUs) }
	if slices.ContainsFunc(launch, tooMany) {
		options = append(options, "--omp-threads", strconv.Itoa(max(cores, 1)))
	}
	return options
}
