package job

import (
	"errors"
	"fmt"

	"rankbind/bind"
)

// CPUs is what a job owns on this node, and what one of its ranks may use.
type CPUs struct {
	Pool   bind.Set
	Source string // for people

	Own   bind.Set // where the user or the launcher placed this rank; empty if it may use the pool
	Dealt bool     // Own may be no more than the launcher's even dealing
	Step  bind.Set // what a Slurm step owns, where its masks may show less

	Warning string
	Unknown bool // the pool is only the most that it could be; Warning matters if the ranks leave much of it
}

// CPUs finds the CPU pool. allGPUs says that the rank can use every GPU of the node.
func (j *Job) CPUs(node *bind.Node, allGPUs bool) (CPUs, error) {
	switch {
	case len(j.Self.Mask) == 0:
		return CPUs{}, errors.New("binding needs Linux; here only plan and topo work, with --topology")
	case j.row.cpus != nil:
		return j.row.cpus(j, node, allGPUs)
	case j.Starter != nil && len(j.Starter.Mask.Intersect(j.Cpuset)) > 0:
		// A container between the two may have a smaller cpuset.
		return j.launcherCPUs(node, j.Starter.Mask.Intersect(j.Cpuset)), nil
	}
	if placed := j.placed(nil); placed != "" {
		return CPUs{Pool: j.Cpuset, Own: j.Self.Mask, Source: placed}, nil
	}
	return ownMask(j, node, allGPUs)
}

// ownMask is for when only this rank's mask is known.
func ownMask(j *Job, _ *bind.Node, _ bool) (CPUs, error) {
	if j.Size == 1 || len(j.Self.Mask) >= len(j.Cpuset) {
		return CPUs{Pool: j.Self.Mask, Source: "this process's mask"}, nil
	}
	return CPUs{Pool: j.Cpuset, Own: j.Self.Mask, Source: "this process's mask", Unknown: true,
		Warning: "the ranks were bound before rankbind ran and the job's CPUs are not known, so each keeps its own; " +
			"turn the launcher's binding off, or give --cpus all if the job owns the node"}, nil
}

// launcherCPUs takes the launcher's mask: it has the job's CPUs, wherever it
// then pinned each rank.
func (j *Job) launcherCPUs(node *bind.Node, mask bind.Set) CPUs {
	cpus := CPUs{Pool: mask, Source: fmt.Sprintf("the mask of %s (pid %d)", j.Starter.Name, j.Starter.PID)}
	placed := j.placed(mask)
	if j.row.excludes != nil && placed == "" {
		// A list that cannot be followed at least keeps each rank where the launcher put it.
		if left, source := j.row.excludes(j, node, mask); len(left) == 0 {
			placed = source
		} else if source != "" {
			return CPUs{Pool: left, Source: cpus.Source + ", and " + source}
		}
	}
	switch {
	case placed != "":
		cpus.Source, cpus.Dealt = placed, j.row.mayDeal
	case len(mask) >= min(j.Size, len(j.Cpuset)):
		return cpus
	default:
		cpus.Source = "this rank's mask, within " + cpus.Source
		cpus.Warning = fmt.Sprintf("%s may use only %s for %s, so each rank keeps its own; give --cpus all if the job owns the node",
			j.Starter.Name, bind.Named("CPU", mask), bind.Count(j.Size, "rank"))
	}
	// Open MPI and Hydra bind outside their own mask, onto other jobs' cores.
	cpus.Pool = j.allocation(mask)
	if cpus.Own = j.Self.Mask.Intersect(cpus.Pool); len(cpus.Own) == 0 {
		cpus.Own = cpus.Pool
	}
	return cpus
}

// jsrunCPUs plans a resource set that is the whole node, and keeps any other.
func jsrunCPUs(j *Job, _ *bind.Node, allGPUs bool) (CPUs, error) {
	if allGPUs {
		return CPUs{Pool: j.Cpuset, Source: "the resource set's cpuset"}, nil
	}
	return CPUs{Pool: j.Cpuset, Own: j.Self.Mask, Source: "jsrun's binding"}, nil
}
