package meet_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"rankbind/bind"
	"rankbind/bind/job"
	"rankbind/bind/limits"
	"rankbind/bind/meet"
	"rankbind/bind/snapshot"
)

var (
	firstSeed = flag.Int("meet.seed", 0, "the first simulation to run")
	seeds     = flag.Int("meet.runs", 1000, "how many to run")
)

// A simulation plays launches on a node of 8 cores and 4 GPUs, one event at a time.
type simulation struct {
	*world
	t        *testing.T
	random   *rand.Rand
	node     *bind.Node
	mode     limits.ClaimMode
	faults   bool // processes are killed and stopped
	launches []*launch
	commands []*command
	log      []string
}

type launch struct {
	id       int
	launcher *process // nil for a process that is alone
	byID     bool     // nothing but an id names it
	placed   bool
	lists    bool // each rank has its own GPU
	ranks    []*rank

	lastPost meet.Millis
	changes  int // how often it has been planned
	started  bool
	troubled bool // one of its processes was killed or stopped
	said     int
}

type rank struct {
	*launch
	number int
	task   *process
	script []wish
	last   *command // the latest that had the rank's own row
	waited meet.Millis
	posted bool
}

// A wish is one command of a script.
type wish struct {
	cores, gpus int
	order       bind.Order
	beside      bool // it starts before the one before it has ended
	nests       bool // its program starts a launch, and waits for it
}

type command struct {
	*process
	wish
	rank    *rank
	visitor *meet.Visitor
	wait    *meet.Wait
	wakeAt  meet.Millis
	rung    int
	row     *bind.Rank
	changes int // of its launch's, when it got the row
	part    bool
	child   *launch
}

func newSimulation(t *testing.T, seed int) *simulation {
	s := &simulation{world: newWorld(), t: t, random: rand.New(rand.NewPCG(uint64(seed), 19)), node: &bind.Node{}, log: []string{fmt.Sprint("-meet.seed ", seed)}}
	s.mode, s.faults = []limits.ClaimMode{limits.Wait, limits.Wait, limits.Share}[seed%3], seed%2 == 1
	for cpu := range 8 {
		s.node.Cores = append(s.node.Cores, bind.Core{CPUs: bind.Set{cpu}, Socket: cpu / 4, NUMA: cpu / 4})
	}
	for g := range 4 {
		s.node.GPUs = append(s.node.GPUs, bind.Device{Vendor: bind.NVIDIA, Place: bind.Place{PCI: fmt.Sprint("0000:0", g), NUMA: bind.Set{1 - g/2}}})
	}
	if s.node.NUMA = []bind.NUMANode{{ID: 0}, {ID: 1}}; s.node.Finish() != nil {
		t.Fatal("the node is wrong")
	}
	launches, largest := 1+s.random.IntN(6), 4
	if s.oneIn(20) {
		launches, largest = 16, 1 // a farm
	}
	for range launches {
		s.addLaunch(nil, 1+s.random.IntN(largest))
	}
	return s
}

func (s *simulation) oneIn(n int) bool { return s.random.IntN(n) == 0 }

func (s *simulation) addLaunch(parent *process, size int) *launch {
	l := &launch{id: len(s.launches), byID: s.oneIn(6), placed: size > 1 && s.oneIn(5), lists: size > 1 && s.oneIn(5)}
	draw := func() wish {
		return wish{cores: s.random.IntN(3), gpus: s.random.IntN(3) - 1, order: []bind.Order{"", "", bind.ByGPUs}[s.random.IntN(3)]}
	}
	usual := []wish{draw(), draw()}
	if size > 1 {
		l.launcher = s.spawn(map[bool]string{false: "hydra_pmi_proxy", true: "palsd"}[l.byID], parent)
		parent = l.launcher
	}
	for number := range size {
		r := &rank{launch: l, number: number, task: s.spawn("sh", parent)}
		for i := range s.random.IntN(5) {
			w := usual[i/2]
			if s.oneIn(6) {
				w = draw()
			}
			w.beside, w.nests = s.oneIn(6), size == 1 && parent == nil && s.oneIn(4)
			r.script = append(r.script, w)
		}
		l.ranks = append(l.ranks, r)
	}
	s.launches = append(s.launches, l)
	return l
}

func (s *simulation) start(r *rank) {
	c := &command{process: s.spawn("rankbind", r.task), wish: r.script[0], rank: r}
	r.script, s.commands = r.script[1:], append(s.commands, c)
	all, env := s.node.CPUs(), ""
	snap := &snapshot.Snapshot{Self: snapshot.Process{Stat: c.Stat, Mask: all}, Cpuset: all}
	if r.launcher != nil {
		if env = fmt.Sprintf("MPI_LOCALRANKID=%d MPI_LOCALNRANKS=%d", r.number, len(r.ranks)); r.byID {
			env = fmt.Sprintf("PALS_LOCAL_RANKID=%d PALS_LOCAL_SIZE=%d PALS_APID=%d", r.number, len(r.ranks), r.id)
		}
		snap.Ancestors = []snapshot.Process{{Stat: r.task.Stat, Env: snapshot.NewEnv(strings.Fields(env))}, {Stat: r.launcher.Stat, Env: snapshot.Env{}, Mask: all}}
	}
	if r.placed {
		snap.Self.Mask = all[r.number%2*4:][:4]
	}
	if r.lists {
		env += fmt.Sprint(" CUDA_VISIBLE_DEVICES=", r.number)
	}
	snap.Self.Env = snapshot.NewEnv(strings.Fields(env))
	options := limits.Defaults()
	options.Cores, options.GPUsPerRank, options.Order, options.Claim = c.cores, c.gpus, c.order, s.mode
	j, err := job.Identify(snap, job.NoOverride)
	s.must(err == nil, "%v", err)
	setup, err := limits.New(limits.Facts{Options: &options, Node: s.node, Job: j})
	s.must(err == nil, "%v", err)
	found, err := j.Launch()
	s.must(err == nil, "%v", err)
	c.visitor = meet.NewVisitor(setup, found, nil)
}

func (s *simulation) must(holds bool, format string, args ...any) {
	s.t.Helper()
	if !holds {
		s.t.Fatalf("%s\n%s", strings.Join(s.log, "\n"), fmt.Sprintf(format, args...))
	}
}

func (c *command) String() string {
	return fmt.Sprintf("pid %d, launch %d rank %d/%d %v", c.PID, c.rank.id, c.rank.number, len(c.rank.ranks), c.wish)
}

// awake reports whether the shell would let a visitor decide now.
func (s *simulation) awake(c *command) bool {
	if c.dead || c.Stopped() || c.row != nil {
		return false
	}
	w := c.wait
	return w == nil || w.Timeout != meet.Forever && s.now >= c.wakeAt || w.Bell && s.record(c.visitor.Record()).rung != c.rung ||
		slices.ContainsFunc(w.Tickets, func(at meet.Place) bool { return s.Ticket(at) == nil }) ||
		slices.ContainsFunc(w.Processes, func(id snapshot.ID) bool { return s.processes[id].dead })
}

// decide is one turn of the shell. With faults, the visitor may be killed between two writes.
func (s *simulation) decide(c *command) {
	v := c.visitor
	s.visitor, s.watched, s.seatsRead = c.process, v.Record(), 0
	before := s.Head(v.Record())
	step := meet.Decide(v, s.world)
	s.log = append(s.log, fmt.Sprintf("%d ms: %v: %d writes, wait %+v, refusal %v", s.now, c, len(step.Writes), step.Wait, step.Refuse))
	s.checkStep(c, before, step)
	for _, write := range step.Writes {
		if s.faults && s.oneIn(150) {
			s.kill(c.process, c.rank.launch)
			return
		}
		s.apply(write)
	}
	if delete(s.tickets, v.Held); step.Ring {
		s.record(v.Record()).rung++
	}
	if v.Held = (meet.Place{}); step.Ticket != nil {
		v.Held, s.tickets[step.Ticket.Place] = step.Ticket.Place, step.Ticket
		s.next[v.Held.Line] = max(s.next[v.Held.Line], v.Held.Number)
	}
	switch {
	case step.Refuse != nil:
		c.dead = true
	case step.Run != nil:
		c.row = &step.Run.Row
		s.log = append(s.log, fmt.Sprintf("    runs on %s/%s", c.row.CPUs, bind.Labels(c.row.GPUs)))
		if s.checkRow(c); c.nests {
			c.child = s.addLaunch(c.process, 1)
		}
	default:
		c.wait, c.wakeAt, c.rung = &step.Wait, s.now+step.Wait.Timeout, s.record(v.Record()).rung
	}
}

func (s *simulation) kill(p *process, l *launch) {
	p.dead, l.troubled, s.log = true, true, append(s.log, fmt.Sprintf("pid %d is killed", p.PID))
}

func (l *launch) over() bool {
	return !slices.ContainsFunc(l.ranks, func(r *rank) bool { return !r.task.dead })
}

// events lists what can happen next, but for time passing and faults.
func (s *simulation) events() (events []func()) {
	for _, c := range s.commands {
		switch {
		case c.dead:
		case s.awake(c):
			events = append(events, func() { s.decide(c) }, func() { s.decide(c) })
		case c.Stopped():
			events = append(events, func() { c.State = 'S' })
		case c.row != nil && (c.child == nil || c.child.over()):
			events = append(events, func() { c.dead, s.log = true, append(s.log, fmt.Sprintf("pid %d ends", c.PID)) })
		}
	}
	for _, l := range s.launches {
		for _, r := range l.ranks {
			busy := slices.ContainsFunc(s.commands, func(c *command) bool { return c.rank == r && !c.dead })
			switch {
			case r.task.dead:
			case len(r.script) > 0 && (!busy || r.script[0].beside) && (l.launcher == nil || !l.launcher.dead):
				events = append(events, func() { s.start(r) })
			case !busy:
				events = append(events, func() { r.task.dead = true })
			}
		}
		if l.launcher != nil && !l.launcher.dead && !l.byID && l.over() {
			events = append(events, func() { l.launcher.dead = true })
		}
	}
	return events
}

// pass lets time go by, but not past anybody's timeout.
func (s *simulation) pass(most meet.Millis) {
	for _, c := range s.commands {
		if s.awake(c) {
			return
		} else if !c.dead && !c.Stopped() && c.row == nil && c.wait.Timeout != meet.Forever {
			most = min(most, c.wakeAt-s.now)
		}
	}
	s.now += most
}

func (s *simulation) fault() {
	c := s.commands[s.random.IntN(len(s.commands))]
	switch l := c.rank.launch; {
	case c.dead:
	case s.oneIn(2):
		c.State, l.troubled = 'T', true
	case l.launcher != nil && !l.byID && s.oneIn(2):
		s.kill(l.launcher, l)
	default:
		s.kill(c.process, l)
	}
}

func TestTheRulesHoldWhateverHappens(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		s := newSimulation(t, seed)
		for turns := 0; slices.ContainsFunc(s.launches, func(l *launch) bool { return !l.over() }); turns++ {
			s.must(turns < 5000, "the queue does not drain")
			switch events := s.events(); {
			case len(events) == 0 || s.oneIn(8):
				s.pass(meet.Millis(s.random.IntN(1500)))
			case s.faults && len(s.commands) > 0 && s.oneIn(15):
				s.fault()
			default:
				events[s.random.IntN(len(events))]()
			}
			s.checkWaiters()
		}
	}
}
