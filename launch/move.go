package launch

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"rankbind/bind"
	"rankbind/bind/observe"
	"rankbind/bind/snapshot"
	"rankbind/detect/proc"
)

// mine returns the members of a family that are this user's, and still the same processes.
func mine(move observe.Move) []*snapshot.Running {
	return bind.Filter(move.Members, func(p *snapshot.Running) bool { return proc.IsMine(p.Self.PID) && proc.Alive(p.Self.ID) })
}

// MoveThreads binds a running family, and counts the threads that it moved. Those that are pinned
// inside the CPUs stay as they are, unless they have all that the chief had.
// A thread may start with the old mask meanwhile, so it looks again until it finds none.
func MoveThreads(move observe.Move) (moved int, err error) {
	const mostLooks = 10
	for _, p := range mine(move) {
		done := map[int]bool{}
		for look, before := 0, -1; look < mostLooks && len(done) > before; look++ {
			before = len(done)
			for _, thread := range proc.Threads(p.Self.PID) {
				widens := len(thread.Mask) < len(move.To.CPUs) && len(move.From) > 0 && move.From.Within(thread.Mask)
				if done[thread.ID] || thread.Mask.Within(move.To.CPUs) && !widens {
					continue
				}
				done[thread.ID] = true
				if failure := SetAffinity(thread.ID, move.To.CPUs); failure == nil {
					moved++
				} else if !errors.Is(failure, unix.ESRCH) {
					err = failure
				}
			}
		}
	}
	return moved, err
}

// MovePages brings a running family's memory to its cores, as far as the kernel can.
func MovePages(node *bind.Node, move observe.Move) (err error) {
	far := observe.FarNodes(node, move.To.NUMA)
	if len(far) == 0 {
		return nil
	}
	// A worker shares most of its memory with the data loaders that it has forked.
	forks := slices.ContainsFunc(move.Members, func(p *snapshot.Running) bool { return p.Self.Forked && p.Self.Parent == move.Chief.Self.PID })
	for _, p := range mine(move) {
		if failure := migrate(p.Self.PID, far, move.To.NUMA, forks && p == move.Chief); failure != nil && proc.Alive(p.Self.ID) {
			err = failure
		}
	}
	return err
}
