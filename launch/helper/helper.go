// Package helper starts the processes that stay behind when rankbind becomes the program.
package helper

import (
	"os"
	"os/exec"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"rankbind/bind/job"
	"rankbind/bind/snapshot"
	"rankbind/detect/files"
	"rankbind/detect/proc"
)

const starting = "start " // then the name

// Start runs rankbind as a helper, with any file as its stdin. A first process
// starts it and ends, so that the program never finds a child that it did not make.
func Start(name string, env []string, stdin *os.File, args ...string) (snapshot.ID, error) {
	command := rankbind(starting+name, env, stdin, args)
	var said strings.Builder
	command.Stdout = &said
	err := Detach(command)
	if err == nil {
		err = command.Wait()
	}
	id, _ := snapshot.ParseID(said.String())
	return id, err
}

// Become returns the name of the helper that this process is; "" if it was only there to start one.
func Become(value string, args []string) (name string, err error) {
	_ = os.Unsetenv(job.HelperVariable)
	name, starts := strings.CutPrefix(value, starting)
	if !starts {
		return name, nil
	}
	command := rankbind(name, os.Environ(), os.Stdin, args)
	command.Dir = "/"
	if err := command.Start(); err != nil {
		return "", err
	}
	stat, _ := proc.Stat(command.Process.Pid)
	_, err = os.Stdout.WriteString(stat.String())
	return "", err
}

func rankbind(name string, env []string, stdin *os.File, args []string) *exec.Cmd {
	command := exec.Command("/proc/self/exe", args...)
	command.Args[0], command.Env = "rankbind-"+strings.TrimPrefix(name, starting), append(env, job.HelperVariable+"="+name)
	if stdin != nil {
		command.Stdin = stdin
	}
	return command
}

// Detach starts a command in a session of its own, so that it outlives a killed
// job, and with none of the rank's descriptors, whose holders a launcher waits for.
func Detach(command *exec.Cmd) error {
	for _, fd := range files.Cwd.Numbered("/proc/self/fd", "") {
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); fd > 2 && err == nil && flags&unix.FD_CLOEXEC == 0 {
			unix.CloseOnExec(fd)
			defer unix.FcntlInt(uintptr(fd), unix.F_SETFD, flags) //nolint:errcheck // it is open, since it was just read
		}
	}
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return command.Start()
}
