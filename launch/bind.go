package launch

import "rankbind/bind"

// Bind gives this thread a row's mask and memory policy. A policy that the
// kernel refuses costs only a warning.
func Bind(node *bind.Node, row bind.Rank) (warnings []string, err error) {
	if err := SetAffinity(0, row.CPUs); err != nil {
		return nil, err
	}
	if err := setMemory(row.Memory, node, row.NUMA); err != nil {
		warnings = []string{err.Error() + "; memory is not bound"}
	}
	return warnings, nil
}
