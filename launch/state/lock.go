package state

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"rankbind/bind/snapshot"
	"rankbind/detect/proc"
)

// lockPatience is how long the lock may stay with a holder that is not running.
const lockPatience = time.Second

var errStalled = errors.New("the process that has the state directory's lock is not running")

// A lock is an open directory.
type lock int

// take waits for the lock for as long as it keeps changing hands, or
// its holder is only short of CPU time. Otherwise it calls stalled, and gives up if that fails.
func (l lock) take(stalled func(first bool) error) error {
	if err := unix.Flock(int(l), unix.LOCK_EX|unix.LOCK_NB); !errors.Is(err, unix.EWOULDBLOCK) {
		return l.taken(err)
	}
	fd, err := unix.FcntlInt(uintptr(l), unix.F_DUPFD_CLOEXEC, 0) // it shares the lock, and outlasts Close
	if err != nil {
		return unusable{err}
	}
	done, gaveUp := make(chan error), make(chan struct{})
	go func() {
		defer unix.Close(fd) //nolint:errcheck // only a lock
		select {
		case done <- unix.Flock(fd, unix.LOCK_EX):
		case <-gaveUp: // flock cannot be called off, and this process may be asleep by now
			_ = unix.Flock(fd, unix.LOCK_UN)
		}
	}()
	for before, first := l.changed(), true; ; {
		select {
		case err := <-done:
			return l.taken(err)
		case <-time.After(lockPatience):
		}
		now := l.changed()
		if now == before && !l.holderRuns() {
			if err := stalled(first); err != nil {
				close(gaveUp)
				return err
			}
			first = false
		}
		before = now
	}
}

// taken touches the directory, which shows those who wait that the lock moves.
func (l lock) taken(err error) error {
	if err != nil {
		return unusable{err}
	}
	_ = unix.UtimesNanoAt(int(l), ".", nil, 0)
	return nil
}

func (l lock) release() { _ = unix.Flock(int(l), unix.LOCK_UN) }

// changed is when the lock was last taken, or a record came or went.
func (l lock) changed() unix.Timespec {
	var stat unix.Stat_t
	_ = unix.Fstat(int(l), &stat)
	return stat.Mtim
}

// holderRuns finds the holder in the kernel's table, whose lines read
// "1: FLOCK ADVISORY WRITE 4120 00:1a:77 0 EOF".
func (l lock) holderRuns() bool {
	var stat unix.Stat_t
	_ = unix.Fstat(int(l), &stat)
	table, _ := os.ReadFile("/proc/locks")
	for line := range strings.Lines(string(table)) {
		if fields := strings.Fields(line); len(fields) > 5 && fields[1] == "FLOCK" && strings.HasSuffix(fields[5], fmt.Sprint(":", stat.Ino)) {
			pid, _ := strconv.Atoi(fields[4])
			if slices.ContainsFunc(proc.Threads(pid), func(t snapshot.Thread) bool { return proc.ThreadState(pid, t.ID) == 'R' }) {
				return true
			}
		}
	}
	return false
}
