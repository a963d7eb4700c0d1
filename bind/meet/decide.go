package meet

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"rankbind/bind"
	"rankbind/bind/job"
	"rankbind/bind/limits"
	"rankbind/bind/snapshot"
)

// A Visitor is one command of one rank, on its way to a row.
type Visitor struct {
	*limits.Setup
	Launch job.Launch
	Veto   func(warnings []string) error // why a plan with these would not be run, if it would not
	Held   Place                         // its ticket

	post       string
	own, alone Name // its launch's record, and its own if it has to be a launch by itself
}

// NewVisitor prepares a rank's visit.
func NewVisitor(setup *limits.Setup, launch job.Launch, veto func([]string) error) *Visitor {
	j := setup.Job
	// One process may pass through several rankbinds.
	v := &Visitor{Setup: setup, Launch: launch, Veto: veto, alone: Name{j.Self.ID, strconv.Itoa(len(j.Outer().Inside)), true}}
	if v.own = v.alone; setup.Size > 1 {
		// A dry run, and --soft, meet apart from a later run of the same ranks.
		kind := strconv.Itoa(int(setup.Purpose)) + strconv.FormatBool(setup.Options.Soft)
		v.post, v.own = DigestOf(setup.Post), Name{Process: launch.Process, Job: Digest(launch.Job + kind)}
	}
	return v
}

// Record names the record of the visitor's launch.
func (v *Visitor) Record() Name { return v.own }

// A Step is what to write, in order, and then one of three things to do: run, refuse or wait.
type Step struct {
	Writes []Write
	Ticket *Ticket // the one to hold from now on, if any
	Ring   bool    // wake those who wait for the launch's bell
	Say    string

	Run    *limits.Outcome
	Refuse error
	Wait   Wait
}

// A Write replaces one part of a record, or with no part removes the record.
type Write struct {
	Launch Name
	Claim  *bind.Claim
	Head   *Head
	Post   *limits.Post // the seat's, if it may be new to the record
	Seat   *Seat
	Rank   int
}

// A Wait ends at the first of these. The visitor then decides again.
type Wait struct {
	For       string // what holds it up, if that is another launch
	Bell      bool
	Tickets   []Place       // one is given up
	Processes []snapshot.ID // one ends
	Timeout   Millis
}

// Forever is the timeout that never comes.
const Forever Millis = -1

// ErrOrphan refuses a rank that would start with nothing to hold its launch together.
var ErrOrphan = errors.New("the launcher ended while this rank waited for its claim")

// A decision is one look at the world.
type decision struct {
	*Visitor
	Step
	world World
	self  snapshot.ID
}

// Decide returns the visitor's next step. Nothing else may be written between its look and that step's writes.
func Decide(v *Visitor, world World) Step {
	d := &decision{Visitor: v, world: world, self: v.Job.Self.ID}
	waits := v.Post.Claim == limits.Wait && v.Launch.Process.PID > 0
	switch {
	case waits && !d.alive(v.Launch.Process):
		d.Refuse = ErrOrphan
	case v.Size == 1:
		d.goAlone(v.Setup, false)
	default:
		d.arrive()
	}
	if waits {
		d.Wait.Processes = append(d.Wait.Processes, v.Launch.Process)
	}
	return d.Step
}

// Given returns the last step for a visitor that a sibling has planned for. It needs no lock.
func Given(v *Visitor, seat Seat) (step Step, given bool) {
	at := slices.IndexFunc(seat.Uses, func(use Use) bool { return use.Process == v.Job.Self.ID })
	switch {
	case at < 0:
		return step, false
	case seat.Uses[at].Refusal != "":
		return Step{Refuse: errors.New(seat.Uses[at].Refusal)}, true
	case v.takes(seat.Uses[at].Row):
		return Step{Run: &seat.Uses[at].Row.Outcome}, true
	}
	return step, false
}

// takes reports a row that is for this post. One that has left the rank's pool is not believed.
func (v *Visitor) takes(row *Row) bool {
	return row != nil && row.Post == v.post && len(row.Row.CPUs) > 0 && row.Row.CPUs.Within(v.Post.Pool.Union(v.Post.Step))
}

func (d *decision) alive(id snapshot.ID) bool {
	_, alive := d.world.Process(id)
	return alive
}

// seat reads a rank's, without the processes that have ended.
func (d *decision) seat(launch Name, rank int) Seat {
	seat := d.world.Seat(launch, rank)
	seat.Uses = slices.DeleteFunc(slices.Clone(seat.Uses), func(use Use) bool { return !d.alive(use.Process) })
	return seat
}

func (d *decision) writeHead(head Head) {
	d.Writes = append(d.Writes, Write{Launch: d.own, Head: &head})
}

func (d *decision) writeSeat(rank int, seat Seat) {
	d.Writes = append(d.Writes, Write{Launch: d.own, Rank: rank, Seat: &seat})
}

// goAlone plans a process as a launch by itself. A part is one command of a rank whose row is in use.
func (d *decision) goAlone(setup *limits.Setup, part bool) {
	others := d.survey(part)
	plan, err := setup.Plan(setup.Unmet(), claims(others)...)
	if d.Refuse = err; err != nil {
		return
	}
	claim := bind.ClaimOf(plan.Ranks...)
	if setup.Post.Claim == limits.Wait {
		ticket := d.ticket(d.alone, plan, claim, others)
		if part {
			// Its rank's row will come free, so it is never stuck.
			ticket.Line, ticket.Inside = Digest(fmt.Sprint(d.own, d.Rank)), nil
		}
		if d.vetoed(setup, setup.Unmet()) || d.queue(ticket, claim, others) {
			return
		}
	}
	out := plan.Outcome(0)
	claim.Owner = d.owner()
	d.Run, d.Writes = &out, append(d.Writes, Write{Launch: d.alone, Claim: &claim})
}

// vetoed spares a launch the queue if it would be refused at the end of it.
func (d *decision) vetoed(setup *limits.Setup, peers []limits.Peer) bool {
	if d.Veto != nil && d.Held.Number == 0 {
		if idle, err := setup.Plan(peers); err == nil {
			d.Refuse = d.Veto(idle.Warnings)
		}
	}
	return d.Refuse != nil
}

func (d *decision) owner() string {
	owner := d.Job.Self.Stat
	if starter := d.Job.Starter; starter != nil && starter.ID == d.Launch.Process {
		owner = starter.Stat
	}
	return owner.Name + " (pid " + strconv.Itoa(owner.PID) + ")"
}
