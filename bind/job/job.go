// Package job decides, from a snapshot, which launcher started a process, the
// process's place among the node's ranks, and what the job owns there.
package job

import (
	"cmp"
	"fmt"
	"strconv"

	"rankbind/bind"
	"rankbind/bind/snapshot"
)

// A Job is a launch, as one of its processes sees it.
type Job struct {
	*snapshot.Snapshot
	Env snapshot.Env // Self's

	Launcher   string
	Why        string // the evidence, for people
	Rank, Size int    // on this node
	MultiNode  bool

	// Starter is the launcher's process on this node, if it was found.
	Starter *snapshot.Process

	row  *launcher
	seen sighting
}

// Override is --local-rank and --local-size; -1 means not given.
type Override struct{ Rank, Size int }

// NoOverride leaves everything to the launcher.
var NoOverride = Override{-1, -1}

const useOverride = "give --local-rank and --local-size"

// Outside returns the job of a process that is no rank.
func Outside(snap *snapshot.Snapshot) *Job {
	return &Job{Snapshot: snap, Env: snap.Self.Env, Launcher: None, Why: "no launcher's variables are set", Size: 1, row: &noLauncher}
}

// Identify finds the innermost launcher of a process. Even with an error, it
// returns as much of the job as it knows; Rank is then -1 if unknown.
func Identify(snap *snapshot.Snapshot, given Override) (*Job, error) {
	j := Outside(snap)
	if given.Rank < 0 || given.Size < 0 {
		j = launched(snap)
	}
	rank, size := number{name: "--local-rank", value: given.Rank}, number{name: "--local-size", value: given.Size}
	var err error
	if rank.value < 0 {
		rank, err = j.readRank(given)
	}
	j.Rank = rank.value
	if size.value < 0 && err == nil {
		size, err = j.readSize(given)
	}
	if err != nil {
		return j, err
	}
	if j.Size = size.value; j.Rank >= j.Size {
		return j, fmt.Errorf("%s is %d, but %s says that the node has %s; correct them, or %s",
			rank.name, j.Rank, size.name, bind.Count(j.Size, "rank"), useOverride)
	}
	if given.Rank >= 0 {
		j = Outside(snap)
		j.Launcher, j.Why, j.Rank, j.Size = Explicit, "--local-rank is given", rank.value, size.value
	}
	_, world := j.World()
	j.MultiNode = world > j.Size
	return j, nil
}

// launched returns the job with its launcher, but not yet its place.
func launched(snap *snapshot.Snapshot) *Job {
	j, outside := Outside(snap), Outside(snap)
	if j.seen = innermost(snap.Self, snap.Ancestors); j.seen.launcher == nil {
		if len(snap.Ancestors) > 0 {
			outside.Why = "any launcher's variables are only inherited"
		}
		return outside
	}
	j.row, j.Launcher = j.seen.launcher, j.seen.launcher.name
	variable := j.Env.First(j.row.rank...)
	if j.Why = variable + " is set; the launcher's process cannot be seen"; j.seen.at >= 0 {
		j.Starter = &snap.Ancestors[j.seen.at]
		j.Why = fmt.Sprintf("%s comes from %s (pid %d)", variable, j.Starter.Name, j.Starter.PID)
	}
	if j.row.disowns != nil {
		if outside.Why = j.row.disowns(j); outside.Why != "" {
			return outside
		}
	}
	return j
}

// A number is a rank or a size, and where it came from.
type number struct {
	name  string
	value int
}

func (j *Job) number(name string, parse func(string) (int, error)) (number, error) {
	value, err := parse(j.Env[name])
	if err != nil {
		return number{name, -1}, fmt.Errorf("%s: %w; correct it, or %s", name, err, useOverride)
	}
	return number{name, value}, nil
}

func (j *Job) readRank(given Override) (number, error) {
	global := j.Env.First(globalRanks[:]...)
	switch {
	case j.row.localRank != nil:
		return j.row.localRank(j)
	case j.Launcher != None:
		return j.number(j.Env.First(j.row.rank...), bind.RankCeiling.ID)
	case given.Size > 1:
		return number{value: -1}, fmt.Errorf("--local-size is %d, but no launcher gives a local rank; give --local-rank too", given.Size)
	case global != "" && j.Env["PMI_SIZE"] != "1" && !typedInto(j.Env):
		return number{value: -1}, fmt.Errorf("%s is set, but this launcher gives no local rank; %s", global, useOverride)
	}
	return number{"the rank", 0}, nil
}

func (j *Job) readSize(given Override) (number, error) {
	switch {
	case j.row.localSize != nil:
		return j.row.localSize(j)
	case j.Launcher == None && given.Rank >= 0:
		return number{}, fmt.Errorf("--local-rank is %d, but no launcher gives a local size; give --local-size too", given.Rank)
	case j.Launcher == None:
		return number{"no launcher", 1}, nil
	case len(j.row.size) == 0:
		return number{}, j.noSize("nothing says how many ranks are on this node")
	case j.Env.First(j.row.size...) == "":
		return number{}, j.noSize(j.row.size[0] + " is not")
	}
	return j.number(j.Env.First(j.row.size...), bind.RankCeiling.Count)
}

func (j *Job) noSize(why string) error {
	return fmt.Errorf("%s is set, but %s; give --local-size (and --local-rank if that is wrong too)", j.Env.First(j.row.rank...), why)
}

// Command returns how the launcher would start this launch again; "" for no launcher.
func (j *Job) Command() string {
	if j.row.command == "" {
		return ""
	}
	_, world := j.World()
	if each, _ := j.CPUsPerTask(); each > 0 && j.row.isTask != nil {
		return fmt.Sprintf(j.row.command+" -c %[3]d", max(world, j.Size), j.Size, each)
	}
	return fmt.Sprintf(j.row.command, max(world, j.Size), j.Size)
}

// Training reports a worker that chooses its GPU by local rank, and starts data loaders.
func (j *Job) Training() bool { return j.row.training }

// LocalRanks names the variables that give this rank's number on the node.
func (j *Job) LocalRanks() (names []string) {
	for i := range launchers {
		for _, name := range launchers[i].rank {
			if j.Env[name] == strconv.Itoa(j.Rank) && (name != "SLURM_LOCALID" || &launchers[i] == j.row) {
				names = append(names, name)
			}
		}
	}
	return names
}

// Cures returns the advice that would lift each of the rank's limits.
func (j *Job) Cures() Cures {
	pool := "start the launcher on CPUs near the GPUs"
	if j.Env.Has("SLURM_JOB_ID") {
		pool = "ask Slurm for --gres-flags=enforce-binding, or raise --cpus-per-task until the tasks fill the node"
	}
	return Cures{cmp.Or(j.row.cures.Placed, "turn the launcher's binding off"),
		cmp.Or(j.row.cures.Lists, "drop whatever sets each rank's GPU list"), cmp.Or(j.row.cures.Pool, pool)}
}

// starterEnv is nil if the launcher's process, or its environment, is hidden.
func (j *Job) starterEnv() snapshot.Env {
	if j.Starter == nil {
		return nil
	}
	return j.Starter.Env
}
