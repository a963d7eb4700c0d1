package meet

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"rankbind/bind"
	"rankbind/bind/limits"
)

const (
	// A stopped waiter sends no event, so those behind it look now and then. The
	// nth looks every n glances, so that a long queue costs hardly more than a short one.
	glance Millis = 250
	// nearFront is the place at which a waiter wakes once more, to start looking often.
	nearFront = 8
)

// ticket says what a launch would wait for. One that runs inside others stands
// in a line of its own, since those in the main line may be waiting for it to end.
func (d *decision) ticket(launch Name, plan *limits.Plan, wanted bind.Claim, others []holder) *Ticket {
	t := &Ticket{Launch: launch, Process: d.self, Group: d.Job.Self.Group, Owner: d.owner(),
		For:   cmp.Or(bind.DescribeClaims(claims(others), d.GPUs.List.GPUs), "an earlier launch"),
		Cores: len(d.Node.CoresOf(wanted.CPUs)), GPUs: len(wanted.Distinct().GPUs)}
	var pools, lists []bind.Set
	for _, l := range slices.Compact(slices.Clone(plan.Request.Ranks)) {
		pools, lists = append(pools, l.CPUs), append(lists, l.GPUs)
	}
	if t.Pool.CPUs = d.wholeCores(bind.Claim{CPUs: bind.UnionOf(pools...)}).CPUs; t.GPUs > 0 {
		t.Pool.GPUs = bind.Keys(bind.Pick(plan.Request.GPUs, bind.UnionOf(lists...)))
	}
	for _, h := range others {
		if h.around {
			t.Inside = append(t.Inside, h.name)
			t.Line = Digest(fmt.Sprint(t.Inside))
		}
	}
	return t
}

func (d *decision) wholeCores(c bind.Claim) bind.Claim {
	c.CPUs = d.Node.WholeCores(c.CPUs)
	return c
}

// queue reports that a launch cannot have what it wants now, and sets its wait or its refusal.
func (d *decision) queue(me *Ticket, wanted bind.Claim, others []holder) bool {
	first, next := d.world.Span(me.Line)
	if me.Number = next; d.Held.Line == me.Line && d.Held.Number > 0 && d.holds(d.Held) {
		me.Number = d.Held.Number
	}
	held := bind.Together(claims(others)...)
	passes, after := !d.wholeCores(wanted).Overlaps(held), bind.Together(held, wanted)
	var ahead []*Ticket
	var earlier Ticket // the sum of their needs
	for t := range d.before(me, first) {
		if process, _ := d.world.Process(t.Process); process.Stopped() || !t.Pool.Overlaps(me.Pool) {
			continue
		}
		// A later launch passes if, of each kind that it takes, enough stays free for all those ahead of it.
		earlier.Cores, earlier.GPUs = earlier.Cores+t.Cores, earlier.GPUs+t.GPUs
		cores, gpus := d.free(t, after)
		passes = passes && (cores >= earlier.Cores || !t.Pool.Overlaps(bind.Claim{CPUs: wanted.CPUs})) &&
			(gpus >= earlier.GPUs || !t.Pool.Overlaps(bind.Claim{GPUs: wanted.GPUs}))
		if ahead = append(ahead, t); !passes && len(ahead) >= nearFront {
			break
		}
	}
	if passes {
		return false
	}
	if stuck := d.neverFree(me, others); stuck != nil {
		d.Refuse = fmt.Errorf("--claim wait would never end: it needs %s, which cannot end before this launch does; ask for what the outer launch has, or use --claim share",
			bind.DescribeClaims(stuck, d.GPUs.List.GPUs))
		return true
	}
	if d.Ticket, d.Wait = me, d.behind(ahead, me.Number-first); d.Held.Number == 0 {
		d.Say = cmp.Or(d.Say, "waiting for "+me.For)
	}
	for _, h := range others {
		if len(ahead) == 0 && h.against.Overlaps(me.Pool) {
			d.Wait.Processes = append(d.Wait.Processes, h.keepers...)
		}
	}
	d.Wait.For = me.For
	return true
}

func (d *decision) holds(place Place) bool {
	t := d.world.Ticket(place)
	return t != nil && t.Process == d.self
}

// before yields the tickets that come before one, nearest first. Every launch
// that has started comes before the main line, and none waits behind another.
func (d *decision) before(me *Ticket, first int) iter.Seq[*Ticket] {
	return func(yield func(*Ticket) bool) {
		for n := me.Number - 1; n >= first; n-- {
			if t := d.world.Ticket(Place{me.Line, n}); t != nil && !yield(t) {
				return
			}
		}
		if me.Line == "" {
			for _, t := range d.fronts() {
				if t.Started && !yield(t) {
					return
				}
			}
		}
	}
}

// fronts returns the first ticket of every line but the main one.
func (d *decision) fronts() (fronts []*Ticket) {
	for _, line := range d.world.Lines() {
		for t := range InLine(d.world, line) {
			if line != "" {
				fronts = append(fronts, t)
			}
			break
		}
	}
	return fronts
}

// InLine yields a line's tickets, first to last.
func InLine(world World, line string) iter.Seq[*Ticket] {
	return func(yield func(*Ticket) bool) {
		for n, next := world.Span(line); n < next; n++ {
			if t := world.Ticket(Place{line, n}); t != nil && !yield(t) {
				return
			}
		}
	}
}

// behind is the wait behind some tickets, at most so far from the front.
func (d *decision) behind(ahead []*Ticket, distance int) Wait {
	switch n := len(ahead); {
	case n == 0:
		return Wait{Timeout: glance}
	case n < nearFront:
		return Wait{Tickets: []Place{ahead[0].Place}, Timeout: Millis(n) * glance}
	}
	// One Ctrl-Z can stop a whole process group, so the first behind one keeps looking.
	if group := ahead[0].Group; group != d.Job.Self.Group && !slices.ContainsFunc(ahead, func(t *Ticket) bool { return t.Group != group }) {
		distance = 0
	}
	return Wait{Tickets: []Place{ahead[0].Place, ahead[nearFront-1].Place}, Timeout: Millis(max(distance, nearFront)) * glance}
}

// free counts the cores and the GPUs of a ticket's pool that are not held.
func (d *decision) free(t *Ticket, held bind.Claim) (cores, gpus int) {
	left := t.Pool.Minus(d.wholeCores(held))
	return len(d.Node.CoresOf(left.CPUs)), len(left.GPUs)
}

func (d *decision) fits(t *Ticket, held []bind.Claim) bool {
	cores, gpus := d.free(t, bind.Together(held...))
	return cores >= t.Cores && gpus >= t.GPUs
}

// neverFree returns the claims that would keep a launch waiting for good: their
// holders are around it, or each have a waiter inside that needs what those have.
func (d *decision) neverFree(me *Ticket, others []holder) []bind.Claim {
	if len(me.Inside) == 0 {
		return nil // nothing waits for it
	}
	fronts := slices.DeleteFunc(d.fronts(), func(t *Ticket) bool { return t.Line == me.Line })
	for stuck := others; ; {
		blocked := func(h holder) bool {
			return h.around || slices.ContainsFunc(fronts, func(t *Ticket) bool {
				var held []bind.Claim
				for _, other := range stuck {
					if !slices.Contains(t.Inside, other.name) {
						held = append(held, other.claim)
					}
				}
				return slices.Contains(t.Inside, h.name) && !d.fits(t, held)
			})
		}
		still := bind.Filter(stuck, blocked)
		if d.fits(me, claims(still)) {
			return nil
		} else if len(still) == len(stuck) {
			return claims(still)
		}
		stuck = still
	}
}
