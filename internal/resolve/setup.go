package resolve

import (
	"slices"
	"strings"

	"rankbind/bind"
	"rankbind/detect/job"
	"rankbind/launch"
)

// A Setup is a launch on a node, ready to be planned.
type Setup struct {
	launch.Environment
	Options  *Options
	Node     *bind.Node
	Pool     job.CPUs
	Request  bind.Request
	Warnings []string // the same for every rank

	// OwnGPUs is this rank's GPUs when the launcher has dealt them already.
	OwnGPUs []bind.GPU

	// elsewhere: the node is only being described, so no mask here applies.
	elsewhere bool
}

// A Purpose says what a Setup is for.
type Purpose int

// The purposes.
const (
	Run    Purpose = iota // bind this rank
	DryRun                // show this rank
	Survey                // show every rank of a launch that has not started
)

// New prepares the job's launch. For a Survey, ranks is how many to plan; 0
// means one for each GPU, else for each NUMA node.
func New(opts *Options, node *bind.Node, j *job.Job, purpose Purpose, ranks int) (*Setup, error) {
	s := &Setup{Options: opts, Node: node, elsewhere: opts.Topology != "" && purpose != Run}
	s.Job, s.OpenMP = j, opts.OpenMP
	s.Request = bind.Request{
		Ranks: j.Size, Cores: opts.Cores, GPUsPerRank: max(opts.GPUsPerRank, 0), Small: job.UnderCTest(j.Env),
		CPUOnly: opts.CPUOnly, ThreadsPerCore: opts.ThreadsPerCore, CPUMap: opts.CPUMap, Order: opts.Order,
		OneNUMA: strings.EqualFold(j.Env["MPICH_OFI_NIC_POLICY"], "NUMA"),
	}
	if opts.Small != nil {
		s.Request.Small = *opts.Small
	}
	if err := s.findGPUs(); err != nil {
		return s, err
	}
	if err := s.findCPUs(); err != nil {
		return s, err
	}
	if purpose == Survey {
		s.Request.Ranks = ranks
		if ranks == 0 {
			s.Request.Ranks = s.naturalRanks()
		}
	}
	if err := s.dealGPUs(); err != nil {
		return s, err
	}
	return s, s.setFloors()
}

func (s *Setup) naturalRanks() int {
	if n := max(len(s.Options.CPUMap), len(s.Options.GPUMap)); n > 0 {
		return n
	}
	n := len(s.GPUs) / max(1, s.Request.GPUsPerRank)
	if len(s.GPUs) == 0 {
		n = len(s.Node.NUMAOf(s.Request.CPUs))
	}
	return max(n, 1) + len(s.Options.CPUOnly)
}

func (s *Setup) setFloors() (err error) {
	// Of a nested count such as "4,2", the outer level is sure to run.
	outer, _, _ := strings.Cut(s.Job.UserThreads(), ",")
	if s.Request.MinThreads, _ = bind.CPULimit.Count(outer); s.OpenMP.Threads > 0 {
		s.Request.MinThreads = s.OpenMP.Threads
	}
	s.Request.MinCPUs, err = s.Job.CPUsPerTask()
	return err
}

// Plan maps the launch on an idle node, with the setup's own remarks added.
func (s *Setup) Plan() (*bind.Plan, error) {
	plan, err := s.plan()
	if err != nil {
		return nil, err
	}
	plan.Warnings = slices.Concat(s.Warnings, plan.Warnings)
	plan.Notes = slices.Concat(plan.Notes, s.gpuNotes(), s.Node.Notes)
	return plan, nil
}

func (s *Setup) plan() (*bind.Plan, error) {
	if s.Pool.Kept || s.OwnGPUs != nil {
		return s.planAlone()
	}
	return bind.Map(s.Node, s.Request)
}
