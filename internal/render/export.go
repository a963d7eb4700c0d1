package render

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"rankbind/bind"
	"rankbind/bind/gpus"
)

// An Export is a plan in a launcher's own terms. It holds only numbers.
type Export struct {
	Text string
	Lost []string // what the launcher cannot be told
	Err  error
}

// longestExport is hundreds of times what the kernel takes as one argument.
const longestExport = 32 << 20

const gpusLost = "%s cannot deal out GPUs; take each rank's variables from --format json"

// add appends text, and then an entry for each rank.
func (e *Export) add(text string, plan *bind.Plan, separator string, entry func(bind.Rank) string) {
	var entries []string
	length := len(e.Text)
	for _, r := range plan.Ranks {
		entries = append(entries, entry(r))
		if length += len(entries[len(entries)-1]); length > longestExport {
			e.Err = fmt.Errorf("the export is %w of %d MiB, and no launcher would take it; plan fewer ranks, or use --format json", bind.ErrCeiling, longestExport>>20)
			return
		}
	}
	e.Text += text + strings.Join(entries, separator)
}

func anyRank(plan *bind.Plan, is func(gpus int) bool) bool {
	return slices.ContainsFunc(plan.Ranks, func(r bind.Rank) bool { return is(len(r.GPUs)) })
}

func some(n int) bool { return n > 0 }
func none(n int) bool { return n == 0 }

// Slurm gives srun's options.
func Slurm(plan *bind.Plan) Export {
	var e Export
	e.add(fmt.Sprintf("--ntasks-per-node=%d --cpu-bind=mask_cpu:", len(plan.Ranks)), plan, ",", func(r bind.Rank) string { return r.CPUs.Mask() })
	indices := func(r bind.Rank) (set bind.Set) {
		for _, gpu := range r.GPUs {
			set = set.Union(bind.Set{gpu.Index})
		}
		return set
	}
	switch {
	case !anyRank(plan, some):
	case anyRank(plan, none):
		e.Lost = append(e.Lost, fmt.Sprintf(gpusLost, "with ranks that have no GPU, srun"))
	case anyRank(plan, func(n int) bool { return n > 1 }):
		e.add(" --gpu-bind=mask_gpu:", plan, ",", func(r bind.Rank) string { return indices(r).Mask() })
	default:
		e.add(" --gpu-bind=map_gpu:", plan, ",", func(r bind.Rank) string { return indices(r).String() })
	}
	return e
}

// PALS gives the options of HPE's mpiexec, whose --gpu-bind becomes ZE_AFFINITY_MASK: cards and
// tiles under COMPOSITE, and tiles' numbers under FLAT.
func PALS(plan *bind.Plan) Export {
	var e Export
	e.add(fmt.Sprintf("--ppn %d --cpu-bind=list:", len(plan.Ranks)), plan, ":", func(r bind.Rank) string { return r.CPUs.String() })
	switch {
	case !anyRank(plan, some):
	case anyRank(plan, none) || plan.Ranks[0].GPUs[0].Vendor != bind.Intel:
		e.Lost = append(e.Lost, fmt.Sprintf(gpusLost, "except for Intel's, PALS"))
	default:
		e.add(" --gpu-bind=list:", plan, ":", func(r bind.Rank) string { return gpus.Tokens(r.GPUs) })
	}
	return e
}

// Hydra gives the options of MPICH's mpiexec, which takes kernel CPU numbers.
func Hydra(plan *bind.Plan) Export {
	var e Export
	e.add("-bind-to user:", plan, ",", func(r bind.Rank) string {
		cpus := make([]string, len(r.CPUs))
		for i, cpu := range r.CPUs {
			cpus[i] = strconv.Itoa(cpu)
		}
		return strings.Join(cpus, "+")
	})
	if anyRank(plan, some) {
		e.Lost = append(e.Lost, fmt.Sprintf(gpusLost, "Hydra"))
	}
	return e
}

// Rankfile gives Open MPI's file. Its slots are hwloc's logical core numbers,
// which count only the cores of the cpuset.
func Rankfile(node *bind.Node, cpuset bind.Set, plan *bind.Plan) Export {
	var e Export
	counted, partial := node.CoresOf(cpuset), false
	rank := -1
	e.add("", plan, "\n", func(r bind.Rank) string {
		slots := node.CoresOf(r.CPUs)
		partial = partial || len(node.CPUsOf(slots).Intersect(cpuset)) > len(r.CPUs)
		for i, core := range slots {
			slots[i], _ = slices.BinarySearch(counted, core)
		}
		rank++
		return fmt.Sprintf("rank %d=localhost slot=%s", rank, slots)
	})
	if partial {
		e.Lost = append(e.Lost, "a rankfile names whole cores, so ranks get every hardware thread of theirs")
	}
	if anyRank(plan, some) {
		e.Lost = append(e.Lost, fmt.Sprintf(gpusLost, "a rankfile"))
	}
	return e
}
