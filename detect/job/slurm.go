package job

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"rankbind/bind"
	"rankbind/detect/proc"
)

const slurmCounts = "SLURM_STEP_TASKS_PER_NODE"

// inStep reports whether env is from a step that srun started. A batch script
// and salloc's shell have SLURM_LOCALID=0 too, but no step or a reserved one.
func inStep(env proc.Env) bool {
	const firstReserved = 0xfffffff0
	step, _ := strconv.ParseUint(env["SLURM_STEP_ID"], 10, 64)
	return env.Has("SLURM_LOCALID") && env.Has(slurmCounts) && step < firstReserved
}

// isSlurmTask reports that slurmstepd started this very process.
func (j *Job) isSlurmTask() bool {
	return inStep(j.Env) && j.Env["SLURM_TASK_PID"] == strconv.Itoa(j.Self.PID)
}

// adoptSlurm settles on Slurm, unless the process is one command of a batch
// script or was typed into a --pty shell. Steps started from such a shell
// inherit SLURM_PTY_PORT, but not its terminal.
func (j *Job) adoptSlurm(stepd *proc.Process) {
	batch := stepd != nil && slices.ContainsFunc(stepd.Args(), func(title string) bool { return strings.Contains(title, ".batch]") })
	switch {
	case !inStep(j.Env) || batch:
		j.Why = "it is not a task of a Slurm step, and any other launcher's variables are inherited"
	case j.Env.Has("SLURM_PTY_PORT") && !j.isSlurmTask() && (stepd == nil || j.Self.Terminal):
		j.Why = "it was typed into a Slurm --pty shell"
	case stepd == nil:
		j.Launcher, j.Why = Slurm, "SLURM_LOCALID is set in a job step; slurmstepd cannot be seen"
	default:
		j.Launcher, j.Starter, j.named = Slurm, stepd, true
		j.Why = fmt.Sprintf("SLURM_LOCALID comes from slurmstepd (pid %d)", stepd.PID)
	}
}

// slurmSize is this node's entry in the step's counts. SLURM_NTASKS_PER_NODE
// and SLURM_TASKS_PER_NODE can describe the job instead.
func (j *Job) slurmSize() (number, error) {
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
var maxNodes = bind.Limit{Max: 1 << 20, Noun: "nodes"}

// countAt returns one node's entry in a list such as "2(x3),1".
func countAt(list string, node int) (int, error) {
	found, first := -1, 0
	for entry := range strings.SplitSeq(list, ",") {
		text, repeat, repeated := strings.Cut(strings.TrimSpace(entry), "(x")
		count, err := bind.RankLimit.Count(text)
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

// slurmMasks returns the CPUs of each of a step's n tasks on this node, and
// whether the user named them one by one. It returns none if Slurm lists none.
func slurmMasks(env proc.Env, n int) (masks []bind.Set, byHand bool, err error) {
	kind, list := env["SLURM_CPU_BIND_TYPE"], env["SLURM_CPU_BIND_LIST"]
	byHand = strings.Contains(kind, "map_cpu")
	if list == "" || strings.Contains(kind, "none") || strings.Contains(kind, "ldom") {
		return nil, false, nil
	}
	for entry := range strings.SplitSeq(list, ",") {
		text, repeat, repeated := strings.Cut(entry, "*")
		mask, times := bind.Set{0}, 1
		if byHand {
			mask[0], err = bind.CPULimit.ID(text)
		} else if mask, err = bind.CPULimit.Mask(text); err == nil && len(mask) == 0 {
			err = fmt.Errorf("%.40q names no CPU", text)
		}
		if repeated && err == nil {
			times, err = bind.RankLimit.Count(repeat)
		}
		if err != nil {
			return nil, false, fmt.Errorf("SLURM_CPU_BIND_LIST: %w; correct it, or give --cpus", err)
		}
		if masks = append(masks, slices.Repeat([]bind.Set{mask}, min(times, n-len(masks)))...); len(masks) == n {
			break
		}
	}
	return masks, byHand, nil
}

// slurmNumber reads a count that Slurm may have set; 0 if it did not.
func slurmNumber(env proc.Env, name string, limit bind.Limit) (int, error) {
	if env[name] == "" {
		return 0, nil
	}
	n, err := limit.Count(env[name])
	if err != nil {
		return 0, fmt.Errorf("%s: %w; correct it or unset it", name, err)
	}
	return n, nil
}

// CPUsPerTask returns the CPUs that Slurm promised each rank, or 0.
func (j *Job) CPUsPerTask() (int, error) {
	return slurmNumber(j.Env, "SLURM_CPUS_PER_TASK", bind.CPULimit)
}

// localEnv is where Slurm's facts about this node are: Hydra hands every rank
// the first node's environment, but its proxy has this node's.
func (j *Job) localEnv() proc.Env {
	if inStep(j.StarterEnv) {
		return j.StarterEnv
	}
	return j.Env
}
