//go:build linux

package e2e

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/sys/unix"
)

// A cluster is a real Slurm on loopback. Each node has CPUs 0 and 1 and four
// GPUs, whose device files are harmless character devices.
type cluster struct {
	nodes   int
	cgroups bool
}

// TestSlurm runs each script in testdata/slurm on a fresh cluster of the kind that its name starts with.
func TestSlurm(t *testing.T) {
	need(t, "root", "two-cpus", "slurmd", "slurmctld", "munged", "script", "mpirun.openmpi", "mpiexec.hydra")
	kinds := map[string]cluster{"affinity": {nodes: 1}, "cgroup": {nodes: 1, cgroups: true}, "nodes": {nodes: 3}}
	scripts, _ := filepath.Glob("testdata/slurm/*.txtar")
	for i, script := range scripts {
		name := strings.TrimSuffix(filepath.Base(script), ".txtar")
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			kind, _, _ := strings.Cut(name, "-")
			env := kinds[kind].start(newSandbox(t), 17000+10*i)
			runScripts(t, []string{script}, func(e *testscript.Env) { e.Vars = append(e.Vars, env...) })
		})
	}
}

// start returns the variables by which commands find the cluster and its hardware.
func (c cluster) start(s *sandbox, port int) []string {
	if _, err := os.Stat("/sys/fs/cgroup/devices/tasks"); c.cgroups && err != nil {
		s.Skip("Slurm needs systemd to manage cgroup v2; the QEMU guest covers its cpusets")
	}
	must := func(err error) {
		if err != nil {
			s.Fatal(err)
		}
	}
	tree := machines["tiny4"].Tree()
	tree.Remove("dev/nvidia")
	must(tree.Write(s.dir + "/node"))
	for i, minor := range []uint32{5, 7, 8, 9} { // zero, full, random, urandom
		must(unix.Mknod(fmt.Sprint(s.dir, "/node/dev/nvidia", i), unix.S_IFCHR|0o666, int(unix.Mkdev(1, minor))))
	}
	names := c.configure(s, port)
	must(os.WriteFile(s.dir+"/key", []byte(rand.Text()+rand.Text()), 0o600))
	must(os.Chmod(s.dir, 0o755))
	env := []string{"SLURM_CONF=" + s.dir + "/slurm.conf", "NODE=" + s.dir + "/node"}
	s.env = append(s.env, env...)

	s.Cleanup(func() {
		for _, name := range names {
			_ = s.command("find /sys/fs/cgroup/*/slurm_" + name + " -depth -type d -delete").Run()
		}
	})
	s.daemon("munged", "munged --foreground --socket=$PWD/socket --key-file=$PWD/key --pid-file=$PWD/munged.pid --seed-file=$PWD/seed")
	s.until("test -S socket")
	s.daemon("slurmctld", "slurmctld -D -c")
	for _, name := range names {
		s.daemon(name, "slurmd -D -N "+name)
	}
	s.until(fmt.Sprintf(`[ "$(sinfo --noheader --states=idle --format=%%D)" = %d ]`, c.nodes))
	s.Cleanup(func() { s.until(`scancel --partition=all; [ -z "$(squeue --noheader)" ]`) })
	return env
}

func (c cluster) configure(s *sandbox, port int) (names []string) {
	// A lone node has the host's name, so that mpirun starts its ranks itself.
	names = []string{strings.TrimSpace(s.sh("hostname -s"))}
	if c.nodes > 1 {
		names = []string{"n1", "n2", "n3"}[:c.nodes]
	}
	plugins, constrain := "task/affinity", "no"
	if c.cgroups {
		plugins, constrain = "task/cgroup,task/affinity", "yes"
	}
	conf := []string{
		"ClusterName=test", "SlurmUser=root", "MailProg=/bin/true", "GresTypes=gpu", "MpiDefault=none",
		"SlurmctldHost=localhost(127.0.0.1)", fmt.Sprint("SlurmctldPort=", port), "AuthInfo=socket=" + s.dir + "/socket",
		"StateSaveLocation=" + s.dir + "/saved", "SlurmdSpoolDir=" + s.dir + "/%n.spool",
		"SlurmctldPidFile=" + s.dir + "/slurmctld.pid", "SlurmdPidFile=" + s.dir + "/%n.pid",
		"TaskPlugin=" + plugins, "ProctrackType=proctrack/linuxproc", "SlurmdParameters=config_overrides",
		"SelectType=select/cons_tres", "SelectTypeParameters=CR_Core", "LaunchParameters=use_interactive_step",
		"SchedulerParameters=sched_interval=1,batch_sched_delay=0", "ReturnToService=2",
	}
	for i, name := range names {
		conf = append(conf, fmt.Sprintf("NodeName=%s NodeAddr=127.0.0.1 NodeHostname=localhost Port=%d CPUs=2 Sockets=1 CoresPerSocket=2 Gres=gpu:4", name, port+1+i))
	}
	for name, lines := range map[string][]string{
		"slurm.conf":  slices.Concat(conf, []string{"PartitionName=all Nodes=ALL Default=YES"}),
		"gres.conf":   {"Name=gpu File=" + s.dir + "/node/dev/nvidia[0-3]"},
		"cgroup.conf": {"ConstrainCores=" + constrain, "ConstrainDevices=" + constrain},
	} {
		if err := os.WriteFile(s.dir+"/"+name, []byte(strings.Join(lines, "\n")+"\n"), 0o644); err != nil {
			s.Fatal(err)
		}
	}
	return names
}

// daemon runs a program until the test ends.
func (s *sandbox) daemon(name, line string) {
	command := s.command("exec " + line + " >" + name + ".log 2>&1")
	if err := command.Start(); err != nil {
		s.Fatal(err)
	}
	s.Cleanup(func() {
		_ = command.Process.Signal(syscall.SIGTERM)
		defer time.AfterFunc(10*time.Second, func() { _ = command.Process.Kill() }).Stop()
		_ = command.Wait()
	})
}

// until repeats a script until it succeeds.
func (s *sandbox) until(script string) {
	s.Helper()
	for start := time.Now(); s.command(script).Run() != nil; time.Sleep(100 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			s.Fatalf("gave up on %s\n%s", script, s.sh("tail *.log"))
		}
	}
}
