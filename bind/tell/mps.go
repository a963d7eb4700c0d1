package tell

import (
	"fmt"
	"slices"
	"strings"

	"rankbind/bind"
	"rankbind/bind/gpus"
	"rankbind/bind/snapshot"
)

const mpsLogs = "CUDA_MPS_LOG_DIRECTORY"

// DaemonName is the same for the ranks that can share an MPS daemon: those of one
// cgroup with the same GPUs. Slurm gives each task a cgroup, but ends a step's together.
func (r *Rank) DaemonName() string {
	name := []string{r.Job.Env["SLURM_JOB_ID"], r.Job.Env["SLURM_STEP_ID"]}
	for line := range strings.Lines(r.Job.Cgroup) {
		group, _, _ := strings.Cut(strings.TrimSpace(line), "/task_")
		name = append(name, group)
	}
	return strings.Join(append(name, bind.Keys(r.daemonGPUs())...), " ")
}

// daemonGPUs are the rank's, in an order that does not depend on the rank.
func (r *Rank) daemonGPUs() []bind.GPU {
	return slices.SortedFunc(slices.Values(r.Row.GPUs), func(a, b bind.GPU) int { return strings.Compare(a.Key(), b.Key()) })
}

// DaemonVariables returns the changes with which a daemon for the rank's GPUs
// starts. One client's tuning would there be a limit for all.
func (r *Rank) DaemonVariables() snapshot.Changes {
	changes := snapshot.Changes{}
	for name := range r.Job.Env {
		if strings.HasPrefix(name, "CUDA_MPS_") {
			changes[name] = nil
		}
	}
	r.GPUs.List.Export(r.daemonGPUs(), changes)
	changes.Set(mpsLogs, r.MPSDir)
	return changes
}

// TooManyClients warns the first client that a daemon may refuse.
func (r *Rank) TooManyClients(clients int) []string {
	const connections = 96
	each, _ := bind.RankCeiling.Count(r.Job.Env["CUDA_DEVICE_MAX_CONNECTIONS"])
	if most := connections / max(each, 2); clients == most+1 {
		return []string{fmt.Sprintf("--mps: %s has over %d clients, the most that CUDA 13.0 takes, so some may fail to start; run fewer on each GPU", bind.NameGPUs(r.Row.GPUs), most)}
	}
	return nil
}

// joinMPS names a client's GPUs by UUID, or else as its daemon has renumbered them.
func joinMPS(r *Rank, changes snapshot.Changes) {
	if r.MPSDir == "" {
		return
	}
	changes.Set(gpus.MPSPipes, r.MPSDir)
	changes.Set(mpsLogs, r.MPSDir)
	var uuids []string
	var ordinals []int
	for _, gpu := range r.Row.GPUs {
		uuids, ordinals = append(uuids, gpu.UUID), append(ordinals, bind.Position(r.daemonGPUs(), gpu.Key()))
	}
	if changes.Set(gpus.CUDADevices, strings.Join(uuids, ",")); slices.Contains(uuids, "") {
		changes.Set(gpus.CUDADevices, gpus.Ordinals(ordinals))
	}
}
