// Package pcidb stands in for ghw's dependency of that name, through a replace
// line in go.mod. The real one can download pci.ids, so it links net/http, TLS
// and, where there is a C compiler, libc. Every rank would pay for loading those:
// enough to take a plain "go build" past twice a minimal exec.
package pcidb

// PCIDB is the only name that ghw's cpu and memory packages use.
type PCIDB struct{}
