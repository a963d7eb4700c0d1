package bind

import (
	"fmt"
	"slices"
)

// unasked reports that some rank left its size to the rules, so that what came of it is news.
func (r *Request) unasked() bool {
	return slices.ContainsFunc(r.Ranks, func(l *Limits) bool { return !l.Small && !l.FixedCPUs })
}

// usableCPUs returns the CPUs that any rank may use.
func (r *Request) usableCPUs() Set {
	return UnionOf(Mapped(r.Ranks, func(l *Limits) Set { return l.CPUs })...)
}

// usableGPUs returns the GPUs that any rank may use.
func (r *Request) usableGPUs() []GPU {
	if slices.ContainsFunc(r.Ranks, func(l *Limits) bool { return l.FixedGPUs && !l.Granted }) {
		return r.GPUs
	}
	return Pick(r.GPUs, UnionOf(Mapped(r.Ranks, func(l *Limits) Set { return l.GPUs })...))
}

// warnings are what a run says of its map on an idle node.
func warnings(node *Node, req *Request, ranks []Rank, use *usage) []string {
	if !req.unasked() {
		return nil
	}
	var found []string
	cpus := req.usableCPUs()
	if threads := len(node.threadRow(cpus, req.Ranks[0].ThreadsPerCore).CPUs); len(ranks) > threads {
		found = append(found, fmt.Sprintf("%s share %s, so each floats over its NUMA node; run at most %d here",
			Count(len(ranks), "rank"), Count(threads, "CPU"), threads))
	}
	if short := Filter(Sequence(len(ranks)), func(rank int) bool {
		l := req.Ranks[rank]
		return !l.CPUOnly && !l.FixedCPUs && ranks[rank].Cores < l.Cores
	}); len(short) > 0 {
		found = append(found, fmt.Sprintf("-c %d is not met for %s, because the launcher's binding leaves too few cores; turn that off, or give --cpus",
			req.Ranks[short[0]].Cores, Named("rank", short)))
	}
	if idle := idlePart(node, req, use); idle != "" {
		found = append(found, idle)
	}
	return found
}

// idlePart warns when ranks that outnumber their GPUs leave a socket, or half of the pool, idle.
func idlePart(node *Node, req *Request, use *usage) string {
	workers := Filter(req.Ranks, func(l *Limits) bool { return !l.CPUOnly })
	if len(use.gpus) == 0 || len(workers) <= len(req.usableGPUs()) || req.OneNUMA ||
		slices.ContainsFunc(workers, func(l *Limits) bool { return l.Cores != 0 || l.Placed || l.FixedCPUs }) {
		return ""
	}
	const why = ", because the ranks stay near their GPUs; "
	cores := Filter(node.CoresOf(req.usableCPUs()), func(core int) bool { return node.Cores[core].Kind == Ordinary })
	unused := func(part []int) bool { return all(part, func(core int) bool { return use.cores[core] == 0 }) }
	for _, part := range GroupBy(cores, func(core int) int { return node.Cores[core].Socket }) {
		if unused(part) {
			return fmt.Sprintf("socket %d is idle"+why+"-c max deals out every core, and -g 0 ignores the GPUs", node.Cores[part[0]].Socket)
		}
	}
	idle := slices.Concat(Filter(GroupBy(cores, func(core int) int { return node.Cores[core].domain() }), unused)...)
	if len(idle) == 0 || 2*len(idle) < len(cores) {
		return ""
	}
	return fmt.Sprintf("%d of the %d cores are idle"+why+"-c socket deals out the NUMA nodes that have no GPU", len(idle), len(cores))
}

// held reports whether other launches hold any of the cores, and any of the GPUs.
func (u *usage) held(claims []Claim) (cores, gpus bool) {
	for _, claim := range claims {
		cores = cores || slices.ContainsFunc(u.node.CoresOf(claim.CPUs), func(core int) bool { return u.cores[core] > 0 })
		gpus = gpus || slices.ContainsFunc(claim.GPUs, func(key string) bool { return len(u.gpus[key]) > 0 })
	}
	return cores, gpus
}

// claimWarnings says the worst that other launches have done to this one.
func claimWarnings(req *Request, plan *Plan, claims []Claim, movedFar Set) []string {
	const turns = "--claim wait takes turns"
	if !req.unasked() {
		return nil
	}
	if plan.CoresHeld && slices.ContainsFunc(req.Ranks, func(l *Limits) bool { return !l.counted() && l.Cores != MaxCores && !l.FixedCPUs }) {
		return []string{"another of your launches holds some of these cores; -c or --small leaves room for others, and " + turns}
	}
	// Of several GPUs, a program may use only the first.
	busy := Filter(Sequence(len(plan.Ranks)), func(rank int) bool {
		gpus := plan.Ranks[rank].GPUs
		return plan.GPUsHeld && len(gpus) > 0 && slices.ContainsFunc(claims, func(c Claim) bool {
			return slices.Contains(c.Leads, gpus[0].Key()) || len(gpus) == 1 && slices.Contains(c.GPUs, gpus[0].Key())
		})
	})
	switch {
	case len(movedFar) > 0:
		return []string{fmt.Sprintf("another of your launches holds the cores near the GPU of %s, so far ones are used", Named("rank", movedFar))}
	case len(busy) > 0:
		return []string{fmt.Sprintf("another of your launches uses the GPU of %s; %s", Named("rank", busy), turns)}
	}
	return nil
}
