//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"rankbind/bind"
)

// plugIn builds the plugin, and installs it as its comment says.
const plugIn = `cc -Wall -Werror -shared -fPIC -o rankbind.so bin/rankbind.c && echo 'optional /tmp/rankbind.so /tmp/bin/rankbind' >/run/plugstack.conf`

var site = guest{topology: twoSockets, cluster: true, newer: true, programs: "$REPO/examples/spank/rankbind.c"}

func TestThePluginForSlurm(t *testing.T) {
	t.Parallel()
	const (
		job    = "salloc -Q --exclusive --gres=gpu:4 "
		four   = "srun -n4 -c8 --gpu-bind=map_gpu:0,1,2,3 "
		slurms = "0 0-7; 1 16-23; 2 8-15; 3 24-31"
		near   = "0 24-31; 1 16-23; 2 8-15; 3 0-7"
	)
	site.check(newSandbox(t),
		job+four+"where", slurms,
		plugIn, "",
		job+four+"where", near,
		job+"srun -n4 where CUDA_VISIBLE_DEVICES OMP_NUM_THREADS", "0 24-31 0,1,2,3 unset; 1 16-23 0,1,2,3 unset; 2 8-15 0,1,2,3 unset; 3 0-7 0,1,2,3 unset",
		"cp bin/where check; "+job+four+"check; rm check", near,
		"echo '0-3 where' >multi; "+job+four+"--multi-prog multi", near,

		// The user's own rankbind, even where no script shows it, and the ways out.
		job+"srun -n4 rankbind -c 1 where CUDA_VISIBLE_DEVICES", "0 0-1 3; 1 8-9 2; 2 16-17 1; 3 24-25 0",
		job+four+"sh -c 'rank''\"\"''bind -c 1 where; rank''\"\"''bind --disable where RANKBIND_MY_CPUS'",
		"0 0-7 unset; 0 24-25; 1 16-17; 1 16-23 unset; 2 8-15 unset; 2 8-9; 3 0-1; 3 24-31 unset",
		job+four+"--rankbind=off where", slurms,
		"RANKBIND_DISABLE=1 "+job+four+"where", slurms,
		"batch '"+four+"where' --exclusive --gres=gpu:4 --rankbind=off", slurms,
		job+four+"numactl -l where", slurms,

		// Batch scripts and MPI's daemons keep all that they have.
		"batch 'where RANKBIND_BOUND; "+four+"where' --exclusive --gres=gpu:4", "0 0-31 unset; "+near,
		job+"mpiexec.hydra -n 2 where RANKBIND_BOUND", "0 0-31 unset; 1 0-31 unset",

		"echo 'optional /tmp/rankbind.so /tmp/bin/rankbind --bad' >/run/plugstack.conf; "+job+four+"where 2>said; grep -c warning said", "0 0-7; 1; 1 16-23; 2 8-15; 3 24-31",
		"echo 'optional /tmp/rankbind.so /tmp/gone' >/run/plugstack.conf; "+job+four+"where", slurms,
	)
}

// launchLines are as users type them. JOB has the node, APP is the program, and SITE gives each rank GPU "local rank".
const launchLines = `
JOB srun -n4 APP
JOB srun -n4 -c8 --gpus-per-task=1 APP
JOB srun -n3 -c10 --gpu-bind=closest APP
JOB srun -n2 -c8 --gpu-bind=map_gpu:3,1 APP
JOB srun -n4 -c8 SITE APP
JOB srun -n2 --cpu-bind=map_cpu:26,9 APP
srun -n4 -c4 --gres=gpu:1 APP
mpirun.openmpi -n 2 -x CUDA_VISIBLE_DEVICES=3 APP
mpirun.openmpi -n 4 APP
mpiexec.hydra -n 4 -gpus-per-proc 1 APP
`

// TestSoftLeavesNoJobWorseOff runs launch lines without the site's hooks and with them. Hydra has no hook, so there
// --soft is typed. RANKBIND_TEST_LINES may name files of more lines, in which whatever comes before a "|" is ignored.
func TestSoftLeavesNoJobWorseOff(t *testing.T) {
	t.Parallel()
	text := launchLines
	files, _ := filepath.Glob(os.Getenv("RANKBIND_TEST_LINES"))
	for _, file := range files {
		more, _ := os.ReadFile(file)
		text += string(more)
	}
	var lines []string
	for line := range strings.Lines(text) {
		if command := strings.TrimSpace(line[strings.Index(line, "|")+1:]); command != "" && line[0] != '#' {
			lines = append(lines, command)
		}
	}
	script := `cat >/tmp/where <<'END'
#!/bin/sh
open=; for g in 0 1 2 3; do [ -r /dev/nvidia$g ] && open="$open $g"; done
set -- $open
[ -n "${CUDA_VISIBLE_DEVICES+set}" ] && open=$(for n in $(echo "$CUDA_VISIBLE_DEVICES" | tr , ' '); do [ "$n" -ge 0 ] && eval "echo \${$((n + 1))}"; done)
echo "@ ${OMPI_COMM_WORLD_RANK:-${PMI_RANK:-$SLURM_PROCID}} $(where | cut -d ' ' -f 2)" $open
END
printf '#!/bin/sh\nCUDA_VISIBLE_DEVICES=${OMPI_COMM_WORLD_LOCAL_RANK:-${MPI_LOCALRANKID:-$SLURM_LOCALID}} exec "$@"\n' >/tmp/site
printf '#!/bin/sh\nwhile [ "${1#-}" != "$1" ]; do [ "$1" = -q ] || shift; shift; done; exec "$@"\n' >/tmp/plain
chmod +x where site plain
`
	for _, hooked := range []bool{false, true} {
		for _, line := range lines {
			app := "/tmp/where"
			if hooked && strings.Contains(line, "hydra") && !strings.Contains(line, "sh -c") {
				app = "rankbind --soft -- " + app
			}
			words := strings.NewReplacer("JOB", "salloc -Q --exclusive --gres=gpu:4", "SITE APP", strings.Replace(app, "/tmp/", "/tmp/site /tmp/", 1), "APP", app, "RANKBIND", "/tmp/plain")
			script += words.Replace(line) + "\necho \"exit $?\"\n"
		}
		script += plugIn + "; export PRTE_MCA_odls_base_exec_agent='/tmp/bin/rankbind --soft --'\n"
	}
	out := strings.Split(site.run(newSandbox(t), script), "exit ")
	if len(out) != 2*len(lines)+1 {
		t.Fatal(out)
	}
	moved := 0
	for i, line := range lines {
		before, after := parseRanks(out[i]), parseRanks(out[len(lines)+i])
		harm := worseOff(before, after)
		if out[i+1][0] == '0' && out[len(lines)+i+1][0] != '0' || strings.Contains(out[len(lines)+i], "rankbind") {
			harm = "it fails or warns"
		}
		if harm != "" {
			t.Errorf("%s: %s\nwithout %s\nwith %s", line, harm, out[i], out[len(lines)+i])
		} else if fmt.Sprint(before) != fmt.Sprint(after) {
			moved++
			t.Log("moved:", line)
		}
	}
	if moved < 4 {
		t.Errorf("only %d of %d lines moved", moved, len(lines))
	}
}

type seenRank struct{ cpus, gpus bind.Set }

func parseRanks(text string) map[int]seenRank {
	ranks := map[int]seenRank{}
	for line := range strings.Lines(text) {
		if fields := strings.Fields(line); len(fields) > 2 && fields[0] == "@" {
			rank, _ := strconv.Atoi(fields[1])
			cpus, _ := bind.CPUCeiling.Set(fields[2])
			gpus, _ := bind.GPUCeiling.Set(strings.Join(fields[3:], ","))
			ranks[rank] = seenRank{cpus, gpus}
		}
	}
	return ranks
}

// worseOff judges a rank's distance by the share of its CPUs that is off the NUMA node, and off the socket, of GPU "rank mod count".
func worseOff(before, after map[int]seenRank) string {
	var had, has bind.Set
	for rank, was := range before {
		now := after[rank]
		had, has = had.Union(was.cpus), has.Union(now.cpus)
		if len(now.cpus) == 0 || was.gpus.String() != now.gpus.String() {
			return "a rank or a GPU is lost"
		}
		if len(was.gpus) == 0 {
			continue
		}
		farness := func(cpus bind.Set) float64 {
			home := 8 * (3 - was.gpus[rank%len(was.gpus)])
			off := func(size int) int { return len(bind.Filter(cpus, func(cpu int) bool { return cpu/size != home/size })) }
			return float64(off(8)+off(16)) / float64(len(cpus))
		}
		if farness(now.cpus) > farness(was.cpus) {
			return fmt.Sprint("rank ", rank, " is farther from its GPU")
		}
	}
	if !had.Within(has) {
		return "a CPU is lost"
	}
	return ""
}
