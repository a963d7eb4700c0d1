package bind

import (
	"fmt"
	"slices"
)

// A Finding is something wrong with the way running ranks are bound.
type Finding struct {
	Kind    string
	Ranks   Set // positions in the audited list
	Message string
}

// Audit judges running ranks, whose Threads are their busy threads and whose
// Adapters are those that they are told to use, against the CPUs and GPUs that
// they could have had. It reports only what another
// binding would improve: sharing is no fault on a full node.
func Audit(node *Node, ranks []Rank, cpus Set, gpus []GPU) []Finding {
	var findings []Finding
	report := func(kind string, at Set, format string, args ...any) {
		if len(at) > 0 {
			findings = append(findings, Finding{kind, at, fmt.Sprintf(format, args...)})
		}
	}
	where := func(is func(Rank) bool) Set {
		return Filter(Sequence(len(ranks)), func(i int) bool { return is(ranks[i]) })
	}
	use := measure(node, ranks)

	if idle := use.idleCores(cpus); len(idle) > 0 {
		shared := Filter(Sequence(len(node.Cores)), func(core int) bool { return use.cores[core] > 1 })
		report("shared-cores", where(func(r Rank) bool { return len(node.CoresOf(r.CPUs).Intersect(shared)) > 0 }),
			"ranks share %s while the job leaves %s idle", Named("CPU", node.CPUsOf(shared)), Named("CPU", node.CPUsOf(idle).Intersect(cpus)))
	}

	// A near core is to be had if it is idle or serves a rank that it is far from.
	toBeHad := Filter(node.CoresOf(cpus), func(core int) bool { return use.cores[core] == 0 || use.near[core] < use.cores[core] })
	if len(use.far) > 0 && !node.couldBeNearer(ranks, cpus, use) {
		toBeHad = nil
	}
	busy := sum(ranks, func(r Rank) int { return max(1, r.Threads) })
	for _, i := range use.far {
		r := ranks[i]
		far := Filter(node.CoresOf(r.CPUs), func(core int) bool { return node.Cores[core].far(r.GPUs) })
		// One that nothing has bound loses nothing by keeping to the near cores, if all the busy threads would fit there.
		roams := cpus.Within(r.CPUs) && busy <= r.Cores-len(far)
		if roams || slices.ContainsFunc(toBeHad, func(core int) bool { return !node.Cores[core].far(r.GPUs) }) {
			report("far-cores", Set{i}, "the rank runs on %s, far from its %s on %s",
				Named("CPU", node.CPUsOf(far).Intersect(r.CPUs)), NameGPUs(r.GPUs), Named("NUMA node", r.GPUs[0].NUMA))
		}
	}

	if idle := use.idleGPUs(gpus); len(idle) > 0 {
		for _, gpu := range use.sharedGPUs(gpus) {
			// Ranks that are known only by their card may each be on a tile of it.
			on := use.gpus[gpu.Key()]
			if len(on) > count(ranks[on[0]].GPUs, func(g GPU) bool { return gpu.Handle != "" && g.Handle == gpu.Handle }) {
				report("shared-gpus", on, "%d ranks share GPU %s while the job leaves %s idle", len(on), gpu.Label, NameGPUs(idle))
			}
		}
	}

	working := Fastest(node.Adapters)
	for _, i := range where(func(r Rank) bool { return len(r.Adapters) > 0 && len(working) > 0 }) {
		if kind, better := node.betterAdapters(ranks[i], working); kind != "" {
			report(kind+"-adapter", Set{i}, "the rank is told to use only %s adapters (%s), while the nearest that work are %s",
				kind, AdapterNames(ranks[i].Adapters), AdapterNames(better))
		}
	}

	for _, i := range where(func(r Rank) bool { return r.Threads > len(r.CPUs) }) {
		report("busy-threads", Set{i}, "the rank has %d busy threads on %s", ranks[i].Threads, Count(len(ranks[i].CPUs), "CPU"))
	}
	return findings
}

// couldBeNearer reports that the rules would put these ranks nearer to the GPUs
// that they have. If they share no cores, that must also hold at their present sizes.
func (n *Node) couldBeNearer(ranks []Rank, cpus Set, use *usage) bool {
	req := Keeping(ranks, UnionOf(append(Mapped(ranks, func(r Rank) Set { return r.CPUs }), cpus)...))
	farness := func(ranks []Rank) int {
		return sum(ranks, func(r Rank) int { return n.farness(r.CPUs, r.GPUs) })
	}
	nearer := func() bool {
		plan, err := Map(n, req)
		return err != nil || farness(plan.Ranks) < farness(ranks)
	}
	if byDefault := nearer(); !byDefault || slices.Max(use.cores) > 1 {
		return byDefault
	}
	for i, r := range ranks {
		req.Ranks[i].Cores = r.Cores
	}
	return nearer()
}

// Keeping returns the request of running ranks that may use any of some CPUs, and keep their GPUs.
func Keeping(ranks []Rank, cpus Set) Request {
	req := Request{CPUs: cpus}
	for _, r := range ranks {
		var own []int
		for _, gpu := range r.GPUs {
			if Position(req.GPUs, gpu.Key()) < 0 {
				req.GPUs = append(req.GPUs, gpu)
			}
			own = append(own, Position(req.GPUs, gpu.Key()))
		}
		req.Ranks = append(req.Ranks, &Limits{CPUs: cpus, GPUs: intoSet(own), FixedGPUs: true})
	}
	return req
}

// betterAdapters says whether all of a rank's adapters are "dead" or "far", and
// returns the working ones that are nearer.
func (n *Node) betterAdapters(rank Rank, working []Adapter) (kind string, better []Adapter) {
	places := rank.places()
	distance := func(a Adapter) int {
		return slices.Min(Mapped(places, func(p Place) int { return n.between(p.NUMA, a.NUMA) }))
	}
	least := slices.Min(Mapped(working, distance))
	own := Filter(rank.Adapters, Adapter.Works)
	switch {
	case len(own) == 0:
		kind = "dead"
	case slices.Min(Mapped(own, distance)) > least:
		kind = "far"
	}
	return kind, Pick(working, n.nearestAdapters(places[0], working))
}
