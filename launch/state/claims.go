package state

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"rankbind/bind"
	"rankbind/bind/job"
	"rankbind/bind/snapshot"
	"rankbind/detect/proc"
	"rankbind/launch/mps"
)

// A holding is a live launch's claim.
type holding struct {
	bind.Claim
	members []snapshot.ID // the ranks that run
	pending snapshot.ID   // the launcher, while a row is kept for a rank that has not come
	expects bool          // there is such a row
	around  bool          // this process runs inside one of the members
}

// Held returns the claims that count against a process.
func (s *Store) Held(j *job.Job) []bind.Claim { return claimsOf(s.scan(j, "", false)) }

// claimsOf leaves out the launches that this process runs inside.
func claimsOf(holdings []holding) []bind.Claim {
	var claims []bind.Claim
	for _, h := range holdings {
		if !h.around {
			claims = append(claims, h.Claim)
		}
	}
	return claims
}

// scan reads every record but one. With sweep, it removes what dead launches left.
func (s *Store) scan(j *job.Job, except string, sweep bool) []holding {
	var holdings []holding
	for _, name := range s.names() {
		rest, here := strings.CutPrefix(name, s.prefix)
		switch {
		case !here || name == except:
		case rest == queueName:
			if sweep {
				s.sweepQueue()
			}
		case strings.HasPrefix(rest, mpsPrefix):
			if sweep {
				mps.Sweep(filepath.Join(s.Path, name))
			}
		case strings.HasSuffix(rest, bellSuffix):
			if _, err := s.read(strings.TrimSuffix(name, bellSuffix)); err != nil && sweep {
				s.remove(name)
			}
		default:
			h, live := s.holding(name, rest)
			if len(h.CPUs) > 0 {
				holdings = append(holdings, h)
			} else if !live && sweep {
				s.remove(name)
			}
		}
	}
	for i, h := range holdings {
		holdings[i].around = slices.ContainsFunc(h.members, func(id snapshot.ID) bool { return s.runsInside(j, id) })
	}
	return holdings
}

// runsInside reports whether this process is a bound one, or was started by it.
// A task that srun starts is no descendant of srun, but has its variable.
func (s *Store) runsInside(j *job.Job, bound snapshot.ID) bool {
	if s.ancestors == nil {
		s.ancestors = append(j.Outer().Inside, s.self.ID)
		for ancestor := range proc.Ancestors(s.self) {
			s.ancestors = append(s.ancestors, ancestor.ID)
		}
	}
	return slices.Contains(s.ancestors, bound)
}

// holding reads one record. A row is held while its rank runs, and one that is
// reserved while the launcher or any rank does. The file's name starts with the
// process that must end before it can go.
func (s *Store) holding(name, rest string) (h holding, live bool) {
	text, _, _ := strings.Cut(rest, "-")
	named, valid := snapshot.ParseID(text)
	if !valid {
		return h, true
	}
	owner, live := proc.Now(named)
	if strings.HasSuffix(name, draftSuffix) || !live && strings.HasSuffix(name, loneSuffix) {
		return h, live
	}
	text, _ = s.read(name)
	r := parseRecord(text)
	if r == nil {
		return h, live
	}
	launcher := live && r.launcher == named
	var rows []*entry
	for _, rank := range slices.Sorted(maps.Keys(r.commands)) {
		e, member, runs := r.commands[rank], owner, live && r.commands[rank].process == named
		if e.process != named {
			member, runs = proc.Now(e.process)
		}
		if runs && !live {
			owner, live = member, true
		}
		if runs && e.planned() {
			rows, h.members = append(rows, e), append(h.members, e.process)
		}
	}
	if h.expects = len(r.reserved) > 0 && (launcher || len(rows) > 0); h.expects {
		if rows = slices.AppendSeq(rows, maps.Values(r.reserved)); launcher {
			h.pending = named
		}
	}
	if !r.holds {
		return holding{}, live
	}
	if r.launcher != named {
		if starter, alive := proc.Now(r.launcher); alive {
			owner = starter
		}
	}
	h.Claim = claimOf(rows)
	h.Owner = fmt.Sprintf("%s (pid %d)", owner.Name, owner.PID)
	return h, live
}

func claimOf(rows []*entry) bind.Claim {
	var claim bind.Claim
	lists := map[string]bind.Set{} // floating ranks repeat long ones
	for _, e := range rows {
		if _, seen := lists[e.cpus]; !seen {
			lists[e.cpus], _ = bind.CPUCeiling.Set(e.cpus)
		}
		claim.GPUs, claim.Leads = append(claim.GPUs, e.gpus...), append(claim.Leads, e.gpus[:min(1, len(e.gpus))]...)
	}
	claim.CPUs = bind.UnionOf(slices.Collect(maps.Values(lists))...)
	return claim
}

// Describe words what other launches hold, with the GPUs as a list names them.
func Describe(held []bind.Claim, list []bind.GPU) string {
	return few(held, func(claim bind.Claim) string {
		what := bind.Named("CPU", claim.CPUs)
		if named := slices.DeleteFunc(slices.Clone(list), func(g bind.GPU) bool { return !slices.Contains(claim.GPUs, g.Key()) }); len(named) > 0 {
			what += " and " + bind.NameGPUs(named)
		}
		return what + ", held by " + claim.Owner
	})
}

// few words the first items, and counts the rest.
func few[T any](items []T, word func(T) string) string {
	const most = 8
	var parts []string
	for _, item := range items[:min(len(items), most)] {
		parts = append(parts, word(item))
	}
	if len(items) > most {
		parts = append(parts, fmt.Sprintf("and %d more", len(items)-most))
	}
	return strings.Join(parts, "; ")
}

const mpsPrefix = "mps-"

// MPSDir names the directory for the daemon that serves some GPUs to a launch.
func MPSDir(j *job.Job, gpus []bind.GPU) (string, error) {
	launch, _ := j.Launch()
	name := mpsPrefix + digest(fmt.Sprint(launch, bind.Keys(gpus)))
	store, err := Open(j.Snapshot, true)
	if err == nil && len(store.Path+store.prefix+name) >= mps.LongestDir {
		store.Close()
		store, err = open(j.Snapshot, "", true)
	}
	if err != nil {
		return "", err
	}
	defer store.Close()
	return filepath.Abs(filepath.Join(store.Path, store.prefix+name))
}
