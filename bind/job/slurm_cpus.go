package job

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"rankbind/bind"
	"rankbind/bind/snapshot"
)

// slurmCPUs takes the union of the tasks' masks. slurmstepd's own mask is the
// whole node even on a shared one.
func slurmCPUs(j *Job, node *bind.Node, allGPUs bool) (CPUs, error) {
	masks, byHand, err := slurmMasks(j.Env, j.Size)
	own, step := j.Self.Mask, j.stepCPUs()
	// --hint=nomultithread sets this too.
	if threads, _ := slurmNumber(j.Env, "SLURM_THREADS_PER_CORE", bind.CPUCeiling); threads > 0 && step != nil {
		step = node.KeepThreads(step, threads)
	}
	switch kind := j.Env["SLURM_CPU_BIND_TYPE"]; {
	case err != nil:
		return CPUs{}, err
	case len(masks) == 0 && (kind == "" || strings.Contains(kind, "none")):
		if j.narrowedByScript() {
			return CPUs{Pool: j.Ancestors[j.seen.at-1].Mask.Union(own), Own: own, Source: maskBetween}, nil
		}
		return CPUs{Pool: own, Source: "the task's mask, which Slurm did not narrow"}, nil
	case strings.Contains(kind, "map_ldom") || strings.Contains(kind, "mask_ldom"):
		return CPUs{Pool: step.Union(own), Own: own, Source: "srun's --cpu-bind"}, nil
	case len(masks) == 0 && step != nil:
		return CPUs{Pool: step, Source: "the cpuset, which has SLURM_CPUS_ON_NODE CPUs"}, nil
	case len(masks) == 0:
		return ownMask(j, node, allGPUs)
	}
	cpus := CPUs{Pool: bind.UnionOf(masks...), Source: "SLURM_CPU_BIND_LIST"}
	switch mine := masks[j.Rank%len(masks)]; {
	case j.seen.own && !slices.Equal(own, mine):
		cpus.Pool, cpus.Own, cpus.Source = cpus.Pool.Union(own), own, maskBetween
	case byHand:
		cpus.Own = mine
	default:
		cpus.Step = step
	}
	return cpus, nil
}

// stepCPUs returns the cpuset if it is known to be the step's, and otherwise nil.
func (j *Job) stepCPUs() bind.Set {
	if n, _ := slurmNumber(j.localEnv(), "SLURM_CPUS_ON_NODE", bind.CPUCeiling); n == len(j.Cpuset) {
		return j.Cpuset
	}
	return nil
}

// allocation is the most that the job is known to own. That is more than the
// launcher's mask when the launcher is itself one task of a Slurm step.
func (j *Job) allocation(mask bind.Set) bind.Set {
	if !inStep(j.localEnv()) {
		return mask
	}
	masks, _, _ := slurmMasks(j.localEnv(), bind.CPUCeiling.Max)
	return bind.UnionOf(append(masks, mask, j.stepCPUs())...)
}

// Allocation returns the CPUs that Slurm is known to have given a running
// rank's job, and whether it is in a Slurm job at all.
func (j *Job) Allocation() (cpus bind.Set, scheduled bool) {
	if !j.Env.Has("SLURM_JOB_ID") {
		return nil, false
	}
	if j.row.isTask == nil && j.Starter != nil {
		return j.Starter.Mask, true
	}
	masks, _, _ := slurmMasks(j.Env, max(j.Size, 1))
	return bind.UnionOf(masks...), true
}

// CPUsPerTask returns the CPUs that Slurm promised each rank, or 0.
func (j *Job) CPUsPerTask() (int, error) {
	return slurmNumber(j.Env, "SLURM_CPUS_PER_TASK", bind.CPUCeiling)
}

// slurmJobCPUs returns the most CPUs that the job has on any of its nodes, or 0.
func (j *Job) slurmJobCPUs() int { return slices.Max(nodeCounts(j.Env["SLURM_JOB_CPUS_PER_NODE"])) }

// nodeCounts returns the counts in a list such as "2(x3),1"; 0 for one that is no count.
func nodeCounts(list string) (counts []int) {
	for entry := range strings.SplitSeq(list, ",") {
		count, _, _ := strings.Cut(entry, "(")
		n, _ := bind.RankCeiling.Count(count)
		counts = append(counts, n)
	}
	return counts
}

// slurmMasks returns the CPUs of each of a step's n tasks on this node, and
// whether the user named them one by one. It returns none if Slurm lists none.
func slurmMasks(env snapshot.Env, n int) (masks []bind.Set, byHand bool, err error) {
	kind, list := env["SLURM_CPU_BIND_TYPE"], env["SLURM_CPU_BIND_LIST"]
	numbers := strings.Contains(kind, "map_cpu")
	if list == "" || strings.Contains(kind, "none") || strings.Contains(kind, "ldom") {
		return nil, false, nil
	}
	for entry := range strings.SplitSeq(list, ",") {
		text, repeat, repeated := strings.Cut(entry, "*")
		mask, times := bind.Set{0}, 1
		if numbers {
			mask[0], err = bind.CPUCeiling.ID(text)
		} else if mask, err = bind.CPUCeiling.Mask(text); err == nil && len(mask) == 0 {
			err = fmt.Errorf("%.40q names no CPU", text)
		}
		if repeated && err == nil {
			times, err = bind.RankCeiling.Count(repeat)
		}
		if err != nil {
			return nil, false, fmt.Errorf("SLURM_CPU_BIND_LIST: %w; correct it, or give --cpus", err)
		}
		if masks = append(masks, slices.Repeat([]bind.Set{mask}, min(times, n-len(masks)))...); len(masks) == n {
			break
		}
	}
	// Slurm writes its own masks with 0x, and hands the user's on without.
	return masks, numbers || !strings.HasPrefix(list, "0x"), nil
}

// Membind returns the policy that the user asked srun for, if that has to follow the rank's cores.
func (j *Job) Membind() bind.Membind {
	switch kind := j.Env["SLURM_MEM_BIND_TYPE"]; {
	case j.row.isTask == nil || !strings.Contains(kind, "local"):
		return ""
	case strings.Contains(j.Env["SLURM_MEM_BIND"], "prefer"):
		return bind.Preferred
	}
	return bind.Local
}

// Starved says how an srun step with this pool has at most half of the job's cores, or of those that go with its GPUs; "" if it has more.
// Slurm gives a task one CPU unless it is told otherwise.
func (j *Job) Starved(node *bind.Node, pool bind.Set, gpus, allGPUs int) string {
	if j.row.isTask == nil || len(pool) == 0 {
		return ""
	}
	asked, _ := slurmNumber(j.Env, "SLURM_THREADS_PER_CORE", bind.CPUCeiling)
	threads, has := cmp.Or(asked, len(node.CPUs())/len(node.Cores)), len(node.CoresOf(pool))
	for _, due := range []struct {
		cores int
		whose string
	}{
		{slices.Min(nodeCounts(j.Env["SLURM_JOB_CPUS_PER_NODE"])) / threads, "the job's cores on this node"},
		{len(node.Cores) * gpus / max(1, allGPUs), "the cores that go with its GPUs"},
	} {
		if 2*has <= due.cores && due.cores/j.Size > has/j.Size {
			part := map[int]string{2 * has: "half", 3 * has: "a third", 4 * has: "a quarter"}[due.cores]
			return fmt.Sprintf("the step has only %s of %s (%d of %d); give srun --cpus-per-task=%d",
				cmp.Or(part, fmt.Sprint(100*has/due.cores, "%")), due.whose, has, due.cores, due.cores/j.Size*threads)
		}
	}
	return ""
}
