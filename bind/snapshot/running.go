package snapshot

import (
	"slices"

	"rankbind/bind"
)

// A Running is a process as an observer sees it.
type Running struct {
	Snapshot
	Foreign bool // it is another user's
	Uses    []Use

	// These are read only for the processes that are audited.
	Threads []Thread
	Mounts  bool          // it has mounts of its own, and so perhaps other device files
	Pages   map[int]int64 // the bytes of its own memory on each NUMA node
	Policy  bool          // it has a memory policy
}

// A Thread is one of a running process's.
type Thread struct {
	ID   int
	Mask bind.Set
	Busy bool // it wants a CPU
}

// A Use is what a driver says of a process and one GPU that the process can see.
type Use struct {
	Handle string // as in bind.Device
	Works  bool   // it has a context or a queue there, or has run something
	Memory int64  // bytes; 0 if none or unknown
}

// Held returns the GPUs on which a process works or, failing those, has memory.
func Held(uses []Use) []Use {
	if working := bind.Filter(uses, func(u Use) bool { return u.Works }); len(working) > 0 {
		return working
	}
	return bind.Filter(uses, func(u Use) bool { return u.Memory > 0 })
}

// Used returns the GPUs that a process uses. A stray context on GPU 0 is common, so of
// several it takes those with at least half of its largest allocation, and none if that is unknown.
func Used(uses []Use) []Use {
	held := Held(uses)
	if len(held) < 2 {
		return held
	}
	most := slices.Max(bind.Mapped(held, func(u Use) int64 { return u.Memory }))
	return bind.Filter(held, func(u Use) bool { return u.Memory > 0 && u.Memory >= most/2 })
}
