package bind_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"rankbind/bind"
)

func TestMaps(t *testing.T) {
	type request = bind.Request
	twoSockets := machine(t, []int{0, 0, 1, 1}, "8", "8")
	reversed := machine(t, []int{3, 2, 1, 0}, "4+4 4+4 4+4 4+4")
	oneSided := machine(t, []int{0, 0}, "4", "4")
	plain := machine(t, nil, "4 4", "4 4")
	for name, c := range map[string]struct {
		node   *bind.Node
		req    request
		claims []bind.Claim
		want   string
	}{
		"two ranks a GPU":         {node: twoSockets, req: request{Ranks: 8}, want: "0-1/0 2-3/0 4-5/1 6-7/1 8-9/2 10-11/2 12-13/3 14-15/3"},
		"an odd rank count":       {node: twoSockets, req: request{Ranks: 7}, want: "0-1/0 2-3/0 4-5/1 6-7/1 8-9/2 10-11/2 12-13/3"},
		"three GPUs, two ranks":   {node: machine(t, []int{0, 0, 0}, "12"), req: request{Ranks: 2}, want: "0-5/0,1 6-11/2"},
		"an unused GPU's slice":   {node: twoSockets, req: request{Ranks: 2, GPUsPerRank: 1}, want: "0-3/0 8-11/2"},
		"a granted GPU's slice":   {node: twoSockets, req: request{Ranks: 1, Granted: bind.Set{3}}, want: "12-15/3"},
		"-g 2 stays on a node":    {node: machine(t, []int{0, 1, 1}, "4", "4"), req: request{Ranks: 1, GPUsPerRank: 2}, want: "4-7/1,2"},
		"-c keeps the spread":     {node: reversed, req: request{Ranks: 4, Cores: 5}, want: "0-4/3 8-12/2 16-20/1 24-28/0"},
		"-c fits the L3 groups":   {node: machine(t, nil, "8+8"), req: request{Ranks: 3, Cores: 4}, want: "0-3 4-7 8-11"},
		"-c max, near first":      {node: oneSided, req: request{Ranks: 2, Cores: bind.MaxCores}, want: "0-1,4-5/0 2-3,6-7/1"},
		"a far core, not shared":  {node: oneSided, req: request{Ranks: 6}, want: "0/0 1/0 2/0 3/1 4/1 5/1"},
		"a floor of threads":      {node: oneSided, req: request{Ranks: 2, MinThreads: 3}, want: "0-1,4/0 2-3,5/1"},
		"a floor too high":        {node: oneSided, req: request{Ranks: 2, MinThreads: 30}, want: "0-1,4-5/0 2-3,6-7/1"},
		"a lopsided pool":         {node: twoSockets, req: request{Ranks: 4, CPUs: bind.Sequence(9)}, want: "0-1/0 2,8/2 3,6/3 4-5/1"},
		"GPUs outside the pool":   {node: twoSockets, req: request{Ranks: 2, CPUs: bind.Sequence(4), GPUs: twoSockets.GPUs[2:]}, want: "0-1/2 2-3/3"},
		"GPUs with no place":      {node: machine(t, []int{-1, -1}, "4", "4"), req: request{Ranks: 2}, want: "0-3/0 4-7/1"},
		"whole NUMA nodes":        {node: plain, req: request{Ranks: 3}, want: "0-3 4-7 8-15"},
		"one rank, all of it":     {node: plain, req: request{Ranks: 1}, want: "0-15"},
		"one NUMA node at most":   {node: plain, req: request{Ranks: 2, OneNUMA: true}, want: "0-3 4-7"},
		"floating":                {node: machine(t, nil, "1", "2"), req: request{Ranks: 6}, want: "0 0 1-2 1-2 1-2 1-2"},
		"performance cores first": {node: machine(t, nil, "4e+2"), req: request{Ranks: 3, Cores: 1}, want: "2 4 5"},
		"small":                   {node: twoSockets, req: request{Ranks: 2, Small: true, MinThreads: 2}, want: "0-1/0 8-9/2"},
		"an I/O server":           {node: twoSockets, req: request{Ranks: 5, CPUOnly: bind.Set{0}}, want: "3 0-2/0 4-6/1 8-10/2 12-14/3"},
		"in GPU order":            {node: reversed, req: request{Ranks: 4, Order: bind.ByGPUs}, want: "24-31/0 16-23/1 8-15/2 0-7/3"},
		"round the GPUs":          {node: oneSided, req: request{Ranks: 4, Order: bind.Cyclic}, want: "0/0 2/1 1/0 3/1"},
		"round the NUMA nodes":    {node: machine(t, nil, "2 2"), req: request{Ranks: 4, Order: bind.Cyclic}, want: "0 2 1 3"},
		"cores follow a GPU map":  {node: reversed, req: request{Ranks: 2, GPUMap: []bind.Set{{0}, {2, 3}}}, want: "24-31/0 0-15/2,3"},
		"GPUs follow a CPU map":   {node: twoSockets, req: request{Ranks: 4, CPUMap: []bind.Set{{13}, {9}, {5}, {1}}}, want: "13/3 9/2 5/1 1/0"},
		"a CPU map, GPUs idle":    {node: reversed, req: request{Ranks: 2, CPUMap: []bind.Set{{24}, {0, 8}}}, want: "24/0 0,8/2,3"},
		"the least claimed": {node: twoSockets, req: request{Ranks: 1, Small: true}, want: "4/1",
			claims: []bind.Claim{{CPUs: bind.Set{0, 8, 12}, GPUs: []string{gpu(0, 0).Key(), gpu(2, 1).Key(), gpu(3, 1).Key()}}}},
		"a claim splits no share": {node: plain, req: request{Ranks: 1, Cores: 4}, claims: []bind.Claim{{CPUs: bind.Set{0}}}, want: "4-7"},
	} {
		t.Run(name, func(t *testing.T) {
			if c.req.CPUs == nil {
				c.req.CPUs = c.node.CPUs()
			}
			if c.req.GPUs == nil {
				c.req.GPUs = c.node.GPUs
			}
			plan, err := bind.Map(c.node, c.req, c.claims...)
			if err != nil {
				t.Fatal(err)
			}
			if got := shape(plan); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		})
	}
}

func TestAuditFindsWhatAnotherBindingWouldImprove(t *testing.T) {
	node := machine(t, []int{0, 1}, "2", "2")
	row := func(gpu int, cpus ...int) bind.Rank { return node.Row(cpus, node.GPUs[gpu:gpu+1]) }
	busy := row(0, 0)
	busy.Threads = 2
	for want, ranks := range map[string][]bind.Rank{
		"":                         {row(0, 0, 1), row(0, 0, 1), row(1, 2, 3)},
		"shared-cores shared-gpus": {row(0, 0), row(0, 0)},
		"far-cores far-cores":      {row(1, 0, 1), row(0, 2, 3)},
		"busy-threads":             {busy},
	} {
		var kinds []string
		for _, f := range bind.Audit(node, ranks, node.CPUs(), node.GPUs) {
			kinds = append(kinds, f.Kind)
		}
		if got := strings.Join(kinds, " "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// BenchmarkMap plans one rank for each core; the time for a rank should hold steady.
func BenchmarkMap(b *testing.B) {
	for _, sockets := range []int{2, 8, 32, 64} {
		node := machine(b, bind.Sequence(sockets), slices.Repeat([]string{"16+16 16+16 16+16 16+16"}, sockets)...)
		req := bind.Request{Ranks: len(node.Cores), CPUs: node.CPUs(), GPUs: node.GPUs}
		b.Run(fmt.Sprint(req.Ranks), func(b *testing.B) {
			for b.Loop() {
				if _, err := bind.Map(node, req); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*req.Ranks), "ns/rank")
		})
	}
}
