package job

import (
	"fmt"
	"slices"
	"strings"

	"rankbind/bind"
	"rankbind/bind/snapshot"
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
		{j.torqueSlots(), "Torque's slots"},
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

// HostFile names the file in which the job's scheduler lists its hosts, if Grant needs one.
func HostFile(env snapshot.Env) string {
	if env.Has(torqueSlotsEach) {
		return env["PBS_NODEFILE"]
	}
	return env[env.First("PE_HOSTFILE", "LSB_AFFINITY_HOSTFILE")]
}

// hostLines returns the words of that file's lines.
func (j *Job) hostLines() (lines [][]string) {
	for line := range strings.Lines(j.HostFile) {
		lines = append(lines, strings.Fields(line))
	}
	return lines
}

// slotsHere sums the numbers that follow this host's name. A name by itself is one slot.
func (j *Job) slotsHere(hostsAndSlots [][]string) int {
	short := func(host string) string { name, _, _ := strings.Cut(host, "."); return name }
	total := 0
	for _, fields := range hostsAndSlots {
		if len(fields) > 0 && short(fields[0]) == short(j.Host) {
			n, _ := bind.RankCeiling.Count(append(slices.Clip(fields), "1")[1])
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
	if here := j.slotsHere(j.hostLines()); here > 0 {
		return here
	}
	total, _ := bind.RankCeiling.Count(j.Env["NSLOTS"])
	return total
}

// Only Torque sets this. PBS Pro's file has a line for each rank, not for each CPU.
const torqueSlotsEach = "PBS_NUM_PPN"

// torqueSlots falls back on the variables, since only the first node has the file.
func (j *Job) torqueSlots() int {
	if here := j.slotsHere(j.hostLines()); here > 0 && j.Env.Has(torqueSlotsEach) {
		return here
	}
	count := func(name string) int { n, _ := maxNodes.Count(j.Env[name]); return n }
	if each := count(torqueSlotsEach); each == 0 || count("PBS_NP") <= each*max(1, count("PBS_NUM_NODES")) {
		return each
	}
	return count("PBS_NP") // the nodes' parts are unlike
}

// lsfSlots are no limit where LSF has bound the job, since a slot may then be several cores.
func (j *Job) lsfSlots() int {
	listsCPUs := func(fields []string) bool { return len(fields) > 1 && j.Env.Has("LSB_AFFINITY_HOSTFILE") }
	if j.Env["LSB_BIND_CPU_LIST"] != "" || j.Env["RM_CPUTASK1"] != "" || slices.ContainsFunc(j.hostLines(), listsCPUs) {
		return 0
	}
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
