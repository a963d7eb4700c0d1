package observe

import (
	"slices"
	"strconv"

	"rankbind/bind"
	"rankbind/bind/gpus"
	"rankbind/bind/nics"
	"rankbind/bind/program"
)

// onBadCores reports findings that other cores would cure.
func (l *Launch) onBadCores() bool {
	return l.kinds["shared-cores"] || l.kinds["far-cores"] || l.kinds["busy-threads"]
}

// obstacle returns what the launch does that no wrapper can mend, or "".
func (l *Launch) obstacle() string {
	kinds := l.kinds
	script := func(differs func(*Rank) bool) bool {
		return slices.ContainsFunc(l.Ranks, func(r *Rank) bool { return r.First != r.Chief && !r.Worker && differs(r) })
	}
	setsList := func(r *Rank) bool {
		return slices.ContainsFunc(gpus.Variables[:], func(name string) bool { return r.First.Self.Env[name] != r.Job.Env[name] })
	}
	switch pid := strconv.Itoa(l.Ranks[0].Job.Self.PID); {
	case len(kinds) == 0:
	case l.onBadCores() && slices.ContainsFunc(l.Ranks, (*Rank).pinsItself):
		return "The program of pid " + pid + " sets its own mask, which undoes any binding; turn that off in its options."
	case kinds[stackedThreads]:
		return "The program of pid " + pid + " pins its own threads; correct that in its options, or in OMP_PLACES and the like."
	case script(func(r *Rank) bool {
		return !slices.Equal(r.First.Self.Mask, r.Row.CPUs) && !r.bound() || kinds[farMemory] && r.Chief.Policy
	}):
		return "The script that starts pid " + pid + " sets its mask or its memory policy; take that out, and put rankbind before the script."
	case kinds["shared-gpus"] && script(setsList):
		return "The script that starts pid " + pid + " sets its list of GPUs; take that out, or put rankbind after it."
	case kinds["shared-gpus"] && len(l.Ranks) > 1 && l.Ranks[0].Worker:
		return "The program that starts pid " + pid + " chooses its workers' GPUs; have it give each another one."
	}
	return ""
}

// pinsItself reports a rank that has left the CPUs that rankbind gave it, or whose options say that it will.
func (r *Rank) pinsItself() bool {
	_, asked := program.Unpinned(r.Job.Self.Args)
	return asked || len(r.given()) > 0 && !r.Row.CPUs.Within(r.given()) && !r.Worker
}

// remedy returns the words, from the launcher's on, that would bind a launch well; none
// if no command is known to cure its findings. Beside other launches, it has to leave them room.
func (o *Observation) remedy(l *Launch) (launcher string, words []string) {
	r, kinds := l.Ranks[0], l.kinds
	args, unpinned := program.Unpinned(r.First.Self.Args)
	if len(kinds) == 0 || !unpinned && l.Obstacle != "" {
		return "", nil
	}
	adapters := kinds["far-adapter"] || kinds["dead-adapter"]
	if adapters {
		words = []string{"env"}
		for _, name := range nics.Inherited(r.Job.Env) {
			words = append(words, "-u", name)
		}
	}
	words = append(words, "rankbind")
	cores := len(o.node.CoresOf(l.room.cpus)) / len(l.room.ranks)
	takes := func(at func(*Rank) int) bool {
		return !slices.ContainsFunc(l.Ranks, func(r *Rank) bool {
			devices := gpus.Devices(r.list)
			return len(devices) > 1 && len(r.Row.GPUs) > 0 && bind.Position(r.Row.GPUs, devices[at(r)%len(devices)][0].Key()) < 0
		})
	}
	switch takesFirst := takes(func(*Rank) int { return 0 }); {
	case r.Worker && (!takesFirst || !kinds["shared-gpus"]), !takesFirst && r.Of == 1:
		words = append(words, "--follow")
	case !takesFirst && takes(func(r *Rank) int { return max(r.Number, 0) }):
		words = append(words, "--gpu-visibility", "keep")
	case !takesFirst:
		return "", nil
	case l.room.launches == 1:
	case cores == 0:
		words = append(words, "--small")
	case len(l.room.gpus) > 0:
		words = append(words, "-c", strconv.Itoa(cores), "-g", "1")
	default:
		words = append(words, "-c", strconv.Itoa(cores))
	}
	if slices.ContainsFunc(l.Ranks, func(r *Rank) bool { return r.Row.Threads > len(r.Row.CPUs) }) {
		words = append(words, "--omp-threads", strconv.Itoa(max(cores, 1)))
	}
	if adapters {
		words = append(words, "--nics", "own")
	}
	return r.Job.Command(), slices.Concat(words, []string{"--"}, args)
}
