package job

import (
	"fmt"
	"slices"
	"strings"

	"rankbind/bind"
	"rankbind/bind/gpus"
	"rankbind/bind/snapshot"
)

const slurmGPUCount = "SLURM_GPUS_ON_NODE"

// slurmGPUs knows a list for the task by its being shorter than the step's.
func slurmGPUs(j *Job, node *bind.Node, devices int) (all int, own bool) {
	if all, _ = slurmNumber(j.Env, slurmGPUCount, bind.GPUCeiling); all > 0 {
		return all, devices < all
	}
	return 0, j.Env.First(gpus.Variables[:]...) != "" && devices < len(gpus.OfVendor(node, j.Env))
}

// localLists undoes the copying of the first node's lists by a launcher whose
// daemons Slurm started. Part of this node's list is the user's own narrowing,
// unless it is the batch host's; so is a list of none, and UUIDs where Slurm writes numbers.
func (j *Job) localLists() snapshot.Changes {
	if !inStep(j.starterEnv()) {
		return nil
	}
	changes := snapshot.Changes{}
	for _, name := range gpus.Variables {
		value := j.Env[name]
		local, given := j.starterEnv()[name]
		// With no list here to compare it with, the batch host's means nothing on another node.
		if !given && value != "" && value == j.Env["SLURM_JOB_GPUS"] && j.Env["SLURM_JOB_NUM_NODES"] != "1" && j.starterEnv()["SLURM_NODEID"] != "0" {
			changes[name] = nil
		}
		if !given || value == local || value == "" {
			continue
		}
		foreign := func(token string) bool {
			token = strings.TrimSpace(token)
			if _, err := bind.GPUCeiling.ID(token); err == nil {
				return !strings.Contains(local, "-") && !slices.Contains(strings.Split(local, ","), token)
			}
			return strings.HasPrefix(token, "GPU-") && strings.HasPrefix(local, "GPU-") && !strings.Contains(local, token)
		}
		if value == j.Env["SLURM_JOB_GPUS"] || slices.ContainsFunc(strings.Split(value, ","), foreign) {
			changes.Set(name, local)
		}
	}
	return changes
}

// WithinAllocation cuts the list to the GPUs that Slurm gave the job, where
// neither a cgroup nor a variable has. With asked, the user wants GPUs even if
// Slurm gave none, as on a cluster that does not manage them.
func (j *Job) WithinAllocation(list *gpus.List, node *bind.Node, pool bind.Set, asked bool) (*gpus.List, error) {
	env := j.localEnv()
	given, err := slurmNumber(env, slurmGPUCount, bind.GPUCeiling)
	if err != nil || list.Inherited != "" || len(list.GPUs) == 0 {
		return list, err
	}
	// Slurm counts Intel's cards, but AMD's partitions.
	cards := bind.GroupBy(list.Compute(), func(g bind.GPU) string {
		if g.Vendor == bind.Intel {
			return g.PCI
		}
		return g.Key()
	})
	denied := slices.ContainsFunc(node.GPUs, bind.Device.Denied)
	switch wanted := j.askedSlurmForGPUs(); {
	case given >= len(cards), given == 0 && (denied || j.tasksOwn(len(cards), node)):
		return list, nil
	case given == 0 && !wanted && !asked && j.sharesNode(node, pool):
		return list.LeftAlone("this Slurm job has part of the node and was given no GPUs (ask Slurm for some with --gres=gpu:N)"), nil
	case given == 0 && !wanted:
		return list, nil
	}
	ids, _ := bind.GPUCeiling.Set(env["SLURM_STEP_GPUS"])
	if len(ids) == 0 && env["SLURM_JOB_NUM_NODES"] == "1" {
		ids, _ = bind.GPUCeiling.Set(env["SLURM_JOB_GPUS"])
	}
	switch {
	case len(ids) > 0 && ids[len(ids)-1] < len(cards) && (given == 0 || len(ids) == given):
		return list.Only(slices.Concat(bind.Pick(cards, ids)...)), nil
	case given == 0:
		return list.LeftAlone("Slurm does not tell this launcher which of the node's GPUs are the job's (launch with srun, or ask for them with --gres=gpu:N in a batch job)"), nil
	}
	return list.LeftAlone(fmt.Sprintf("Slurm gave the job %d of the %d GPUs without saying which (drop --gpu-bind=none)", given, len(cards))), nil
}

// askedSlurmForGPUs reports a job that has GPUs, whatever else its variables say. From
// Slurm 25.11, the step that starts MPI's daemons has no list if they were asked for by task.
func (j *Job) askedSlurmForGPUs() bool {
	return j.Env.Has("SLURM_JOB_ID") && (j.Env.First("SLURM_GPUS_PER_TASK", "SLURM_NTASKS_PER_GPU", "SLURM_GPUS", "SLURM_GPUS_PER_NODE", "SLURM_JOB_GPUS") != "" ||
		strings.Contains(j.Env["SLURM_TRES_PER_TASK"]+j.Env["SLURM_TRES_BIND"], "gpu"))
}

// tasksOwn reports that the job's tasks on each of its nodes have at least so many GPUs between them. The step
// of MPI's daemons hides their number; the ranks stand for them where the job leaves no CPU for another.
func (j *Job) tasksOwn(cards int, node *bind.Node) bool {
	_, text, _ := strings.Cut(j.Env["SLURM_TRES_PER_TASK"], "gpu")
	text, _, _ = strings.Cut(text, ",")
	each, _ := bind.GPUCeiling.Count(text[strings.LastIndexAny(text, "=:")+1:])
	tasks := slices.Min(nodeCounts(j.Env["SLURM_TASKS_PER_NODE"]))
	if slices.Min(nodeCounts(j.Env["SLURM_JOB_CPUS_PER_NODE"])) >= len(node.CPUs()) {
		tasks = max(tasks, j.Size)
	}
	return each*tasks >= cards
}

// sharesNode reports that a Slurm job has only part of the node, by its count
// of CPUs and by its pool.
func (j *Job) sharesNode(node *bind.Node, pool bind.Set) bool {
	most := j.slurmJobCPUs()
	if most == 0 || bind.NearlyAll(most, len(node.CPUs())) {
		return false
	}
	// Slurm may be counting cores.
	return !bind.NearlyAll(min(most, len(node.CoresOf(pool))), len(node.Cores))
}

// StepGPUs returns the GPUs of the Slurm step that a running rank's launcher is in, if it has any.
func (j *Job) StepGPUs(node *bind.Node) []bind.GPU {
	if !j.starterEnv().Has(slurmGPUCount) {
		return nil
	}
	return gpus.Visible(node, j.starterEnv()).GPUs
}

// SlurmGPUs returns how many GPUs Slurm says that the rank's step has on the node, or 0.
func (j *Job) SlurmGPUs() int {
	n, _ := slurmNumber(j.localEnv(), slurmGPUCount, bind.GPUCeiling)
	return n
}
