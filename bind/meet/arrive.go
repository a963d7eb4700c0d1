package meet

import (
	"rankbind/bind/limits"
	"rankbind/bind/snapshot"
)

// Patience is how long a rank waits for its siblings, over the whole launch.
const Patience Millis = 2000

// arrive is the step of a rank that has siblings. Unless it is the one to plan, it reads only the head and its own seat.
func (d *decision) arrive() {
	head, seat := d.world.Head(d.own), d.seat(d.own, d.Rank)
	if step, given := Given(d.Visitor, seat); given {
		d.Step = step
		return
	}
	// An id may come again, so a launch that has no launcher lasts only as long as its ranks.
	if head.Size > 0 && d.own.Process.PID == 0 && seat.Task != d.Job.Task() && d.witness(d.own, head).PID == 0 {
		d.Writes = []Write{{Launch: d.own}}
		return
	}
	head.Size, head.Once = d.Size, d.Launch.Once
	behind := seat.Poster != d.self && d.alive(seat.Poster)
	switch {
	case seat.Poster == d.self:
	case head.Started && (behind || len(seat.Uses) > 0) && d.Options.AsksForPart(d.Job) && d.Post.Claim != limits.Off:
		d.goAlone(d.Solo(), true)
		for _, use := range seat.Uses {
			d.Wait.Processes = append(d.Wait.Processes, use.Process)
		}
		return
	case !head.Void && d.takes(seat.Row):
		d.reuse(head, seat, behind)
		return
	case !behind:
		d.enter(&head, &seat)
	}
	if !d.follows(head) && !d.awaitsSiblings(head, seat) {
		d.plan(head, seat)
	}
}

// reuse takes the row that is kept for this post.
func (d *decision) reuse(head Head, seat Seat, behind bool) {
	if seat.Post == "" {
		head.Came++
		d.writeHead(head)
		d.Ring = head.Came == head.Size && head.Waiting > 0
	}
	if !behind {
		seat.Missed, seat.Post = seat.Missed && seat.Post == d.post, d.post
	}
	seat.Task, seat.Ran, seat.Uses = d.Job.Task(), true, append(seat.Uses, Use{Process: d.self, Row: seat.Row})
	d.Run, d.Writes = &seat.Row.Outcome, append(d.Writes, Write{Launch: d.own, Rank: d.Rank, Seat: &seat, Post: d.Post})
}

// enter posts this command, which opens a meeting or joins one.
func (d *decision) enter(head *Head, seat *Seat) {
	now := d.world.Now()
	if head.Waiting == 0 {
		head.Silence, head.Opener = 0, d.self
		d.survey(false) // tidying now spares the last to come, for whom all will be waiting
	} else if head.Ticket.Number == 0 {
		head.Silence = max(head.Silence, now-head.Arrival)
	}
	if head.Arrival = now; seat.Poster.PID == 0 {
		head.Waiting++
	}
	if seat.Post == "" {
		head.Came++
	}
	seat.Hasty = seat.Post == d.post || seat.Missed && seat.Ran
	seat.Task, seat.Post, seat.Poster, seat.Since = d.Job.Task(), d.post, d.self, now
	posted := *seat
	d.Writes = append(d.Writes, Write{Launch: d.own, Rank: d.Rank, Seat: &posted, Post: d.Post})
	d.writeHead(*head)
}

// follows waits with the sibling that keeps the launch's place in the queue, if one does.
func (d *decision) follows(head Head) bool {
	if head.Ticket == d.Held || head.Ticket.Number == 0 {
		return false
	}
	ticket := d.world.Ticket(head.Ticket)
	if ticket == nil || ticket.Launch != d.own {
		return false
	}
	d.Wait = Wait{For: ticket.For, Bell: true, Tickets: []Place{head.Ticket}, Timeout: Forever}
	return true
}

// awaitsSiblings waits for the ranks that have never come or, if this command
// changes the rank's post, for all the others to change theirs.
func (d *decision) awaitsSiblings(head Head, seat Seat) bool {
	left := head.Arrival + Patience - seat.Waited - d.world.Now()
	if left <= 0 || seat.Hasty || head.Ticket.Number > 0 || head.Waiting >= head.Size || !seat.Ran && head.Came >= head.Size {
		return false
	}
	var watched []snapshot.ID
	// Whoever opened a later meeting watches the absent ranks, since those that have ended will not come.
	if seat.Ran && head.Once && head.Came >= head.Size && head.Opener == d.self {
		for rank := 0; rank < head.Size && watched == nil; rank++ {
			if other := d.world.Seat(d.own, rank); rank != d.Rank && other.Poster.PID == 0 && d.alive(other.Task) {
				watched = []snapshot.ID{other.Task}
			}
		}
		if watched == nil {
			return false
		}
	}
	d.Wait = Wait{Bell: true, Processes: watched, Timeout: left}
	return true
}
