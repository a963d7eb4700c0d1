// Package mps runs NVIDIA's MPS daemon for the ranks that share a GPU. Each
// daemon has a directory, in which its ranks sign, and a watcher that ends it and
// removes the directory when the last of them has gone, however that came about.
package mps

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"rankbind/bind/gpus"
	"rankbind/bind/snapshot"
	"rankbind/detect/files"
	"rankbind/detect/proc"
)

// LongestDir leaves room for the daemon's sockets in a socket's 108 bytes.
const LongestDir = 80

// What rankbind keeps in a daemon's directory.
const (
	rankPrefix  = "rank-"   // then a process's id
	watcherFile = "watcher" // its id
	daemonFile  = "daemon"  // its id, once it is up
	failedFile  = "failed"  // why it is not
)

// SiteRuns reports that the site or the user has a daemon already.
func SiteRuns(env snapshot.Env) bool {
	return env[gpus.MPSPipes] != "" || env["CUDA_MPS_ACTIVE_THREAD_PERCENTAGE"] != ""
}

// Join signs a rank in a daemon's directory, and returns once the daemon is up.
// The first rank starts it, with the given environment. A client that finds no
// daemon runs without one and says nothing, so every failure is an error.
func Join(dir string, rank snapshot.ID, env []string) error {
	lock, err := lockDir(dir, true)
	if err == nil {
		defer lock.Close() //nolint:errcheck // only a lock
		err = os.WriteFile(filepath.Join(dir, rankPrefix+rank.String()), nil, 0o600)
	}
	if why, _ := os.ReadFile(filepath.Join(dir, failedFile)); len(why) > 0 {
		err = errors.New(string(why))
	}
	if _, up := os.Stat(filepath.Join(dir, daemonFile)); err == nil && up != nil {
		var out []byte
		if out, err = stage(startStage, dir, env).CombinedOutput(); len(out) > 0 {
			err = errors.New(strings.TrimSpace(string(out)))
			_ = os.WriteFile(filepath.Join(dir, failedFile), []byte(err.Error()), 0o600)
		}
	}
	if err != nil {
		return fmt.Errorf("--mps: %w", err)
	}
	return nil
}

// lockDir takes a directory's lock, and makes sure that the directory is still there.
func lockDir(dir string, create bool) (*os.File, error) {
	for {
		if create {
			if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, os.ErrExist) {
				return nil, err
			}
		}
		file, err := os.Open(dir)
		if create && errors.Is(err, os.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		err = unix.Flock(int(file.Fd()), unix.LOCK_EX)
		locked, _ := file.Stat()
		if now, _ := os.Stat(dir); err == nil && os.SameFile(locked, now) {
			return file, nil
		}
		_ = file.Close()
		if err != nil && !errors.Is(err, unix.EINTR) {
			return nil, err
		}
	}
}

// stage is rankbind itself as one of the helpers, in a session of its own so that it outlives a killed job.
func stage(name, dir string, env []string) *exec.Cmd {
	command := exec.Command("/proc/self/exe", dir)
	command.Args[0], command.Env = "rankbind-mps", append(env, StageVariable+"="+name)
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return command
}

func liveRanks(dir string) []snapshot.ID {
	var ranks []snapshot.ID
	for _, name := range files.Cwd.Names(dir) {
		text, isRank := strings.CutPrefix(name, rankPrefix)
		if id, valid := snapshot.ParseID(text); isRank && valid && proc.Alive(id) {
			ranks = append(ranks, id)
		}
	}
	return ranks
}

func readID(dir, name string) snapshot.ID {
	text, _ := files.Cwd.Value(filepath.Join(dir, name))
	id, _ := snapshot.ParseID(text)
	return id
}

// Sweep removes a directory whose watcher was killed with its ranks, as Slurm
// does to all of a step's processes.
func Sweep(dir string) {
	if watcher := readID(dir, watcherFile); watcher.PID > 0 && !proc.Alive(watcher) && len(liveRanks(dir)) == 0 {
		remove(dir)
	}
}

// remove ends a daemon that has not quit, and removes its directory.
func remove(dir string) {
	if daemon := readID(dir, daemonFile); proc.Alive(daemon) {
		_ = unix.Kill(daemon.PID, unix.SIGTERM)
	}
	_ = os.RemoveAll(dir)
}
