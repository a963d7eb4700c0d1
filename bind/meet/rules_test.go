package meet_test

import (
	"errors"
	"reflect"
	"slices"
	"strings"

	"rankbind/bind"
	"rankbind/bind/limits"
	"rankbind/bind/meet"
)

// These check the rules of docs/development.md, by their numbers there.

func (c *command) forSiblings() bool { return c.wait != nil && c.wait.Bell && c.wait.For == "" }

// repeats reports a command with the post of the last one that had its rank's row.
func (c *command) repeats() bool {
	return c.rank.last != nil && reflect.DeepEqual(c.rank.last.visitor.Post, c.visitor.Post)
}

func (s *simulation) siblingsOf(c *command, is func(*command) bool) bool {
	return slices.ContainsFunc(s.commands, func(other *command) bool { return other != c && !other.dead && other.rank == c.rank && is(other) })
}

// checkStep looks at a step before it is carried out.
func (s *simulation) checkStep(c *command, before meet.Head, step meet.Step) {
	r, own, read := c.rank, c.visitor.Record(), s.seatsRead
	wrote := func(is func(meet.Write) bool) bool { return slices.ContainsFunc(step.Writes, is) }
	plans := wrote(func(w meet.Write) bool { return w.Claim != nil && w.Launch == own })
	c.part = r.launcher != nil && wrote(func(w meet.Write) bool { return w.Claim != nil && w.Launch.Alone })
	waits, beside := step.Run == nil && step.Refuse == nil, s.siblingsOf(c, func(*command) bool { return true })
	if c.forSiblings() && (!step.Wait.Bell || step.Wait.For != "") && !beside {
		r.waited += max(0, s.now-r.lastPost)
	}
	if wrote(func(w meet.Write) bool { return w.Post != nil && (w.Seat.Poster == c.ID) }) {
		r.lastPost = s.now
	}
	r.posted = true
	if strings.Contains(step.Say, "within 2s") {
		r.said++
	}

	if plans && r.launcher != nil && !r.started && !r.troubled {
		missing := slices.ContainsFunc(r.ranks, func(r *rank) bool { return !r.posted })
		s.must(!missing || r.said == 1, "rule 1: the launch did not meet, and did not say so")
		s.checkFirstPlan(c, step)
	}
	if c.wait == nil && c.repeats() && !beside && !r.troubled && s.Seat(own, r.number).Post == meet.DigestOf(c.visitor.Post) && r.launcher != nil {
		s.must(!waits || step.Wait.For != "" || before.Ticket.Number > 0, "rule 4: the same command waits for its siblings")
		s.must(r.last.changes != r.changes || before.Void || !waits && reflect.DeepEqual(step.Run.Row, *r.last.row), "rule 4: the same command has another row")
	}
	s.must(r.said <= 1 || r.troubled || r.byID, "rule 5: who is missing is said twice")
	s.must(r.waited <= meet.Patience || r.troubled, "rule 5: the rank has waited %d ms", r.waited)

	for _, at := range step.Wait.Tickets {
		ahead := s.Ticket(at)
		s.must(!before.Started || r.launcher == nil || ahead.Launch == own || ahead.Launch.Alone && at.Line != "", "rule 7: a launch that has started waits behind %+v", ahead)
	}
	if r.launcher != nil && !r.byID && r.launcher.dead && s.mode == limits.Wait {
		s.must(step.Refuse != nil, "a waiter outlives its launcher")
	}
	if step.Refuse != nil && strings.Contains(step.Refuse.Error(), "never end") {
		s.must(r.task.parent != nil && r.launcher == nil, "rule 7: a wait that could end is refused")
	} else if step.Refuse != nil && !errors.Is(step.Refuse, meet.ErrOrphan) {
		s.must(r.placed || r.lists, "it is refused: %v", step.Refuse)
	}
	if plans && s.mode == limits.Wait && (r.launcher == nil && r.task.parent == nil || r.launcher != nil && !before.Started) {
		s.checkPassing(c, step)
	}
	if r.launcher != nil && !r.byID && !c.part && step.Ticket == nil && !step.Ring && !r.started {
		s.must(read <= 2, "rule 8: an arrival has read %d seats", read)
	}
	if plans {
		s.must(read <= 2*len(r.ranks)+1, "rule 8: the planner has read %d seats", read)
		r.started, r.changes = true, r.changes+1
	}
}

// checkFirstPlan is rule 6: on an idle node, any rank would have made this plan from the posts.
func (s *simulation) checkFirstPlan(c *command, step meet.Step) {
	peers, rows := make([]limits.Peer, len(c.rank.ranks)), map[int]bind.Rank{}
	var lowest *command
	for _, w := range step.Writes {
		for _, other := range s.commands {
			if w.Seat != nil && len(w.Seat.Uses) > 0 && w.Seat.Uses[0].Process == other.ID {
				if peers[w.Rank].Post, rows[w.Rank] = other.visitor.Post, w.Seat.Row.Row; lowest == nil {
					lowest = other
				}
			}
		}
	}
	if len(meet.Held(c.visitor.Job, s.world)) > 0 {
		return
	}
	plan, err := lowest.visitor.Plan(peers)
	for rank, row := range rows {
		s.must(err == nil && reflect.DeepEqual(plan.Ranks[rank], row), "rule 6: rank %d has another row than the lowest rank would give it", rank)
	}
}

// checkPassing is the queue's order: a launch that passes another takes nothing which that one lacks.
func (s *simulation) checkPassing(c *command, step meet.Step) {
	taken := *step.Writes[slices.IndexFunc(step.Writes, func(w meet.Write) bool { return w.Claim != nil })].Claim
	held := bind.Together(append(meet.Held(c.visitor.Job, s.world), taken)...)
	for t := range meet.InLine(s.world, "") {
		if t.Process == c.ID {
			break
		}
		if left := t.Pool.Minus(held); !s.processes[t.Process].Stopped() {
			s.must(len(left.CPUs) >= t.Cores || len(t.Pool.CPUs.Intersect(taken.CPUs)) == 0, "it takes cores that %+v waits for", t)
			s.must(len(left.GPUs) >= t.GPUs || !slices.ContainsFunc(taken.GPUs, t.Pool.HasGPU), "it takes GPUs that %+v waits for", t)
		}
	}
}

// checkRow looks at a command as it starts: rules 2, 3 and 7.
func (s *simulation) checkRow(c *command) {
	r, mine := c.rank, bind.ClaimOf(*c.row)
	s.must(c.row.CPUs.Within(c.visitor.Job.Self.Mask), "it has left its mask")
	if !c.part {
		r.last, c.changes = c, r.changes
	}
	for _, other := range s.commands {
		if other == c || other.dead || other.row == nil || c.inside(other.ID) || !mine.Overlaps(bind.ClaimOf(*other.row)) {
			continue
		}
		if other.rank.launch != r.launch || r.launcher == nil || c.part || other.part {
			s.must(s.mode != limits.Wait, "rule 7: it runs beside %v, on %s/%s", other, other.row.CPUs, bind.Labels(other.row.GPUs))
		} else if other.rank != r && len(c.row.CPUs.Intersect(other.row.CPUs)) > 0 {
			s.must(c.visitor.Job.Self.Mask.Within(s.heldBy(r.launch)), "rule 2: it shares a core with %v, while another is free", other)
		}
	}
}

func (s *simulation) heldBy(l *launch) (cpus bind.Set) {
	for _, c := range s.commands {
		if c.rank.launch == l {
			cpus = cpus.Union(s.Claim(c.visitor.Record()).CPUs)
		}
	}
	return cpus
}

// checkWaiters is rule 3, and that nobody sleeps through the end of its launcher.
func (s *simulation) checkWaiters() {
	s.visitor = &process{}
	for _, c := range s.commands {
		r := c.rank
		if r.launcher == nil {
			continue
		}
		if !c.dead && c.row == nil && !c.Stopped() && !r.byID && r.launcher.dead && s.mode == limits.Wait {
			s.must(s.awake(c), "%v sleeps on without its launcher", c)
		}
		if c == r.last && !r.over() && !r.launcher.dead && !r.byID && c.changes == r.changes && !s.Head(c.visitor.Record()).Void {
			held := bind.Together(meet.Held(c.visitor.Job, s.world)...)
			s.must(c.row.CPUs.Within(held.CPUs), "rule 3: the row of %v is not held", c)
		}
	}
}
