//go:build linux

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// A guest is a real Linux kernel on an emulated machine of 32 CPUs and four
// NUMA nodes. Each node has a GPU, numbered against the nodes as on Polaris.
type guest struct {
	topology string // QEMU's -smp
	programs string // paths to copy into /bin, with their libraries
	cluster  bool   // it runs the host's Slurm and MPIs, and has HBM as NUMA nodes 4 to 7
	newer    bool   // those come from the newer Debian instead
	settings string // variables for testdata/guest/cluster
}

const (
	fourSockets = "sockets=4,cores=4,threads=2"
	twoSockets  = "sockets=2,cores=8,threads=2"
	oneSocket   = "sockets=1,cores=32,threads=1"
)

// run boots the guest, and returns what the script printed.
func (g guest) run(s *sandbox, script string) string {
	need(s, "qemu-system-x86_64", "busybox", "cpio", "tools/kernel", "mpiexec.hydra")
	if err := os.WriteFile(s.dir+"/script", []byte(script), 0o644); err != nil {
		s.Fatal(err)
	}
	machine := "-machine q35 -m 1G"
	if _, err := os.Stat(tools + "/newer"); g.newer && err != nil {
		s.Skip("needs the newer Debian, which .ci/tools installs on the days that it can")
	} else if g.newer {
		g.settings += " SYSTEM=" + tools + "/newer"
	}
	if g.cluster {
		machine = "-machine q35,hmat=on -m 1536M -fsdev local,id=host,path=/,security_model=none,readonly=on,multidevs=remap" +
			" -device virtio-9p-pci,fsdev=host,mount_tag=host,bus=pcie.0"
		s.sh(`mkdir -p root && echo "` + g.settings + `" >root/settings && cp "$REPO/e2e/testdata/guest/cluster" root && here=$PWD && cd "$TOOLS/kernel" &&
			cp -r --parents lib/modules/*/kernel/fs/9p lib/modules/*/kernel/fs/netfs lib/modules/*/kernel/fs/fscache \
				lib/modules/*/kernel/net/9p lib/modules/*/kernel/drivers/virtio "$here/root"`)
	}
	s.sh(`mkdir -p root/bin && cp script "$REPO/e2e/testdata/guest/init" root && chmod 755 root/init &&
		for program in ` + bin + `/* ` + g.programs + ` $(for name in busybox mpiexec.hydra hydra_pmi_proxy; do command -v $name; done); do
			cp "$program" root/bin
			ldd "$program" 2>/dev/null | grep -o '/\S*' | xargs -r cp --parents --target-directory=root
		done && (cd root && find . | cpio --quiet --create --format=newc) >initrd`)
	qemu := "timeout 600 qemu-system-x86_64 " + machine + " -accel tcg,thread=single -cpu Skylake-Server -smp 32," + g.topology +
		" -nodefaults -display none -serial file:console -no-reboot" +
		` -kernel "$TOOLS"/kernel/boot/vmlinuz-* -initrd initrd -append 'console=ttyS0 loglevel=0 mitigations=off panic=-1'`
	for n := range 4 {
		qemu += fmt.Sprintf(" -object memory-backend-ram,id=ram%[1]d,size=256M -numa node,nodeid=%[1]d,cpus=%d-%d,memdev=ram%[1]d"+
			" -device pxb-pcie,id=root%[1]d,bus=pcie.0,numa_node=%[1]d,bus_nr=%[4]d"+
			" -device pcie-root-port,id=port%[1]d,bus=root%[1]d,chassis=%[1]d -device bochs-display,bus=port%[1]d,romfile=", n, 8*n, 8*n+7, 128-32*n)
	}
	if g.cluster {
		qemu += hbmOptions()
	}
	console := strings.ReplaceAll(s.sh(qemu+" 2>qemu.log || grep -v TCG qemu.log; cat console"), "\r", "")
	_, after, _ := strings.Cut(console, "guest starts\n")
	out, _, ended := strings.Cut(after, "guest ends\n")
	if !ended {
		s.Fatal(console)
	}
	return out
}

// hbmOptions puts a node of memory beside each NUMA node, which the firmware's HMAT says is four times as fast.
func hbmOptions() (options string) {
	for n := range 4 {
		options += fmt.Sprintf(" -object memory-backend-ram,id=hbm%[1]d,size=128M -numa node,nodeid=%d,memdev=hbm%[1]d,initiator=%[1]d", n, n+4)
	}
	for target := range 8 {
		link := fmt.Sprintf(" -numa hmat-lb,initiator=%d,target=%d,hierarchy=memory,data-type=access-", target%4, target)
		options += fmt.Sprintf("%[1]slatency,latency=100%[1]sbandwidth,bandwidth=%dG", link, 100+target/4*300)
	}
	return options
}

// check runs each command, whose sorted lines, joined by "; ", must be the string after it.
func (g guest) check(s *sandbox, steps ...string) {
	script := "export GPU=CUDA_VISIBLE_DEVICES\n"
	if !g.cluster {
		script += "export RANKBIND_TOPOLOGY=/node\n"
	}
	for i := 0; i < len(steps); i += 2 {
		script += fmt.Sprintf("{ %s\n} >out 2>&1; sort out | tr '\\n' ';'; echo\n", steps[i])
	}
	lines := strings.Split(g.run(s, script), "\n")
	if len(lines) != len(steps)/2+1 {
		s.Fatal(strings.Join(lines, "\n"))
	}
	for i := 0; i < len(steps); i += 2 {
		if got := strings.ReplaceAll(strings.TrimSuffix(lines[i/2], ";"), ";", "; "); got != steps[i+1] {
			s.Errorf("%s\ngot  %s\nwant %s", steps[i], got, steps[i+1])
		}
	}
}

func TestOnAKernelWithSMTAndNUMA(t *testing.T) {
	t.Parallel()
	need(t, "gcc")
	s := newSandbox(t)
	s.sh(`gcc -fopenmp -o threads "$REPO/e2e/testdata/threads.c"`)
	const policy = "awk '{ print $2; exit }' /proc/self/numa_maps"
	guest{topology: fourSockets, programs: "threads"}.check(s,
		"mpiexec.hydra -n 4 rankbind where $GPU", "0 0-7 3; 1 8-15 2; 2 16-23 1; 3 24-31 0",
		"RANKBIND_TOPOLOGY= mpiexec.hydra -n 2 rankbind where", "0 0-15; 1 16-31",
		"mpiexec.hydra -n 2 rankbind -c 2 --threads-per-core 1 where $GPU", "0 0,2 2,3; 1 16,18 0,1",
		"taskset -c 8-19 mpiexec.hydra -n 3 rankbind -g 0 where", "0 8-11; 1 12-15; 2 16-19",
		"mpiexec.hydra -n 4 $(rankbind plan --format hydra -q) where", "0 0-7; 1 8-15; 2 16-23; 3 24-31",

		"rankbind --gpus 1 --membind local "+policy, "bind:2",
		"rankbind --gpus 1 --membind preferred "+policy, "prefer:2",
		"rankbind --gpus 0,1 --membind interleave --omp-threads 1 --omp-bind close threads", "@16+17 pages 0 0 32 32",
		"rankbind --gpus 0 --membind local --omp-bind close threads", "@24+25@26+27@28+29@30+31 pages 0 0 0 64",
		"OMP_NUM_THREADS=2 rankbind --gpus 0 --omp-bind spread threads", "@24+25@28+29 pages 0 0 0 64",
		"rankbind --gpus 0 -c 1 --threads-per-core 2 --omp-bind close threads", "@24@25 pages 0 0 0 64",
		// A policy made for other cores is lifted, and one that fits is kept.
		"rankbind --gpus 3 --membind local mpiexec.hydra -n 1 rankbind --cpus 24-31 -g 0 "+policy, "default",
		"rankbind --gpus 3 --membind local mpiexec.hydra -n 1 rankbind -g 0 "+policy, "bind:0",

		"taskset -c 0-1 env MPI_LOCALRANKID=0 MPI_LOCALNRANKS=1 $GPU=0 hold far & await far; rankbind check | grep -o 'far from.*'; touch far.done; wait",
		"far from its GPU 0 on NUMA node 3",

		"echo 0 >/sys/devices/system/cpu/cpu9/online; echo 0 >/sys/devices/system/cpu/cpu30/online; echo 0 >/sys/devices/system/cpu/cpu31/online", "",
		"mpiexec.hydra -n 4 rankbind where", "0 0-7; 1 8,10-15; 2 16-23; 3 24-29",

		"cd /sys/fs/cgroup; echo +cpuset >cgroup.subtree_control; mkdir job; echo 4-7,16-19 >job/cpuset.cpus; echo $$ >job/cgroup.procs; cd /tmp", "",
		"env -u RANKBIND_TOPOLOGY rankbind plan -n 2 --format rankfile", "rank 0=localhost slot=0-1; rank 1=localhost slot=2-3",
		"mpiexec.hydra -n 2 rankbind --gpus 1,3 where $GPU", "0 4-7 3; 1 16-19 1",
		"taskset -c 4 rankbind --cpus all -g 0 where", "0 4-7,16-19",
	)
}

func TestTwoLaunchesShareANodeOfPolarisShape(t *testing.T) {
	t.Parallel()
	const (
		gpu = "mpiexec.hydra -n 4 rankbind -c 2 -g 1 "
		cpu = "mpiexec.hydra -n 24 rankbind -c 1 -g 0 "
		// The CPUs of the 24 ranks, as one line.
		cpus = " | cut -d ' ' -f 2 | sort -n | xargs"
	)
	guest{topology: oneSocket}.check(newSandbox(t),
		gpu+"hold first $GPU & await first 4; cat first", "0 0-1 3; 1 8-9 2; 2 16-17 1; 3 24-25 0",
		cpu+"where"+cpus, "2 3 4 5 6 7 10 11 12 13 14 15 18 19 20 21 22 23 26 27 28 29 30 31",
		"touch first.done; wait", "",
		// Polling would keep 24 emulated CPUs busy, so these ranks wait on a pipe.
		"mkfifo gate; "+cpu+"sh -c 'where >>second; : <gate' & await second 24; cat second"+cpus, "0 1 2 3 4 5 8 9 10 11 12 13 16 17 18 19 20 21 24 25 26 27 28 29",
		gpu+"where $GPU", "0 6-7 3; 1 14-15 2; 2 22-23 1; 3 30-31 0",
	)
}
