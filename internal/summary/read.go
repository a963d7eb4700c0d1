// Package summary picks the ranks' records out of a job's output, and folds the nodes that have the same map.
package summary

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"rankbind/bind"
	"rankbind/bind/job"
	"rankbind/internal/render"
)

// A Summary is what some output has said. Its zero value is ready to read.
type Summary struct {
	launches []*launch
	byName   map[launchName]*launch
	repeats  map[seat]int
	rows     map[row]*row
	skipped  int
}

// A launchName tells launches apart. Where the launcher has no name for them, a rank that reports again is in the next.
type launchName struct {
	job, launch  string
	size, repeat int
}

type seat struct {
	launch launchName
	host   string
	rank   int
}

type launch struct {
	launchName
	nodes map[string]*node
	world []int
}

type node struct {
	size int
	rows map[int]*row // by local rank
}

// A row is what a rank was given, as text. Equal ones are one.
type row struct{ cpus, gpus, addresses, positions, nics, memory string }

// longestLine is far above a record. A longer line is read in parts.
const longestLine = 128 << 10

// Read takes in some output, with any prefix on its lines.
func (s *Summary) Read(from io.Reader) error {
	lines := bufio.NewScanner(transform.NewReader(from, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(make([]byte, 2*longestLine), 0)
	lines.Split(func(data []byte, ended bool) (int, []byte, error) {
		if n, line, _ := bufio.ScanLines(data, ended); n > 0 || len(data) < longestLine {
			return n, line, nil
		}
		end := bytes.LastIndex(data, start)
		if end <= 0 {
			end = len(data) - len(start)
		}
		return end, data[:end], nil
	})
	for lines.Scan() {
		s.readLine(lines.Bytes())
	}
	return lines.Err()
}

// A record begins with the one, and has the other near its end.
var start, late = []byte(`{"rank":`), []byte(`"local_size":`)

// readLine decodes only what has a record's own key, since the program may print much JSON too.
func (s *Summary) readLine(line []byte) {
	if bytes.IndexByte(line, '"') < 0 {
		return
	}
	const mostTries = 32
	for tries := 0; bytes.Contains(line, late) && tries < mostTries; tries++ {
		at := bytes.Index(line, []byte(`{"`))
		if at < 0 {
			break
		}
		var record struct {
			render.Record
			Env struct{} `json:"env"`
		}
		record.WorldRank = -1
		decoder := json.NewDecoder(bytes.NewReader(line[at:]))
		if decoder.Decode(&record) == nil && s.add(&record.Record) {
			line, tries = line[at+int(decoder.InputOffset()):], 0
			continue
		}
		if bytes.HasPrefix(line[at:], start) && bytes.Contains(line[at+1:], start) {
			s.skipped++ // the next one may be whole
		}
		line = line[at+1:]
	}
	at := bytes.Index(line, start)
	if bytes.Contains(line, late) || at >= 0 && (bytes.Contains(line, []byte(`"cpus":`)) || !bytes.Contains(line[at:], []byte("}"))) {
		s.skipped++
	}
}

// add reports whether a record makes sense.
func (s *Summary) add(r *render.Record) bool {
	cpus, err := bind.CPUCeiling.Set(r.CPUs)
	if err != nil || len(cpus) == 0 || r.Host == "" || r.Rank.Rank < 0 || r.Rank.Rank >= r.LocalSize || r.LocalSize > bind.RankCeiling.Max ||
		max(r.WorldRank, r.WorldSize) > job.WorldCeiling.Max {
		return false
	}
	if s.byName == nil {
		s.byName, s.repeats, s.rows = map[launchName]*launch{}, map[seat]int{}, map[row]*row{}
	}
	name := launchName{job: r.Job, launch: r.Launch, size: r.WorldSize}
	at := seat{name, r.Host, r.Rank.Rank}
	name.repeat = s.repeats[at]
	s.repeats[at]++
	l := s.byName[name]
	if l == nil {
		l = &launch{launchName: name, nodes: map[string]*node{}}
		s.byName[name], s.launches = l, append(s.launches, l)
	}
	if l.nodes[r.Host] == nil {
		l.nodes[r.Host] = &node{rows: map[int]*row{}}
	}
	own, n := newRow(r, cpus), l.nodes[r.Host]
	if s.rows[own] == nil {
		s.rows[own] = &own
	}
	n.size, n.rows[r.Rank.Rank] = max(n.size, r.LocalSize), s.rows[own]
	if r.WorldRank >= 0 {
		l.world = append(l.world, r.WorldRank)
	}
	return true
}

func newRow(r *render.Record, cpus bind.Set) row {
	join := func(word func(render.GPU) string) string { return strings.Join(bind.Mapped(r.GPUs, word), ",") }
	own := row{cpus: cpus.String(),
		gpus:      join(func(g render.GPU) string { return cmp.Or(g.Tile, strconv.Itoa(g.Index)) }),
		addresses: join(func(g render.GPU) string { return g.PCI }),
		positions: join(func(g render.GPU) string { return strconv.Itoa(*cmp.Or(g.Position, &g.Index)) }),
		nics:      strings.Join(bind.Mapped(r.NICs, func(n render.NIC) string { return n.Name }), ",")}
	if len(r.Memory.NUMA) > 0 {
		own.memory = fmt.Sprint(r.Memory.Policy, " ", bind.NewSet(r.Memory.NUMA...))
	}
	return own
}
