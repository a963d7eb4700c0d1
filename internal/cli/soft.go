package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"rankbind/bind"
	"rankbind/bind/job"
	"rankbind/bind/limits"
	"rankbind/bind/snapshot"
	"rankbind/bind/tell"
	"rankbind/launch"
)

// softOptions are those that go with --soft. The variables of the others are meant for the user's own rankbind.
var softOptions = [...]string{"soft", "topology", "cpus", "exclude-cpus", "local-rank", "local-size", "report", "format", "quiet", "disable"}

// forSoft returns the values that count, and whether --soft is one. Another option's flag overrides RANKBIND_SOFT.
func forSoft(values []given) (kept []given, soft bool, err error) {
	at := slices.IndexFunc(values, func(g given) bool { return g.option.name == "soft" })
	if at < 0 || boolean(&soft, values[at].value) != nil || !soft {
		return values, false, nil
	}
	for _, g := range values {
		switch {
		case slices.Contains(softOptions[:], g.option.name), g.isFlag() && (g.option.name == "dry-run" || g.option.only):
			kept = append(kept, g)
		case g.isFlag() && !values[at].isFlag():
			return slices.Delete(values, at, at+1), false, nil
		case g.isFlag():
			err = fmt.Errorf("%s does not go with --soft, which only moves cores", g.source)
		}
	}
	return kept, true, err
}

// runSoftly binds this rank if that is sure to do no harm, and becomes the program whatever happens.
func (s *session) runSoftly(failure error) error {
	path, err := launch.Find(s.operands[0])
	if err != nil && !strings.Contains(s.operands[0], "/") {
		// srun looks here last.
		if here, notHere := launch.Find("./" + s.operands[0]); notHere == nil {
			path, err = here, nil
		}
	}
	if err != nil {
		return err
	}
	changes := s.restore
	if failure == nil && !s.disable {
		changes, failure = s.bindSoftly()
	}
	if failure != nil && !s.quiet && !s.disable {
		if s.identifyForMessage(); s.job.Rank <= 0 {
			s.say("warning: ", failure.Error()+"; the program runs as it was")
		}
	}
	return launch.Exec(path, s.operands, changes)
}

func (s *session) bindSoftly() (changes snapshot.Changes, err error) {
	defer func() {
		if fault := recover(); fault != nil {
			changes, err = nil, fmt.Errorf("a fault in rankbind: %v", fault)
		}
	}()
	launch.KeepIgnoring(unix.SIGCHLD, unix.SIGURG)
	if err := s.identify(limits.Run); err != nil || s.job.Size == 1 || s.job.AlreadyBound() {
		return nil, err
	}
	rank, err := s.place(limits.Run)
	if err != nil || rank.BindsItself() {
		return nil, err
	}
	if !slices.Equal(rank.Row.CPUs, s.job.Self.Mask) {
		if err := launch.SetAffinity(0, rank.Row.CPUs); err != nil {
			return nil, err
		}
	}
	s.sayBinding(rank)
	return rank.Bound(), nil
}

// soften sets the options that --soft stands for.
func (s *session) soften() {
	s.Cores, s.Visibility, s.Threads, s.Claim, s.Small = bind.MaxCores, limits.Keep, limits.KeepThreads, limits.Off, new(bool)
	s.OwnBinding = launch.HasMemoryPolicy() || len(tell.StrayPlacements(s.env, nil)) > 0
}

// afresh takes back what --soft did to this rank, if it did anything.
func (s *session) afresh(snap *snapshot.Snapshot, purpose limits.Purpose) *snapshot.Snapshot {
	before, changes := job.BeforeSoft(snap)
	if before == nil || s.Soft {
		return snap
	}
	if purpose == limits.Run {
		_ = launch.SetAffinity(0, before.Self.Mask) // it had that mask before
	}
	maps.Copy(changes, s.restore)
	s.env, s.restore = before.Self.Env, changes
	return before
}
