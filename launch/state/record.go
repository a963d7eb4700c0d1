package state

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"rankbind/bind"
	"rankbind/bind/snapshot"
)

// A record is one launch's file. It names kernel CPUs and PCI addresses, which
// mean the same to every process; GPU indices do not.
type record struct {
	launcher snapshot.ID // zero if no process lasts as long as the launch
	holds    bool        // other launches keep off its rows
	late     bool        // its ranks have waited in vain once, and will not again

	commands map[int]*entry // each rank's latest
	reserved map[int]*entry // rows for ranks that have not come yet
}

// An entry is one line of a record. A later one replaces an earlier.
type entry struct {
	rank    int
	process snapshot.ID // zero in a reserved row
	round   int         // how many commands the rank ran before this one
	history []string    // digests of its last few commands, ending with this one
	ticket  int         // its place in the queue, if it keeps the launch's
	post    string      // a digest of the post that the row is for

	cpus string // empty until it has a row
	gpus []string
	body string // JSON: the whole post until it has a row, and then the whole outcome
}

const header = "rankbind-launch"

func newRecord(launcher snapshot.ID, holds bool) *record {
	return &record{launcher: launcher, holds: holds, commands: map[int]*entry{}, reserved: map[int]*entry{}}
}

func (e *entry) planned() bool { return e.cpus != "" }

// withRow returns the entry with what a row holds against other launches.
func (e entry) withRow(row bind.Rank, body string) *entry {
	e.cpus, e.gpus, e.body, e.ticket = row.CPUs.String(), nil, body, 0
	for _, key := range bind.Keys(row.GPUs) {
		e.gpus = append(e.gpus, strings.Join(strings.Fields(key), "")) // a MIG instance's is the user's text
	}
	return &e
}

func (r *record) add(e *entry) {
	if e.process.PID == 0 {
		r.reserved[e.rank] = e
		return
	}
	if r.commands[e.rank] = e; e.planned() {
		delete(r.reserved, e.rank)
	}
}

func (e *entry) String() string {
	return strings.Join([]string{strconv.Itoa(e.rank), e.process.String(), strconv.Itoa(e.round), strings.Join(e.history, " "),
		strconv.Itoa(e.ticket), e.post, e.cpus, strings.Join(e.gpus, " "), e.body, "end\n"}, "\t")
}

func (r *record) String() string {
	var text strings.Builder
	text.WriteString(strings.Join([]string{header, r.launcher.String(), strconv.FormatBool(r.holds), strconv.FormatBool(r.late)}, " ") + "\n")
	for _, entries := range []map[int]*entry{r.commands, r.reserved} {
		for _, rank := range slices.Sorted(maps.Keys(entries)) {
			text.WriteString(entries[rank].String())
		}
	}
	return text.String()
}

// parseRecord returns nil for what is no record. It skips a line that a full disk has cut short.
func parseRecord(text string) *record {
	first, rest, _ := strings.Cut(text, "\n")
	fields := strings.Fields(first)
	if len(fields) != 4 || fields[0] != header {
		return nil
	}
	launcher, _ := snapshot.ParseID(fields[1])
	r := newRecord(launcher, fields[2] == "true")
	r.late = fields[3] == "true"
	for line := range strings.Lines(rest) {
		if e := parseEntry(line); e != nil {
			r.add(e)
		}
	}
	return r
}

func parseEntry(line string) *entry {
	f := strings.Split(line, "\t")
	if len(f) != 10 || f[9] != "end\n" {
		return nil
	}
	rank, err := bind.RankCeiling.ID(f[0])
	process, valid := snapshot.ParseID(f[1])
	if err != nil || !valid {
		return nil
	}
	round, _ := strconv.Atoi(f[2])
	ticket, _ := strconv.Atoi(f[4])
	return &entry{rank, process, round, strings.Fields(f[3]), ticket, f[5], f[6], strings.Fields(f[7]), f[8]}
}
