package job

import (
	"strconv"
	"strings"

	"rankbind/bind"
	"rankbind/bind/snapshot"
)

// BoundVariable tells what runs inside a bound rank that rankbind was here.
const BoundVariable = "RANKBIND_BOUND"

// HelperVariable makes rankbind the helper that it names, which is no rank.
const HelperVariable = "RANKBIND_HELPER"

// Bound is what BoundVariable records.
type Bound struct {
	Rank    string        // launcher, launch, rank and size
	Inside  []snapshot.ID // the processes that were bound, outermost first
	Threads string        // the OMP_NUM_THREADS that rankbind set, if it did
	GPUs    []string      // keys of the rank's own GPUs
	Pool    bind.Set      // the CPUs that it could have been given
	Was     bind.Set      // the mask that --soft found, if it was that
}

// Bound starts the record for this rank.
func (j *Job) Bound() Bound {
	return Bound{Rank: j.rankName(), Inside: append(j.Outer().Inside, j.Self.ID)}
}

func (j *Job) rankName() string {
	starter := snapshot.ID{}
	if j.Starter != nil {
		starter = j.Starter.ID
	} else if j.Launcher == None {
		starter = j.Self.ID
	}
	return strings.Join([]string{j.Launcher, starter.String(), j.id(), strconv.Itoa(j.Rank), strconv.Itoa(j.Size)}, ":")
}

func (b Bound) String() string {
	inside := make([]string, len(b.Inside))
	for i, id := range b.Inside {
		inside[i] = id.String()
	}
	return "rank=" + b.Rank + " inside=" + strings.Join(inside, ",") + " threads=" + b.Threads + " gpus=" + strings.Join(b.GPUs, ",") + " pool=" + b.Pool.String() + " was=" + b.Was.String()
}

// Outer returns the record that an earlier rankbind left; zero if there is none.
func (j *Job) Outer() Bound { return BoundIn(j.Env) }

// BoundIn returns the record in an environment.
func BoundIn(env snapshot.Env) (b Bound) {
	for field := range strings.FieldsSeq(env[BoundVariable]) {
		key, value, _ := strings.Cut(field, "=")
		items := strings.FieldsFunc(value, func(c rune) bool { return c == ',' })
		switch key {
		case "rank":
			b.Rank = value
		case "inside":
			for _, item := range items {
				if id, valid := snapshot.ParseID(item); valid {
					b.Inside = append(b.Inside, id)
				}
			}
		case "threads":
			b.Threads = value
		case "gpus":
			b.GPUs = items
		case "was":
			b.Was, _ = bind.CPUCeiling.Set(value)
		case "pool":
			b.Pool, _ = bind.CPUCeiling.Set(value)
		}
	}
	return b
}

// AlreadyBound reports whether an earlier rankbind bound this same rank.
func (j *Job) AlreadyBound() bool {
	outer := j.Outer()
	return len(outer.Inside) > 0 && (outer.Inside[len(outer.Inside)-1] == j.Self.ID || outer.Rank == j.rankName())
}

// BeforeSoft returns the snapshot as it would be had --soft not bound this rank, and the changes that make
// the environment so; nil if it did not. A mask that something has set since then stays.
func BeforeSoft(now *snapshot.Snapshot) (*snapshot.Snapshot, snapshot.Changes) {
	was := BoundIn(now.Self.Env).Was
	if len(was) == 0 {
		return nil, nil
	}
	j, _ := Identify(now, NoOverride)
	if !j.AlreadyBound() {
		return nil, nil
	}
	snap, changes := *now, snapshot.Changes{BoundVariable: nil}
	for name := range j.Env {
		if strings.HasPrefix(name, "RANKBIND_MY_") {
			changes[name] = nil
		}
	}
	undo := func(p snapshot.Process) snapshot.Process {
		if p.Mask.String() == j.Env["RANKBIND_MY_CPUS"] {
			p.Mask = was
		}
		return p
	}
	below := max(0, j.seen.at)
	snap.Self, snap.Ancestors = undo(snap.Self), append(bind.Mapped(snap.Ancestors[:below], undo), snap.Ancestors[below:]...)
	snap.Self.Env = j.Env.With(changes)
	return &snap, changes
}

// SameRank reports whether a child process belongs to the same rank.
func (j *Job) SameRank(child *Job) bool {
	if j.Launcher == None && child.Launcher == None {
		return j.Env[BoundVariable] == child.Env[BoundVariable]
	}
	return j.rankName() == child.rankName()
}

// ThreadsVariable is OpenMP's thread count.
const ThreadsVariable = "OMP_NUM_THREADS"

// UserThreads returns OMP_NUM_THREADS if the user set it, rather than an outer
// rankbind, or a training launcher, whose default is 1.
func (j *Job) UserThreads() string {
	value := j.Env[ThreadsVariable]
	launchers := j.Training() && value == "1" && j.id() != "" && j.starterEnv() != nil && !j.starterEnv().Has(ThreadsVariable)
	if launchers || value == j.Outer().Threads {
		return ""
	}
	return value
}
