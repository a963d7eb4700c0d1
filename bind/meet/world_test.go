package meet_test

import (
	"cmp"
	"maps"
	"slices"

	"rankbind/bind"
	"rankbind/bind/limits"
	"rankbind/bind/meet"
	"rankbind/bind/snapshot"
)

// A world is the state directory and the process table, in memory.
type world struct {
	now       meet.Millis
	processes map[snapshot.ID]*process
	records   map[meet.Name]*record
	tickets   map[meet.Place]*meet.Ticket
	next      map[string]int

	visitor   *process
	seatsRead int // of the launch called watched
	watched   meet.Name
}

type process struct {
	snapshot.Stat
	parent *process
	dead   bool
}

type record struct {
	claim bind.Claim
	head  meet.Head
	seats map[int]meet.Seat
	posts map[string]*limits.Post
	rung  int
}

func newWorld() *world {
	return &world{processes: map[snapshot.ID]*process{}, records: map[meet.Name]*record{}, tickets: map[meet.Place]*meet.Ticket{}, next: map[string]int{}}
}

func (w *world) spawn(name string, parent *process) *process {
	p := &process{Stat: snapshot.Stat{ID: snapshot.ID{PID: 10 + len(w.processes), Start: 1}, Name: name, State: 'S'}, parent: parent}
	if w.processes[p.ID] = p; parent != nil {
		p.Parent = parent.PID
	}
	return p
}

func (w *world) record(name meet.Name) *record { return cmp.Or(w.records[name], &record{}) }

func (w *world) apply(write meet.Write) {
	if w.records[write.Launch] == nil {
		w.records[write.Launch] = &record{seats: map[int]meet.Seat{}, posts: map[string]*limits.Post{}}
	}
	switch r := w.records[write.Launch]; {
	case write.Claim != nil:
		r.claim = *write.Claim
	case write.Head != nil:
		r.head = *write.Head
	case write.Seat != nil:
		if r.seats[write.Rank] = *write.Seat; write.Post != nil {
			r.posts[meet.DigestOf(write.Post)] = write.Post
		}
	default:
		delete(w.records, write.Launch)
	}
}

func (w *world) Now() meet.Millis  { return w.now }
func (w *world) Gone(pid int) bool { return w.processes[snapshot.ID{PID: pid, Start: 1}].dead }

func (w *world) Process(id snapshot.ID) (snapshot.Stat, bool) {
	p := cmp.Or(w.processes[id], &process{dead: true})
	return p.Stat, !p.dead
}

func (w *world) Encloses(id snapshot.ID) bool { return w.visitor.inside(id) }

func (p *process) inside(id snapshot.ID) bool { return p != nil && (p.ID == id || p.parent.inside(id)) }

func (w *world) Launches() []meet.Name {
	return slices.SortedFunc(maps.Keys(w.records), func(a, b meet.Name) int { return cmp.Or(a.Process.PID-b.Process.PID, cmp.Compare(a.Job, b.Job)) })
}

func (w *world) Claim(name meet.Name) bind.Claim                 { return w.record(name).claim }
func (w *world) Head(name meet.Name) meet.Head                   { return w.record(name).head }
func (w *world) Post(name meet.Name, digest string) *limits.Post { return w.record(name).posts[digest] }

func (w *world) Seat(name meet.Name, rank int) meet.Seat {
	if name == w.watched {
		w.seatsRead++
	}
	return w.record(name).seats[rank]
}

func (w *world) Lines() []string                    { return slices.Sorted(maps.Keys(w.next)) }
func (w *world) Span(line string) (first, next int) { return 1, w.next[line] + 1 }

func (w *world) Ticket(at meet.Place) *meet.Ticket {
	if t := w.tickets[at]; t != nil && !w.processes[t.Process].dead {
		return t
	}
	return nil
}
