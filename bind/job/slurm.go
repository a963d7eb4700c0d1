package job

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"rankbind/bind"
	"rankbind/bind/snapshot"
)

const slurmCounts = "SLURM_STEP_TASKS_PER_NODE"

// inStep reports whether env is from a step that srun started. A batch script
// and salloc's shell have SLURM_LOCALID=0 too, but no step or a reserved one.
func inStep(env snapshot.Env) bool {
	const firstReserved = 0xfffffff0
	step, _ := strconv.ParseUint(env["SLURM_STEP_ID"], 10, 64)
	return env.Has("SLURM_LOCALID") && env.Has(slurmCounts) && step < firstReserved
}

// isSlurmTask reports that slurmstepd started the process with this pid.
func isSlurmTask(env snapshot.Env, pid int) bool { return env["SLURM_TASK_PID"] == strconv.Itoa(pid) }

// typedInto reports the environment of a --pty shell, or of something started from one.
func typedInto(env snapshot.Env) bool { return env.Has("SLURM_PTY_PORT") }

// Interactive reports a --pty shell itself.
func (j *Job) Interactive() bool { return j.Self.Terminal && j.Self.Shell && typedInto(j.Env) }

// slurmDisowns knows one command of a batch script, and one typed into a --pty
// shell. Steps started from such a shell inherit its variable, but not its terminal.
func slurmDisowns(j *Job) string {
	switch {
	case j.Starter != nil && slices.ContainsFunc(j.Starter.Args, func(title string) bool { return strings.Contains(title, ".batch]") }):
		return "it is a command of a batch script, and any launcher's variables are inherited"
	case typedInto(j.Env) && !isSlurmTask(j.Env, j.Self.PID) && (j.Starter == nil && !j.seen.own || j.Self.Terminal):
		return "it was typed into a Slurm --pty shell"
	}
	return ""
}

// slurmSize counts the node's tasks. In a heterogeneous step only their ids
// say: the counts are sorted by host name, and the nodes numbered by component.
// SLURM_NTASKS_PER_NODE and SLURM_TASKS_PER_NODE can describe the job instead.
func slurmSize(j *Job) (number, error) {
	const ids = "SLURM_GTIDS"
	if j.Env[ids] != "" {
		return j.number(ids, func(list string) (int, error) {
			return bind.RankCeiling.Count(strconv.Itoa(1 + strings.Count(list, ",")))
		})
	}
	node := 0
	if j.Env.Has("SLURM_NODEID") || strings.ContainsAny(j.Env[slurmCounts], ",(") {
		n, err := strconv.ParseUint(j.Env["SLURM_NODEID"], 10, 31)
		if err != nil {
			return number{}, fmt.Errorf("SLURM_NODEID: %.40q is not a node's number; correct it, or %s", j.Env["SLURM_NODEID"], useOverride)
		}
		node = int(n)
	}
	return j.number(slurmCounts, func(text string) (int, error) { return countAt(text, node) })
}

// maxNodes bounds the repeat count in one of Slurm's lists.
var maxNodes = bind.Ceiling{Max: 1 << 20, Noun: "nodes"}

// countAt returns one node's entry in a list such as "2(x3),1".
func countAt(list string, node int) (int, error) {
	found, first := -1, 0
	for entry := range strings.SplitSeq(list, ",") {
		text, repeat, repeated := strings.Cut(strings.TrimSpace(entry), "(x")
		count, err := bind.RankCeiling.Count(text)
		if err != nil {
			return 0, err
		}
		nodes := 1
		if repeated {
			digits, closed := strings.CutSuffix(repeat, ")")
			if !closed {
				return 0, fmt.Errorf("%.40q is not a count such as 2(x3)", entry)
			}
			if nodes, err = maxNodes.Count(digits); err != nil {
				return 0, err
			}
		}
		if first <= node && node < first+nodes {
			found = count
		}
		first += nodes
	}
	if found < 0 {
		return 0, fmt.Errorf("%.40q lists %s, but SLURM_NODEID is %d", list, bind.Count(first, "node"), node)
	}
	return found, nil
}

// slurmNumber reads a count that Slurm may have set; 0 if it did not.
func slurmNumber(env snapshot.Env, name string, ceiling bind.Ceiling) (int, error) {
	if env[name] == "" {
		return 0, nil
	}
	n, err := ceiling.Count(env[name])
	if err != nil {
		return 0, fmt.Errorf("%s: %w; correct it or unset it", name, err)
	}
	return n, nil
}

// localEnv is where Slurm's facts about this node are: Hydra hands every rank
// the first node's environment, but its proxy has this node's.
func (j *Job) localEnv() snapshot.Env {
	if inStep(j.starterEnv()) {
		return j.starterEnv()
	}
	return j.Env
}
