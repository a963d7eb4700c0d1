package limits

import (
	"fmt"

	"rankbind/bind"
	"rankbind/bind/gpus"
	"rankbind/bind/job"
)

// findCPUs settles the CPU pool and the rank's own part of it: the job's or the user's, less the exclusions.
func (f Facts) findCPUs(list *gpus.List) (job.CPUs, error) {
	opts, all := f.Options, f.Node.CPUs()
	if unknown := opts.CPUs.Minus(all); len(unknown) > 0 {
		return job.CPUs{}, fmt.Errorf("--cpus: the node has no %s; it has %s", bind.Named("CPU", unknown), all)
	}
	cpus, err := f.jobCPUs(list)
	if err != nil {
		return cpus, err
	}
	allowed := all.Minus(opts.Exclude)
	if opts.CPUs != nil {
		allowed, cpus.Source = allowed.Intersect(opts.CPUs), "--cpus"
	}
	given := cpus.Pool
	if len(cpus.Own) > 0 {
		given = cpus.Own
	}
	if len(given.Intersect(allowed)) == 0 {
		return cpus, fmt.Errorf("no CPU is left of the job's (%s); check --cpus, --exclude-cpus and --topology", given)
	}
	if workers := f.workersCores(); len(workers) > 0 && len(cpus.Own) == 0 {
		if left := allowed.Minus(workers); len(f.Node.CoresOf(given.Intersect(left))) >= max(f.Ranks, f.Job.Size)*max(1, opts.Cores) {
			allowed = left
		}
	}
	cpus.Pool, cpus.Own, cpus.Step = cpus.Pool.Intersect(allowed), cpus.Own.Intersect(allowed), cpus.Step.Intersect(allowed)
	return cpus, nil
}

// workersCores returns the cores to which oneCCL is told to pin its workers, which spin. CPUs that the user names to rankbind override that.
func (f Facts) workersCores() bind.Set {
	cpus, _ := bind.CPUCeiling.Set(f.Job.Env["CCL_WORKER_AFFINITY"])
	if o := f.Options; o.AllCPUs || o.CPUs != nil || o.CPUMap != nil {
		return nil
	}
	return f.Node.WholeCores(cpus)
}

func (f Facts) jobCPUs(list *gpus.List) (job.CPUs, error) {
	opts, j := f.Options, f.Job
	switch {
	case f.elsewhere():
		return job.CPUs{Pool: f.Node.CPUs(), Source: "--topology"}, nil
	case f.Purpose == Divide:
		return job.CPUs{Pool: j.Self.Mask, Source: "the rank's share"}, nil
	}
	cpus, err := j.CPUs(f.Node, len(list.GPUs) > 0 && len(list.Compute()) >= len(gpus.OfVendor(f.Node, j.Env)))
	switch {
	case (opts.AllCPUs || opts.CPUs != nil || opts.CPUMap != nil && len(cpus.Own) > 0 && cpus.Warning != "") && len(j.Cpuset) > 0:
		return job.CPUs{Pool: j.Cpuset, Source: "the whole cpuset"}, nil
	case opts.CPUMap != nil:
		return job.CPUs{Pool: cpus.Pool.Union(cpus.Step), Source: cpus.Source}, err
	}
	return cpus, err
}

// checkMap allows lists to spare, since a job's last node may have fewer ranks.
func checkMap(option string, lists []bind.Set, ranks int, noun string, pool bind.Set) error {
	if len(lists) < ranks {
		return fmt.Errorf("%s has %s for %s; give one per local rank, separated by colons",
			option, bind.Count(len(lists), "list"), bind.Count(ranks, "rank"))
	}
	for rank, list := range lists[:ranks] {
		if outside := list.Minus(pool); len(outside) > 0 {
			return fmt.Errorf("%s gives rank %d %s, outside the job's pool (%s)", option, rank, bind.Named(noun, outside), bind.Named(noun, pool))
		}
	}
	return nil
}

func checkCPUMap(lists []bind.Set, ranks int, pool bind.Set) error {
	if lists == nil {
		return nil
	}
	for rank, list := range lists {
		if len(list) == 0 {
			return fmt.Errorf("--cpu-map gives rank %d no CPU; every rank needs one", rank)
		}
	}
	return checkMap("--cpu-map", lists, ranks, "CPU", pool)
}

// Reaches returns the CPUs that a run would let each of a launch's running ranks use.
func Reaches(node *bind.Node, ranks []*job.Job, inUse []bind.GPU) []bind.Set {
	r := &roster{Setup: &Setup{Facts: Facts{Node: node}}}
	for _, j := range ranks {
		cpus, err := j.CPUs(node, false)
		if err != nil {
			cpus.Pool = j.Self.Mask
		}
		r.posts = append(r.posts, &Post{Pool: cpus.Pool, Own: cpus.Own, Step: cpus.Step, Dealt: cpus.Dealt})
	}
	r.lead = r.posts[0]
	pool, placed := r.pool(inUse)
	return bind.Mapped(r.posts, func(post *Post) bind.Set { return post.limits(nil, pool, placed).CPUs })
}
