package bind_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"rankbind/bind"
)

// A limited is a small node whose ranks have limits of their own, so that every map can be tried.
type limited struct {
	node *bind.Node
	req  bind.Request
}

func drawLimited(t *rapid.T, masks bool) limited {
	between := func(low, high int) int { return rapid.IntRange(low, high).Draw(t, "n") }
	subset := func(n int) bind.Set {
		return bind.NewSet(rapid.SliceOfN(rapid.IntRange(0, n-1), 1, 2*n).Draw(t, "subset")...)
	}
	node, threads := &bind.Node{}, between(1, 2)
	for numa := range between(1, 4) {
		node.NUMA = append(node.NUMA, bind.NUMANode{ID: numa})
		for range between(1, 3) {
			first := len(node.Cores) * threads
			node.Cores = append(node.Cores, bind.Core{CPUs: bind.NewSet(first, first+threads-1), Socket: numa / 2, NUMA: numa, L3: numa})
		}
	}
	for i := range between(0, 4) {
		node.GPUs = append(node.GPUs, gpu(i, between(0, len(node.NUMA)-1)))
	}
	if err := node.Finish(); err != nil {
		t.Fatal(err)
	}
	l := launch{Ranks: between(2, 5), CPUs: node.CPUs(), GPUs: visible(node)}
	l.Masks, l.Lists = make([]bind.Set, l.Ranks), make([]bind.Set, l.Ranks)
	for rank := range l.Ranks {
		if masks && between(0, 3) > 0 {
			l.Masks[rank] = node.CPUsOf(subset(len(node.Cores)))
		}
		if len(l.GPUs) > 0 && between(0, 3) > 0 {
			l.Lists[rank] = subset(len(l.GPUs))
		}
	}
	return limited{node, l.request()}
}

func (l limited) plan(t *rapid.T, claims ...bind.Claim) *bind.Plan {
	plan, err := bind.Map(l.node, l.req, claims...)
	if err != nil {
		t.Fatal(err)
	}
	t.Logf("cores %v, GPUs %v: %s", l.node.Cores, l.node.GPUs, shape(plan))
	for _, own := range l.req.Ranks {
		t.Logf("%+v", *own)
	}
	return plan
}

// each tries every way to pick one item for each rank.
func each(choices []bind.Set, picked []int, try func([]int)) {
	if len(picked) == len(choices) {
		try(picked)
		return
	}
	for _, item := range choices[len(picked)] {
		each(choices, append(picked, item), try)
	}
}

// largestShare is the most that every rank can have of its own cores, with none
// shared. By Hall's theorem, the tightest subset of the ranks decides.
func largestShare(cores []bind.Set) int {
	best := bind.CPUCeiling.Max
	for subset := 1; subset < 1<<len(cores); subset++ {
		var theirs []bind.Set
		for rank := range cores {
			if subset>>rank&1 == 1 {
				theirs = append(theirs, cores[rank])
			}
		}
		best = min(best, len(bind.UnionOf(theirs...))/len(theirs))
	}
	return best
}

func TestRanksStayWithinTheirLimitsAndShareOnlyWhenTheyMust(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l := drawLimited(t, true)
		share := bind.Share{Cores: rapid.IntRange(bind.NearCores, 0).Draw(t, "cores"), MinThreads: rapid.IntRange(0, 3).Draw(t, "floor")}
		var allowed, got []bind.Set
		for _, own := range l.req.Ranks {
			own.Share, allowed = share, append(allowed, l.node.CoresOf(own.CPUs))
		}
		claims := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) bind.Claim {
			return bind.Claim{CPUs: bind.NewSet(rapid.SliceOf(rapid.SampledFrom(l.req.CPUs)).Draw(t, "claimed")...)}
		}), 0, 1).Draw(t, "claims")
		total := 0
		for rank, r := range l.plan(t, claims...).Ranks {
			own := l.req.Ranks[rank]
			if len(r.CPUs) == 0 || !r.CPUs.Within(own.CPUs) || len(r.GPUs) == 0 != (len(own.GPUs) == 0) ||
				slices.ContainsFunc(r.GPUs, func(g bind.GPU) bool { return !own.GPUs.Has(g.Index) }) {
				t.Fatalf("rank %d has left its limits", rank)
			}
			got, total = append(got, l.node.CoresOf(r.CPUs)), total+r.Cores
		}
		if largestShare(allowed) > 0 && len(bind.UnionOf(got...)) < total {
			t.Fatal("ranks share a core though each could have its own")
		}
	})
}

func TestGPUsAreAsEvenAndThenAsNearAsTheLimitsAllow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l := drawLimited(t, true)
		if len(l.req.GPUs) == 0 {
			return
		}
		var lists []bind.Set
		for _, own := range l.req.Ranks {
			own.GPUsPerRank, lists = 1, append(lists, own.GPUs)
		}
		// The sum of the loads' squares, then that of the placed ranks' distances.
		cost := func(gpus []int) []int {
			load, cost := map[int]int{}, []int{0, 0}
			for rank, gpu := range gpus {
				load[gpu]++
				cost[0] += 2*load[gpu] - 1
				own, numa := l.req.Ranks[rank], l.req.GPUs[gpu].NUMA[0]
				switch on := l.node.NUMAOf(own.CPUs); {
				case !own.Placed || on.Has(numa):
				case on.Has(numa ^ 1):
					cost[1]++
				default:
					cost[1] += 2
				}
			}
			return cost
		}
		var dealt []int
		for _, r := range l.plan(t).Ranks {
			dealt = append(dealt, r.GPUs[0].Index)
		}
		each(lists, nil, func(other []int) {
			if slices.Compare(cost(other), cost(dealt)) < 0 {
				t.Fatalf("GPUs %v cost %v, and the plan's %v", other, cost(other), cost(dealt))
			}
		})
	})
}

func TestNoListedGPUIdles(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l := drawLimited(t, false)
		var listed, used bind.Set
		for rank, r := range l.plan(t).Ranks {
			listed = listed.Union(l.req.Ranks[rank].GPUs)
			for _, g := range r.GPUs {
				used = used.Union(bind.Set{g.Index})
			}
		}
		if !slices.Equal(listed, used) {
			t.Fatalf("GPUs %s are used of %s", used, listed)
		}
	})
}

func TestTheSmallestShareIsAsLargeAsTheLimitsAllow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l := drawLimited(t, true)
		if !slices.ContainsFunc(l.req.Ranks, func(own *bind.Limits) bool { return !slices.Equal(own.CPUs, l.req.Ranks[0].CPUs) }) {
			return // the rules for one pool have their own tests
		}
		plan := l.plan(t)
		var near []bind.Set
		for rank, r := range plan.Ranks {
			near = append(near, slices.DeleteFunc(l.node.CoresOf(l.req.Ranks[rank].CPUs), func(core int) bool {
				return len(r.GPUs) > 0 && !slices.ContainsFunc(r.GPUs, func(g bind.GPU) bool { return g.NUMA.Has(l.node.Cores[core].NUMA) })
			}))
		}
		best := largestShare(near)
		for rank, r := range plan.Ranks {
			// For a GPU whose own node is out of the rank's reach, the closest one counts as near.
			reach := l.node.NUMAOf(l.req.Ranks[rank].CPUs)
			standIn := slices.ContainsFunc(r.GPUs, func(g bind.GPU) bool { return !g.NUMA.Within(reach) })
			far := len(l.req.GPUs) > 0 && !standIn && len(l.node.CoresOf(r.CPUs).Intersect(near[rank])) == 0
			if r.Cores < best && len(r.GPUs)+len(r.NUMA) > 1 || best > 0 && far {
				t.Fatalf("rank %d could have %d near cores", rank, best)
			}
		}
	})
}

func TestThreadsAddUpToNoMoreThanIsGranted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := drawLaunch(t, true)
		free := d.plan(t)
		d.req.Threads = rapid.IntRange(1, 40).Draw(t, "granted")
		total, wanted := 0, 0
		for rank, r := range d.plan(t).Ranks {
			if total, wanted = total+r.Threads, wanted+free.Ranks[rank].Threads; r.Threads < 1 {
				t.Fatalf("rank %d has no thread", rank)
			}
		}
		if total > max(d.req.Threads, d.req.Ranks) || total <= min(d.req.Threads, wanted)-d.req.Ranks {
			t.Fatalf("%d threads of the %d that are wanted", total, wanted)
		}
	})
}
