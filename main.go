// Rankbind gives each rank of an MPI job its own GPU and the cores next to it.
//
//	mpiexec -n 4 rankbind ./app
package main

import (
	"os"
	"runtime"

	"rankbind/internal/cli"
)

// A mask and a memory policy belong to one thread, and exec keeps those of the
// thread that calls it. Only a lock taken in init holds main to the first one.
func init() { runtime.LockOSThread() }

func main() { os.Exit(cli.Main(os.Args[1:], os.Stdout, os.Stderr)) }
