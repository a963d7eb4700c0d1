package job

import (
	"slices"
	"strconv"
	"strings"

	"rankbind/bind"
	"rankbind/bind/gpus"
	"rankbind/bind/snapshot"
)

// oneGPUEach reports a list of one GPU that the launcher made for this worker.
func (j *Job) oneGPUEach() bool {
	list := j.Env[gpus.CUDADevices]
	return j.id() != "" && list != "" && !strings.Contains(list, ",") && list != j.starterEnv()[gpus.CUDADevices]
}

// virtualRank is the worker's real place under --virtual-local-rank, where
// every worker is told that it is 0. A node's workers have consecutive ranks.
func (j *Job) virtualRank() (rank int, virtual bool) {
	global, err := strconv.ParseUint(j.Env["RANK"], 10, 31)
	size, _ := bind.RankCeiling.Count(j.Env["LOCAL_WORLD_SIZE"])
	if err != nil || size < 2 || j.Env["LOCAL_RANK"] != "0" || !j.oneGPUEach() {
		return 0, false
	}
	return int(global) % size, true
}

func torchrunRank(j *Job) (number, error) {
	if rank, virtual := j.virtualRank(); virtual {
		return number{"RANK", rank}, nil
	}
	return j.number("LOCAL_RANK", bind.RankCeiling.ID)
}

func torchrunGPUs(j *Job, _ *bind.Node, devices int) (all int, own bool) {
	if j.oneGPUEach() {
		return 0, true
	}
	return devices, false
}

// torchrunLists mends virtual local ranks on AMD. torchrun narrows only CUDA's
// list, which HIP ignores beside its own, and counts within ROCr's.
func torchrunLists(j *Job) snapshot.Changes {
	changes := snapshot.Changes{}
	rank, virtual := j.virtualRank()
	switch before, hip := j.starterEnv(), strings.Split(j.Env[gpus.HIPDevices], ","); {
	case !virtual:
	case j.Env.Has(gpus.HIPDevices) && rank < len(hip):
		changes.Set(gpus.HIPDevices, hip[rank])
	case before.Has(gpus.ROCrDevices) && before[gpus.ROCrDevices] == before[gpus.CUDADevices]:
		changes.Set(gpus.ROCrDevices, j.Env[gpus.CUDADevices])
	}
	return changes
}

// HasTorchVariables reports a rank that a script or a container's hook has told its place in PyTorch's terms.
func (j *Job) HasTorchVariables() bool {
	return j.Env.Has("RANK") && j.Env.Has("WORLD_SIZE") && slices.Contains(j.LocalRanks(), "LOCAL_RANK")
}
