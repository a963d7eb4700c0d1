package tell

import (
	"cmp"
	"maps"

	"rankbind/bind/snapshot"
)

// torchrun starts each worker as "$PYTHON_EXEC -u SCRIPT", so rankbind names
// itself there. That can hold no options, so they travel as variables.
const (
	pythonExec = "PYTHON_EXEC"
	// userPython marks that, and keeps the user's own PYTHON_EXEC if there was one.
	userPython = "RANKBIND_PYTHON"
)

// ThroughPythonExec returns the changes by which torchrun starts its workers
// through the rankbind at self, with the given options. restore is AsWorker's.
func ThroughPythonExec(self string, env snapshot.Env, restore, options snapshot.Changes) snapshot.Changes {
	changes := snapshot.Changes{}
	maps.Copy(changes, restore)
	changes.Set(userPython, cmp.Or(env[userPython], env.With(restore)[pythonExec]))
	if changes.Set(pythonExec, self); *changes[userPython] == self {
		changes.Set(userPython, "")
	}
	maps.Copy(changes, options)
	return changes
}

// AsWorker returns the command line of a worker that was started through
// PYTHON_EXEC, and the changes that put that variable back; otherwise args as they are.
func AsWorker(args []string, env snapshot.Env, parentsPython func() string) ([]string, snapshot.Changes) {
	if !env.Has(userPython) || len(args) == 0 || args[0] != "-u" {
		return args, nil
	}
	restore, python := snapshot.Changes{userPython: nil, pythonExec: nil}, env[userPython]
	if python != "" {
		restore.Set(pythonExec, python)
	} else {
		python = cmp.Or(parentsPython(), "python3")
	}
	return append([]string{"--", python}, args...), restore
}
