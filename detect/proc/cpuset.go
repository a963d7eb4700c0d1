package proc

import (
	"runtime"

	"rankbind/bind"
)

// Cpuset returns the CPUs that this process's cgroup allows. It asks for every
// CPU and reads back what the kernel granted, which holds for both cgroup
// versions and in containers, then puts the mask back.
func Cpuset() (bind.Set, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	own, err := Affinity(0)
	if err != nil {
		return nil, err
	}
	if err := SetAffinity(nil); err != nil {
		return nil, err
	}
	all, err := Affinity(0)
	if err != nil {
		return nil, err
	}
	return all, SetAffinity(own)
}
