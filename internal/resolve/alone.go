package resolve

import (
	"slices"

	"rankbind/bind"
)

// planAlone is for a rank that cannot see the whole job: the launcher has given
// it CPUs of its own, GPUs of its own, or both. Whichever half is still common
// comes from the common map. Only this rank's row of the result is filled.
func (s *Setup) planAlone() (*bind.Plan, error) {
	rank := s.Job.Rank
	common := s.Request
	if s.OwnGPUs != nil {
		common.GPUs, common.GPUsPerRank = nil, 0
	}
	if s.Pool.Kept {
		common.CPUs, common.Cores = s.Node.CPUs(), 0
	}
	plan, err := bind.Map(s.Node, common)
	if err != nil {
		return nil, err
	}
	row := plan.Ranks[rank]
	if s.OwnGPUs != nil && !common.CPUOnly.Has(rank) {
		row.GPUs = s.OwnGPUs
	}
	if s.Pool.Kept {
		if plan, err = s.planKeptCPUs(row.GPUs); err != nil {
			return nil, err
		}
		row = plan.Ranks[0]
	}
	plan.Ranks = make([]bind.Rank, common.Ranks)
	plan.Ranks[rank] = row
	return plan, nil
}

// planKeptCPUs plans one rank on the CPUs that it was given. -c can take a part
// of them only if no sibling has them too, or all would take the same part.
func (s *Setup) planKeptCPUs(gpus []bind.GPU) (*bind.Plan, error) {
	own := s.Request.CPUs
	overlaps := func(mask bind.Set) bool { return len(mask.Intersect(own)) > 0 }
	exclusive := s.Job.Size == 1 || len(s.Pool.Masks) == s.Job.Size &&
		len(slices.DeleteFunc(slices.Clone(s.Pool.Masks), overlaps)) == s.Job.Size-1
	alone := bind.Request{Ranks: 1, CPUs: own, GPUs: gpus, ThreadsPerCore: s.Request.ThreadsPerCore}
	if exclusive && s.Request.Cores > 0 {
		alone.Cores = s.Request.Cores
	} else {
		alone.CPUMap = []bind.Set{own}
	}
	plan, err := bind.Map(s.Node, alone)
	if err != nil {
		return nil, err
	}
	row := &plan.Ranks[0]
	row.GPUs, plan.Notes = gpus, nil
	if !exclusive {
		row.Threads = max(1, min(row.Threads, len(s.Node.Cores)*row.Threads/row.Cores/s.Job.Size))
		if s.Request.Cores > 0 && s.Request.Cores != row.Cores && s.Pool.Warning == "" {
			plan.Warnings = append(plan.Warnings, "-c is not applied, because each rank keeps its own CPUs ("+s.Pool.Source+"); give --cpus to plan them anew")
		}
	}
	return plan, nil
}
