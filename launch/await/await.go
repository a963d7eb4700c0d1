// Package await sleeps until a pipe or a process has news.
package await

import (
	"errors"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"rankbind/bind/snapshot"
	"rankbind/detect/proc"
)

// Forever is a timeout that never comes, as any below 0 is.
const Forever time.Duration = -1

// Any returns once a pipe can be read or has lost its writer, a process has
// ended, or the timeout has passed; and sometimes sooner. Kernels before 5.3 have
// no pidfd. There it looks at the processes from time to time, but only if there
// is no pipe: those who have one are many, and are woken through it.
func Any(pipes []int, processes []snapshot.ID, timeout time.Duration) {
	watched := make([]unix.PollFd, 0, len(pipes)+len(processes))
	for _, fd := range pipes {
		watched = append(watched, unix.PollFd{Fd: int32(fd), Events: unix.POLLIN})
	}
	for _, process := range processes {
		fd, err := openProcess(process.PID)
		switch {
		case err == nil:
			defer unix.Close(fd) //nolint:errcheck // nothing is buffered
			watched = append(watched, unix.PollFd{Fd: int32(fd), Events: unix.POLLIN})
		case errors.Is(err, unix.ESRCH):
			return
		case len(pipes) == 0:
			lookUntil(processes, timeout)
			return
		}
	}
	milliseconds := -1
	if timeout >= 0 {
		milliseconds = int(min(timeout, time.Hour).Milliseconds()) + 1
	}
	_, _ = unix.Poll(watched, milliseconds)
}

// lookUntil looks less often as the wait grows, and as the processes are more.
func lookUntil(processes []snapshot.ID, timeout time.Duration) {
	ended := func(id snapshot.ID) bool { return !proc.Alive(id) }
	for start := time.Now(); !slices.ContainsFunc(processes, ended); {
		waited := time.Since(start)
		if timeout >= 0 && waited >= timeout {
			return
		}
		time.Sleep(min(2*time.Millisecond+waited/50, 100*time.Millisecond) + time.Duration(len(processes))*200*time.Microsecond)
	}
}
