//go:build !linux

package proc

import (
	"errors"

	"rankbind/bind"
)

// Affinity needs Linux.
func Affinity(int) (bind.Set, error) { return nil, errors.ErrUnsupported }

// Masks needs Linux.
func Masks() (own, cpuset bind.Set) { return nil, nil }
