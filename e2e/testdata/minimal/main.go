// Minimal is the least that a binding wrapper in Go can do: set a mask and exec.
package main

import (
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

func init() { runtime.LockOSThread() }

func main() {
	var mask unix.CPUSet
	if unix.SchedGetaffinity(0, &mask) == nil && unix.SchedSetaffinity(0, &mask) == nil {
		_ = unix.Exec(os.Args[1], os.Args[1:], os.Environ())
	}
	os.Exit(1)
}
