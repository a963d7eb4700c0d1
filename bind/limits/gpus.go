package limits

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"rankbind/bind"
	"rankbind/bind/gpus"
	"rankbind/bind/job"
)

// GPUs are those that one rank may use, and how it is to be shown them.
type GPUs struct {
	List       *gpus.List  // what it can see, within the allocation
	Pool       []bind.GPU  // less what --gpus leaves out; with none, no GPU variable changes
	Granted    bind.Set    // the positions in Pool that CTest reserved, if it did
	Groups     []job.Group // CTest's; their ids are positions in List
	Visibility Visibility
	Sign       string // why that is Keep, if the user did not ask for it

	Own bool // its siblings' lists may differ
	All int  // how many the job has on the node; 0 if unknown
}

// Usable returns the GPUs that may be dealt out.
func (g GPUs) Usable() []bind.GPU {
	if len(g.Granted) > 0 {
		return bind.Pick(g.Pool, g.Granted)
	}
	return g.Pool
}

// findGPUs settles the GPU pool: the visible list, within the allocation, less
// what --gpus and CTest leave out.
func (f Facts) findGPUs(visible *gpus.List, cpus bind.Set) (g GPUs, err error) {
	opts, j := f.Options, f.Job
	if opts.GPUsPerRank == 0 {
		g.List = visible.Only(visible.GPUs)
		g.List.Warnings = nil
		return g, nil
	}
	named := opts.GPUs != nil || opts.GPUMap != nil
	if g.List, err = j.WithinAllocation(visible, f.Node, cpus, f.elsewhere() || opts.GPUsPerRank > 0 || named); err != nil {
		return g, err
	}
	if g.List, err = g.List.Renamed(opts.GPUIDs, j.UnderMPS); err != nil {
		return g, err
	}
	g.All, g.Own = j.OwnList(f.Node, g.List)
	if g.Groups, err = job.CTestGroups(j.Env); err != nil || len(g.List.GPUs) == 0 {
		g.Groups = nil
		return g, err
	}
	switch {
	case opts.GPUs != nil:
		if err := inList(g.List, "--gpus", opts.GPUs); err != nil {
			return g, err
		}
		g.Pool = bind.Pick(g.List.GPUs, opts.GPUs)
	case named || len(g.Groups) > 0:
		g.Pool = g.List.GPUs
	case f.Purpose == Divide && opts.Visibility != Keep:
		outer := j.Outer().GPUs
		g.Pool = slices.DeleteFunc(slices.Clone(g.List.GPUs), func(gpu bind.GPU) bool { return !slices.Contains(outer, gpu.Key()) })
	default:
		g.Pool = g.List.Compute()
	}
	for _, group := range g.Groups {
		positions, err := g.positions(group.Variable, group.IDs)
		if err != nil {
			return g, err
		}
		g.Granted = g.Granted.Union(positions)
	}
	return g, nil
}

func (s *Setup) settleVisibility() error {
	g := &s.GPUs
	switch g.Visibility, g.Sign = s.visibility(); {
	case s.Options.GPUsPerRank == 0:
	case g.Visibility == First && g.List.Vendor == bind.Intel:
		return errors.New("--gpu-visibility first: Intel's runtime keeps PCI order whatever the mask says; use own or keep")
	case s.Options.MPS && g.Visibility != Own:
		return fmt.Errorf("--mps shows a rank only its own GPU, so it cannot go with --gpu-visibility %s; give --gpu-visibility own if the program uses device 0", g.Visibility)
	}
	return nil
}

func inList(list *gpus.List, source string, visible []int) error {
	if len(visible) > 0 && slices.Max(visible) >= len(list.GPUs) {
		return fmt.Errorf("%s names GPU %d, but the visible list has %s, counted from 0; 'rankbind doctor' shows them",
			source, slices.Max(visible), bind.Count(len(list.GPUs), "GPU"))
	}
	return nil
}

// positions turns positions in the visible list into positions in the pool.
func (g GPUs) positions(source string, visible []int) (bind.Set, error) {
	if err := inList(g.List, source, visible); err != nil {
		return nil, err
	}
	positions := slices.Clone(visible)
	for i, at := range visible {
		if len(g.Pool) == len(g.List.GPUs) {
			break
		}
		if positions[i] = bind.Position(g.Pool, g.List.GPUs[at].Key()); positions[i] < 0 {
			return nil, fmt.Errorf("%s names GPU %d, which --gpus leaves out", source, at)
		}
	}
	return bind.NewSet(positions...), nil
}

// gpuMap fixes each rank's GPUs where something other than the rules decides.
func (s *Setup) gpuMap() ([]bind.Set, error) {
	opts, g := s.Options, s.GPUs
	usable := bind.Sequence(len(g.Pool))
	if len(g.Granted) > 0 {
		usable = g.Granted
	}
	var lists []bind.Set
	switch {
	case len(g.Pool) == 0 && opts.GPUMap == nil:
		return nil, inList(g.List, "--gpus", opts.GPUs)
	case s.keepsAll():
		return []bind.Set{usable}, nil
	case g.Visibility == Keep && opts.choosesGPUs():
		return nil, errors.New("with --gpu-visibility keep, the default under torchrun, the program takes GPU 'local rank mod count'; " +
			"give --gpu-visibility own to use --gpu-map, --order or a -g above 1")
	case g.Visibility == Keep:
		for _, device := range bind.GroupBy(usable, func(at int) int { return g.Pool[at].Index }) {
			lists = append(lists, device)
		}
	case opts.GPUMap != nil:
		for _, list := range opts.GPUMap {
			positions, err := g.positions("--gpu-map", list)
			if err != nil {
				return nil, err
			}
			lists = append(lists, positions)
		}
		return lists, checkMap("--gpu-map", lists, s.Size, "GPU", usable)
	case len(g.Groups) == s.Size && s.Purpose != Divide:
		for _, group := range g.Groups {
			if opts.GPUsPerRank > len(group.IDs) {
				return nil, fmt.Errorf("-g %d, but %s has %s; raise the test's RESOURCE_GROUPS", opts.GPUsPerRank, group.Variable, bind.Count(len(group.IDs), "GPU"))
			}
			positions, _ := g.positions(group.Variable, group.IDs[:cmp.Or(max(opts.GPUsPerRank, 0), len(group.IDs))]) // findGPUs has checked them
			lists = append(lists, positions)
		}
	}
	return lists, nil
}

// gpuNotes says why the node's GPUs are not in the pool, where no warning has.
func (s *Setup) gpuNotes() []string {
	var notes []string
	list := s.GPUs.List
	unusable := slices.DeleteFunc(slices.Clone(s.Node.GPUs), func(d bind.Device) bool { return d.Unusable == "" })
	if len(unusable) > 0 && len(list.Warnings) == 0 && s.Options.GPUsPerRank != 0 {
		notes = append(notes, fmt.Sprintf("Unusable: %s. For the first, %s.", bind.Count(len(unusable), "GPU"), unusable[0].Unusable))
	}
	if hidden := list.Usable - len(list.GPUs); hidden > 0 && list.Inherited != "" {
		notes = append(notes, fmt.Sprintf("Hidden: %s, by %s.", bind.Count(hidden, "GPU"), list.Inherited))
	}
	leftOut := slices.DeleteFunc(slices.Clone(list.GPUs), func(g bind.GPU) bool { return !g.Display || bind.Position(s.GPUs.Pool, g.Key()) >= 0 })
	if len(leftOut) > 0 && s.Options.GPUsPerRank != 0 {
		notes = append(notes, fmt.Sprintf("Left out as a display card: %s. --gpus can name it.", bind.NameGPUs(leftOut)))
	}
	return notes
}
