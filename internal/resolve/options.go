// Package resolve joins the user's options with the node and the job into a
// request, and takes one rank's row from the plan.
package resolve

import (
	"time"

	"rankbind/bind"
	"rankbind/detect/job"
	"rankbind/launch"
)

// Options are the settings that shape a binding. Defaults returns the unset state.
type Options struct {
	Topology string
	Place    job.Override

	Cores          int   // as bind.Request.Cores
	GPUsPerRank    int   // or Unset
	Small          *bool // nil: only under CTest
	CPUOnly        bind.Set
	ThreadsPerCore int
	Order          bind.Order

	CPUs    bind.Set
	AllCPUs bool
	Exclude bind.Set
	GPUs    bind.Set // positions in the visible list, as in GPUMap
	CPUMap  []bind.Set
	GPUMap  []bind.Set

	Visibility launch.Visibility
	GPUIDs     string
	OpenMP     launch.OpenMP
	Membind    string

	Claim        string
	ClaimTimeout time.Duration // 0 waits for good
}

// Unset is a GPUsPerRank that was not given.
const Unset = -1

// The ways to claim. The empty one is Share.
const (
	Share = "share"
	Wait  = "wait"
	Off   = "off"
)

// Defaults returns the options of a bare command line.
func Defaults() Options { return Options{Place: job.NoOverride, GPUsPerRank: Unset} }
