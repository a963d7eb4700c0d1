package launch

import (
	"fmt"

	"rankbind/bind"
	"rankbind/bind/tell"
	"rankbind/launch/mps"
	"rankbind/launch/state"
)

// StartMPS returns the directory of the daemon that serves the rank under --mps,
// once that is up; "" if the rank shares no NVIDIA GPU, or has a daemon already.
func StartMPS(r *tell.Rank) (string, error) {
	if !r.Options.MPS || !r.Row.SharesGPU || r.GPUs.List.Vendor != bind.NVIDIA || mps.SiteRuns(r.Job.Env) {
		return "", nil
	}
	dir, err := state.MPSDir(r.Job, r.Row.GPUs)
	if err != nil {
		return "", fmt.Errorf("--mps: %w; %s moves the directory", err, state.DirVariable)
	}
	return dir, mps.Join(dir, r.Job.Self.ID, environ(r.DaemonVariables(dir)))
}
