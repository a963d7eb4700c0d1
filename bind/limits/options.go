// Package limits joins the user's options with the node and the job into what
// one rank may use, and makes a plan from the limits of all of a launch's ranks.
package limits

import (
	"rankbind/bind"
	"rankbind/bind/job"
)

// Options are the settings that shape a binding. Defaults returns the unset state.
type Options struct {
	Topology string
	Place    job.Override

	Cores          int   // as bind.Share.Cores
	GPUsPerRank    int   // or Unset
	Small          *bool // nil: only under CTest
	CPUOnly        bind.Set
	ThreadsPerCore int
	Order          bind.Order
	Pack           bool

	CPUs    bind.Set
	AllCPUs bool
	Exclude bind.Set
	GPUs    bind.Set // positions in the visible list, as in GPUMap
	CPUMap  []bind.Set
	GPUMap  []bind.Set

	Visibility Visibility
	GPUIDs     string
	Threads    int    // OpenMP's: 0 to suit the rank, or one of the words below
	ThreadBind string // "", "spread" or "close"
	Membind    bind.Membind
	OwnNICs    bool
	NICs       []string // with OwnNICs, the only adapters to use
	MPS        bool
	Claim      ClaimMode

	Soft       bool
	OwnBinding bool // with Soft: the rank has a memory policy, or variables that pin its threads
}

// A ClaimMode is a way to live beside other launches. The empty one is Share.
type ClaimMode string

// The ways.
const (
	Share ClaimMode = "share"
	Wait  ClaimMode = "wait"
	Off   ClaimMode = "off"
)

// Unset is a GPUsPerRank that was not given.
const Unset = -1

// The words that Options.Threads can be.
const (
	KeepThreads = -1 // leave OMP_NUM_THREADS alone
	CoreThreads = -2 // one for each core, whatever the situation
)

// A Visibility says which GPUs a rank is shown.
type Visibility string

// The visibilities.
const (
	Own   Visibility = "own"
	First Visibility = "first"
	Keep  Visibility = "keep"
)

// Defaults returns the options of a bare command line.
func Defaults() Options { return Options{Place: job.NoOverride, GPUsPerRank: Unset} }

func (o *Options) small(j *job.Job) bool {
	if o.Small != nil {
		return *o.Small
	}
	return job.UnderCTest(j.Env)
}

// AsksForPart reports options that take a number of cores or GPUs, rather than an even share.
func (o *Options) AsksForPart(j *job.Job) bool { return o.Cores > 0 || o.GPUsPerRank > 0 || o.small(j) }

// withinRank drops the options that describe the whole launch, which an outer rankbind has applied.
func (o Options) withinRank() *Options {
	o.CPUOnly, o.CPUs, o.AllCPUs, o.GPUs, o.CPUMap, o.GPUMap = nil, nil, false, nil, nil, nil
	return &o
}
