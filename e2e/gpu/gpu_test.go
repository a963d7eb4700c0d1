//go:build linux

// Package gpu tests rankbind against NVIDIA's real driver. 'make gpu-test' builds it to be carried.
package gpu

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// A machine is a folder with rankbind, the probe and the client.
type machine struct {
	*testing.T
	dir string
}

func (m machine) command(script string) *exec.Cmd {
	command := exec.Command("sh", "-c", script)
	command.Dir, command.Env = m.dir, append(os.Environ(), "PATH="+m.dir+":"+os.Getenv("PATH"), "RANKBIND_STATE_DIR="+m.dir+"/state")
	return command
}

func (m machine) sh(script string) string {
	m.Helper()
	out, err := m.command(script).CombinedOutput()
	if err != nil {
		m.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

// hold starts a client, and returns its pid and its first line. It is never killed, which would harm an MPS server.
func (m machine) hold(script string) (pid int, line string) {
	command := m.command("exec " + script)
	stdin, _ := command.StdinPipe()
	stdout, _ := command.StdoutPipe()
	if err := command.Start(); err != nil {
		m.Fatal(err)
	}
	m.Cleanup(func() { _ = stdin.Close(); _ = command.Wait() })
	line, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		m.Fatal(script, ": ", err)
	}
	return command.Process.Pid, strings.TrimSpace(line)
}

// audit returns what check says of some processes: each rank's GPUs, and whether that is all.
func (m machine) audit(options string, pids ...any) (gpus []string, complete bool) {
	var report struct {
		Complete bool
		Ranks    []struct{ GPUs []struct{ PCI string } }
	}
	if err := json.Unmarshal([]byte(m.sh("rankbind check --format json "+options+" "+fmt.Sprint(pids...)+" || [ $? = 1 ]")), &report); err != nil {
		m.Fatal(err)
	}
	for _, rank := range report.Ranks {
		gpus = append(gpus, strings.Trim(fmt.Sprint(rank.GPUs), "[{}]"))
	}
	return gpus, report.Complete
}

func (m machine) masks(pid int) string {
	return m.sh(fmt.Sprintf(`cat /proc/%d/task/*/status | sed -n 's/^Cpus_allowed_list:.//p' | sort -u`, pid))
}

func TestOnARealGPU(t *testing.T) {
	list, _ := exec.Command("nvidia-smi", "--query-gpu=pci.bus_id,uuid", "--format=csv,noheader").Output()
	first, _, _ := strings.Cut(string(list), "\n")
	address, uuid, found := strings.Cut(first, ", ")
	if !found || len(address) < 12 {
		t.Skip("needs an NVIDIA GPU")
	}
	address = strings.ToLower(address[len(address)-12:])
	dir, err := os.MkdirTemp("", "rb") // MPS's sockets need a short path
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	build, here := `cp "$from/rankbind" "$from"/*.c .`, filepath.Dir(os.Args[0])
	if _, err := os.Stat(here + "/client.c"); err != nil {
		build, here = `go build -C "$from" -o "$PWD/rankbind" . && cp "$from/examples/probe.c" "$from/e2e/gpu/testdata/client.c" .`, "../.."
	}
	here, _ = filepath.Abs(here)
	t.Setenv("from", here)
	machine{t, dir}.sh(build + " && cc -o probe probe.c -ldl && cc -o client client.c -ldl")
	run := func(name string, test func(machine)) { t.Run(name, func(t *testing.T) { test(machine{t, dir}) }) }

	run("discovery", func(m machine) {
		if node := m.sh("rankbind topo --format json"); !strings.Contains(node, address) || !strings.Contains(node, uuid) {
			m.Errorf("no GPU %s, %s in %s", address, uuid, node)
		}
		m.sh("rankbind doctor | grep -q " + address)
	})
	run("the probe", func(m machine) {
		m.sh("rankbind -g 1 probe && rankbind -g 1 --gpu-ids uuid probe")
	})
	run("odd lists", func(m machine) {
		for _, list := range []string{"", "-1", "0,", "+0", "-0", "0x0", "0abc", "0;1", "0 1", "0-3", "0.5", "0,99", "99,0", uuid, uuid[:12], uuid + "x", strings.ToLower(uuid)} {
			plain := "CUDA_VISIBLE_DEVICES='" + list + "' "
			want := m.sh(plain + "client count")
			if got := m.sh(plain + "rankbind -q --gpu-visibility own client count"); got != want {
				m.Errorf("%q: %s, but %s without rankbind", list, got, want)
			}
			if dealt := m.sh(plain + "rankbind -q printenv RANKBIND_MY_GPUS"); (dealt == "") != strings.HasPrefix(want, "devices=0") {
				m.Errorf("%q: rankbind sees %q, and CUDA %s", list, dealt, want)
			}
		}
	})
	run("CUDA's threads keep the mask", func(m machine) {
		if pid, _ := m.hold("rankbind -c 1 --threads-per-core 1 -g 1 client context"); strings.ContainsAny(m.masks(pid), "-,\n") {
			m.Error(m.masks(pid))
		}
	})
	run("check", func(m machine) {
		const unlisted = "env -u CUDA_VISIBLE_DEVICES CUDA_DEVICE_ORDER=PCI_BUS_ID client "
		user, _ := m.hold(unlisted + "context")
		if gpus, complete := m.audit("", user); !slices.Equal(gpus, []string{address}) || !complete {
			m.Errorf("a context and its forked child: %q", gpus)
		}
		idle, _ := m.hold(unlisted + "init")
		if gpus, complete := m.audit("", idle); !slices.Equal(gpus, []string{""}) || complete {
			m.Errorf("no context: %q", gpus)
		}
		m.audit("--fix", user)
		m.sh(fmt.Sprint("rankbind check ", user))
	})
	run("follow", func(m machine) {
		pid, _ := m.hold("rankbind --follow sh -c 'client context; :'")
		m.sh(fmt.Sprintf("for try in 1 2 3 4 5 6 7 8 9; do rankbind check %d && exit; sleep 1; done; exit 1", pid))
	})
	if _, err := exec.LookPath("nvidia-cuda-mps-control"); err != nil {
		t.Log("MPS is not installed")
		return
	}
	run("MPS", func(m machine) {
		var pids []any
		for range 2 {
			pid, line := m.hold("rankbind -q --mps -c 1 --gpus 0 client context")
			if pids = append(pids, pid); line != "devices=1 mps=1" {
				m.Error(line)
			}
		}
		m.sh("rankbind -q --mps --gpus 0 probe")
		if gpus, _ := m.audit("", pids...); !slices.Equal(gpus, []string{address, address}) {
			m.Errorf("two clients: %q", gpus)
		}
		if daemons := m.sh("find state -name '*.pid' | wc -l"); daemons != "1" {
			m.Errorf("%s daemons", daemons)
		}
	})
	run("MPS leaves nothing", func(m machine) {
		for start := time.Now(); m.sh("find state -name '*.pid' -o -type s 2>/dev/null || :") != ""; time.Sleep(time.Second) {
			if time.Since(start) > time.Minute {
				m.Fatal(m.sh("find state"))
			}
		}
	})
}
