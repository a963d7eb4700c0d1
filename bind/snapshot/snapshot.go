// Package snapshot holds what a process found around it, as plain values.
// Package detect fills them in, and everything under bind decides from them.
package snapshot

import (
	"strconv"
	"strings"

	"rankbind/bind"
)

// A Snapshot is all that a binding depends on, but for the node and the options.
type Snapshot struct {
	Self      Process
	Ancestors []Process // the parent first, as far up as the launcher or as can be seen
	Cpuset    bind.Set  // the CPUs that the cgroup allows; empty where masks cannot be read
	Host      string
	Namespace string // its PID namespace
	Contained bool   // that is not the host's

	Cgroup   string  // the text of /proc/self/cgroup
	UnderMPS bool    // a daemon that this rankbind did not start will serve the program
	Quota    float64 // the CPUs' worth of time that the cgroups allow; 0 for no limit
	HostFile string  // the scheduler's list of the job's hosts
	TaskMap  string  // what 'flux job taskmap' printed
}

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

// A Stat is what /proc/PID/stat says.
type Stat struct {
	ID
	Name     string // at most 15 bytes of it
	State    byte
	Parent   int
	Group    int
	Session  int
	Terminal bool   // it has a controlling terminal
	Forked   bool   // it has not run a program of its own
	CPUTime  uint64 // clock ticks
	Size     uint64 // of its address space
}

// Stopped reports a process that a signal or a debugger has stopped.
func (s Stat) Stopped() bool { return s.State == 'T' || s.State == 't' }

// A Process is a Stat, with whatever else could be read.
type Process struct {
	Stat
	Env   Env // as it started; nil if that is hidden
	Args  []string
	Mask  bind.Set
	Shell bool // even one named after its script
}
