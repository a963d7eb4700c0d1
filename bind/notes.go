package bind

import (
	"fmt"
	"slices"
	"sort"
	"strings"
)

// An adviser notes what a plan leaves idle, far or shared. It plans each piece
// of advice before it gives it, so the advice is true when followed.
type adviser struct {
	node *Node
	req  Request
	plan *Plan
	use  *usage
	gpus []GPU
}

// Advise returns the notes on a plan for an idle node.
func Advise(node *Node, req Request, plan *Plan) []string {
	a := &adviser{node, req, plan, measure(node, plan.Ranks), req.usableGPUs()}
	var notes []string
	note := func(advice, format string, args ...any) {
		notes = append(notes, strings.TrimSpace(fmt.Sprintf(format, args...)+" "+advice))
	}
	if plan.Crowded && len(plan.Ranks) <= len(req.CPUs) { // more than that have had a warning
		cores := len(node.CoresOf(req.CPUs))
		note(a.offer(cores, same, func(p *Plan, _ *usage) bool { return !p.Crowded }, "With %s, each has whole ones.", Count(cores, "rank")), "Ranks share cores.")
	}
	if idle := a.use.idleCores(req.CPUs); len(idle) > 0 {
		note(a.useCores(idle), "Idle: %s (%s).%s", Count(len(idle), "core"), Named("CPU", node.CPUsOf(idle).Intersect(req.CPUs)), a.kindOf(idle))
	}
	if far := a.use.far; len(far) > 0 && req.Ranks[0].Cores != SocketCores {
		note(a.comeNear(), "Far: cores of %s are outside their GPU's NUMA node.", Named("rank", far))
	}
	if shared := a.use.sharedGPUs(a.gpus); len(shared) > 0 {
		own := func(_ *Plan, u *usage) bool { return len(u.sharedGPUs(a.gpus)) == 0 }
		note(a.offer(len(a.gpus), same, own, "With %s, each has its own.", Count(len(a.gpus), "rank")), "Shared: %s.", NameGPUs(shared))
	}
	if idle := a.use.idleGPUs(a.gpus); len(idle) > 0 {
		ranks := len(a.gpus) / max(1, req.Ranks[0].gpusEach())
		used := func(_ *Plan, u *usage) bool { return len(u.idleGPUs(a.gpus)) == 0 }
		note(a.offer(ranks, same, used, "%s would use them all.", Count(ranks, "rank")), "Idle: %s.", NameGPUs(idle))
	}
	return notes
}

// same, as a number of cores to try, leaves -c as it is.
const same = NearCores - 1

// offer returns the advice if the plan for this many ranks and cores passes the
// test, and otherwise "". Ranks that differ from each other keep their number.
func (a *adviser) offer(ranks, cores int, test func(*Plan, *usage) bool, format string, args ...any) string {
	first := a.req.Ranks[0]
	changed := func(l *Limits) *Limits {
		limits := *l
		if cores != same {
			limits.Cores = cores
		}
		return &limits
	}
	req := a.req
	switch {
	case first.FixedCPUs:
		return ""
	case !first.FixedGPUs && !first.CPUOnly && all(req.Ranks, func(l *Limits) bool { return l == first }):
		req.Ranks = Alike(ranks, *changed(first))
	case ranks == len(req.Ranks):
		req.Ranks = Mapped(req.Ranks, changed)
	default:
		return ""
	}
	if plan, err := Map(a.node, req); err != nil || !test(plan, measure(a.node, plan.Ranks)) {
		return ""
	}
	return fmt.Sprintf(format, args...)
}

func (a *adviser) kindOf(idle Set) string {
	kind := a.node.Cores[idle[0]].Kind
	if kind == Ordinary || !all(idle, func(core int) bool { return a.node.Cores[core].Kind == kind }) {
		return ""
	}
	return " They are " + string(kind) + " cores."
}

func smallestShare(plan *Plan) int {
	return slices.MinFunc(plan.Ranks, func(a, b Rank) int { return a.Cores - b.Cores }).Cores
}

func (a *adviser) useCores(idle Set) string {
	if a.req.Ranks[0].FixedCPUs {
		return "--cpu-map leaves them out."
	}
	ranks, cores := len(a.req.Ranks), len(a.node.CoresOf(a.req.CPUs))
	if even := cores / ranks; even > smallestShare(a.plan) {
		exactly := func(p *Plan, _ *usage) bool { return all(p.Ranks, func(r Rank) bool { return r.Cores == even }) }
		if slices.ContainsFunc(idle, func(core int) bool { return a.node.spare(&a.node.Cores[core]) }) && len(a.gpus) > 0 {
			if advice := a.offer(ranks, SocketCores, exactly, "-c socket gives every rank %s.", Count(even, "core")); advice != "" {
				return advice
			}
		}
		return a.offer(ranks, MaxCores, exactly, "-c max gives every rank %s.", Count(even, "core"))
	}
	// Another number of ranks is no gain if it loads the GPUs unevenly.
	for each := max(smallestShare(a.plan), 1); each > 0; each-- {
		if ranks := cores / each; cores%each == 0 && (len(a.gpus) == 0 || ranks%len(a.gpus) == 0 || len(a.gpus)%ranks == 0) {
			return a.offer(ranks, each, func(_ *Plan, u *usage) bool { return len(u.idleCores(a.req.CPUs)) == 0 },
				"%s with -c %d would use them all.", Count(ranks, "rank"), each)
		}
	}
	return ""
}

// comeNear offers the most cores at which every rank is near.
func (a *adviser) comeNear() string {
	offer := func(cores int) string {
		return a.offer(len(a.req.Ranks), cores, func(_ *Plan, u *usage) bool { return len(u.far) == 0 }, "-c %d keeps every rank near.", cores)
	}
	return offer(max(1, sort.Search(smallestShare(a.plan), func(less int) bool { return offer(less+1) == "" })))
}
