package limits

import (
	"cmp"

	"rankbind/bind"
	"rankbind/bind/job"
	"rankbind/bind/program"
)

// A Purpose says what a Setup is for.
type Purpose int

// The purposes.
const (
	Run    Purpose = iota // bind this rank
	DryRun                // show this rank
	Survey                // show every rank of a launch that has not started
	Divide                // bind this process to a part of a rank that is bound already
)

// Facts are what a rank's limits follow from.
type Facts struct {
	Options *Options
	Node    *bind.Node
	Job     *job.Job
	Program program.Traits
	Purpose Purpose
	Ranks   int // for a Survey; 0 means one for each GPU, else for each NUMA node
}

// A Setup is one rank, ready to be planned.
type Setup struct {
	Facts
	Rank, Size int // in the launch that is planned, which may be this process alone
	CPUs       job.CPUs
	GPUs       GPUs
	Post       *Post
}

// New settles a rank's limits: first its list of GPUs, then its CPUs, then the
// GPUs that it may use of that list, and last its options.
func New(f Facts) (*Setup, error) {
	if f.Purpose == Divide {
		f.Options = f.Options.withinRank()
	}
	list := f.Job.Visible(f.Node)
	cpus, err := f.findCPUs(list)
	if err != nil {
		return nil, err
	}
	s := &Setup{Facts: f, Rank: f.Job.Rank, Size: f.Job.Size, CPUs: cpus}
	if s.GPUs, err = f.findGPUs(list, cpus.Pool); err != nil {
		return nil, err
	}
	if f.Purpose == Survey {
		s.Size = cmp.Or(f.Ranks, s.naturalRanks())
	}
	if err := s.settleVisibility(); err != nil {
		return nil, err
	}
	if s.Post, err = s.post(); err != nil {
		return nil, err
	}
	if f.Purpose == Divide {
		return s.Solo(), nil
	}
	return s, nil
}

// elsewhere reports that the node is only being described, so no mask here applies.
func (f Facts) elsewhere() bool {
	return f.Options.Topology != "" && (f.Purpose == DryRun || f.Purpose == Survey)
}

// Cpuset returns the most CPUs that any process of the job could have.
func (f Facts) Cpuset() bind.Set {
	if f.elsewhere() {
		return f.Node.CPUs()
	}
	return f.Job.Cpuset
}

func (s *Setup) naturalRanks() int {
	if n := max(len(s.Options.CPUMap), len(s.Options.GPUMap)); n > 0 {
		return n
	}
	n := len(s.GPUs.Usable()) / max(1, s.Options.GPUsPerRank)
	if len(s.GPUs.Pool) == 0 {
		n = len(s.Node.NUMAOf(s.CPUs.Pool))
	}
	return max(n, 1) + len(s.Options.CPUOnly)
}

// Solo returns the setup of this process as a launch by itself, inside its rank's limits.
func (s Setup) Solo() *Setup {
	post := *s.Post
	if post.WithoutGPU = nil; s.Post.WithoutGPU.Has(s.Rank) {
		post.WithoutGPU = bind.Set{0}
	}
	if post.CPUMap != nil {
		post.CPUMap = post.CPUMap[s.Rank : s.Rank+1]
	}
	if post.GPUMap != nil {
		post.GPUMap = []bind.Set{post.GPUMap[s.Rank%len(post.GPUMap)]}
	}
	s.Post, s.Rank, s.Size = &post, 0, 1
	return &s
}
