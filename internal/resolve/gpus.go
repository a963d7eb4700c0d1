package resolve

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"rankbind/bind"
	"rankbind/detect/gpus"
	"rankbind/detect/job"
	"rankbind/launch"
)

// findGPUs settles the GPU pool: the visible list, within the allocation, less
// what --gpus and CTest leave out.
func (s *Setup) findGPUs() error {
	opts, j := s.Options, s.Job
	env, corrected := j.GPUEnv()
	s.List = gpus.Visible(s.Node, env)
	s.List.Trimmed = corrected
	if s.Visibility = cmp.Or(opts.Visibility, launch.Own); opts.Visibility == "" && j.Launcher == job.Torchrun {
		s.Visibility = launch.Keep
	}
	if opts.GPUsPerRank == 0 {
		return nil
	}
	asked := s.elsewhere || opts.GPUsPerRank > 0 || opts.GPUs != nil || opts.GPUMap != nil
	if err := j.KeepToAllocation(s.List, s.Node, asked); err != nil {
		return err
	}
	if err := s.List.Rename(opts.GPUIDs); err != nil {
		return err
	}
	if !s.Request.Small {
		s.Warnings = append(s.Warnings, s.List.Warnings...)
	}
	if s.Visibility == launch.First && s.List.Vendor == bind.Intel {
		return errors.New("--gpu-visibility first: Intel's runtime keeps PCI order whatever the mask says; use own or keep")
	}
	s.GPUs, s.Request.GPUs = s.List.GPUs, s.List.GPUs
	if own, perRank := j.OwnGPUs(s.List, s.gpusOnNode()); perRank {
		if s.OwnGPUs = own; opts.GPUs != nil || opts.GPUMap != nil {
			return errors.New("--gpus and --gpu-map need the job's whole list, but the launcher gave each rank its own GPUs; drop one or the other")
		}
		if opts.GPUsPerRank > len(own) {
			return fmt.Errorf("-g %d, but the launcher gave this rank %s; ask it for more", opts.GPUsPerRank, bind.Count(len(own), "GPU"))
		}
		s.OwnGPUs = own[:cmp.Or(s.Request.GPUsPerRank, len(own))]
		return nil
	}
	if opts.GPUs != nil {
		positions, err := s.positions("--gpus", opts.GPUs)
		if err != nil {
			return err
		}
		s.GPUs = pick(s.GPUs, positions)
		s.Request.GPUs = s.GPUs
	}
	return s.readGroups()
}

func (s *Setup) gpusOnNode() int {
	return len(slices.DeleteFunc(slices.Clone(s.Node.GPUs), func(g bind.GPU) bool { return g.Vendor != s.List.Vendor }))
}

func pick(from []bind.GPU, positions []int) []bind.GPU {
	picked := make([]bind.GPU, len(positions))
	for i, at := range positions {
		picked[i] = from[at]
	}
	return picked
}

// positions turns positions in the visible list into positions in the request's pool.
func (s *Setup) positions(source string, visible []int) ([]int, error) {
	positions := make([]int, len(visible))
	for i, at := range visible {
		if at >= len(s.List.GPUs) {
			return nil, fmt.Errorf("%s names GPU %d, but the visible list has %s, counted from 0; 'rankbind doctor' shows them",
				source, at, bind.Count(len(s.List.GPUs), "GPU"))
		}
		if positions[i] = at; len(s.Request.GPUs) < len(s.List.GPUs) {
			if positions[i] = slices.Index(s.Options.GPUs, at); positions[i] < 0 {
				return nil, fmt.Errorf("%s names GPU %d, which --gpus leaves out", source, at)
			}
		}
	}
	return positions, nil
}

// readGroups narrows the pool to the GPUs that CTest reserved for the test.
func (s *Setup) readGroups() (err error) {
	if s.Groups, err = job.CTestGroups(s.Job.Env); err != nil || len(s.GPUs) == 0 {
		s.Groups = nil
		return err
	}
	var granted []int
	for _, group := range s.Groups {
		positions, err := s.positions(group.Variable, group.IDs)
		if err != nil {
			return err
		}
		granted = append(granted, positions...)
	}
	if s.Request.Granted = bind.NewSet(granted...); len(granted) > 0 {
		s.GPUs = pick(s.GPUs, s.Request.Granted)
	}
	return nil
}

// dealGPUs fixes each rank's GPUs where something other than the rules decides.
func (s *Setup) dealGPUs() error {
	opts, req := s.Options, &s.Request
	var lists [][]int // positions in the visible list
	switch {
	case s.OwnGPUs != nil:
	case s.Visibility == launch.Keep && (opts.GPUMap != nil || opts.GPUsPerRank > 1 || opts.Order != "" && opts.Order != bind.Cyclic):
		return errors.New("with --gpu-visibility keep, the default under torchrun, the program takes GPU 'local rank mod count'; " +
			"give --gpu-visibility own to use --gpu-map, --order or a -g above 1")
	case opts.GPUMap != nil:
		for _, list := range opts.GPUMap {
			lists = append(lists, list)
		}
	case len(s.GPUs) == 0:
	case s.Visibility == launch.Keep:
		for _, device := range gpus.Devices(s.GPUs) {
			var list []int
			for _, gpu := range device {
				list = append(list, gpus.Position(s.List.GPUs, gpu.Key()))
			}
			lists = append(lists, list)
		}
		lists = slices.Repeat(lists, req.Ranks/len(lists)+1)
	case len(s.Groups) == req.Ranks:
		for _, group := range s.Groups {
			if req.GPUsPerRank > len(group.IDs) {
				return fmt.Errorf("-g %d, but %s has %s; raise the test's RESOURCE_GROUPS", req.GPUsPerRank, group.Variable, bind.Count(len(group.IDs), "GPU"))
			}
			lists = append(lists, group.IDs[:cmp.Or(req.GPUsPerRank, len(group.IDs))])
		}
	}
	for _, list := range lists {
		positions, err := s.positions("--gpu-map", list)
		if err != nil {
			return err
		}
		req.GPUMap = append(req.GPUMap, bind.NewSet(positions...))
	}
	return nil
}

// gpuNotes says why the node's GPUs are not in the pool, where no warning has.
func (s *Setup) gpuNotes() []string {
	var notes []string
	unusable := slices.DeleteFunc(slices.Clone(s.Node.GPUs), func(g bind.GPU) bool { return g.Unusable == "" })
	if len(unusable) > 0 && len(s.List.Warnings) == 0 && s.Options.GPUsPerRank != 0 {
		notes = append(notes, fmt.Sprintf("Unusable: %s. For the first, %s.", bind.Count(len(unusable), "GPU"), unusable[0].Unusable))
	}
	if hidden := s.List.Usable - len(s.List.GPUs); hidden > 0 && s.List.Inherited != "" {
		notes = append(notes, fmt.Sprintf("Hidden: %s, by %s.", bind.Count(hidden, "GPU"), s.List.Inherited))
	}
	return notes
}
