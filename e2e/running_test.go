//go:build linux

package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"rankbind/bind"
	"rankbind/detect/proc"
	"rankbind/internal/faketree"
)

func (s *sandbox) buildWorker() {
	need(s, "gcc")
	s.sh(`gcc -pthread -o worker "$REPO/e2e/testdata/worker.c"`)
}

// checkJobs runs steps in a guest that has testdata/guest/jobs, and a tree for each vendor. GPU g is beside CPUs 8*(3-g) to 8*(3-g)+7.
func checkJobs(t *testing.T, steps ...string) {
	t.Parallel()
	s := newSandbox(t)
	s.buildWorker()
	for vendor, parts := range map[bind.Vendor]int{bind.AMD: 1, bind.Intel: 2} {
		machine := faketree.Machine{Sockets: 1, NUMA: 4, Cores: 8, Vendor: vendor, GPUs: []int{3, 2, 1, 0}, Parts: parts}
		if err := machine.Tree().Write(s.dir + "/root/" + string(vendor)); err != nil {
			t.Fatal(err)
		}
	}
	s.sh(`cp "$REPO/e2e/testdata/guest/jobs" root && ln -s node root/nvidia`)
	guest{topology: oneSocket, programs: "worker"}.check(s, append([]string{". /jobs", ""}, steps...)...)
}

const near = "0:24-31; 1:16-23; 2:8-15; 3:0-7"

func TestEachVendorsWorkersAreSeenAndMoved(t *testing.T) {
	var steps []string
	for vendor, all := range map[string]string{"nvidia": "GPU 0; GPU 1; GPU 2; GPU 3", "amd": "GPU 0; GPU 1; GPU 2; GPU 3",
		"intel": "GPU 0; GPU 1; GPU 2; GPU 3; GPU 4; GPU 5; GPU 6; GPU 7"} {
		steps = append(steps,
			"export RANKBIND_TOPOLOGY=/"+vendor+"; echo 'for g in 0 1 2 3; do on "+vendor+" $g -m 20 -i 2 -f & done; wait' >four", "",
			"sh four & await job 4; kinds", all+"; far-cores",
			"advice", "rankbind --follow -- sh four",
			"rankbind check --fix | grep -c 'threads to'; masks", "0:24-31; 1:16-23; 2:8-15; 3:0-7; 4",
			"kinds; end", all,
			"rankbind --follow sh four & await job 4; settled 0-31; end", near,
		)
	}
	checkJobs(t, steps...)
}

func TestCheckTellsTheTruth(t *testing.T) {
	const (
		four   = "mpiexec.hydra -n 4 "
		stray  = "sh -c 'on nvidia 3 -r /dev/nvidia0 & on nvidia 1; wait' & await job 2; pid=$(sed -n 's/^3 //p' job); "
		smi    = "smi() { printf '#!/bin/sh\\n%s\\n' \"$1\" >nvidia-smi; chmod +x nvidia-smi; }; "
		unsure = "No GPU is known for pid: it holds several, and nothing says which it works on.; "
		sh     = "rankbind --follow -- sh -c 'on nvidia 3 -r /dev/nvidia0 & on nvidia 1;  wait'"
	)
	checkJobs(t,
		// The driver counts, whatever rankbind meant and the lists say.
		four+"rankbind sh -c 'exec on nvidia $CUDA_VISIBLE_DEVICES -f' & await job 4; rankbind check | tail -n 1; end", "No findings.",
		four+"rankbind on nvidia 0 & await job 4; kinds", "GPU 0; shared-gpus",
		"rankbind check --fix >/dev/null; advice; end", "mpiexec -n 4 rankbind -- worker job -l 0 -w /dev/nvidia0 -r /dev/nvidia0",
		"echo 'on nvidia 0; :' >run; "+four+"-bind-to numa sh run & await job 4; advice; end", "mpiexec -n 4 rankbind -- sh run",
		"echo 'CUDA_VISIBLE_DEVICES=0 on nvidia 0; :' >run; "+four+"rankbind -q sh run & await job 4; advice; end",
		"The script that starts pid sets its list of GPUs;  take that out, or put rankbind after it.",
		"echo 'on nvidia $MPI_LOCALRANKID; :' >run; "+four+"sh run & await job 4; advice", "mpiexec -n 4 rankbind --gpu-visibility keep -- sh run",
		"mpiexec.hydra -n 3 rankbind check | grep -c -e ^PID -e hydra", "5",
		"rankbind check --fix >/dev/null; masks; end", near,
		"cp /bin/worker nvidia-cuda-mps-server; ./nvidia-cuda-mps-server job -r /dev/nvidia0 & await job; kinds; end", "",
		"mpiexec.hydra -n 1 worker job -w /dev/nvidia0 & await job; rankbind check | tail -n 1; end", "Nothing is wrong with the rest.",

		// Threads and memory.
		"rankbind --gpus 3 on nvidia 3 -p 0 -b 2 & await job; kinds; rankbind check --fix >/dev/null; masks; end", "3:0; 3:0-7; GPU 3; stacked-threads",
		"rankbind --gpus 3 on nvidia 3 -p 0 -b 1 -p 1 -b 1 & await job; kinds; end", "GPU 3",
		"taskset -c 0 on nvidia 0 -m 20 & await job; taskset -pc 24-31 $! >/dev/null; kinds", "GPU 0; far-memory",
		"rankbind check --fix | grep -o 'its memory.*'; kinds; end", "GPU 0; its memory to NUMA node 3",

		// A stray context takes nvidia-smi, which may fail in any way.
		stray+smi+"advice | cut -c 1-79", unsure+"nvidia-smi gave no answer (exec: \\\"nvidia-smi\\\": executable file not found in $; "+sh,
		"smi 'yes nonsense'; advice", unsure+"nvidia-smi's answer does not fit the processes.; "+sh,
		`smi "echo $pid, 00000000:41:00.0, 900"; kinds`, "GPU 1; far-cores",
		"smi 'sleep 60'; advice | grep -o 'stopped.*'", "stopped after 5s).",
		"smi ''; rankbind check --fix >/dev/null; masks", "1:16-23; 3:0-31",
		`smi "echo $pid, 00000000:21:00.0, 400; echo $pid, 00000000:81:00.0, 9000"; rankbind check --fix >/dev/null; masks; end; rm nvidia-smi`, "1:16-23; 3:0-7",
	)
}

func TestMovesStayInsideWhatWasGiven(t *testing.T) {
	const fix = "rankbind check --fix --all >/dev/null; masks; end"
	checkJobs(t,
		"taskset -c 0-15 sh -c 'on nvidia 0 & on nvidia 3; wait' & await job 2; "+fix, "0:8-15; 3:0-7",
		"mpiexec.hydra -n 2 -bind-to user:0,1 on nvidia 0 & await job 2; "+fix, "0:0; 0:1",
		"mpiexec.hydra -n 1 rankbind --cpus 0-27 --gpus 3 on nvidia 0 & await job; "+fix, "0:24-27",
		"on nvidia 0 -c & await job; RANKBIND_EXCLUDE_CPUS=24 "+fix, "0:25-31",
		// A job with no findings stays, and keeps its cores to itself.
		"rankbind -c 2 --gpus 0 on nvidia 0 & await job; worker job -l 1 -r /dev/nvidia1 & await job 2; "+fix, "0:24-25; 1:16-23",
		"echo other:x:7:7::/:/bin/sh >/etc/passwd; chmod 777 /tmp; chmod 666 /dev/nvidia*; su other -c 'worker job -l 0 -r /dev/nvidia0' & await job; kinds", "",
		"kinds --all; "+fix, "0:0-31; GPU 0; far-cores",
		"on nvidia 0 & await job; su other -c 'rankbind check --all' | grep -o 'run as root'; end", "run as root",

		// The watcher gives slices of the program's own CPUs, leaves pins inside them, and goes with the program.
		"rankbind --follow -c 4 sh -c 'on nvidia 0 & on nvidia 3; wait' & await job 2; sleep 3; masks | cut -d : -f 2 | sort -u | grep -cx '[0-9]*'; end", "2",
		"rankbind --follow sh -c 'on nvidia 3 -p 2 -i 1 -p 20 -i 1; :' & await job; settled 20; watchers; end", "1; 3:0-7; 3:2",
		"rankbind --follow sh -c '(on nvidia 2 &); on nvidia 1 -a later; :' & await job; settled 0-31; touch later; await job 2; settled 0-31; end", "1:16-23; 2:8-15; 2:8-15",
		"rankbind --follow sh -c 'rankbind -c 1 --gpus 3 on nvidia 0 & worker job -l cpu; wait' & await job 2; sleep 2; masks; end", "0:0; cpu:0-31",
		"rankbind --follow true | cat; sleep 3; watchers", "0",
	)
}

// BenchmarkCheck audits ranks of 50 threads.
func BenchmarkCheck(b *testing.B) {
	for _, ranks := range []int{8, 64, 512} {
		b.Run(fmt.Sprint(ranks), func(b *testing.B) {
			s := newBench(b)
			s.buildWorker()
			s.write(machines["tiny4"])
			s.sh(fmt.Sprintf(`for rank in $(seq 0 %d); do MPI_LOCALRANKID=$rank MPI_LOCALNRANKS=%d ./worker job -i 49 >/dev/null 2>&1 & done; await job %[2]d`, ranks-1, ranks))
			defer s.sh("touch job.done; sleep 2")
			s.race(b, contender{"check", bin + "/rankbind check --topology tree"})
		})
	}
}

// BenchmarkFollowedLaunch is what the watcher adds to a launch.
func BenchmarkFollowedLaunch(b *testing.B) {
	s := newBench(b)
	s.write(machines["tiny4"])
	s.race(b, contender{"plain", bin + "/rankbind --topology tree /bin/true"}, contender{"follow", bin + "/rankbind --topology tree --follow /bin/true"})
}

// BenchmarkFollow times a worker from taking its GPU to being bound, and the watcher's share of a CPU beside 64 idle processes.
func BenchmarkFollow(b *testing.B) {
	need(b, "root", "cores")
	s := newBench(b)
	s.buildWorker()
	s.write(machines["tiny"])
	var waits []float64
	var share float64
	for b.Loop() {
		s.sh(`rm -f job job.done go; unshare --mount sh -c 'mount -t tmpfs none /dev; mknod /dev/null c 1 3; exec "$@"' sh rankbind --topology tree --follow \
			sh -c 'for i in $(seq 63); do ./worker job -i 9 & done; ./worker job -l late -a go -r /dev/nvidia0; wait' >/dev/null 2>&1 & await job 63; sleep 1`)
		if waits == nil {
			const used = `cat /proc/$(pgrep -nf '^rankbind-follow')/task/*/schedstat | awk '{ sum += $1 } END { printf "%.0f ", sum }'; `
			var before, after float64
			_, _ = fmt.Sscan(s.sh(used+"sleep 10; "+used), &before, &after)
			share = (after - before) / 1e8
		}
		s.sh(fmt.Sprintf("sleep 0.%d; touch go", len(waits)*7%10))
		start, pid := time.Now(), 0
		for mask := (bind.Set{}); len(mask) != 1 && time.Since(start) < time.Minute; time.Sleep(2 * time.Millisecond) {
			text, _ := os.ReadFile(s.dir + "/job")
			if _, late, found := strings.Cut(string(text), "late "); found {
				_, _ = fmt.Sscan(late, &pid)
				mask, _ = proc.Affinity(pid)
			}
		}
		waits = append(waits, time.Since(start).Seconds()*1e3)
		s.sh("touch job.done; sleep 1")
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(waits), "median-ms")
	b.ReportMetric(slices.Max(waits), "worst-ms")
	b.ReportMetric(share, "idle-%CPU")
}

// Each task's cgroup shows it one GPU, as its GPU 0.
func TestCheckUnderSlurm(t *testing.T) {
	t.Parallel()
	need(t, "slurmd", "slurmctld", "munged")
	s := newSandbox(t)
	s.buildWorker()
	const (
		task = `echo 'for g in 0 1 2 3; do [ -r /dev/nvidia$g ] && n=$g; done; mount -t tmpfs none /dev; exec worker job -l $n -r /dev/nvidia$n' >task; `
		job  = "salloc -Q --exclusive --gres=gpu:4 sh -c '. /tmp/jobs; srun -n4 -c8 --gpus-per-task=1 "
	)
	s.sh(`mkdir -p root/bin && cp "$REPO/e2e/testdata/guest/jobs" root/bin`)
	guest{topology: twoSockets, cluster: true, programs: "worker"}.check(s,
		task+"cp bin/jobs .", "",
		job+"worker job & await job 4; kinds; rankbind check | tail -n 1; end'", "Nothing is wrong with the rest.",
		job+"unshare -m sh task & await job 4; advice; kinds; srun --overlap -n4 rankbind check 2>/dev/null | grep -c -e ^PID -e \" slurm \"; rankbind check --fix >/dev/null; masks; end'",
		near+"; 5; GPU 0; GPU 1; GPU 2; GPU 3; far-cores; srun -n 4 -c 8 rankbind -- worker job -l 0 -r /dev/nvidia0",
	)
}
