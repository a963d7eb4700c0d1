//go:build linux

// Package e2e tests the real binary under real launchers, and reads masks back
// from the kernel. The tests run on CPUs 0 and 1 and, as root, in a network
// namespace that has only loopback.
package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"rankbind/bind"
	"rankbind/detect/node"
	"rankbind/detect/proc"
	"rankbind/launch"
)

var (
	// tools is the folder that .ci/run fills with MPIs, CMake and a kernel. If
	// it is named, a test that lacks something fails; otherwise it is skipped.
	tools = os.Getenv("RANKBIND_TEST_TOOLS")

	bin      = os.Getenv("E2E_BIN") // holds rankbind and the helper scripts
	isolated = os.Getenv("E2E_ISOLATED") != ""
	repo, _  = filepath.Abs("..")
)

func TestMain(m *testing.M) {
	if bin != "" {
		if isolated {
			// Slurm resolves names only where there is an address besides 127.0.0.1.
			isolated = exec.Command("sh", "-c", "ip link set lo up && ip address add 127.0.0.2/8 dev lo").Run() == nil
		}
		os.Exit(m.Run())
	}
	err := buildAndRerun()
	var failed *exec.ExitError
	if errors.As(err, &failed) {
		os.Exit(failed.ExitCode())
	} else if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func buildAndRerun() error {
	dir, err := os.MkdirTemp("", "rankbind-e2e")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // only a temporary folder
	build := exec.Command("sh", "-c", `chmod 755 "$0" && cp testdata/bin/* "$0" &&
		eval "$(sed -n 's/^BUILD = //p' ../Makefile)" -o "$0/rankbind" ..`, dir)
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	runtime.LockOSThread()
	_ = launch.SetAffinity(0, bind.Set{0, 1}) // where this fails, "cores" is lacking
	child := exec.Command(os.Args[0], os.Args[1:]...)
	child.Stdout, child.Stderr, child.Env = os.Stdout, os.Stderr, append(os.Environ(), "E2E_BIN="+dir)
	child.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if exec.Command("unshare", "--net", "ip", "link", "set", "lo", "up").Run() == nil {
		child.SysProcAttr.Cloneflags, child.Env = syscall.CLONE_NEWNET, append(child.Env, "E2E_ISOLATED=1")
	}
	return child.Run()
}

// lacks says why a test cannot have a thing, or "", and whether that is a
// failure. A thing is a program, a path such as tools/mpich, "root" (with a
// private network), "cores" (CPUs 0 and 1 are two like cores of one NUMA node)
// or "two-cpus" (and there are no others). CI can install programs, but cannot
// change its machine.
func lacks(thing string) (why string, required bool) {
	switch path, isTool := strings.CutPrefix(thing, "tools/"); {
	case thing == "cores" || thing == "two-cpus":
		live, err := node.Load("", node.Needs{})
		mask, _ := proc.Affinity(0)
		if err != nil || mask.String() != "0-1" || len(live.CoresOf(mask)) != 2 || len(live.NUMAOf(mask)) != 1 || thing == "two-cpus" && len(live.CPUs()) > 2 {
			return "needs CPUs 0 and 1 to be two cores (" + thing + ")", false
		}
	case thing == "root":
		if !isolated {
			why = "needs root, unshare and ip"
		}
	case isTool:
		if _, err := os.Stat(filepath.Join(tools, path)); err != nil || tools == "" {
			why = "needs " + path + ", which .ci/run installs"
		}
	default:
		if _, err := exec.LookPath(thing); err != nil {
			why = "needs " + thing
		}
	}
	return why, why != "" && tools != ""
}

func need(t testing.TB, things ...string) {
	t.Helper()
	for _, thing := range things {
		if why, required := lacks(thing); required {
			t.Fatal(why)
		} else if why != "" {
			t.Skip(why)
		}
	}
}

// environment is all that a test's commands inherit.
func environment(dir string) []string {
	return []string{
		"PATH=" + bin + ":" + os.Getenv("PATH"), "HOME=" + dir, "TMPDIR=" + dir, "REPO=" + repo, "TOOLS=" + tools,
		"RANKBIND_STATE_DIR=" + dir + "/state",
		"OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1", "OMPI_MCA_oob_tcp_if_include=lo",
		"OMPI_MCA_btl=self,vader", "OMPI_MCA_pml=ob1", "UCX_TLS=self,sm", "UCX_LOG_LEVEL=error",
	}
}

// A sandbox is a folder, and shell commands that run in it.
type sandbox struct {
	testing.TB
	dir string
	env []string
}

func newSandbox(t testing.TB) *sandbox {
	dir, err := os.MkdirTemp("", "rb")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return &sandbox{t, dir, environment(dir)}
}

func (s *sandbox) command(script string) *exec.Cmd {
	command := exec.Command("sh", "-c", script)
	command.Dir, command.Env = s.dir, s.env
	return command
}

// sh runs a script, which must succeed, and returns all that it printed.
func (s *sandbox) sh(script string) string {
	s.Helper()
	out, err := s.command(script).CombinedOutput()
	if err != nil {
		s.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}
