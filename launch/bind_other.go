//go:build !linux

package launch

import (
	"errors"

	"rankbind/bind"
)

func setMemory(bind.Memory, *bind.Node, bind.Set) error { return errors.ErrUnsupported }

// SetAffinity needs Linux.
func SetAffinity(int, bind.Set) error { return errors.ErrUnsupported }

func migrate(int, bind.Set, bind.Set, bool) error { return errors.ErrUnsupported }

// HasMemoryPolicy needs Linux.
func HasMemoryPolicy() bool { return false }
