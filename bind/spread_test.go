package bind_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"rankbind/bind"
)

// These compare small maps with a search of every way to put the ranks in the parts of a node.

// parts groups the pool's cores by a key, and returns each part's size and how many ranks start there.
func (d draw) parts(ranks []bind.Rank, within func(bind.Core) bool, key func(bind.Core) int) (sizes, loads []int, keys []int) {
	cores := slices.DeleteFunc(bind.Pick(d.node.Cores, d.node.CoresOf(d.req.CPUs)), func(c bind.Core) bool { return !within(c) })
	for _, part := range bind.GroupBy(cores, key) {
		load := 0
		for _, r := range ranks {
			if first := d.node.Cores[d.node.CoresOf(r.CPUs)[0]]; within(first) && key(first) == key(part[0]) {
				load++
			}
		}
		sizes, loads, keys = append(sizes, len(part)), append(loads, load), append(keys, key(part[0]))
	}
	return sizes, loads, keys
}

func (d draw) spanning(ranks []bind.Rank, key func(bind.Core) int) (n int) {
	for _, r := range ranks {
		if len(bind.GroupBy(bind.Pick(d.node.Cores, d.node.CoresOf(r.CPUs)), key)) > 1 {
			n++
		}
	}
	return n
}

func anywhere(bind.Core) bool  { return true }
func socketOf(c bind.Core) int { return c.Socket }
func numaOf(c bind.Core) int   { return c.NUMA }
func l3Of(c bind.Core) int     { return c.L3 }

// everyLoad tries every number of ranks in each part, up to its most.
func everyLoad(most []int, try func(loads []int, total int)) {
	var choices []bind.Set
	for _, n := range most {
		choices = append(choices, bind.Sequence(n+1))
	}
	each(choices, nil, func(loads []int) { try(loads, total(loads, 1)) })
}

func total(loads []int, power int) (sum int) {
	for _, load := range loads {
		sum += load * []int{1, load}[power-1]
	}
	return sum
}

func fitting(sizes []int, share int) (most []int) {
	for _, size := range sizes {
		most = append(most, size/share)
	}
	return most
}

func mustBeEven(t *rapid.T, what string, loads, most []int) {
	everyLoad(most, func(other []int, ranks int) {
		if ranks == total(loads, 1) && total(other, 2) < total(loads, 2) {
			t.Fatalf("the %s have %v ranks, and could have %v", what, loads, other)
		}
	})
}

func TestRanksAreSpreadOverSocketsThenNUMANodesThenL3Groups(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := drawLaunch(t, false)
		d.req.GPUs, d.req.Ranks = nil, min(max(d.req.Ranks, len(d.cores)), 24)
		share, near := bestShare(d)
		if share == 0 || share < near/d.req.Ranks/2 {
			return
		}
		ranks := d.plan(t).Ranks
		_, loads, sockets := d.parts(ranks, anywhere, socketOf)
		var most []int
		for _, socket := range sockets {
			sizes, loads, nodes := d.parts(ranks, func(c bind.Core) bool { return c.Socket == socket }, numaOf)
			mustBeEven(t, "NUMA nodes", loads, fitting(sizes, share))
			most = append(most, total(fitting(sizes, share), 1))
			for at, numa := range nodes {
				groups, inGroups, _ := d.parts(ranks, func(c bind.Core) bool { return c.NUMA == numa }, l3Of)
				if loads[at] > 0 {
					mustBeEven(t, "L3 groups", inGroups, fitting(groups, sizes[at]/loads[at]))
				}
			}
		}
		mustBeEven(t, "sockets", loads, most)
	})
}

func TestAThreadCountIsASize(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := drawLaunch(t, false)
		d.req.GPUs, d.req.Ranks = nil, max(d.req.Ranks, len(d.cores), 2)
		share, near := bestShare(d)
		if share == 0 || share < near/d.req.Ranks/2 {
			return
		}
		d.req.MinThreads = rapid.IntRange(1, share).Draw(t, "threads")
		for _, ranks := range bind.GroupBy(d.plan(t).Ranks, func(r bind.Rank) int { return r.NUMA[0] }) {
			groups, _, _ := d.parts(nil, func(c bind.Core) bool { return c.NUMA == ranks[0].NUMA[0] }, l3Of)
			if ranks[0].Cores < d.req.MinThreads || d.spanning(ranks, l3Of) > 0 && total(fitting(groups, d.req.MinThreads), 1) >= len(ranks) {
				t.Fatalf("the ranks of NUMA node %d are too small, or could each be inside an L3 group", ranks[0].NUMA[0])
			}
		}
	})
}

func TestWholeComesBeforeNear(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := drawLaunch(t, false)
		d.req.Ranks = min(max(d.req.Ranks, len(d.req.GPUs)), d.poolCores())
		if d.req.Ranks < len(d.req.GPUs) || len(d.req.GPUs) == 0 && d.req.Ranks < len(d.cores) {
			return // its own GPUs, or its own NUMA nodes, may draw a rank apart
		}
		d.req.Cores = rapid.IntRange(1, d.poolCores()/d.req.Ranks).Draw(t, "cores")
		ranks := d.plan(t).Ranks
		for name, key := range map[string]func(bind.Core) int{"sockets": socketOf, "NUMA nodes": numaOf} {
			sizes, _, _ := d.parts(nil, anywhere, key)
			if fewest := max(0, len(ranks)-total(fitting(sizes, d.req.Cores), 1)); d.spanning(ranks, key) > fewest {
				t.Fatalf("%d ranks span %s, and only %d have to", d.spanning(ranks, key), name, fewest)
			}
		}
	})
}
