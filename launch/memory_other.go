//go:build !linux

package launch

import (
	"errors"

	"rankbind/bind"
)

// SetMemory needs Linux.
func SetMemory(string, *bind.Node, bind.Set) error { return errors.ErrUnsupported }
