package job

import (
	"cmp"
	"errors"
	"strconv"
	"strings"

	"rankbind/bind"
	"rankbind/bind/snapshot"
)

// A Launch is one run of a launcher on this node. All its ranks find the same one.
type Launch struct {
	Process snapshot.ID // ends with the job; zero if none is known to
	Job     string
	Once    bool // the launcher starts each rank once, so the launch is over when all have ended
}

// Why a launch cannot be identified.
var (
	ErrNoID   = errors.New("nothing tells this launch's ranks from another's")
	ErrUnseen = errors.New("the launcher's process has ended or is hidden")
)

// Launch identifies the launch.
func (j *Job) Launch() (Launch, error) {
	name := j.Launcher + "/" + j.id() + "/" + strconv.Itoa(j.Size)
	// A persistent DVM outlives its jobs.
	byID := j.row.byID || j.Starter != nil && j.Starter.Name == "prte" || strings.HasPrefix(j.id(), "prte-")
	switch {
	case j.Size == 1 && (j.Starter == nil || j.Starter.PID != j.Self.Parent || !j.seen.named || byID):
		// It has no sibling to agree with, and may be one of many that a task
		// starts: every test of 'srun ctest' is that step's rank 0.
		if j.Self.Start == 0 {
			return Launch{}, ErrNoID
		}
		return Launch{}, nil
	case j.id() != "" && (byID && (j.seen.own || !j.Contained) || j.Starter == nil && j.seen.own):
		return Launch{Job: name}, nil
	case byID || j.Launcher == Explicit:
		return Launch{}, ErrNoID
	case j.Starter == nil || !j.seen.named && j.id() == "":
		return Launch{}, ErrUnseen
	}
	return Launch{j.Starter.ID, name, j.seen.named}, nil
}

// Task is the process that the launcher started for this rank, which may be a script around this one.
func (j *Job) Task() snapshot.ID {
	if j.Starter != nil && j.seen.at > 0 {
		return j.Ancestors[j.seen.at-1].ID
	}
	return j.Self.ID
}

// id tells the jobs of one launcher apart, where it has a name for them.
func (j *Job) id() string {
	var parts []string
	for _, name := range j.row.id {
		parts = append(parts, strings.Fields(j.Env[name])...)
	}
	return strings.Join(parts, ".")
}

// commandLine returns what the user typed, where the launcher's process on this node shows it.
func (j *Job) commandLine() []string {
	switch at := j.seen.at; {
	case j.Starter == nil || !j.seen.named:
		return nil
	case j.row.proxied && at+1 < len(j.Ancestors):
		return j.Ancestors[at+1].Args
	}
	return j.Starter.Args
}

// World returns the rank's number in the whole launch, or -1, and the launch's size, or 0.
func (j *Job) World() (rank, size int) {
	if j.Launcher == None {
		return 0, 1
	}
	size, _ = WorldCeiling.Count(j.Env[j.Env.First(j.row.world...)])
	rank, err := WorldCeiling.ID(j.Env[j.Env.First(j.row.worldRank...)])
	if err != nil {
		return -1, size
	}
	return rank, size
}

// WorldCeiling is far above any job's ranks.
var WorldCeiling = bind.Ceiling{Max: 1 << 30, Noun: "ranks"}

// Names returns the scheduler's name for the job, or else the launcher's, and the launcher's for this launch. Either may be "".
func (j *Job) Names() (job, launch string) {
	return cmp.Or(j.Env[j.Env.First("SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "FLUX_JOB_ID", "JOB_ID")], j.id()), j.id()
}
