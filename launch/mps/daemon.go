package mps

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"rankbind/bind/gpus"
	"rankbind/bind/snapshot"
	"rankbind/detect/files"
	"rankbind/detect/proc"
	"rankbind/launch/await"
	"rankbind/launch/helper"
)

// Watcher is the name of the helper that runs Watch.
const Watcher = "mps"

const (
	control = "nvidia-cuda-mps-control"
	// patience bounds each thing that the control program is asked. Without
	// persistence mode, the driver takes seconds to wake.
	patience = 30 * time.Second
	// settling is how long a daemon may take to appear after that program has returned.
	settling = 10 * time.Second
)

// ask runs the control program for the daemon in a directory. Its output goes to a file, since a daemon would keep a pipe open.
func ask(dir string, env []string, output *os.File, input string, args ...string) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	command := exec.CommandContext(ctx, control, args...)
	if command.Env = append(env, gpus.MPSPipes+"="+dir); input != "" {
		command.Stdin = strings.NewReader(input)
	}
	if output != nil {
		command.Stdout, command.Stderr = output, output
	}
	if err := helper.Detach(command); err != nil {
		return err
	}
	return command.Wait()
}

// Answers reports whether a daemon serves a directory. A variable that names one proves nothing.
func Answers(dir string) bool {
	return files.Cwd.Exists(dir) && ask(dir, os.Environ(), nil, "get_server_list\n") == nil
}

// start starts a daemon, and waits until it is up.
func start(dir string, env []string) (snapshot.ID, error) {
	in := func(name string) string { return filepath.Join(dir, name) }
	_, _ = os.Remove(in("control")), os.Remove(in(gpus.MPSPidFile)) // of one that has died
	output, err := os.Create(in("output"))
	if err == nil {
		defer output.Close() //nolint:errcheck // only for a message
		err = ask(dir, env, output, "", "-d")
	}
	if errors.Is(err, exec.ErrNotFound) {
		return snapshot.ID{}, fmt.Errorf("%s is not on PATH; it comes with NVIDIA's driver", control)
	}
	for began := time.Now(); err == nil; time.Sleep(2 * time.Millisecond) {
		pid, _ := files.Cwd.Int(in(gpus.MPSPidFile))
		stat, _ := proc.Stat(pid)
		switch runs := proc.Alive(stat.ID); {
		case pid > 0 && !runs:
			err = errors.New("it ended at once")
		case files.Cwd.Exists(in("control")) && runs, runs && time.Since(began) > time.Second:
			return stat.ID, nil
		case time.Since(began) > settling:
			err = fmt.Errorf("it wrote no pid file in %v", settling)
		}
	}
	said := ""
	for _, name := range []string{"control.log", "output"} {
		if text, _ := files.Cwd.Value(in(name)); text != "" {
			said = fmt.Sprintf("; it said %.200q", text[strings.LastIndexByte(text, '\n')+1:])
		}
	}
	return snapshot.ID{}, fmt.Errorf("the daemon did not start (%w)%s", err, said)
}

// Watch waits for a daemon's clients, which may come and go, and cleans up after the last.
func Watch(dir string, inherited *os.File) error {
	signal.Ignore(unix.SIGTERM, unix.SIGINT, unix.SIGHUP) // meant for the ranks
	for r := (&register{file: inherited}); ; await.Any(nil, r.clients[:1], await.Forever) {
		if err := r.lock(); err != nil {
			return err
		}
		if len(r.clients) == 0 {
			if r.isIn(dir) && proc.Alive(r.daemon) && ask(dir, os.Environ(), nil, "quit\n") == nil {
				await.Any(nil, []snapshot.ID{r.daemon}, time.Second)
			}
			r.remove(dir)
			return nil
		}
		_ = unix.Flock(int(r.file.Fd()), unix.LOCK_UN)
	}
}
