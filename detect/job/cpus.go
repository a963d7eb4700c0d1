package job

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"rankbind/bind"
	"rankbind/detect/proc"
)

// CPUs is what a job owns on this node. Every choice here rests on facts that
// all of the node's ranks share; otherwise they would not reach one plan.
type CPUs struct {
	Pool   bind.Set
	Source string // for people

	// Kept: there is no common pool to plan, and Pool is this rank's own CPUs.
	Kept    bool
	Warning string

	Masks  []bind.Set // each rank's CPUs, where Slurm lists them
	ByHand bool       // the user chose those
}

// CPUs finds the CPU pool. With wholeNode, a jsrun resource set is the job's.
func (j *Job) CPUs(wholeNode bool) (CPUs, error) {
	own, err := proc.Affinity(0)
	switch {
	case err != nil:
		return CPUs{}, err
	case j.Launcher == Slurm:
		return j.slurmCPUs(own)
	case j.Launcher == jsrun && wholeNode:
		cpuset, err := proc.Cpuset()
		return CPUs{Pool: cpuset, Source: "the resource set's cpuset"}, err
	case j.Launcher == jsrun:
		return CPUs{Pool: own, Source: "jsrun's binding", Kept: true}, nil
	case j.Starter != nil && !j.family.ownMask:
		if mask, err := proc.Affinity(j.Starter.PID); err == nil {
			return j.launcherCPUs(own, mask)
		}
	}
	if placed := j.placedByUser(); placed != "" {
		return CPUs{Pool: own, Source: placed, Kept: true}, nil
	}
	return j.ownCPUs(own)
}

// ownCPUs is for when only this rank's mask is known.
func (j *Job) ownCPUs(own bind.Set) (CPUs, error) {
	cpus := CPUs{Pool: own, Source: "this process's mask"}
	if j.Size == 1 {
		return cpus, nil
	}
	cpuset, err := proc.Cpuset()
	if len(own) < len(cpuset) {
		cpus.Kept = true
		cpus.Warning = "the ranks were bound before rankbind ran and the job's CPUs are not known, so each keeps its own; " +
			"turn the launcher's binding off, or give --cpus all if the job owns the node"
	}
	return cpus, err
}

// launcherCPUs takes the launcher's mask: it has the job's CPUs, wherever it
// then pinned each rank.
func (j *Job) launcherCPUs(own, mask bind.Set) (CPUs, error) {
	cpus := CPUs{Pool: mask, Source: fmt.Sprintf("the mask of %s (pid %d)", j.Starter.Name, j.Starter.PID)}
	placed := j.placedByUser()
	cpuset, err := proc.Cpuset()
	if err != nil {
		return cpus, err
	}
	// A container between the two may have a smaller cpuset.
	if mask = mask.Intersect(cpuset); len(mask) == 0 {
		return j.ownCPUs(own)
	}
	// MPICH's Hydra binds only when told to, so a narrower mask is the user's.
	intel := j.Env.First("I_MPI_HYDRA_UUID", "I_MPI_PIN_INFO") != ""
	if placed == "" && j.Launcher == hydra && j.named && !intel && !slices.Equal(own, mask) {
		placed = "a mask set between the launcher and rankbind"
	}
	if cpus.Pool = mask; placed == "" && len(mask) >= min(j.Size, len(cpuset)) {
		return cpus, nil
	}
	if placed == "" {
		cpus.Warning = fmt.Sprintf("%s may use only %s for %s, so each rank keeps its own; give --cpus all if the job owns the node",
			j.Starter.Name, bind.Named("CPU", mask), bind.Count(j.Size, "rank"))
	}
	// Open MPI and Hydra bind outside their own mask, onto other jobs' cores.
	cpus.Kept, cpus.Pool = true, j.allocation(mask, cpuset)
	if inside := own.Intersect(cpus.Pool); len(inside) > 0 {
		cpus.Pool = inside
	}
	cpus.Source = "this rank's mask, within " + cpus.Source
	if placed != "" {
		cpus.Source = placed
	}
	return cpus, nil
}

// allocation is the most that the job is known to own. That is more than the
// launcher's mask when the launcher is itself one task of a Slurm step.
func (j *Job) allocation(mask, cpuset bind.Set) bind.Set {
	env := j.localEnv()
	if !inStep(env) {
		return mask
	}
	if n, _ := slurmNumber(env, "SLURM_CPUS_ON_NODE", bind.CPULimit); n == len(cpuset) {
		return cpuset
	}
	masks, _, _ := slurmMasks(env, bind.CPULimit.Max)
	return union(masks).Union(mask)
}

func union(sets []bind.Set) bind.Set {
	in := make([]bool, bind.CPULimit.Max)
	for _, set := range sets {
		for _, cpu := range set {
			in[cpu] = true
		}
	}
	var all bind.Set
	for cpu, found := range in {
		if found {
			all = append(all, cpu)
		}
	}
	return all
}

// slurmCPUs takes the union of the tasks' masks. slurmstepd's own mask is the
// whole node even on a shared one.
func (j *Job) slurmCPUs(own bind.Set) (CPUs, error) {
	masks, byHand, err := slurmMasks(j.Env, j.Size)
	if err != nil {
		return CPUs{}, err
	}
	if len(masks) > 0 {
		if mine := masks[j.Rank%len(masks)]; j.named && !slices.Equal(own, mine) {
			return CPUs{Pool: own, Source: "a mask set between srun and rankbind", Kept: true}, nil
		}
		return CPUs{Pool: union(masks), Source: "SLURM_CPU_BIND_LIST", Masks: masks, ByHand: byHand && len(masks) == j.Size}, nil
	}
	if kind := j.Env["SLURM_CPU_BIND_TYPE"]; kind == "" || strings.Contains(kind, "none") {
		return CPUs{Pool: own, Source: "the task's mask, which Slurm did not narrow"}, nil
	}
	cpuset, err := proc.Cpuset()
	if err != nil {
		return CPUs{}, err
	}
	if n, _ := slurmNumber(j.Env, "SLURM_CPUS_ON_NODE", bind.CPULimit); n == len(cpuset) {
		return CPUs{Pool: cpuset, Source: "the cpuset, which has SLURM_CPUS_ON_NODE CPUs"}, nil
	}
	return j.ownCPUs(own)
}

// placedByUser names the setting by which the user placed the ranks CPU by CPU.
func (j *Job) placedByUser() string {
	switch j.Launcher {
	case hydra:
		return j.Env.First("HYDRA_USER_PROVIDED_BINDING", "I_MPI_PIN_PROCESSOR_LIST")
	case openMPI:
		if name := j.Env.First("OMPI_MCA_hwloc_base_cpu_set", "OMPI_MCA_hwloc_base_cpu_list", "OMPI_MCA_orte_rankfile", "OMPI_MCA_rmaps_rank_file_path"); name != "" {
			return name
		}
	}
	// Open MPI 5 leaves no trace but its command line.
	if j.Starter != nil && j.Starter.Name == "prterun" {
		for _, arg := range append([]string{j.Env["PRTE_MCA_rmaps_default_mapping_policy"]}, j.Starter.Args()...) {
			if path.Base(arg) == "rankbind" {
				break
			}
			option := strings.ToLower(strings.TrimLeft(arg, "-"))
			if arg != option && slices.Contains([]string{"cpu-set", "cpu-list", "rankfile", "rf"}, option) ||
				strings.Contains(option, "pe-list=") || strings.Contains(option, "rankfile:") {
				return "mpirun's " + arg
			}
		}
	}
	return ""
}
