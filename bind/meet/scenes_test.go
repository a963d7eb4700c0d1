package meet_test

import (
	"testing"

	"rankbind/bind/limits"
	"rankbind/bind/meet"
)

// These play the orders that chance finds too seldom.

func emptyNode(t *testing.T) *simulation {
	s := newSimulation(t, 0)
	s.launches, s.mode = nil, limits.Wait
	return s
}

func (s *simulation) plain(size int) *launch {
	l := s.addLaunch(nil, size)
	for l.byID {
		l = s.addLaunch(nil, size)
	}
	l.placed, l.lists = false, false
	return l
}

// ask starts a command for so many cores in each of some ranks, and lets everybody take their steps.
func (s *simulation) ask(cores int, ranks ...*rank) (started []*command) {
	for _, r := range ranks {
		r.script = []wish{{cores: cores}}
		s.start(r)
		started = append(started, s.commands[len(s.commands)-1])
	}
	s.settle()
	return started
}

func (s *simulation) settle() {
	for range 3 {
		for _, c := range s.commands {
			if s.awake(c) {
				s.decide(c)
			}
		}
	}
}

func end(commands []*command) {
	for _, c := range commands {
		c.dead = true
	}
}

func TestAStoppedWaiterIsPassed(t *testing.T) {
	s := emptyNode(t)
	s.ask(4, s.plain(1).ranks...)
	large, small := s.ask(8, s.plain(1).ranks...), s.ask(1, s.plain(1).ranks...)
	s.must(small[0].row == nil, "it passes a waiter that is awake")
	large[0].State, s.now = 'T', s.now+1000
	s.settle()
	s.must(small[0].row != nil, "it stays behind one that is stopped")
}

func TestALaunchThatHasStartedIsNotStarvedByNewOnes(t *testing.T) {
	s := emptyNode(t)
	s.ask(2, s.plain(1).ranks...)
	grows := s.plain(2)
	end(s.ask(1, grows.ranks...))
	s.must(s.ask(4, grows.ranks...)[0].row == nil, "it runs on held cores")
	s.must(s.ask(1, s.plain(1).ranks...)[0].row == nil, "a new launch takes what it waits for")
}

func TestARestartFreesTheRowsOfTheLaunchBefore(t *testing.T) {
	s := emptyNode(t)
	first, second := s.plain(2), s.plain(4)
	ran := s.ask(4, first.ranks[0])
	s.now += meet.Patience
	s.settle()
	end(ran)
	first.ranks[0].task.dead, second.launcher = true, first.launcher
	s.must(s.ask(2, second.ranks...)[0].row != nil, "it waits for its own launcher to end")
}

func TestAPlannerThatIsKilledLeavesNoRowsThatOverlap(t *testing.T) {
	for writes := range 6 {
		s := emptyNode(t)
		l := s.plain(2)
		end(append(s.ask(1, l.ranks[0]), s.ask(0, l.ranks[1])...))
		l.ranks[0].script, l.ranks[1].script, l.troubled = []wish{{cores: 4}}, []wish{{cores: 4}}, true
		s.start(l.ranks[0])
		s.settle()
		s.start(l.ranks[1])
		planner := s.commands[len(s.commands)-1]
		s.visitor = planner.process
		for _, write := range meet.Decide(planner.visitor, s.world).Writes[:writes+1] {
			s.apply(write)
		}
		planner.dead, s.now = true, s.now+meet.Patience
		s.settle()
		if again := s.ask(0, l.ranks[1])[0]; again.row != nil && s.commands[2].row != nil {
			s.must(len(again.row.CPUs.Intersect(s.commands[2].row.CPUs)) == 0, "after %d writes, the ranks share a core", writes+1)
		}
	}
}

func TestAnIdThatComesAgainIsANewLaunch(t *testing.T) {
	s := emptyNode(t)
	first, second := s.plain(2), s.plain(2)
	first.byID, second.byID, second.id = true, true, first.id
	end(s.ask(4, first.ranks...))
	first.ranks[0].task.dead, first.ranks[1].task.dead = true, true
	s.must(s.ask(4, second.ranks[0])[0].row == nil, "it takes the row of a launch that has ended")
}
