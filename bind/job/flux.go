package job

import (
	"encoding/json"
	"strconv"
	"strings"

	"rankbind/bind"
	"rankbind/bind/snapshot"
)

// TaskMapJob returns the id to give 'flux job taskmap', if only that can say
// how many tasks are on this node.
func TaskMapJob(snap *snapshot.Snapshot) string {
	j := launched(snap)
	if j.Env.First(j.row.rank...) != fluxRank || fluxEvenSize(j.Env) != "" {
		return ""
	}
	return j.Env["FLUX_JOB_ID"]
}

const fluxRank = "FLUX_TASK_LOCAL_ID"

// fluxEvenSize is the local size where the variables leave no doubt. Dividing
// the tasks by the nodes would be a guess, since layouts can be uneven.
func fluxEvenSize(env snapshot.Env) string {
	switch tasks, nodes := env["FLUX_JOB_SIZE"], env["FLUX_JOB_NNODES"]; {
	case nodes == "1":
		return tasks
	case nodes != "" && nodes == tasks:
		return "1"
	}
	return ""
}

func fluxSize(j *Job) (number, error) {
	if size := fluxEvenSize(j.Env); size != "" {
		return j.number("FLUX_JOB_SIZE", func(string) (int, error) { return bind.RankCeiling.Count(size) })
	}
	task, err := strconv.ParseUint(j.Env["FLUX_TASK_RANK"], 10, 31)
	size := tasksBeside(j.TaskMap, int(task))
	if err != nil || size == 0 || size > bind.RankCeiling.Max {
		return number{}, j.noSize("'flux job taskmap' does not say how many tasks are on this node")
	}
	return number{"'flux job taskmap'", size}, nil
}

// tasksBeside counts the tasks on a task's node; 0 if the map does not say. A
// map is blocks of first node, nodes, tasks on each and repeats, in task order.
func tasksBeside(taskMap string, task int) int {
	var blocks [][4]uint32
	var wrapped struct{ Map *[][4]uint32 }
	if wrapped.Map = &blocks; strings.HasPrefix(strings.TrimSpace(taskMap), "{") {
		_ = json.Unmarshal([]byte(taskMap), &wrapped)
	} else if json.Unmarshal([]byte(taskMap), &blocks) != nil {
		return 0
	}
	node := -1
	for _, b := range blocks {
		first, nodes, each, repeats := int(b[0]), int(b[1]), int(b[2]), int(b[3])
		if nodes > maxNodes.Max || each > bind.RankCeiling.Max || repeats > bind.RankCeiling.Max {
			return 0
		}
		if node < 0 && task < nodes*each*repeats {
			node = first + task%(nodes*each)/each
		}
		task -= nodes * each * repeats
	}
	size := 0
	for _, b := range blocks {
		if int(b[0]) <= node && node < int(b[0])+int(b[1]) {
			size += int(b[2]) * int(b[3])
		}
	}
	return size
}

// fluxPlaced cannot tell cpu-affinity=map from per-task; the ranks' masks together do.
func fluxPlaced(j *Job, mask bind.Set) string {
	if j.narrowed(mask) {
		return "Flux's cpu-affinity"
	}
	return ""
}

// fluxGPUs allows for gpu-affinity=per-task, which leaves no sign but a list
// shorter than the node's. A job without GPUs has -1 in every task.
func fluxGPUs(j *Job, node *bind.Node, devices int) (all int, own bool) {
	_, own = partOfNode(j, node, devices)
	return 0, own && devices > 0
}
