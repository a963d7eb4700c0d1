package limits

import (
	"slices"
	"strings"

	"rankbind/bind"
	"rankbind/bind/nics"
)

// A Post is what a rank tells its siblings: all that its row depends on. Ranks
// that nothing has set apart make equal ones.
type Post struct {
	Topology string

	Pool, Own, Step bind.Set // as in job.CPUs
	Dealt, Unknown  bool     // likewise
	CPUWarning      string

	GPUs     []bind.GPU
	Granted  bind.Set // the positions in GPUs that CTest reserved, if it did
	OwnList  bool     // its siblings' lists may differ
	JobGPUs  int      // how many the job has on the node; 0 if unknown
	Adapters []bind.Adapter

	// These are by rank. GPUMap has positions in GPUs, and repeats if it is short.
	CPUMap, GPUMap []bind.Set

	Chosen   bool // the user's options, and not the launcher, set the limits
	Excluded int  // how many of the node's CPUs they leave out
	Warnings []string

	// These are for --soft.
	Present bind.Set `json:",omitempty"`
	Stays   bool     `json:",omitempty"`
	Wishes
}

// Wishes are the options that mean the same whatever a rank's limits are.
type Wishes struct {
	bind.Share
	Whole
	WithoutGPU bind.Set // --cpu-only-ranks
}

// Whole are the options that hold for a whole launch.
type Whole struct {
	Order         bind.Order
	Pack, OneNUMA bool
	Threads       int
	Claim         ClaimMode
}

func (s *Setup) post() (*Post, error) {
	opts, j, cpus := s.Options, s.Job, s.CPUs
	p := &Post{Topology: opts.Topology, Pool: cpus.Pool, Own: cpus.Own, Step: cpus.Step, Dealt: cpus.Dealt, Unknown: cpus.Unknown, CPUWarning: cpus.Warning,
		GPUs: s.GPUs.Pool, Granted: s.GPUs.Granted, OwnList: s.GPUs.Own, JobGPUs: s.GPUs.All, CPUMap: opts.CPUMap,
		Chosen:   opts.CPUs != nil || opts.CPUMap != nil || opts.GPUs != nil || opts.GPUMap != nil || s.Purpose == Divide,
		Excluded: len(opts.Exclude.Intersect(s.Node.CPUs()))}
	p.WithoutGPU, p.Whole = opts.CPUOnly, Whole{Order: opts.Order, Pack: opts.Pack, Threads: j.Grant().Threads, Claim: opts.Claim,
		OneNUMA: strings.EqualFold(j.Env["MPICH_OFI_NIC_POLICY"], "NUMA") && !s.keepsAll()}
	if opts.Soft {
		p.Present, p.Stays = s.present(), s.stays(p.Threads)
	}
	if s.Purpose == DryRun {
		p.Claim = Off
	}
	var err error
	if p.Share, err = s.share(); err != nil {
		return nil, err
	}
	if err := checkCPUMap(opts.CPUMap, s.Size, p.Pool); err != nil {
		return nil, err
	}
	if p.GPUMap, err = s.gpuMap(); err != nil {
		return nil, err
	}
	if !p.Small {
		p.Warnings = slices.Clone(s.GPUs.List.Warnings)
	}
	if p.Adapters, err = nics.Pool(s.Node, j.Env, opts.NICs); err != nil && opts.OwnNICs {
		return nil, err
	}
	if opts.OwnNICs && len(p.Adapters) == 0 && len(s.Node.Adapters) > 0 {
		p.Warnings = append(p.Warnings, "--nics: none of the adapters that this rank may use works, so their variables are left as they are; 'rankbind topo' shows why")
	}
	return p, nil
}

func (s *Setup) share() (share bind.Share, err error) {
	opts := s.Options
	share = bind.Share{Cores: s.cores(), GPUsPerRank: max(opts.GPUsPerRank, 0), Small: opts.small(s.Job) && !s.keepsAll(), ThreadsPerCore: opts.ThreadsPerCore}
	if s.GPUs.List.Withheld {
		share.GPUsPerRank = 0
	}
	// Of a nested count such as "4,2", the outer level is sure to run.
	outer, _, _ := strings.Cut(s.Job.UserThreads(), ",")
	if share.MinThreads, _ = bind.CPUCeiling.Count(outer); opts.Threads > 0 {
		share.MinThreads = opts.Threads
	}
	share.MinCPUs, err = s.Job.CPUsPerTask()
	return share, err
}
