package meet

import (
	"slices"

	"rankbind/bind"
	"rankbind/bind/job"
	"rankbind/bind/limits"
	"rankbind/bind/snapshot"
)

// A holder is another launch that has not ended.
type holder struct {
	name    Name
	claim   bind.Claim
	against bind.Claim    // the claim, less the share of the rank that the visitor runs inside
	around  bool          // there is such a rank
	keepers []snapshot.ID // it holds no less until one of these ends
}

// Held returns what the user's launches hold against a process.
func Held(j *job.Job, world World) []bind.Claim {
	d := &decision{Visitor: &Visitor{Setup: &limits.Setup{Facts: limits.Facts{Job: j}}}, world: world}
	return claims(d.survey(false))
}

func claims(holders []holder) (all []bind.Claim) {
	for _, h := range holders {
		if len(h.against.CPUs)+len(h.against.GPUs) > 0 {
			all = append(all, h.against)
		}
	}
	return all
}

// survey lists the other launches, and removes the records of those that have
// ended. For a part, the rank's own launch is another.
func (d *decision) survey(part bool) (holders []holder) {
	for _, name := range d.world.Launches() {
		var h holder
		lives := true
		switch {
		case name == d.alone || name == d.own && !part:
		case name.Alone:
			if lives = d.alive(name.Process); lives {
				h = holder{name: name, claim: d.world.Claim(name), around: d.world.Encloses(name.Process), keepers: []snapshot.ID{name.Process}}
			}
			if !h.around {
				h.against = h.claim
			}
		default:
			h, lives = d.holder(name)
		}
		if !lives {
			d.Writes = append(d.Writes, Write{Launch: name})
		} else if len(h.claim.CPUs) > 0 {
			holders = append(holders, h)
		}
	}
	return holders
}

// holder reads a launch of several ranks. It holds all its rows while its
// launcher lives and may start a rank, and the rows that are in use in any case.
func (d *decision) holder(name Name) (h holder, lives bool) {
	h = holder{name: name, claim: d.world.Claim(name)}
	if len(h.claim.CPUs) == 0 && name.Process.PID > 0 && !d.world.Gone(name.Process.PID) {
		return h, true // it is in the queue, or makes no claims
	}
	head, launcher := d.world.Head(name), d.alive(name.Process)
	if launcher {
		h.keepers = append(h.keepers, name.Process)
	}
	// A launcher that starts the visitor has moved on from an earlier launch whose ranks are all gone.
	if expects := launcher && (!head.Once || head.Came < head.Size) && name.Process != d.Launch.Process; !expects {
		witness := d.witness(name, head)
		if h.keepers = append(h.keepers, witness); witness.PID == 0 {
			return h, false
		}
	}
	whole := !head.Void && (launcher || name.Process.PID == 0)
	mayEnclose := name != d.own && (name.Process.PID == 0 || !launcher || d.world.Encloses(name.Process) || len(d.Job.Outer().Inside) > 0)
	var inUse, around []*Row
	for rank := 0; rank < head.Size && (!whole || mayEnclose); rank++ {
		seat := d.seat(name, rank)
		rows := slices.DeleteFunc(seat.inUse(), func(row *Row) bool { return row.Off })
		if inUse = append(inUse, rows...); !whole && len(rows) > 0 {
			h.keepers = append(h.keepers, seat.Uses[0].Process)
		}
		if mayEnclose && slices.ContainsFunc(seat.processes(), d.world.Encloses) {
			if h.around, around = true, append(around, rows...); seat.Row != nil {
				around = append(around, seat.Row)
			}
		}
	}
	if owner := h.claim.Owner; !whole {
		h.claim = together(inUse)
		h.claim.Owner = owner
	}
	h.against = h.claim.Minus(together(around))
	return h, true
}

// witness returns a live process of one of the launch's ranks; zero if there is none.
func (d *decision) witness(name Name, head Head) snapshot.ID {
	if d.alive(head.Opener) {
		return head.Opener
	}
	for rank := range head.Size {
		ids := d.world.Seat(name, rank).processes()
		if at := slices.IndexFunc(ids, d.alive); at >= 0 {
			return ids[at]
		}
	}
	return snapshot.ID{}
}
