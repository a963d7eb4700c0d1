package state

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"rankbind/bind"
	"rankbind/bind/limits"
	"rankbind/bind/meet"
	"rankbind/bind/snapshot"
	"rankbind/detect/proc"
)

// A process that is alone has a file, which is its claim. Any other launch has a
// folder with these, a file for each rank, and one for each different post.
const (
	claimFile  = "/claim"
	headFile   = "/head"
	bellFile   = "/bell"
	postPrefix = "/post-"

	aloneSuffix = "-alone"
)

func (s *Store) path(name meet.Name) string {
	if name.Alone {
		name.Job += aloneSuffix
	}
	return s.prefix + name.Process.String() + "-" + name.Job
}

// Now is a time that only runs forwards.
func (s *Store) Now() meet.Millis {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now)
	return meet.Millis(now.Nano() / 1e6)
}

// Process looks at a process.
func (s *Store) Process(id snapshot.ID) (snapshot.Stat, bool) {
	if id == s.job.Self.ID {
		return s.job.Self.Stat, true
	}
	return proc.Now(id)
}

// Gone reports that no process has the pid.
func (s *Store) Gone(pid int) bool { return !proc.Exists(pid) }

// Encloses reports whether this process is the given one, or was started by it.
// A task that srun starts is no descendant of srun, but has its variable.
func (s *Store) Encloses(id snapshot.ID) bool {
	if s.ancestors == nil {
		s.ancestors = append(s.job.Outer().Inside, s.job.Self.ID)
		for ancestor := range proc.Ancestors(s.job.Self.Stat) {
			s.ancestors = append(s.ancestors, ancestor.ID)
		}
	}
	return slices.Contains(s.ancestors, id)
}

// Launches lists the records.
func (s *Store) Launches() (names []meet.Name) {
	for _, entry := range s.entries("") {
		process, job, _ := strings.Cut(entry, "-")
		if id, valid := snapshot.ParseID(process); valid {
			job, alone := strings.CutSuffix(job, aloneSuffix)
			names = append(names, meet.Name{Process: id, Job: job, Alone: alone})
		}
	}
	return names
}

func (s *Store) claimPath(name meet.Name) string {
	if name.Alone {
		return s.path(name)
	}
	return s.path(name) + claimFile
}

// Claim reads a launch's. It is not JSON, whose first use would cost a lone launch a tenth of its time.
func (s *Store) Claim(name meet.Name) bind.Claim {
	fields := strings.Split(s.read(s.claimPath(name)), "\x00")
	if len(fields) != 4 {
		return bind.Claim{}
	}
	cpus, _ := bind.CPUCeiling.Set(fields[1])
	keys := func(list string) []string { return strings.FieldsFunc(list, func(c rune) bool { return c == ',' }) }
	return bind.Claim{Owner: fields[0], CPUs: cpus, GPUs: keys(fields[2]), Leads: keys(fields[3])}
}

func claimText(c *bind.Claim) string {
	return strings.Join([]string{c.Owner, c.CPUs.String(), strings.Join(c.GPUs, ","), strings.Join(c.Leads, ",")}, "\x00")
}

// Head reads a launch's.
func (s *Store) Head(name meet.Name) meet.Head { return load[meet.Head](s, s.path(name)+headFile) }

// Seat reads a rank's.
func (s *Store) Seat(name meet.Name, rank int) meet.Seat {
	return load[meet.Seat](s, s.path(name)+"/"+strconv.Itoa(rank))
}

// Post reads one that a rank has made.
func (s *Store) Post(name meet.Name, digest string) *limits.Post {
	return load[*limits.Post](s, s.path(name)+postPrefix+digest)
}

func load[T any](s *Store, path string) (value T) {
	if text := s.read(path); text != "" {
		_ = json.Unmarshal([]byte(text), &value) // read has checked that it is whole
	}
	return value
}

func (s *Store) save(path string, value any) error {
	text, _ := json.Marshal(value) // only plain values are saved
	return s.write(path, string(text))
}

// apply makes one of a step's writes.
func (s *Store) apply(w meet.Write) error {
	path := s.path(w.Launch)
	switch {
	case w.Claim != nil:
		return s.write(s.claimPath(w.Launch), claimText(w.Claim))
	case w.Head != nil:
		return s.save(path+headFile, w.Head)
	case w.Seat == nil:
		return s.remove(path)
	}
	if post := path + postPrefix + w.Seat.Post; w.Post != nil && s.read(post) == "" {
		if err := s.save(post, w.Post); err != nil {
			return err
		}
	}
	return s.save(path+"/"+strconv.Itoa(w.Rank), w.Seat)
}
