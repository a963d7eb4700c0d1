//go:build linux

package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// The node has two sockets, and cores of two threads. GPU g is beside CPUs 8*(3-g) to 8*(3-g)+7.
func TestOnAClustersNode(t *testing.T) {
	t.Parallel()
	need(t, "slurmd", "slurmctld", "munged", "mpirun.openmpi", "tools/impi_rt")
	const (
		job    = "salloc -Q --exclusive --gres=gpu:4 "
		app    = " rankbind where RANKBIND_MY_GPUS"
		site   = ` sh -c 'CUDA_VISIBLE_DEVICES=$OMPI_COMM_WORLD_LOCAL_RANK exec "$@"' site`
		policy = " awk '{ print $2, $3; exit }' /proc/self/numa_maps | sed 's/ file.*//'"

		gpu0, gpu1, gpu2, gpu3 = " 0000:21:00.0", " 0000:41:00.0", " 0000:61:00.0", " 0000:81:00.0"

		byCores = "0 0-7" + gpu3 + "; 1 8-15" + gpu2 + "; 2 16-23" + gpu1 + "; 3 24-31" + gpu0
		byGPUs  = "0 24-31" + gpu0 + "; 1 16-23" + gpu1 + "; 2 8-15" + gpu2 + "; 3 0-7" + gpu3
	)
	guest{topology: twoSockets, cluster: true}.check(newSandbox(t),
		job+"srun -n4"+app, byCores,
		job+"srun -n4 -c8 --gpus-per-task=1"+app, byGPUs,
		job+"srun -n4 -c8 --gpu-bind=closest"+app, "0 0-7"+gpu3+"; 1 16-23"+gpu1+"; 2 8-15"+gpu2+"; 3 24-31"+gpu0,
		"mpiexec.hydra -n 4 -gpus-per-proc 1"+app, byGPUs,
		"mpirun.openmpi -n 4"+site+app, byGPUs,
		job+"srun -n2 --cpu-bind=map_cpu:26,9"+app, "0 26"+gpu0+"; 1 9"+gpu2,
		job+"srun -n2 --cpu-bind=map_ldom:3,0"+app, "0 24-31"+gpu0+"; 1 0-7"+gpu3,
		job+"srun -n4 --hint=nomultithread rankbind where", "0 0,2,4,6; 1 8,10,12,14; 2 16,18,20,22; 3 24,26,28,30",
		job+"srun -n4 -c8 --mem-bind=local rankbind"+policy, "bind:0; bind:1; bind:2; bind:3",
		tools+"/impi_rt/bin/mpiexec -n 4"+app, byCores,
		// GPU 0 has no core in this step, and its rank does not crowd the one beside GPU 1.
		job+"srun -n3 -c8 --gpus-per-task=1"+app+" 2>said", "0 0-7"+gpu0+"; 1 16-23"+gpu1+"; 2 8-15"+gpu2,
		"grep -c 'rank 0 on another socket than the GPU.*enforce-binding' said", "1",
		// A step that was given part of the node stays inside it.
		"srun -n2 -c8 --gpus-per-task=1"+app+" | cut -d ' ' -f 2", "0-7; 8-15",

		"rankbind --gpus 1 --membind hbm"+policy, "prefer:6",
		"rankbind --gpus 0,1 --membind hbm"+policy, "prefer (many):6-7",

		// Slurm kills the daemon and its watcher with the step, and the next launch removes their directory.
		"export MPS_LOG=/tmp/log; srun -n2 --gres=gpu:1 rankbind -q --mps sh -c 'echo >>met; await met 2'; rankbind true; mps-gone", "0",

		"mkdir /sys/fs/cgroup/quota; echo 450000 100000 >/sys/fs/cgroup/quota/cpu.max; mkdir /sys/fs/cgroup/quota/in;"+
			" sh -c 'echo 0 >/sys/fs/cgroup/quota/in/cgroup.procs; mpiexec.hydra -n 2 rankbind printenv OMP_NUM_THREADS; rankbind doctor | grep Threads'",
		"2; 2; Threads    at most 4 in all, by the cgroup's quota of 4.5 CPUs",

		// The driver will make the device files of a host that has just booted, but not a container's.
		"rm /dev/nvidia*; mpiexec.hydra -n 4"+app, byCores,
		"unshare --mount sh -c 'mount -t tmpfs none /dev; touch /dev/nvidiactl /dev/nvidia2; rankbind where RANKBIND_MY_GPUS'", "0 8-15"+gpu2,
	)
}

// From Slurm 25.11, MPI's daemons are not told the GPUs of a job that asked for them by task. Another job has GPUs 2 and 3.
func TestTodaysSlurmNeverDealsAnotherJobsGPUs(t *testing.T) {
	const (
		other = "srun -n1 -c16 --gres=gpu:2 sh -c 'where >other; exec sleep 600' >/dev/null 2>&1 & await other"
		ranks = "mpiexec.hydra -n 2 rankbind -g 1 printenv RANKBIND_MY_GPUS"
	)
	t.Run("in cgroups", func(t *testing.T) {
		t.Parallel()
		guest{topology: twoSockets, cluster: true, newer: true}.check(newSandbox(t),
			"salloc -Q -n4 -c8 --gpus-per-task=1 mpiexec.hydra -n 4 rankbind printenv CUDA_VISIBLE_DEVICES", "0; 1; 2; 3",
			other+"; cat other", "0 0-15",
			"salloc -Q -n2 -c8 --gpus-per-task=1 "+ranks, "0000:21:00.0; 0000:41:00.0",
		)
	})
	t.Run("without", func(t *testing.T) {
		t.Parallel()
		guest{topology: twoSockets, cluster: true, newer: true, settings: "CONSTRAIN=no"}.check(newSandbox(t),
			other+"; cat other", "0 0-15",
			"salloc -Q -n2 -c8 --gpus-per-task=1 "+ranks+" 2>said; grep -c gres=gpu:N said", "; ; 1",
			"batch '"+ranks+"' -n2 -c8 --gpus-per-task=1", "0000:21:00.0; 0000:41:00.0",
		)
	})
}

// slurmLines returns the manual's srun lines that run rankbind, cut down to the guest's 16 cores and 4 GPUs.
func slurmLines(t *testing.T) (lines []string) {
	for _, page := range pages(t) {
		text := strings.ReplaceAll(readRepo(t, page), "\\\n", "")
		for _, match := range regexp.MustCompile("(?m)(?:^|`)(srun [^`\n]*rankbind [^`\n]*)").FindAllStringSubmatch(text, -1) {
			tasks := 1
			line := regexp.MustCompile(`--(ntasks-per-node|gpus-per-node|cpus-per-task)=\d+`).ReplaceAllStringFunc(match[1], func(option string) string {
				name, value, _ := strings.Cut(option, "=")
				n, _ := strconv.Atoi(value)
				if name == "--ntasks-per-node" {
					tasks = n
				}
				return fmt.Sprint(name, "=", min(n, map[string]int{"--ntasks-per-node": n, "--gpus-per-node": 4, "--cpus-per-task": 16 / tasks}[name]))
			})
			lines = append(lines, line)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(lines)))
}

// A line that asks for tasks is typed on a login node, and any other in a job. Slurm counts cores, and each rank must get at least two of its own, with no warning.
func TestTheManualsSlurmLines(t *testing.T) {
	t.Parallel()
	need(t, "slurmd", "slurmctld", "munged")
	steps := []string{`export SLURM_HINT=nomultithread; printf '#!/bin/sh\nexec where RANKBIND_MY_GPUS\n' >app; chmod +x app; cp app train.py; cp app bin/torchrun; cat >judge <<'END'
$3 !~ /^(0000:|unset)/ || $2 !~ /[0-9]/ { if (/warning|error|denied/) print; next }
{ n = 0; runs = split($2, run, ","); for (i = 1; i <= runs; i++) { last = split(run[i], end, "-"); for (cpu = end[1]; cpu <= end[last]; cpu++) { n++; if (taken[cpu]++) print "shared", cpu } } }
{ ranks++; if (n < 2) print "too few:", $0 }
END { if (!ranks && !/findings|uses a GPU/) print "no rank ran:", $0 }
END`, ""}
	lines := slurmLines(t)
	for _, line := range lines {
		if !regexp.MustCompile(`^srun (-n|--ntasks)`).MatchString(line) {
			line = "salloc -Q -n4 -c4 --gres=gpu:4 sh -c '" + line + "'"
		}
		steps = append(steps, "{ "+line+"; } 2>&1 | awk -f judge", "")
	}
	if len(lines) < 12 {
		t.Errorf("only these were found: %q", lines)
	}
	const problem = " rankbind doctor | tr -s '\\n ' '  ' | grep -o -e 'the step has.*task=[0-9]*' -e 'No problems'"
	guest{topology: twoSockets, cluster: true}.check(newSandbox(t), append(steps,
		"srun --exclusive -n4 --gres=gpu:4"+problem, "the step has only a quarter of the job's cores on this node (4 of 16);  give srun --cpus-per-task=4",
		"unset SLURM_HINT; srun -n4 --gres=gpu:4"+problem, "the step has only 12% of the cores that go with its GPUs (2 of 16);  give srun --cpus-per-task=8",
		"srun -n4 -c8 --gres=gpu:4"+problem, "No problems",
		"srun -n1 -c8 --gres=gpu:1"+problem, "No problems",
	)...)
}
