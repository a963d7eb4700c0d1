package tell

import (
	"strings"

	"rankbind/bind"
	"rankbind/bind/gpus"
	"rankbind/bind/snapshot"
)

// DaemonVariables returns the changes with which an MPS daemon for the rank's GPUs starts.
func (r *Rank) DaemonVariables(dir string) snapshot.Changes {
	changes := snapshot.Changes{}
	r.GPUs.List.Export(r.Row.GPUs, changes)
	pointToMPS(dir, changes)
	changes.Remove(r.Job.Env, "CUDA_MPS_PROTOCOL_VERSION") // version 3 takes other commands
	return changes
}

func pointToMPS(dir string, changes snapshot.Changes) {
	changes.Set(gpus.MPSPipes, dir)
	changes.Set("CUDA_MPS_LOG_DIRECTORY", dir)
}

// joinMPS names a client's GPUs by UUID, or else as its daemon has renumbered them.
func joinMPS(r *Rank, changes snapshot.Changes) {
	if r.MPSDir == "" {
		return
	}
	pointToMPS(r.MPSDir, changes)
	var uuids []string
	for _, gpu := range r.Row.GPUs {
		if gpu.UUID == "" {
			changes.Set(gpus.CUDADevices, gpus.Ordinals(bind.Sequence(len(r.Row.GPUs))))
			return
		}
		uuids = append(uuids, gpu.UUID)
	}
	changes.Set(gpus.CUDADevices, strings.Join(uuids, ","))
}
