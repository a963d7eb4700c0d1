package job

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"rankbind/bind"
	"rankbind/detect/gpus"
	"rankbind/detect/proc"
)

// GPUEnv returns the environment with the GPU lists that are true for this
// node, and whether any had to be corrected.
func (j *Job) GPUEnv() (env proc.Env, corrected bool) {
	env = j.Env
	if !inStep(j.StarterEnv) {
		return env, false
	}
	for _, name := range gpus.Variables {
		local, given := j.StarterEnv[name]
		if !given || env[name] == local || !env.Has(name) {
			continue
		}
		// Part of the node's list is the user's own narrowing, unless it is the batch host's.
		foreign := func(token string) bool { return !slices.Contains(strings.Split(local, ","), token) }
		if env[name] == env["SLURM_JOB_GPUS"] || env[name] != "" && slices.ContainsFunc(strings.Split(env[name], ","), foreign) {
			env, corrected = maps.Clone(env), true
			env[name] = local
		}
	}
	return env, corrected
}

// KeepToAllocation cuts the list to the GPUs that Slurm gave the job, where
// neither a cgroup nor a variable has. With asked, the user wants GPUs even if
// Slurm gave none, as on a cluster that does not manage them.
func (j *Job) KeepToAllocation(list *gpus.List, node *bind.Node, asked bool) error {
	env := j.localEnv()
	given, err := slurmNumber(env, "SLURM_GPUS_ON_NODE", bind.GPULimit)
	if err != nil || list.Inherited != "" || len(list.GPUs) == 0 {
		return err
	}
	// Slurm counts Intel's cards, but AMD's partitions.
	cards := bind.GroupBy(list.GPUs, func(g bind.GPU) string {
		if g.Vendor == bind.Intel {
			return g.PCI
		}
		return g.Key()
	})
	if given == 0 {
		if !asked && j.sharesNode(node) {
			list.LeaveAlone("this Slurm job has part of the node and was given no GPUs (ask Slurm for some, or give -g)")
		}
		return nil
	}
	if given >= len(cards) {
		return nil
	}
	ids, _ := bind.GPULimit.Set(env["SLURM_STEP_GPUS"])
	if len(ids) == 0 && env["SLURM_JOB_NUM_NODES"] == "1" {
		ids, _ = bind.GPULimit.Set(env["SLURM_JOB_GPUS"])
	}
	if len(ids) != given || ids[given-1] >= len(cards) {
		list.LeaveAlone(fmt.Sprintf("Slurm gave the job %d of the %d GPUs without saying which (drop --gpu-bind=none)", given, len(cards)))
		return nil
	}
	list.GPUs, list.Trimmed = nil, true
	for _, id := range ids {
		list.GPUs = append(list.GPUs, cards[id]...)
	}
	return nil
}

// sharesNode reports that a Slurm job has only part of the node, by its count
// of CPUs and by its pool. Sites keep up to an eighth of a whole node for the system.
func (j *Job) sharesNode(node *bind.Node) bool {
	most := 0
	for entry := range strings.SplitSeq(j.Env["SLURM_JOB_CPUS_PER_NODE"], ",") {
		count, _, _ := strings.Cut(entry, "(")
		n, _ := bind.CPULimit.Count(count)
		most = max(most, n)
	}
	if most == 0 || 8*most >= 7*len(node.CPUs()) {
		return false
	}
	// Slurm may be counting cores.
	cpus, _ := j.CPUs(false)
	return 8*min(most, len(node.CoresOf(cpus.Pool))) < 7*len(node.Cores)
}

// OwnGPUs reports whether the launcher made the list for this rank alone, so
// that its siblings' GPUs are hidden and no common map exists. It then returns
// the rank's part of the list.
func (j *Job) OwnGPUs(list *gpus.List, onNode int) (own []bind.GPU, perRank bool) {
	devices := gpus.Devices(list.GPUs)
	k, shared := len(devices), false
	switch {
	case k == 0 || j.Size == 1:
	case j.Launcher == Slurm:
		given, _ := slurmNumber(j.Env, "SLURM_GPUS_ON_NODE", bind.GPULimit)
		perRank, shared = k < given, k*j.Size > given
	case j.Launcher == jsrun:
		perRank, shared = len(list.GPUs) < onNode, true
	case j.Launcher == Torchrun:
		// With virtual local ranks, every worker is rank 0 and has a list of its own.
		perRank = k == 1 && list.Inherited != "" && j.Env.Has(j.family.id) && j.StarterEnv[list.Inherited] != j.Env[list.Inherited]
	}
	if perRank && shared {
		return devices[j.Rank%k], true
	}
	return list.GPUs, perRank
}
