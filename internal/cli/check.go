package cli

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"rankbind/bind"
	"rankbind/bind/job"
	"rankbind/bind/observe"
	"rankbind/detect"
	"rankbind/detect/driver"
	"rankbind/detect/node"
	"rankbind/detect/proc"
	"rankbind/internal/render"
	"rankbind/launch"
)

func (s *session) check() error {
	pids, err := parsePIDs(s.operands)
	if err != nil {
		return err
	}
	observer := detect.Gather(s.env)
	if j, _ := job.Identify(observer, job.NoOverride); j.Rank > 0 && len(pids) == 0 {
		return nil // rank 0 reports for the node
	}
	machine, err := s.loadToShow(node.Needs{Adapters: true, Handles: true}, observer.Cpuset)
	if err != nil {
		return err
	}
	survey := detect.Survey{Observer: observer, Drivers: driver.Of(machine, s.Topology), PIDs: pids, All: s.all, NUMA: len(machine.NUMA) > 1}
	look := func() (*observe.Observation, error) {
		families, unread, err := survey.Families()
		seen := observe.Observe(machine, families, observer)
		seen.Unchecked = append(seen.Unchecked, unread...)
		return seen, err
	}
	seen, err := look()
	var moved []render.Moved
	if err == nil && s.fix && len(seen.Findings) > 0 {
		if moved, err = s.move(machine, seen); err == nil {
			survey.PIDs = bind.Filter(pids, proc.Exists)
			if len(survey.PIDs) > 0 || len(pids) == 0 {
				seen, err = look()
			}
		}
	}
	if err != nil {
		return err
	}
	if s.format == "json" {
		render.AuditJSON(&s.out, seen, moved)
	} else {
		render.Audit(&s.out, seen, moved)
	}
	if len(seen.Findings) > 0 {
		return errFindings
	}
	return nil
}

func parsePIDs(operands []string) (bind.Set, error) {
	var pids []int
	for _, text := range strings.FieldsFunc(strings.Join(operands, " "), func(c rune) bool { return c == ',' || c <= ' ' }) {
		pid, err := strconv.ParseUint(text, 10, 31)
		if err != nil {
			return nil, fmt.Errorf("%.40q is not a process id", text)
		}
		pids = append(pids, int(pid))
	}
	return bind.NewSet(pids...), nil
}

// move is --fix. Every thread goes before any page, since pages are slow.
func (s *session) move(machine *bind.Node, seen *observe.Observation) (moved []render.Moved, err error) {
	moves, err := seen.Moves(s.Exclude)
	for _, move := range moves {
		threads, failure := launch.MoveThreads(move)
		moved = append(moved, render.Moved{Move: move, Threads: threads, Err: failure})
	}
	for i, move := range moves {
		if move.Memory && moved[i].Err == nil {
			moved[i].Err = launch.MovePages(machine, move)
		}
	}
	return slices.DeleteFunc(moved, func(m render.Moved) bool { return m.Threads == 0 && !m.Memory && m.Err == nil }), err
}
