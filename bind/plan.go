package bind

import (
	"cmp"
	"slices"
	"sort"
)

// A Plan is the map for every rank of a launch on one node.
type Plan struct {
	Ranks    []Rank
	Warnings []string
	Notes    []string // Map leaves these to Advise

	Across    Set  // ranks that have a core on a socket without their GPUs, even on an idle node
	Crowded   bool // a rank shares a core, with a sibling or another launch
	CoresHeld bool // another launch holds one of its cores
	GPUsHeld  bool // another launch holds one of its GPUs
}

// A Rank is one row of a plan.
type Rank struct {
	CPUs      Set
	Cores     int
	NUMA      Set
	Threads   int // how many OpenMP threads suit it
	GPUs      []GPU
	SharesGPU bool // with a sibling
	Adapters  []Adapter
	Memory    Memory
}

// Row describes a rank that has the given CPUs and GPUs.
func (n *Node) Row(cpus Set, gpus []GPU) Rank {
	cores := len(n.CoresOf(cpus))
	return Rank{CPUs: cpus, Cores: cores, NUMA: n.NUMAOf(cpus), Threads: cores, GPUs: gpus}
}

// Map plans a launch. Claims move ranks to the least claimed cores and GPUs,
// but never change how many each gets.
func Map(node *Node, req Request, claims ...Claim) (*Plan, error) {
	given := req.Ranks
	req.Ranks = req.merged()
	if err := req.check(node); err != nil {
		return nil, err
	}
	idle, err := newSite(node, &req, nil, nil).place()
	if err != nil {
		return nil, err
	}
	plan := &Plan{Ranks: rows(node, &req, idle)}
	use := measure(node, plan.Ranks)
	plan.Across = Filter(use.far, func(rank int) bool { return node.across(plan.Ranks[rank]) })
	plan.Warnings = warnings(node, &req, plan.Ranks, use)
	if len(claims) > 0 {
		wasFar := use.far
		// Only OneNUMA can make this fail; the idle node's plan then stands.
		if moved, err := newSite(node, &req, claims, idle).place(); err == nil {
			plan.Ranks = rows(node, &req, moved)
			use = measure(node, plan.Ranks)
		}
		plan.CoresHeld, plan.GPUsHeld = use.held(claims)
		plan.Warnings = append(plan.Warnings, claimWarnings(&req, plan, claims, use.far.Minus(wasFar))...)
	}
	plan.Crowded = plan.CoresHeld || slices.Max(use.cores) > 1
	threads, adapters := threadCap(plan.Ranks, req.Threads), pairAdapters(node, plan.Ranks, given)
	for rank := range plan.Ranks {
		row := &plan.Ranks[rank]
		row.Threads, row.Adapters = min(row.Threads, threads), adapters[rank]
		row.SharesGPU = len(use.sharedGPUs(row.GPUs)) > 0
	}
	return plan, nil
}

// rows turns assignments into what the ranks are told.
func rows(node *Node, req *Request, assignments []assignment) []Rank {
	rows := make([]Rank, len(assignments))
	floating := map[*int]Rank{} // such ranks share one set, which can be most of a large node
	for rank, assignment := range assignments {
		row, known := floating[&assignment.cpus[0]]
		if !known {
			row = node.threadRow(assignment.cpus, req.Ranks[rank].ThreadsPerCore)
		}
		if assignment.floats {
			row.Threads = 1
			floating[&assignment.cpus[0]] = row
		}
		if len(assignment.gpus) > 0 {
			row.GPUs = Pick(req.GPUs, assignment.gpus)
		}
		rows[rank] = row
	}
	return rows
}

// threadRow is Row under --threads-per-core, where each CPU that is kept counts as a thread.
func (n *Node) threadRow(cpus Set, threadsPerCore int) Rank {
	if threadsPerCore == 0 {
		return n.Row(cpus, nil)
	}
	row := n.Row(n.KeepThreads(cpus, threadsPerCore), nil)
	row.Threads = len(row.CPUs)
	return row
}

// KeepThreads returns the first few of each core's CPUs in a set.
func (n *Node) KeepThreads(cpus Set, each int) Set {
	var kept []int
	for _, core := range n.CoresOf(cpus) {
		kept = append(kept, keepThreads(n.Cores[core].CPUs.Intersect(cpus), each)...)
	}
	return intoSet(kept)
}

// threadCap returns the most threads for a rank at which all stay within granted.
func threadCap(ranks []Rank, granted int) int {
	return 1 + sort.Search(CPUCeiling.Max, func(extra int) bool {
		return granted > 0 && sum(ranks, func(r Rank) int { return min(r.Threads, extra+2) }) > granted
	})
}

// leastClaimedFirst orders a rank's GPUs, so that its device 0 is not another launch's.
func (s *site) leastClaimedFirst(gpus []int) []int {
	return slices.SortedFunc(slices.Values(gpus), func(a, b int) int {
		return cmp.Or(s.gpuLeads[a]-s.gpuLeads[b], s.gpuClaims[a]-s.gpuClaims[b], a-b)
	})
}
