package detect

import (
	"fmt"
	"slices"
	"time"

	"rankbind/bind"
	"rankbind/bind/observe"
	"rankbind/bind/snapshot"
	"rankbind/detect/driver"
	"rankbind/detect/proc"
)

// A Survey says which running processes to look at.
type Survey struct {
	Observer *snapshot.Snapshot
	Drivers  *driver.Drivers
	PIDs     bind.Set // only these and their descendants; none for every rank and worker
	All      bool     // other users' too
	NUMA     bool     // the node has several NUMA nodes
}

// Families finds the ranks and workers, and says what could not be read.
func (s Survey) Families() (families []*observe.Family, unread []string, err error) {
	stats, err := s.list()
	if err != nil {
		return nil, nil, err
	}
	known := map[snapshot.ID]snapshot.Process{}
	read := func(stat snapshot.Stat) snapshot.Process {
		if _, done := known[stat.ID]; !done {
			known[stat.ID] = proc.Read(stat)
		}
		return known[stat.ID]
	}
	var processes []*snapshot.Running
	ours, hidden := slices.Collect(proc.Ancestors(s.Observer.Self.Stat)), 0
	for _, stat := range stats {
		p := &snapshot.Running{Foreign: !proc.IsMine(stat.PID), Uses: s.Drivers.Uses(stat.PID)}
		p.Self = read(stat)
		p.Ancestors = ancestors(p.Self, read)
		switch named := s.PIDs.Has(stat.PID); {
		case p.Self.Env == nil && named:
			return nil, nil, fmt.Errorf("cannot read the environment of pid %d; name a process of your own", stat.PID)
		case p.Self.Env == nil && p.Foreign:
			hidden++
		}
		if len(s.PIDs) > 0 || len(p.Uses) > 0 || !slices.ContainsFunc(ours, func(above snapshot.Stat) bool { return above.ID == stat.ID }) {
			processes = append(processes, p)
		}
	}
	if hidden > 0 {
		unread = append(unread, "The kernel hides "+bind.Count(hidden, "program")+" of other users; run as root to check those.")
	}
	families = observe.Families(processes, s.PIDs, s.Observer)
	chiefs := bind.Mapped(families, func(f *observe.Family) *snapshot.Running { return f.Chief })
	if err := s.Drivers.Weigh(bind.Filter(chiefs, s.Drivers.InDoubt)); err != nil {
		unread = append(unread, err.Error()+".")
	}
	if s.Drivers.Blind != "" {
		unread = append(unread, s.Drivers.Blind)
	}
	s.examine(families)
	return families, unread, nil
}

// list leaves out this process, the kernel's threads and whatever has ended.
func (s Survey) list() (stats []snapshot.Stat, err error) {
	children := map[int][]snapshot.Stat{}
	for _, pid := range proc.PIDs() {
		if !s.All && !s.PIDs.Has(pid) && !proc.IsMine(pid) {
			continue
		}
		if stat, err := proc.Stat(pid); err != nil || stat.Size == 0 || pid == s.Observer.Self.PID {
			continue
		} else if len(s.PIDs) == 0 || s.PIDs.Has(pid) {
			stats = append(stats, stat)
		} else {
			children[stat.Parent] = append(children[stat.Parent], stat)
		}
	}
	if missing := s.PIDs.Minus(bind.Mapped(stats, func(stat snapshot.Stat) int { return stat.PID })); len(missing) > 0 {
		return nil, fmt.Errorf("no process has pid %d", missing[0])
	}
	for i := 0; i < len(stats); i++ {
		stats = append(stats, children[stats[i].PID]...)
	}
	return stats, nil
}

// examine reads the families' threads and memory. A thread is busy if it wants
// a CPU at each of a few looks, so that a passing burst does not count.
func (s Survey) examine(families []*observe.Family) {
	type candidate struct {
		pid    int
		thread *snapshot.Thread
	}
	var busy []candidate
	for _, family := range families {
		s.describe(family.Chief)
		for _, p := range family.Members {
			p.Threads = proc.Threads(p.Self.PID)
			for i := range p.Threads {
				busy = append(busy, candidate{p.Self.PID, &p.Threads[i]})
			}
		}
		// A script's command may have ended meanwhile.
		if stat, alive := proc.Now(family.Chief.Self.ID); !family.Worker && (!alive || stat.Size == 0) {
			family.Chief = family.First
			s.describe(family.Chief)
		}
	}
	for look := 0; look < 4 && len(busy) > 0; look++ {
		time.Sleep(time.Duration(min(look, 1)) * 2 * time.Millisecond)
		busy = bind.Filter(busy, func(c candidate) bool { return proc.ThreadState(c.pid, c.thread.ID) == 'R' })
	}
	for _, c := range busy {
		c.thread.Busy = true
	}
}

// describe reads what only a family's chief needs.
func (s Survey) describe(chief *snapshot.Running) {
	pid := chief.Self.PID
	chief.Mounts = proc.OwnMounts(pid)
	if chief.Cgroup, chief.Cpuset = proc.Cgroup(pid); chief.Cgroup == s.Observer.Cgroup {
		chief.Cpuset = s.Observer.Cpuset
	}
	if s.NUMA {
		chief.Pages, chief.Policy = proc.Memory(pid)
	}
}
