// Package proc reads running processes from the real /proc.
package proc

import (
	"errors"
	"fmt"
	"iter"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"rankbind/bind/program"
	"rankbind/bind/snapshot"
	"rankbind/detect/files"
)

// Now returns the state of a process, and whether it still runs.
func Now(id snapshot.ID) (snapshot.Stat, bool) {
	if id.PID == 0 {
		return snapshot.Stat{}, false
	}
	p, err := Stat(id.PID)
	return p, err == nil && p.ID == id && p.State != 'Z' && p.State != 'X'
}

// Alive reports whether a process still runs.
func Alive(id snapshot.ID) bool {
	_, alive := Now(id)
	return alive
}

// Exists reports, at little cost, that some process has a pid.
func Exists(pid int) bool { return !errors.Is(unix.Kill(pid, 0), unix.ESRCH) }

// Self returns this process. Without a /proc of its own it has only a pid.
func Self() snapshot.Stat {
	p, err := read("/proc/self/stat")
	if err != nil || p.PID != os.Getpid() {
		return snapshot.Stat{ID: snapshot.ID{PID: os.Getpid()}}
	}
	return p
}

// Stat returns the process or thread with the given id.
func Stat(pid int) (snapshot.Stat, error) { return read(file(pid, "stat")) }

func file(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

func read(path string) (snapshot.Stat, error) {
	text, err := files.Cwd.Read(path)
	if err != nil {
		return snapshot.Stat{}, err
	}
	return parseStat(text)
}

const forkedFlag = 0x40 // PF_FORKNOEXEC

// parseStat allows for a name that holds spaces and brackets.
func parseStat(text string) (snapshot.Stat, error) {
	open, end := strings.IndexByte(text, '('), strings.LastIndexByte(text, ')')
	fields := strings.Fields(text[end+1:])
	if open < 0 || end < open || len(fields) < 21 {
		return snapshot.Stat{}, fmt.Errorf("%.40q is not a process's stat line", text)
	}
	number := func(text string) uint64 {
		n, _ := strconv.ParseUint(strings.TrimSpace(text), 10, 63)
		return n
	}
	return snapshot.Stat{
		ID:       snapshot.ID{PID: int(number(text[:open])), Start: number(fields[19])},
		Name:     text[open+1 : end],
		State:    fields[0][0],
		Parent:   int(number(fields[1])),
		Group:    int(number(fields[2])),
		Session:  int(number(fields[3])),
		Terminal: fields[4] != "0",
		Forked:   number(fields[6])&forkedFlag != 0,
		Size:     number(fields[20]),
		CPUTime:  number(fields[11]) + number(fields[12]),
	}, nil
}

// Ancestors yields the parent, its parent and so on, as far as they can be seen.
func Ancestors(p snapshot.Stat) iter.Seq[snapshot.Stat] {
	return func(yield func(snapshot.Stat) bool) {
		for at := p; at.Parent > 0; {
			parent, err := Stat(at.Parent)
			if err != nil || parent.Start > at.Start || !yield(parent) {
				return
			}
			at = parent
		}
	}
}

// Read returns all that can be read of another process.
func Read(stat snapshot.Stat) snapshot.Process {
	p := snapshot.Process{Stat: stat, Args: Args(stat.PID)}
	if entries, err := list(stat.PID, "environ"); err == nil {
		p.Env = snapshot.NewEnv(entries)
	}
	p.Mask, _ = Affinity(stat.PID)
	p.Shell = slices.Contains(program.Shells[:], path.Base(files.Cwd.Link(file(stat.PID, "exe"))))
	return p
}

// Args returns a process's command line.
func Args(pid int) []string {
	args, _ := list(pid, "cmdline")
	return args
}

func list(pid int, name string) ([]string, error) {
	text, err := files.Cwd.Read(file(pid, name))
	if text == "" {
		return nil, err
	}
	return strings.Split(strings.TrimSuffix(text, "\x00"), "\x00"), nil
}

// Namespace names this process's PID namespace.
func Namespace() string { return strings.Trim(files.Cwd.Link("/proc/self/ns/pid"), "pid:[]") }

// FirstNamespace is the name that the kernel gives the host's.
const FirstNamespace = "4026531836"
