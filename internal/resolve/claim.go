package resolve

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"rankbind/bind"
	"rankbind/detect/gpus"
	"rankbind/detect/job"
	"rankbind/launch/claims"
)

// An Outcome is what one rank gets.
type Outcome struct {
	Row      bind.Rank
	Crowded  bool
	Warnings []string // the same for every rank
	Personal []string // warnings for this rank alone
}

// Idle is the rank's outcome on a node that no other launch uses.
func (s *Setup) Idle(plan *bind.Plan) Outcome {
	return Outcome{Row: plan.Ranks[s.Job.Rank], Crowded: plan.Crowded, Warnings: plan.Warnings}
}

// Claim is the rank's outcome beside the user's other launches. Whatever is
// wrong with the state costs only the claims. say reports a wait.
func (s *Setup) Claim(idle *bind.Plan, say func(string)) (Outcome, error) {
	out := s.Idle(idle)
	wait := s.Options.Claim == Wait
	if wait && s.Job.MultiNode {
		return out, errors.New("--claim wait could deadlock a launch that spans nodes; use --claim share")
	}
	if s.Options.Claim == Off {
		return out, nil
	}
	record, err := s.settle(idle, say)
	var stopped *gaveUp
	if errors.As(err, &stopped) {
		return out, err
	}
	if err != nil || len(record.Rows) != s.Job.Size || !record.Rows[s.Job.Rank].CPUs.Within(s.Node.CPUs()) {
		if wait {
			out.Warnings = append(out.Warnings, fmt.Sprintf("--claim wait starts at once, without claims: %v", err))
		}
		return out, nil
	}
	s.adopt(record, &out)
	return out, nil
}

// gaveUp ends a wait, and the launch with it.
type gaveUp struct{ error }

func (s *Setup) settle(idle *bind.Plan, say func(string)) (*claims.Record, error) {
	launch, err := s.Job.Launch()
	switch {
	case errors.Is(err, job.ErrUnseen) && s.Options.Claim == Wait:
		// Most likely the launcher was killed, and this rank would run on another's cores.
		return nil, &gaveUp{fmt.Errorf("--claim wait cannot hold a claim, because %w; use --claim share", err)}
	case err != nil:
		return nil, err
	case s.Pool.Kept || s.OwnGPUs != nil:
		return nil, errors.New("the launcher has placed each rank by itself")
	}
	store, err := claims.Open(s.Job.Env, true)
	if err != nil {
		return nil, err
	}
	defer store.Close()

	wait, blockers := s.Options.Claim == Wait, "the lock"
	planner := func(held []bind.Claim) *claims.Record {
		plan := idle
		if len(held) > 0 {
			plan, _ = bind.Map(s.Node, s.Request, held...) // the request has passed once
		}
		if wait && (plan.CoresHeld || plan.GPUsHeld) {
			blockers = s.DescribeClaims(held)
			return nil
		}
		return s.record(plan)
	}
	for start, said := time.Now(), false; ; said = true {
		record, err := store.Settle(s.Job, launch, wait, planner)
		if !errors.Is(err, claims.ErrBusy) {
			return record, err
		}
		if !said && s.Job.Rank == 0 {
			say("waiting for " + blockers)
		}
		if err := s.pause(launch, time.Since(start), blockers); err != nil {
			return nil, &gaveUp{err}
		}
	}
}

// pause sleeps between tries, longer as the wait grows.
func (s *Setup) pause(launch job.Launch, waited time.Duration, blockers string) error {
	if timeout := s.Options.ClaimTimeout; timeout > 0 && waited >= timeout {
		return fmt.Errorf("timed out after %v waiting for %s; raise --claim-timeout, or use --claim share", timeout, blockers)
	}
	time.Sleep(min(5*time.Millisecond+waited/20, 250*time.Millisecond))
	if !launch.Process.Alive() {
		return errors.New("the launcher ended while this rank waited for its claim")
	}
	return nil
}

// digests sums up the request, and apart from it the GPUs that it can see.
func (s *Setup) digests() (request, list string) {
	req := s.Request
	keys := Keys(req.GPUs)
	req.GPUs = nil
	return claims.Digest(fmt.Sprint(req, s.Options.GPUsPerRank)), claims.Digest(strings.Join(keys, " "))
}

// Keys returns the GPUs' keys.
func Keys(list []bind.GPU) []string {
	keys := make([]string, len(list))
	for i, gpu := range list {
		keys[i] = gpu.Key()
	}
	return keys
}

func (s *Setup) record(plan *bind.Plan) *claims.Record {
	record := &claims.Record{CoresHeld: plan.CoresHeld}
	record.Request, record.List = s.digests()
	for _, row := range plan.Ranks {
		record.Rows = append(record.Rows, claims.Row{CPUs: row.CPUs, Threads: row.Threads, GPUs: Keys(row.GPUs)})
	}
	return record
}

// adopt takes the rank's row from the published plan, whoever made it.
func (s *Setup) adopt(record *claims.Record, out *Outcome) {
	published := record.Rows[s.Job.Rank]
	request, list := s.digests()
	if request != record.Request {
		out.Personal = append(out.Personal, "this rank's options differ from those of the sibling that planned the node, whose plan it follows; "+
			"give every program the same options, with --cpu-map or --cpu-only-ranks to tell them apart")
	}
	own := out.Row.GPUs
	switch {
	case s.Options.GPUsPerRank == 0:
	case list == record.List:
		own = nil
		for _, key := range published.GPUs {
			if at := gpus.Position(s.GPUs, key); at >= 0 {
				own = append(own, s.GPUs[at])
			}
		}
		if len(own) < len(published.GPUs) {
			own = out.Row.GPUs
		}
	case s.List.Inherited != "" && !s.Request.CPUOnly.Has(s.Job.Rank) && record.List != claims.Digest(""):
		own = s.GPUs
	}
	if published.CPUs.Within(s.Request.CPUs) {
		out.Row = s.Node.Row(published.CPUs, nil)
		out.Row.Threads = published.Threads
	}
	out.Row.GPUs = own
	out.Crowded = out.Crowded || record.CoresHeld
	if record.CoresHeld && s.Request.Cores == 0 && !s.Request.Small && s.Request.CPUMap == nil {
		out.Warnings = append(out.Warnings, "another of your launches holds some of these cores; -c or --small leaves room for others, and --claim wait takes turns")
	}
}

// DescribeClaims words what other launches hold.
func (s *Setup) DescribeClaims(held []bind.Claim) string {
	const most = 8
	var parts []string
	for _, claim := range held[:min(len(held), most)] {
		what := bind.Named("CPU", claim.CPUs)
		if named := slices.DeleteFunc(slices.Clone(s.List.GPUs), func(g bind.GPU) bool { return !slices.Contains(claim.GPUs, g.Key()) }); len(named) > 0 {
			what += " and " + bind.NameGPUs(named)
		}
		parts = append(parts, what+", held by "+claim.Owner)
	}
	if len(held) > most {
		parts = append(parts, fmt.Sprintf("and %d more", len(held)-most))
	}
	return strings.Join(parts, "; ")
}
