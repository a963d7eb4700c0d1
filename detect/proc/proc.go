// Package proc reads running processes from the real /proc.
package proc

import (
	"fmt"
	"iter"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"rankbind/detect/files"
)

// An ID names a process for good: pids are reused, but not within a clock tick.
type ID struct {
	PID   int
	Start uint64
}

func (id ID) String() string { return strconv.Itoa(id.PID) + "." + strconv.FormatUint(id.Start, 10) }

// ParseID reads what String wrote.
func ParseID(text string) (ID, bool) {
	pid, start, _ := strings.Cut(text, ".")
	n, err1 := strconv.ParseUint(pid, 10, 31)
	ticks, err2 := strconv.ParseUint(start, 10, 64)
	return ID{int(n), ticks}, err1 == nil && err2 == nil
}

// Alive reports whether the process still runs.
func (id ID) Alive() bool {
	p, err := Stat(id.PID)
	return err == nil && p.ID == id && p.State != 'Z' && p.State != 'X'
}

// A Process is what /proc/PID/stat says.
type Process struct {
	ID
	Name     string // at most 15 bytes of it
	State    byte
	Parent   int
	Terminal bool   // it has a controlling terminal
	CPUTime  uint64 // clock ticks
}

// Self returns this process. Without a /proc of its own it has only a pid.
func Self() Process {
	p, err := read("/proc/self/stat")
	if err != nil || p.PID != os.Getpid() {
		return Process{ID: ID{PID: os.Getpid()}}
	}
	return p
}

// Stat returns the process or thread with the given id.
func Stat(pid int) (Process, error) { return read(file(pid, "stat")) }

func file(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

func read(path string) (Process, error) {
	text, err := files.Cwd.Read(path)
	if err != nil {
		return Process{}, err
	}
	return parseStat(text)
}

// parseStat allows for a name that holds spaces and brackets.
func parseStat(text string) (Process, error) {
	open, end := strings.IndexByte(text, '('), strings.LastIndexByte(text, ')')
	fields := strings.Fields(text[end+1:])
	if open < 0 || end < open || len(fields) < 20 {
		return Process{}, fmt.Errorf("%.40q is not a process's stat line", text)
	}
	number := func(text string) uint64 {
		n, _ := strconv.ParseUint(strings.TrimSpace(text), 10, 63)
		return n
	}
	return Process{
		ID:       ID{int(number(text[:open])), number(fields[19])},
		Name:     text[open+1 : end],
		State:    fields[0][0],
		Parent:   int(number(fields[1])),
		Terminal: fields[4] != "0",
		CPUTime:  number(fields[11]) + number(fields[12]),
	}, nil
}

// Ancestors yields the parent, its parent and so on, as far as they can be seen.
func (p Process) Ancestors() iter.Seq[Process] {
	return func(yield func(Process) bool) {
		for at := p; at.Parent > 0; {
			parent, err := Stat(at.Parent)
			if err != nil || parent.Start > at.Start || !yield(parent) {
				return
			}
			at = parent
		}
	}
}

// Env returns the environment that the process started with.
func (p Process) Env() (Env, error) {
	entries, err := p.list("environ")
	return NewEnv(entries), err
}

// Args returns the command line.
func (p Process) Args() []string {
	args, _ := p.list("cmdline")
	return args
}

func (p Process) list(name string) ([]string, error) {
	text, err := files.Cwd.Read(file(p.PID, name))
	if text == "" {
		return nil, err
	}
	return strings.Split(strings.TrimSuffix(text, "\x00"), "\x00"), nil
}

// IsShell reports whether the process is a shell, even one named after its script.
func (p Process) IsShell() bool {
	shells := []string{"sh", "bash", "dash", "zsh", "ksh", "ksh93", "csh", "tcsh", "fish", "busybox"}
	return slices.Contains(shells, path.Base(files.Cwd.Link(file(p.PID, "exe"))))
}

// Threads returns the process's threads.
func (p Process) Threads() []Process {
	var threads []Process
	for _, tid := range files.Cwd.Numbered(file(p.PID, "task"), "") {
		if thread, err := read(file(p.PID, "task/"+strconv.Itoa(tid)+"/stat")); err == nil {
			threads = append(threads, thread)
		}
	}
	return threads
}

// Mine returns the processes of this user.
func Mine() []Process {
	var mine []Process
	for _, pid := range files.Cwd.Numbered("/proc", "") {
		if owner(file(pid, "")) != os.Getuid() {
			continue
		}
		if p, err := Stat(pid); err == nil {
			mine = append(mine, p)
		}
	}
	return mine
}

func owner(path string) int {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return -1
	}
	return int(stat.Uid)
}
