package proc

import (
	"fmt"
	"math/bits"

	"golang.org/x/sys/unix"

	"rankbind/bind"
)

// Affinity returns the CPUs that a thread may run on. Thread 0 is the caller.
func Affinity(tid int) (bind.Set, error) {
	mask := unix.NewCPUSet(bind.CPUCeiling.Max)
	if err := unix.SchedGetaffinityDynamic(tid, mask); err != nil {
		return nil, fmt.Errorf("sched_getaffinity: %w", err)
	}
	var cpus bind.Set
	for i, word := range mask {
		for w := uint64(word); w != 0; w &= w - 1 {
			cpus = append(cpus, i*bits.UintSize+bits.TrailingZeros64(w))
		}
	}
	return cpus, nil
}

// SetAffinity binds the calling thread, which must be locked to its goroutine.
// With no CPUs named it asks for all of them.
func SetAffinity(cpus bind.Set) error {
	mask := unix.NewCPUSet(bind.CPUCeiling.Max)
	if len(cpus) == 0 {
		mask.Fill()
	}
	for _, cpu := range cpus {
		mask.Set(cpu)
	}
	if err := unix.SchedSetaffinityDynamic(0, mask); err != nil {
		return fmt.Errorf("sched_setaffinity to CPUs %s: %w", cpus, err)
	}
	return nil
}
