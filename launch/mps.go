package launch

import (
	"cmp"
	"fmt"

	"rankbind/bind"
	"rankbind/bind/tell"
	"rankbind/launch/mps"
	"rankbind/launch/state"
)

// StartMPS makes sure that a daemon serves the rank under --mps, and notes its
// directory in the rank. It comes before Bind, since the daemon has this thread's mask.
func StartMPS(r *tell.Rank) (warnings []string, err error) {
	if !r.Options.MPS || len(r.Row.GPUs) == 0 || r.GPUs.List.Vendor != bind.NVIDIA || r.Job.UnderMPS {
		return nil, nil
	}
	if r.MPSDir, err = state.MPSDir(r.Job, r.DaemonName()); err != nil {
		return nil, fmt.Errorf("--mps: %w; %s moves the directory", err, state.DirVariable)
	}
	pool := SetAffinity(0, r.CPUs.Pool.Union(r.Row.CPUs))
	clients, err := mps.Join(r.MPSDir, r.Job.Self.ID, environ(r.DaemonVariables()))
	if err = cmp.Or(pool, err); err != nil {
		return nil, fmt.Errorf("--mps: %w", err)
	}
	return r.TooManyClients(clients), nil
}
