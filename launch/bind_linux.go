package launch

import (
	"fmt"
	"math/bits"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"rankbind/bind"
)

// SetAffinity binds a thread. Thread 0 is the caller, which must be locked to its goroutine.
func SetAffinity(tid int, cpus bind.Set) error {
	mask := unix.NewCPUSet(bind.CPUCeiling.Max)
	for _, cpu := range cpus {
		mask.Set(cpu)
	}
	if err := unix.SchedSetaffinityDynamic(tid, mask); err != nil {
		return fmt.Errorf("sched_setaffinity to CPUs %s: %w", cpus, err)
	}
	return nil
}

// A nodeMask has a bit for each NUMA node.
type nodeMask [1024 / bits.UintSize]uint

// maxNode is the size that the kernel wants for a nodeMask: bits, plus one.
// unix.SetMemPolicyDynamic passes bytes, which drops the higher nodes.
const maxNode = 1024 + 1

func (m *nodeMask) has(id int) bool { return m[id/bits.UintSize]>>(id%bits.UintSize)&1 == 1 }

// setMemory gives the calling thread a policy. With none, it only lifts an
// inherited one that was made for other cores than those on the given NUMA nodes.
func setMemory(memory bind.Memory, node *bind.Node, numa bind.Set) error {
	switch memory.Policy {
	case "bind":
		return setPolicy(unix.MPOL_BIND, memory.NUMA)
	case "interleave":
		return setPolicy(unix.MPOL_INTERLEAVE, memory.NUMA)
	case "preferred":
		// Kernels before 5.15 can prefer only one node, and take the first.
		if len(memory.NUMA) > 1 && setPolicy(unix.MPOL_PREFERRED_MANY, memory.NUMA) == nil {
			return nil
		}
		return setPolicy(unix.MPOL_PREFERRED, memory.NUMA)
	}
	if len(node.NUMA) > 1 && inheritedPolicyExcludes(node, numa) {
		return setPolicy(unix.MPOL_DEFAULT, nil)
	}
	return nil
}

// inheritedPolicyExcludes lets be a policy over nodes without cores, such as
// HBM: that one was chosen for the memory, and follows no binding.
func inheritedPolicyExcludes(node *bind.Node, numa bind.Set) bool {
	var mask nodeMask
	if _, _, errno := unix.Syscall6(unix.SYS_GET_MEMPOLICY, 0, uintptr(unsafe.Pointer(&mask)), maxNode, 0, 0, 0); errno != 0 {
		return false
	}
	hasCores := slices.ContainsFunc(node.Cores, func(c bind.Core) bool { return c.NUMA != bind.NoNUMA && mask.has(c.NUMA) })
	return hasCores && slices.ContainsFunc(numa, func(id int) bool { return !mask.has(id) })
}

// HasMemoryPolicy reports that the calling thread has one.
func HasMemoryPolicy() bool {
	var mode int32
	_, _, errno := unix.Syscall6(unix.SYS_GET_MEMPOLICY, uintptr(unsafe.Pointer(&mode)), 0, 0, 0, 0, 0)
	return errno == 0 && mode != unix.MPOL_DEFAULT && mode != unix.MPOL_LOCAL
}

func maskOf(numa bind.Set) (mask nodeMask) {
	for _, id := range numa {
		mask[id/bits.UintSize] |= 1 << (id % bits.UintSize)
	}
	return mask
}

func setPolicy(mode int, numa bind.Set) error {
	mask := maskOf(numa)
	if _, _, errno := unix.Syscall(unix.SYS_SET_MEMPOLICY, uintptr(mode), uintptr(unsafe.Pointer(&mask)), maxNode); errno != 0 {
		return fmt.Errorf("set_mempolicy over %s: %w", bind.Named("NUMA node", numa), errno)
	}
	return nil
}

// migrate moves a process's own pages. With CAP_SYS_NICE the kernel also moves those that it shares, even
// libraries', which stalls their other users; so that is given up unless shared pages are wanted.
func migrate(pid int, from, to bind.Set, shared bool) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	header, held := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, [2]unix.CapUserData{}
	if !shared && unix.Capget(&header, &held[0]) == nil {
		less := held
		less[0].Effective &^= 1 << unix.CAP_SYS_NICE
		_ = unix.Capset(&header, &less[0])
		defer unix.Capset(&header, &held[0]) //nolint:errcheck // it is still permitted
	}
	old, fresh := maskOf(from), maskOf(to)
	if _, _, errno := unix.Syscall6(unix.SYS_MIGRATE_PAGES, uintptr(pid), maxNode, uintptr(unsafe.Pointer(&old)), uintptr(unsafe.Pointer(&fresh)), 0, 0); errno != 0 {
		return fmt.Errorf("migrate_pages to %s: %w", bind.Named("NUMA node", to), errno)
	}
	return nil
}
