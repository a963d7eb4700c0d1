//go:build linux

package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"rankbind/detect/proc"
)

// Go may move a goroutine to another thread between the binding and the exec,
// and a collector that never rests makes it do so.
func TestNoLaunchLosesItsMask(t *testing.T) {
	need(t, "cores")
	out := newSandbox(t).sh(`export GOGC=0 GOMAXPROCS=4
		for i in $(seq 200); do rankbind --cpus 1 grep Cpus_allowed_list /proc/self/status; done | uniq -c`)
	if got := strings.Join(strings.Fields(out), " "); got != "200 Cpus_allowed_list: 1" {
		t.Error(out)
	}
}

// Each rank locks its CPU for as long as it runs, so an overlap shows as a lock
// that is taken. The kernel drops a killed rank's lock before the rank is gone.
// It runs a command for each set of options.
const occupy = `sleep $LATE; for options in $COMMANDS; do rankbind --claim wait --claim-timeout 5m --quiet -g 0 $options sh -c '
	cpu=$(where); exec 9>"cpu${cpu#* }"; flock -n 9 || echo overlap >>log; echo ran >>log; exec sleep $LIFE' || exit; done`

func TestWaitingLaunchesNeverOverlap(t *testing.T) {
	need(t, "cores", "mpiexec.hydra", "flock")
	s := newSandbox(t)
	random := rand.New(rand.NewPCG(1, 2))
	var launches sync.WaitGroup
	slots, survivors := make(chan struct{}, 24), 0
	for range 120 {
		var args []string
		commands := 0
		for range 1 + random.IntN(2) {
			script := []string{"-c1", "-c1", "--small", "-c1"}[:1+random.IntN(4)]
			commands += len(script)
			args = append(args, ":", "-n", "1", "-env", "LATE", fmt.Sprint(random.IntN(2)*random.IntN(50), "e-3"),
				"-env", "COMMANDS", strings.Join(script, " "), "sh", "-c", occupy)
		}
		command := exec.Command("mpiexec.hydra", args[1:]...)
		command.Dir, command.Env = s.dir, append(s.env, fmt.Sprint("LIFE=", random.IntN(30), "e-3"))
		killAfter, killed := time.Duration(random.IntN(600))*time.Millisecond, random.IntN(5) == 0
		if !killed {
			survivors += commands
		}
		slots <- struct{}{}
		launches.Go(func() {
			defer func() { <-slots }()
			if err := command.Start(); err != nil {
				t.Error(err)
				return
			}
			if killed {
				defer time.AfterFunc(killAfter, func() { killProxy(command.Process.Pid) }).Stop()
			}
			if err := command.Wait(); err != nil && !killed {
				t.Error(err)
			}
		})
	}
	launches.Wait()
	s.checkLog(survivors)
}

func TestTheQueueDrainsWhateverHappensToItsMembers(t *testing.T) {
	need(t, "cores", "flock")
	s := newSandbox(t)
	// An overlap shows as a lock that is taken. The shell takes them itself, so that a kill frees them.
	const task = `exec rankbind --claim wait --claim-timeout 5m --quiet -c %d -g 0 sh -c '
		case $RANKBIND_MY_CPUS in *0*) exec 8>cpu0; flock -n 8 || echo overlap >>log; esac
		case $RANKBIND_MY_CPUS in *1*) exec 9>cpu1; flock -n 9 || echo overlap >>log; esac
		echo ran >>log; exec sleep 0.01'`
	random := rand.New(rand.NewPCG(3, 4))
	var tasks sync.WaitGroup
	survivors := 0
	for range 150 {
		command := s.command(fmt.Sprintf(task, 1+random.IntN(2)))
		command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		if err := command.Start(); err != nil {
			t.Fatal(err)
		}
		fate, after := random.IntN(5), time.Duration(random.IntN(1500))*time.Millisecond
		if fate != 0 {
			survivors++
		}
		tasks.Go(func() {
			switch time.Sleep(after); fate { // not yet waited for, so the id is still this task's
			case 0:
				_ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL)
			case 1:
				_ = syscall.Kill(-command.Process.Pid, syscall.SIGSTOP)
				time.Sleep(after)
				_ = syscall.Kill(-command.Process.Pid, syscall.SIGCONT)
			}
			if err := command.Wait(); err != nil && fate != 0 {
				t.Error(err)
			}
		})
	}
	tasks.Wait()
	s.checkLog(survivors)
}

// checkLog checks that nothing overlapped, that enough ranks ran, and that nothing is left.
func (s *sandbox) checkLog(survivors int) {
	log, _ := os.ReadFile(s.dir + "/log")
	if overlaps, ran := strings.Count(string(log), "overlap"), strings.Count(string(log), "ran"); overlaps > 0 || ran < survivors {
		s.Errorf("%d overlaps; %d ranks ran of at least %d", overlaps, ran, survivors)
	}
	s.until(`rankbind plan --format json | grep -F '"claims": []'`)
	s.until(`rankbind true; [ "$(ls state | wc -l)" = 1 ]`)
}

// killProxy ends the process that holds a launch's claim, and leaves its ranks behind.
func killProxy(mpiexec int) {
	for _, pid := range proc.PIDs() {
		if process, _ := proc.Stat(pid); process.Parent == mpiexec {
			_ = syscall.Kill(process.PID, syscall.SIGKILL)
		}
	}
}
