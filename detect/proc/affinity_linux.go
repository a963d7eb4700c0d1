package proc

import (
	"fmt"
	"math/bits"
	"runtime"

	"golang.org/x/sys/unix"

	"rankbind/bind"
)

// Affinity returns the CPUs that a thread may run on. Thread 0 is the caller.
func Affinity(tid int) (bind.Set, error) {
	cpus, _, err := affinity(tid)
	return cpus, err
}

func affinity(tid int) (cpus bind.Set, mask unix.CPUSetDynamic, err error) {
	mask = unix.NewCPUSet(bind.CPUCeiling.Max)
	if err := unix.SchedGetaffinityDynamic(tid, mask); err != nil {
		return nil, nil, fmt.Errorf("sched_getaffinity: %w", err)
	}
	for i, word := range mask {
		for w := uint64(word); w != 0; w &= w - 1 {
			cpus = append(cpus, i*bits.UintSize+bits.TrailingZeros64(w))
		}
	}
	return cpus, mask, nil
}

// Masks returns the caller's CPUs, and those that its cgroup allows. It asks for
// every CPU and reads back what the kernel granted, which holds for both cgroup
// versions and in containers, then puts the mask back.
func Masks() (own, cpuset bind.Set) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	own, before, err := affinity(0)
	every := unix.NewCPUSet(bind.CPUCeiling.Max)
	if every.Fill(); err != nil || unix.SchedSetaffinityDynamic(0, every) != nil {
		return own, own
	}
	if cpuset, _ = Affinity(0); len(cpuset) != len(own) {
		_ = unix.SchedSetaffinityDynamic(0, before)
	}
	return own, cpuset
}
