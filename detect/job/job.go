// Package job finds out which launcher started a process, the process's place
// among the node's ranks, and what the job owns there.
package job

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"rankbind/bind"
	"rankbind/detect/proc"
)

// A Job is a launch, as one of its processes sees it.
type Job struct {
	Launcher   string
	Why        string // the evidence, for people
	Rank, Size int    // on this node
	MultiNode  bool

	Self proc.Process
	Env  proc.Env
	Mask bind.Set // of a process that was inspected

	// Starter is the launcher's process on this node, if it was found.
	Starter    *proc.Process
	StarterEnv proc.Env

	family *launcher // nil for Slurm and for none
	named  bool      // Starter has the name that the launcher gives it
}

// Override is --local-rank and --local-size; -1 means not given.
type Override struct{ Rank, Size int }

// NoOverride leaves everything to the launcher.
var NoOverride = Override{-1, -1}

const useOverride = "give --local-rank and --local-size"

// Identify finds the innermost launcher of a process. Even with an error, it
// returns as much of the job as it knows; Rank is then -1 if unknown.
func Identify(self proc.Process, env proc.Env, given Override) (*Job, error) {
	j := &Job{Launcher: None, Why: "no launcher's variables are set", Size: 1, Self: self, Env: env}
	if given.Rank < 0 || given.Size < 0 {
		j.findLauncher()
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
		*j = Job{Launcher: Explicit, Why: "--local-rank is given", Rank: j.Rank, Size: j.Size, Self: self, Env: env}
	}
	j.MultiNode = j.worldSize() > j.Size
	return j, nil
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
	case j.family != nil:
		return j.number(j.Env.First(j.family.rank...), bind.RankLimit.ID)
	case j.Launcher == Slurm:
		return j.number("SLURM_LOCALID", bind.RankLimit.ID)
	case given.Size > 1:
		return number{value: -1}, fmt.Errorf("--local-size is %d, but no launcher gives a local rank; give --local-rank too", given.Size)
	case global != "" && j.Env["PMI_SIZE"] != "1" && !j.Env.Has("SLURM_PTY_PORT"):
		return number{value: -1}, fmt.Errorf("%s is set, but this launcher gives no local rank; %s", global, useOverride)
	}
	return number{"the rank", 0}, nil
}

func (j *Job) readSize(given Override) (number, error) {
	switch {
	case j.Launcher == Slurm:
		return j.slurmSize()
	case j.family == nil && given.Rank >= 0:
		return number{}, fmt.Errorf("--local-rank is %d, but no launcher gives a local size; give --local-size too", given.Rank)
	case j.family == nil:
		return number{"no launcher", 1}, nil
	case j.family.sizeIn(j.Env) == "":
		return number{}, fmt.Errorf("%s is set, but %s; give --local-size (and --local-rank if that is wrong too)",
			j.Env.First(j.family.rank...), cmp.Or(missing(j.family.size), "nothing says how many ranks are on this node"))
	}
	return j.number(j.family.sizeIn(j.Env), bind.RankLimit.Count)
}

func missing(names []string) string {
	if len(names) == 0 {
		return ""
	}
	return names[0] + " is not"
}

// sizeIn names the variable that holds the local size, if there is one.
func (l *launcher) sizeIn(env proc.Env) string {
	if l.name == flux && env["FLUX_JOB_NNODES"] == "1" {
		return env.First(l.world...)
	}
	return env.First(l.size...)
}

func (j *Job) worldSize() int {
	name := "SLURM_STEP_NUM_TASKS"
	if j.family != nil {
		name = j.Env.First(j.family.world...)
	} else if j.Launcher != Slurm {
		return 0
	}
	n, _ := strconv.Atoi(j.Env[name])
	return n
}

// Command returns how this launcher starts n ranks; "" for no launcher.
func (j *Job) Command(n int) string {
	switch {
	case j.family != nil:
		return fmt.Sprintf(j.family.command, n)
	case j.Launcher == Slurm:
		return fmt.Sprintf("srun -n %d", n)
	}
	return ""
}

// A Launch is one run of a launcher on this node.
type Launch struct {
	Process proc.ID
	Job     string // which of the process's jobs
}

// Why a launch cannot be identified.
var (
	ErrNoProcess = errors.New("this launcher has no process that ends with the job")
	ErrUnseen    = errors.New("the launcher's process has ended or is hidden")
)

// Launch identifies the launch.
func (j *Job) Launch() (Launch, error) {
	size := "/" + strconv.Itoa(j.Size)
	switch {
	case j.Size == 1 && (j.Starter == nil || j.Starter.PID != j.Self.Parent || !j.named):
		// It has no sibling to agree with, and may be one of many that a task
		// starts: every test of 'srun ctest' is that step's rank 0.
		if j.Self.Start == 0 {
			return Launch{}, ErrNoProcess
		}
		return Launch{j.Self.ID, size}, nil
	case j.Launcher == Explicit || j.family != nil && j.family.ownMask:
		return Launch{}, ErrNoProcess
	case j.Starter == nil || !j.named && j.id() == "":
		return Launch{}, ErrUnseen
	case j.Starter.Name == "prte" || strings.HasPrefix(j.id(), "prte-"): // a persistent DVM
		return Launch{}, ErrNoProcess
	}
	return Launch{j.Starter.ID, j.id() + size}, nil
}

// id tells the jobs of one launcher apart, where it has a name for them.
func (j *Job) id() string {
	switch {
	case j.family != nil:
		return j.Env[j.family.id]
	case j.Launcher == Slurm:
		return j.Env["SLURM_JOB_ID"] + "." + j.Env["SLURM_STEP_ID"]
	}
	return ""
}

// IsLauncher reports whether a program starts ranks of its own.
func IsLauncher(program string) bool {
	name, _, _ := strings.Cut(program, ".")
	return slices.Contains([]string{"mpirun", "mpiexec", "orterun", "prterun", "prun", "mpirun_rsh", "srun", "salloc", "sbatch",
		"jsrun", "lrun", "aprun", "flux", "torchrun", "horovodrun", "deepspeed", "ctest"}, name)
}
