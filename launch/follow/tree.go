package follow

import (
	"os"
	"slices"
	"time"

	"rankbind/bind"
	"rankbind/bind/job"
	"rankbind/bind/snapshot"
	"rankbind/detect/driver"
	"rankbind/detect/proc"
)

// A tree is a program and its descendants. It reads as little as will tell it of a change.
type tree struct {
	program snapshot.ID
	record  string // of the program's binding, which descendants inherit
	drivers *driver.Drivers
	members map[int]*member

	lastPID string
	seen    bind.Set // every pid at the last look
}

type member struct {
	*snapshot.Running
	files []snapshot.Use // what the kernel's files last said
	peak  uint64         // its largest address space so far

	changed bool // since nvidia-smi was last asked of it
	askAt   time.Time
	pause   time.Duration
}

// budget is the time that one look may spend on processes that have changed but not grown. A new
// context takes much address space, while one that only churns could have its mappings read for ever.
const budget = time.Millisecond

// look reports whether anything has changed.
func (t *tree) look() (changed bool) {
	if last := proc.LastPID(); last == "" || last != t.lastPID {
		t.lastPID = last
		t.adopt()
	}
	var spent time.Duration
	for pid, m := range t.members {
		stat, alive := proc.Now(m.Self.ID)
		fresh := m.peak == 0 || stat.Forked != m.Self.Forked
		switch {
		case !alive:
			delete(t.members, pid)
		case fresh || stat.Size > m.peak || !t.drivers.Mapping() || stat.Size != m.Self.Size && spent < budget:
			start, resized := time.Now(), stat.Size != m.Self.Size
			changed = t.read(m, stat, fresh) || fresh || resized || changed
			spent += time.Since(start)
		}
	}
	return changed
}

// read reports whether a member's GPUs have changed.
func (t *tree) read(m *member, stat snapshot.Stat, fresh bool) bool {
	if fresh || stat.Name != m.Self.Name {
		m.Self, m.peak = proc.Read(stat), 0
	}
	m.Self.Stat, m.peak, m.changed = stat, max(m.peak, stat.Size, 1), true
	uses := t.drivers.Uses(stat.PID)
	if slices.Equal(uses, m.files) {
		return false
	}
	m.files, m.Uses, m.askAt, m.pause = uses, uses, time.Time{}, 0
	return true
}

// adopt finds the new descendants. One whose parent has left it is known by its environment.
func (t *tree) adopt() {
	pids := proc.PIDs()
	var fresh []snapshot.Stat
	for _, pid := range pids.Minus(t.seen) {
		if stat, err := proc.Stat(pid); err == nil && stat.Start >= t.program.Start && pid != os.Getpid() && proc.IsMine(pid) {
			fresh = append(fresh, stat)
		}
	}
	t.seen = pids
	slices.SortStableFunc(fresh, func(a, b snapshot.Stat) int { return int(a.Start) - int(b.Start) })
	for _, stat := range fresh {
		if stat.ID == t.program || t.members[stat.Parent] != nil || proc.Read(stat).Env[job.BoundVariable] == t.record {
			t.members[stat.PID] = &member{Running: &snapshot.Running{}}
			t.members[stat.PID].Self.Stat = stat
		}
	}
}

func (t *tree) processes() (processes []*snapshot.Running) {
	for _, m := range t.members {
		processes = append(processes, m.Running)
	}
	return processes
}

// doubtful returns the members to ask nvidia-smi about: one that has changed, less and less
// often, and once more if the first answer came too soon. A forked child's GPUs are its parent's.
func (t *tree) doubtful() (processes []*snapshot.Running) {
	for _, m := range t.members {
		parent := t.members[m.Self.Parent]
		inherited := m.Self.Forked && parent != nil && slices.Equal(parent.files, m.files)
		again := m.pause == interval && len(snapshot.Used(m.Uses)) == 0
		if !inherited && (m.changed || again) && time.Now().After(m.askAt) && t.drivers.InDoubt(m.Running) {
			m.changed, m.pause = false, 2*m.pause+interval
			m.askAt, processes = time.Now().Add(m.pause), append(processes, m.Running)
		}
	}
	return processes
}
