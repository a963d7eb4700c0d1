package resolve

import (
	"fmt"
	"slices"

	"rankbind/bind"
	"rankbind/detect/job"
	"rankbind/detect/proc"
)

// findCPUs settles the CPU pool: the job's or the user's, less the exclusions.
func (s *Setup) findCPUs() error {
	opts, all := s.Options, s.Node.CPUs()
	for option, cpus := range []bind.Set{opts.CPUs, opts.Exclude} {
		if unknown := cpus.Minus(all); len(unknown) > 0 {
			return fmt.Errorf("%s: the node has no %s; it has %s", []string{"--cpus", "--exclude-cpus"}[option], bind.Named("CPU", unknown), all)
		}
	}
	var err error
	if s.Pool, err = s.jobCPUs(); err != nil {
		return err
	}
	pool := s.Pool.Pool.Intersect(all).Minus(opts.Exclude)
	if opts.CPUs != nil {
		pool, s.Pool.Source = pool.Intersect(opts.CPUs), "--cpus"
	}
	if len(pool) == 0 {
		return fmt.Errorf("no CPU is left of the job's (%s); check --cpus, --exclude-cpus and --topology", s.Pool.Pool)
	}
	s.Pool.Pool, s.Request.CPUs = pool, pool
	if s.Pool.Warning != "" && !s.Request.Small {
		s.Warnings = append(s.Warnings, s.Pool.Warning)
	}
	// With Slurm's map_cpu the user placed every rank, and the GPUs can follow.
	outside := func(mask bind.Set) bool { return !mask.Within(pool) }
	if s.Pool.ByHand && opts.Cores == 0 && opts.CPUMap == nil && opts.Order == "" && !slices.ContainsFunc(s.Pool.Masks, outside) {
		s.Request.CPUMap = s.Pool.Masks
	}
	return nil
}

func (s *Setup) jobCPUs() (job.CPUs, error) {
	opts := s.Options
	if s.elsewhere {
		return job.CPUs{Pool: s.Node.CPUs(), Source: "--topology", Kept: s.OwnGPUs != nil && !opts.namesCPUs()}, nil
	}
	cpuset := func() (job.CPUs, error) {
		cpus, err := proc.Cpuset()
		return job.CPUs{Pool: cpus, Source: "the whole cpuset"}, err
	}
	if opts.AllCPUs || opts.CPUs != nil {
		return cpuset()
	}
	cpus, err := s.Job.CPUs(len(s.Node.GPUs) > 0 && s.List.Usable == s.gpusOnNode() && len(s.List.GPUs) == s.List.Usable)
	switch {
	case err != nil:
		return cpus, err
	case opts.CPUMap != nil && cpus.Kept:
		return cpuset()
	case s.OwnGPUs != nil && opts.CPUMap == nil && !cpus.Kept:
		cpus.Kept, cpus.Source = true, "this rank's mask, since its GPUs were dealt by the launcher"
		cpus.Pool, err = proc.Affinity(0)
	}
	return cpus, err
}

func (o *Options) namesCPUs() bool { return o.AllCPUs || o.CPUs != nil || o.CPUMap != nil }
