package job

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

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
func (j *Job) CPUs(allGPUs bool) (CPUs, error) {
	switch {
	case len(j.Self.Mask) == 0:
		return CPUs{}, errors.New("binding needs Linux; here only plan and topo work, with --topology")
	case j.row.cpus != nil:
		return j.row.cpus(j, allGPUs)
	case j.Starter != nil && len(j.Starter.Mask.Intersect(j.Cpuset)) > 0:
		// A container between the two may have a smaller cpuset.
		return j.launcherCPUs(j.Starter.Mask.Intersect(j.Cpuset)), nil
	}
	if placed := j.placed(nil); placed != "" {
		return CPUs{Pool: j.Cpuset, Own: j.Self.Mask, Source: placed}, nil
	}
	return ownMask(j, allGPUs)
}

func (j *Job) placed(starterMask bind.Set) string {
	if j.row.placed == nil {
		return ""
	}
	return j.row.placed(j, starterMask)
}

// ownMask is for when only this rank's mask is known.
func ownMask(j *Job, _ bool) (CPUs, error) {
	if j.Size == 1 || len(j.Self.Mask) >= len(j.Cpuset) {
		return CPUs{Pool: j.Self.Mask, Source: "this process's mask"}, nil
	}
	return CPUs{Pool: j.Cpuset, Own: j.Self.Mask, Source: "this process's mask", Unknown: true,
		Warning: "the ranks were bound before rankbind ran and the job's CPUs are not known, so each keeps its own; " +
			"turn the launcher's binding off, or give --cpus all if the job owns the node"}, nil
}

// launcherCPUs takes the launcher's mask: it has the job's CPUs, wherever it
// then pinned each rank.
func (j *Job) launcherCPUs(mask bind.Set) CPUs {
	cpus := CPUs{Pool: mask, Source: fmt.Sprintf("the mask of %s (pid %d)", j.Starter.Name, j.Starter.PID)}
	switch placed := j.placed(mask); {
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

const maskBetween = "a mask set between the launcher and rankbind"

// narrowed reports that the rank's mask is not that of the launcher's process.
func (j *Job) narrowed(starterMask bind.Set) bool {
	return starterMask != nil && j.seen.named && !slices.Equal(j.Self.Mask, starterMask)
}

// anyMaskPlaces is for the launchers that bind nothing themselves.
func anyMaskPlaces(j *Job, starterMask bind.Set) string {
	if starterMask != nil && (j.seen.named || j.id() != "") && !slices.Equal(j.Self.Mask, starterMask) {
		return maskBetween
	}
	return ""
}

func hydraPlaced(j *Job, mask bind.Set) string {
	if name := j.Env.First("HYDRA_USER_PROVIDED_BINDING", "I_MPI_PIN_PROCESSOR_LIST"); name != "" {
		return name
	}
	// MPICH's Hydra binds only when told to, and Intel's unless told not to.
	intel := j.Env.First("I_MPI_HYDRA_UUID", "I_MPI_PIN_INFO") != ""
	if j.narrowed(mask) && (!intel || slices.Contains([]string{"0", "off", "no", "disable"}, strings.ToLower(j.Env["I_MPI_PIN"]))) {
		return maskBetween
	}
	return ""
}

func openMPIPlaced(j *Job, mask bind.Set) string {
	if name := j.Env.First("OMPI_MCA_hwloc_base_cpu_set", "OMPI_MCA_hwloc_base_cpu_list", "OMPI_MCA_orte_rankfile", "OMPI_MCA_rmaps_rank_file_path"); name != "" {
		return name
	}
	// Version 4 says when it has bound a rank. Version 5 leaves no trace but its command line.
	unbound := j.Env.Has("OMPI_MCA_mpi_oversubscribe") && !j.Env.Has("OMPI_MCA_orte_bound_at_launch") ||
		j.Env["OMPI_MCA_hwloc_base_binding_policy"] == "none" || j.Env["PRTE_MCA_hwloc_default_binding_policy"] == "none"
	if j.Starter != nil && j.Starter.Name == "prterun" {
		previous := ""
		for _, arg := range append([]string{j.Env["PRTE_MCA_rmaps_default_mapping_policy"]}, j.Starter.Args...) {
			if path.Base(arg) == "rankbind" {
				break
			}
			option := strings.ToLower(strings.TrimLeft(arg, "-"))
			if arg != option && slices.Contains([]string{"cpu-set", "cpu-list", "rankfile", "rf"}, option) ||
				strings.Contains(option, "pe-list=") || strings.Contains(option, "rankfile:") {
				return "mpirun's " + arg
			}
			unbound, previous = unbound || option == "bind-to=none" || previous == "bind-to" && option == "none", option
		}
	}
	if unbound && j.narrowed(mask) {
		return maskBetween
	}
	return ""
}

// jsrunCPUs plans a resource set that is the whole node, and keeps any other.
func jsrunCPUs(j *Job, allGPUs bool) (CPUs, error) {
	if allGPUs {
		return CPUs{Pool: j.Cpuset, Source: "the resource set's cpuset"}, nil
	}
	return CPUs{Pool: j.Cpuset, Own: j.Self.Mask, Source: "jsrun's binding"}, nil
}
