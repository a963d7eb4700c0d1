package job

import (
	"fmt"
	"slices"
	"strings"

	"rankbind/bind"
)

// A Grant is how many CPUs' worth a job may keep busy on this node, whatever its mask shows.
type Grant struct {
	Threads int // 0 for no limit
	Source  string
}

// Grant returns the least of the cgroups' quota and the schedulers' slots.
func (j *Job) Grant() Grant {
	grants := []Grant{
		{j.gridEngineSlots(), "Grid Engine's slots"},
		{j.lsfSlots(), "LSF's slots"},
		{j.slurmSlots(), "Slurm's count of CPUs"},
	}
	if j.Quota > 0 {
		grants = append(grants, Grant{max(1, int(j.Quota)), fmt.Sprintf("the cgroup's quota of %.4g CPUs", j.Quota)})
	}
	if grants = slices.DeleteFunc(grants, func(g Grant) bool { return g.Threads == 0 }); len(grants) == 0 {
		return Grant{}
	}
	return slices.MinFunc(grants, func(a, b Grant) int { return a.Threads - b.Threads })
}

// slotsHere sums the numbers that follow this host's name.
func (j *Job) slotsHere(hostsAndSlots [][]string) int {
	short := func(host string) string { name, _, _ := strings.Cut(host, "."); return name }
	total := 0
	for _, fields := range hostsAndSlots {
		if len(fields) >= 2 && short(fields[0]) == short(j.Host) {
			n, _ := bind.RankCeiling.Count(fields[1])
			total += n
		}
	}
	return total
}

// gridEngineSlots falls back on the job's total, which no node's part can pass.
func (j *Job) gridEngineSlots() int {
	if !j.Env.Has("JOB_ID") {
		return 0
	}
	var lines [][]string
	for line := range strings.Lines(j.HostFile) {
		lines = append(lines, strings.Fields(line))
	}
	if here := j.slotsHere(lines); here > 0 {
		return here
	}
	total, _ := bind.RankCeiling.Count(j.Env["NSLOTS"])
	return total
}

func (j *Job) lsfSlots() int {
	if here := j.slotsHere(slices.Collect(slices.Chunk(strings.Fields(j.Env["LSB_MCPU_HOSTS"]), 2))); here > 0 {
		return here
	}
	total, _ := bind.RankCeiling.Count(j.Env["LSB_DJOB_NUMPROC"])
	return total
}

// slurmSlots matters under task/none. Another launcher's daemon may be a step
// with fewer CPUs than its ranks were given, so there the job's count holds.
func (j *Job) slurmSlots() int {
	step, _ := slurmNumber(j.Env, "SLURM_CPUS_ON_NODE", bind.CPUCeiling)
	if j.row.isTask != nil || j.slurmJobCPUs() == 0 {
		return step
	}
	return j.slurmJobCPUs()
}
