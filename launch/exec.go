// Package launch makes every change to the running system: masks, memory policies, daemons and the exec.
package launch

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"rankbind/bind/snapshot"
	"rankbind/detect/proc"
)

// An ExecError is a program that could not be started.
type ExecError struct {
	Program string
	Err     error
}

func (e *ExecError) Error() string {
	if !e.NotFound() {
		return fmt.Sprintf("cannot run %q: %v", e.Program, e.Err)
	}
	if _, err := os.Stat(e.Program); err != nil {
		return fmt.Sprintf("%q was not found; check its name and PATH", e.Program)
	} else if !strings.Contains(e.Program, "/") {
		return fmt.Sprintf("%q was not found on PATH; write ./%s for the one here", e.Program, e.Program)
	}
	return fmt.Sprintf("cannot run %q: its interpreter was not found; check its #! line, and its line endings", e.Program)
}

// NotFound tells a missing program from one that may not run.
func (e *ExecError) NotFound() bool { return errors.Is(e.Err, unix.ENOENT) }

// Find searches for a program as execvp(3) does. exec.LookPath refuses "." in
// PATH, and has no default for it.
func Find(program string) (string, error) {
	dirs, set := os.LookupEnv("PATH")
	if !set {
		dirs = "/bin:/usr/bin"
	}
	var failure error = unix.ENOENT
	if strings.Contains(program, "/") {
		if failure = runnable(program); failure == nil {
			return program, nil
		}
	} else if program != "" {
		for dir := range strings.SplitSeq(dirs, ":") {
			if dir == "" {
				dir = "."
			}
			path := dir + "/" + program
			if err := runnable(path); err == nil {
				return path, nil
			} else if errors.Is(err, unix.EACCES) {
				failure = err
			}
		}
	}
	return "", &ExecError{program, failure}
}

func runnable(path string) error {
	var stat unix.Stat_t
	if err := unix.Stat(path, &stat); err != nil {
		return err
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return unix.EACCES
	}
	return unix.Access(path, unix.X_OK)
}

// Exec replaces this process with the program at path, and returns only if it
// cannot. It must run on the main thread: the mask, the memory policy and the
// parent-death signal are the thread's. unix.Exec, unlike the raw call, also
// restores the open-file limit that Go raised.
func Exec(path string, args []string, changes snapshot.Changes) error {
	env := environ(changes)
	KeepIgnoring()
	err := unix.Exec(path, args, env)
	if errors.Is(err, unix.ENOEXEC) {
		err = unix.Exec("/bin/sh", append([]string{"/bin/sh", path}, args[1:]...), env)
	}
	return &ExecError{path, err}
}

// environ returns this process's environment with the changes made. A changed
// key appears once, since getenv would find the older of two.
func environ(changes snapshot.Changes) []string {
	entries := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		key, _, _ := strings.Cut(entry, "=")
		_, changed := changes[key]
		return changed
	})
	for _, key := range slices.Sorted(maps.Keys(changes)) {
		if value := changes[key]; value != nil {
			entries = append(entries, key+"="+*value)
		}
	}
	return entries
}

// ParentsProgram is the program that this process's parent runs. The name that it was
// started by keeps a Python's virtual environment, which its real path would lose.
func ParentsProgram() string {
	if args := proc.Args(os.Getppid()); len(args) > 0 {
		if path, err := Find(args[0]); err == nil {
			return path
		}
	}
	return ""
}
