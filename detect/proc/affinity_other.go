//go:build !linux

package proc

import (
	"errors"

	"rankbind/bind"
)

var errLinuxOnly = errors.New("binding needs Linux; here only plan and topo work, with --topology")

// Affinity needs Linux.
func Affinity(int) (bind.Set, error) { return nil, errLinuxOnly }

// SetAffinity needs Linux.
func SetAffinity(bind.Set) error { return errLinuxOnly }
