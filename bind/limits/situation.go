package limits

import (
	"cmp"

	"rankbind/bind"
)

// A rank's defaults follow from its situation: whether it has siblings on the
// node, whether it is a training worker, and how many GPUs it has.

// Lone reports a process that has no siblings on the node, and so may start workers of its own.
func (s *Setup) Lone() bool { return s.Size == 1 || s.Purpose == Divide }

// Launches reports a lone process that names a launcher.
func (s *Setup) Launches() bool { return s.Program.Launcher && s.Lone() }

// keepsAll reports a launcher that was given no size, and so keeps the pool and the list for its ranks.
func (s *Setup) keepsAll() bool {
	o := s.Options
	return s.Launches() && o.Cores == 0 && o.GPUsPerRank <= 0 && (o.Small == nil || !*o.Small) &&
		o.GPUs == nil && o.CPUMap == nil && o.GPUMap == nil
}

// Trains reports a rank that chooses its GPU by local rank, and starts data loaders.
func (s *Setup) Trains() bool { return !s.Lone() && (s.Job.Training() || s.Job.HasTorchVariables()) }

// visibility returns how the rank is shown its GPUs and, if it sees them all without having asked to, why.
func (s *Setup) visibility() (Visibility, string) {
	o := s.Options
	switch {
	case o.Visibility != "" || s.Lone():
		return cmp.Or(o.Visibility, Own), ""
	case s.Job.Training():
		return Keep, "it is a worker of " + s.Job.Launcher
	case o.choosesGPUs() || o.MPS:
	case s.Trains():
		return Keep, "RANK, LOCAL_RANK and WORLD_SIZE are set"
	case s.Program.TakesByRank != "":
		return Keep, s.Program.TakesByRank
	}
	return Own, ""
}

// choosesGPUs reports options that give a rank other GPUs than "local rank mod count".
func (o *Options) choosesGPUs() bool {
	return o.GPUMap != nil || o.GPUsPerRank > 1 || o.Order != "" && o.Order != bind.Cyclic
}

// cores is the rank's -c.
func (s *Setup) cores() int {
	mayStartWorkers := s.Lone() && len(s.GPUs.Usable()) > 1 && s.GPUs.Visibility != Keep && !s.Options.AsksForPart(s.Job)
	switch {
	case s.keepsAll():
		return bind.MaxCores
	case s.Options.Cores == 0 && (s.Trains() || s.Launches() || mayStartWorkers):
		return bind.SocketCores
	}
	return s.Options.Cores
}
