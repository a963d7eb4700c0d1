// Package follow is the watcher that binds a program's own workers as they take their GPUs.
package follow

import (
	"os"
	"path/filepath"
	"strconv"
	"time"

	"rankbind/bind"
	"rankbind/bind/job"
	"rankbind/bind/observe"
	"rankbind/bind/snapshot"
	"rankbind/detect/driver"
	"rankbind/detect/node"
	"rankbind/detect/proc"
	"rankbind/launch"
	"rankbind/launch/helper"
)

// Watcher is the helper's name.
const Watcher = "follow"

const interval = 400 * time.Millisecond

// Start leaves a watcher for the program that this process is about to become, with its environment, if it has GPUs to choose from.
// cores is the run's -c. A number has sized the whole program, so its workers divide all that it has.
func Start(program snapshot.ID, env snapshot.Env, topology string, cores int) error {
	if len(job.BoundIn(env).GPUs) < 2 {
		return nil
	}
	if cores == 0 {
		cores = bind.SocketCores
	} else if cores > 0 {
		cores = bind.MaxCores
	}
	if absolute, err := filepath.Abs(topology); err == nil && topology != "" {
		topology = absolute
	}
	var entries []string
	for name, value := range env {
		entries = append(entries, name+"="+value)
	}
	_, err := helper.Start(Watcher, entries, nil, program.String(), topology, strconv.Itoa(cores))
	return err
}

// Watch is the watcher's main function. It has inherited the program's mask.
func Watch(env snapshot.Env, args []string) error {
	if len(args) != 3 {
		return os.ErrInvalid
	}
	program, _ := snapshot.ParseID(args[0])
	cpus, _ := proc.Affinity(0)
	cores, _ := strconv.Atoi(args[2])
	machine, err := node.Load(args[1], node.Needs{Handles: true, Mask: cpus})
	if err != nil {
		return err
	}
	divided, err := observe.NewSlices(machine, env, cpus, cores)
	drivers := driver.Of(machine, args[1])
	if err != nil || drivers.None() {
		return err
	}
	tree := &tree{program: program, record: env[job.BoundVariable], drivers: drivers, members: map[int]*member{}}
	settle := func() {
		for _, move := range divided.Moves(tree.processes()) {
			// Moving pages can take seconds, and the other workers should not wait for it.
			if moved, _ := launch.MoveThreads(move); moved > 0 {
				go movePages(machine, move)
			}
		}
	}
	for ; proc.Alive(program); time.Sleep(interval) {
		if tree.look() {
			settle()
		}
		if doubtful := tree.doubtful(); len(doubtful) > 0 {
			_ = drivers.Weigh(doubtful) // those that it cannot weigh stay where they are
			settle()
		}
	}
	return nil
}

// movePages leaves memory that the user has placed.
func movePages(machine *bind.Node, move observe.Move) {
	if _, policy := proc.Memory(move.Chief.Self.PID); !policy {
		_ = launch.MovePages(machine, move)
	}
}
