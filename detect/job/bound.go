package job

import (
	"strconv"
	"strings"

	"rankbind/detect/proc"
)

// BoundVariable tells what runs inside a bound rank that rankbind was here.
const BoundVariable = "RANKBIND_BOUND"

// Bound is what that variable records.
type Bound struct {
	Rank    string   // launcher, launch, rank and size
	Process proc.ID  // the process that was bound
	Launch  proc.ID  // the process that holds its claim
	Threads string   // the OMP_NUM_THREADS that rankbind set, if it did
	GPUs    []string // keys of the rank's own GPUs
}

// Bound starts the record for this rank.
func (j *Job) Bound() Bound {
	launch, _ := j.Launch()
	b := Bound{Process: j.Self.ID, Launch: launch.Process}
	starter := proc.ID{}
	if j.Starter != nil {
		starter = j.Starter.ID
	} else if j.Launcher == None {
		starter = j.Self.ID
	}
	b.Rank = strings.Join([]string{j.Launcher, starter.String(), strings.Join(strings.Fields(j.id()), ""), strconv.Itoa(j.Rank), strconv.Itoa(j.Size)}, ":")
	return b
}

func (b Bound) String() string {
	return "rank=" + b.Rank + " process=" + b.Process.String() + " launch=" + b.Launch.String() +
		" threads=" + b.Threads + " gpus=" + strings.Join(b.GPUs, ",")
}

// Outer returns the record that an earlier rankbind left; zero if there is none.
func (j *Job) Outer() Bound {
	var b Bound
	for field := range strings.FieldsSeq(j.Env[BoundVariable]) {
		switch key, value, _ := strings.Cut(field, "="); key {
		case "rank":
			b.Rank = value
		case "process":
			b.Process, _ = proc.ParseID(value)
		case "launch":
			b.Launch, _ = proc.ParseID(value)
		case "threads":
			b.Threads = value
		case "gpus":
			b.GPUs = strings.FieldsFunc(value, func(c rune) bool { return c == ',' })
		}
	}
	return b
}

// AlreadyBound reports whether an earlier rankbind bound this same rank.
func (j *Job) AlreadyBound() bool {
	outer := j.Outer()
	return outer.Rank != "" && (outer.Process == j.Self.ID || outer.Rank == j.Bound().Rank)
}

// UserThreads returns OMP_NUM_THREADS if the user set it, rather than an outer
// rankbind, or torchrun, whose default is 1.
func (j *Job) UserThreads() string {
	const name = "OMP_NUM_THREADS"
	value := j.Env[name]
	torchDefault := j.Launcher == Torchrun && value == "1" && j.Env.Has(j.family.id) && j.StarterEnv != nil && !j.StarterEnv.Has(name)
	if torchDefault || value == j.Outer().Threads {
		return ""
	}
	return value
}
