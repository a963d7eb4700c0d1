// Package meet is the protocol by which the ranks of a launch get their rows,
// beside each other and the user's other launches. Decide is all of it: a pure
// function from what is recorded, and who is alive, to the next step.
// docs/development.md states its rules.
package meet

import (
	"encoding/json"
	"hash/fnv"
	"strconv"

	"rankbind/bind"
	"rankbind/bind/limits"
	"rankbind/bind/snapshot"
)

// Millis are a length of time, or a moment.
type Millis int64

// A World is all that a decision can see. What is missing or damaged reads as the zero value.
type World interface {
	Now() Millis
	Process(snapshot.ID) (stat snapshot.Stat, alive bool)
	Gone(pid int) bool         // a quick look; false may still be wrong
	Encloses(snapshot.ID) bool // the visitor is that process, or runs inside it

	Launches() []Name
	Claim(Name) bind.Claim
	Head(Name) Head
	Seat(launch Name, rank int) Seat
	Post(launch Name, digest string) *limits.Post

	Lines() []string
	Span(line string) (first, next int) // the lowest ticket that may be held, and the next to give out
	Ticket(Place) *Ticket               // nil unless its owner still holds it
}

// A Name names a launch's record. A process that is alone has only a claim there.
type Name struct {
	Process snapshot.ID // the launcher, if one outlasts the ranks; or the process that is alone
	Job     string
	Alone   bool
}

// A Head is what an arrival needs to know of all its siblings.
type Head struct {
	Size int
	Once bool // as in job.Launch

	Came    int         // ranks that have ever posted
	Waiting int         // ranks that have posted for the meeting that is open
	Opener  snapshot.ID // the first of those
	Arrival Millis      // the last one's
	Silence Millis      // the longest that this meeting has gone without an arrival
	Ticket  Place       // the launch's in the queue

	Started bool // its ranks have had rows
	Void    bool // it holds only the rows that are in use
	Said    bool // who is missing
	Warned  string
}

// A Seat is what is recorded of one rank.
type Seat struct {
	Task   snapshot.ID
	Post   string      // the digest of its latest
	Poster snapshot.ID // waits for a row
	Since  Millis
	Hasty  bool // the poster waits for no sibling

	Waited Millis // in all
	Ran    bool   // it has had a row for a post of its own
	Missed bool   // a meeting went ahead without it

	Row  *Row // for its next command
	Uses []Use
}

// A Row is what a rank gets for a post.
type Row struct {
	Post string
	Off  bool // it is not held against other launches
	limits.Outcome
}

// A Use is a process, and the row that it has or the reason that it gets none.
type Use struct {
	Process snapshot.ID
	Row     *Row
	Refusal string
}

// A Place is a ticket's in the queue. Launches that could be waiting for each other stand in different lines.
type Place struct {
	Line   string
	Number int // from 1
}

// A Ticket says what a waiting launch needs.
type Ticket struct {
	Place
	Launch  Name
	Process snapshot.ID
	Group   int
	Started bool   // the launch has, and now needs more
	Inside  []Name // the launches that cannot end before it does

	Owner, For  string // for people
	Cores, GPUs int
	Pool        bind.Claim
}

// Digest is a short name for a text.
func Digest(text string) string {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(text))
	return strconv.FormatUint(hash.Sum64(), 36)
}

// DigestOf is the same for equal posts.
func DigestOf(post *limits.Post) string {
	text, _ := json.Marshal(post) // it has only plain values
	return Digest(string(text))
}

// processes returns those that keep the rank in being.
func (s Seat) processes() []snapshot.ID {
	ids := []snapshot.ID{s.Task, s.Poster}
	for _, use := range s.Uses {
		ids = append(ids, use.Process)
	}
	return ids
}
