package meet

import (
	"fmt"
	"slices"

	"rankbind/bind"
	"rankbind/bind/limits"
	"rankbind/bind/snapshot"
)

// A meeting is all of a launch's seats, as the one rank that plans has read them.
type meeting struct {
	*decision
	head    Head
	seats   []Seat
	peers   []limits.Peer
	present bind.Set // the ranks whose posters are waiting
}

// plan gives a row to every rank that is waiting, unless the launch has to queue first.
func (d *decision) plan(head Head, mine Seat) {
	m := d.read(head, mine)
	if len(m.present) == 0 {
		// The other command of this rank has posted nothing that can be read.
		mine.Poster = snapshot.ID{}
		d.writeSeat(d.Rank, mine)
		return
	}
	if m.head.Ticket.Number == 0 { // time in the queue is no wait for siblings
		m.head.Silence = max(m.head.Silence, d.world.Now()-m.head.Arrival)
		m.sayWhoIsMissing()
	}
	mode, others := d.Claim(m.peers), d.survey(false)
	if mode == limits.Off {
		others = nil
	}
	plan, err := d.Plan(m.peers, claims(others)...)
	if d.Refuse = err; err == nil && mode == limits.Wait && !d.vetoed(d.Setup, m.peers) && m.queues(plan, others) {
		return
	}
	if d.Refuse != nil {
		m.refuse()
	} else {
		m.publish(plan, mode == limits.Off)
	}
	// If another command of this rank was the one that posted, this one looks again at once.
	step, _ := Given(d.Visitor, m.seats[d.Rank])
	d.Run, d.Refuse, d.Ring = step.Run, step.Refuse, true
}

func (d *decision) read(head Head, mine Seat) *meeting {
	m := &meeting{decision: d, head: head, seats: make([]Seat, d.Size), peers: make([]limits.Peer, d.Size)}
	posts, again := map[string]*limits.Post{"": nil, d.post: d.Post}, false
	for rank := range m.seats {
		if m.seats[rank] = mine; rank != d.Rank {
			m.seats[rank] = d.seat(d.own, rank)
		}
		seat := &m.seats[rank]
		if _, known := posts[seat.Post]; !known {
			posts[seat.Post] = d.world.Post(d.own, seat.Post)
		}
		if m.peers[rank].Post = posts[seat.Post]; m.peers[rank].Post != nil && d.alive(seat.Poster) {
			m.present, again = append(m.present, rank), again || seat.Ran
		}
		if head.Void {
			seat.Row = nil
		}
	}
	// A latecomer fits in beside the rows that its siblings have. After a change, it is only beside those in use.
	for rank, seat := range m.seats {
		held := seat.inUse()
		if absent := !m.present.Has(rank); absent && !again && seat.Ran && seat.Row != nil {
			held = append(held, seat.Row)
		} else {
			m.peers[rank].Stale = absent
		}
		m.peers[rank].Busy = together(held)
	}
	return m
}

func (s Seat) inUse() (rows []*Row) {
	for _, use := range s.Uses {
		if use.Row != nil && !slices.ContainsFunc(rows, use.Row.same) {
			rows = append(rows, use.Row)
		}
	}
	return rows
}

func (r *Row) same(other *Row) bool {
	return r.Post == other.Post && slices.Equal(r.Row.CPUs, other.Row.CPUs) && slices.Equal(bind.Keys(r.Row.GPUs), bind.Keys(other.Row.GPUs))
}

func together(rows []*Row) bind.Claim {
	return bind.ClaimOf(bind.Mapped(rows, func(row *Row) bind.Rank { return row.Row })...)
}

// sayWhoIsMissing speaks once, if this rank has waited in vain.
func (m *meeting) sayWhoIsMissing() {
	mine := m.seats[m.Rank]
	if m.head.Said || mine.Waited+m.world.Now()-m.head.Arrival < Patience {
		return
	}
	missing := slices.DeleteFunc(bind.Sequence(m.Size).Minus(m.present), func(rank int) bool { return !mine.Ran && m.seats[rank].Ran })
	if m.head.Said = len(missing) > 0; m.head.Said && mine.Ran {
		m.Say = fmt.Sprintf("%s did not also change options within 2s, so the others go ahead and leave a share free", bind.Named("rank", missing))
	} else if m.head.Said {
		m.Say = fmt.Sprintf("%s did not start rankbind within 2s, so the others go ahead and leave a share free", bind.Named("rank", missing))
	}
}

// renewed returns the ranks that get their rows from the plan. An absent rank
// keeps its own if that is in use, or if the plan leaves all such rows alone.
func (m *meeting) renewed(plan *limits.Plan) bind.Set {
	var fresh, idle bind.Set
	var strayed []bind.Claim
	for rank, seat := range m.seats {
		switch {
		case m.present.Has(rank) || seat.Row == nil || !seat.Ran:
			fresh = append(fresh, rank)
		case m.peers[rank].Stale && !slices.ContainsFunc(seat.inUse(), seat.Row.same):
			idle, strayed = append(idle, rank), append(strayed, bind.ClaimOf(seat.Row.Row).Minus(bind.ClaimOf(plan.Ranks[rank])))
		}
	}
	if len(idle) > 0 && bind.Together(strayed...).Overlaps(bind.ClaimOf(bind.Pick(plan.Ranks, fresh)...)) {
		return fresh.Union(idle)
	}
	return fresh
}

// queues reports that the launch must wait its turn. Meanwhile it holds only the rows that are in use.
func (m *meeting) queues(plan *limits.Plan, others []holder) bool {
	wanted := bind.ClaimOf(bind.Pick(plan.Ranks, m.renewed(plan))...)
	ticket := m.ticket(m.own, plan, wanted, others)
	if ticket.Started = m.head.Started; ticket.Started {
		ticket.Line = Digest(fmt.Sprint(m.own))
	}
	if !m.queue(ticket, wanted, others) || m.Refuse != nil {
		return false
	}
	if m.head.Ticket != ticket.Place {
		m.head.Ticket, m.head.Void, m.Ring = ticket.Place, true, true
		m.writeHead(m.head)
	}
	return true
}

// refuse gives every rank that is waiting the same reason.
func (m *meeting) refuse() {
	for _, rank := range m.present {
		m.seats[rank].Uses = append(m.seats[rank].Uses, Use{Process: m.seats[rank].Poster, Refusal: m.Refuse.Error()})
	}
	m.close()
}

// publish writes the rows. They are void until the last write, so a planner that is killed leaves none that overlap.
func (m *meeting) publish(plan *limits.Plan, off bool) {
	m.head.Started, m.head.Void = true, true
	m.writeHead(m.head)
	warned := Digest(fmt.Sprint(plan.Warnings))
	digests := map[*limits.Post]string{nil: "", m.Post: m.post}
	for _, rank := range m.renewed(plan) {
		seat, post := &m.seats[rank], plan.Posts[rank]
		if _, known := digests[post]; !known {
			digests[post] = DigestOf(post)
		}
		seat.Row = &Row{digests[post], off, plan.Outcome(rank)}
		if seat.Row.Speaks = false; m.present.Has(rank) {
			own := *seat.Row
			own.Speaks, m.head.Warned = m.head.Warned != warned, warned
			seat.Ran, seat.Uses = true, append(seat.Uses, Use{Process: seat.Poster, Row: &own})
		}
	}
	var held []*Row
	for rank, seat := range m.seats {
		m.seats[rank].Missed = m.peers[rank].Stale || seat.Missed && !m.present.Has(rank)
		others := slices.DeleteFunc(seat.inUse(), seat.Row.same)
		held = append(append(held, others...), seat.Row)
	}
	claim := together(slices.DeleteFunc(held, func(row *Row) bool { return row.Off }))
	claim.Owner = m.owner()
	m.Writes = append(m.Writes, Write{Launch: m.own, Claim: &claim})
	m.head.Void = false
	m.close()
}

// close ends the meeting, and charges each rank the longest silence that it sat through.
func (m *meeting) close() {
	m.head.Came, m.head.Waiting, m.head.Ticket = 0, 0, Place{}
	for rank := range m.seats {
		seat := &m.seats[rank]
		if m.present.Has(rank) {
			seat.Waited += min(m.head.Silence, m.world.Now()-seat.Since)
		}
		if seat.Post != "" {
			m.head.Came++
		}
		seat.Poster = snapshot.ID{}
		m.writeSeat(rank, *seat)
	}
	m.writeHead(m.head)
}
