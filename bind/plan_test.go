package bind_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"rankbind/bind"
)

func TestMaps(t *testing.T) {
	type request = launch
	type share = bind.Share
	type sets = []bind.Set
	twoSockets := machine(t, []int{0, 0, 1, 1}, "8", "8")
	reversed := machine(t, []int{3, 2, 1, 0}, "4+4 4+4 4+4 4+4")
	oneSided := machine(t, []int{0, 0}, "4", "4")
	plain := machine(t, nil, "4 4", "4 4")
	polaris := machine(t, []int{3, 2, 1, 0}, "4 4", "4 4")
	spare := machine(t, []int{1, 1, 3}, "4 4", "4 4")
	// Node 0 is closer to node 2 than to its neighbour.
	ring := func(gpus ...int) *bind.Node {
		return withDistances(machine(t, gpus, "2 2 2"), []int{10, 14, 11}, []int{14, 10, 12}, []int{11, 12, 10})
	}
	islands := machine(t, []int{0, 1, 0, 1}, "4", "4")
	for i := range islands.GPUs {
		islands.GPUs[i].Island = fmt.Sprint(i / 2)
	}
	memoryless := machine(t, nil, "4 4 4 4")
	memoryless.NUMA[1].NoMemory, memoryless.NUMA[3].NoMemory = true, true
	held := func(gpus ...int) []string { return bind.Keys(bind.Pick(visible(twoSockets), gpus)) }
	for name, c := range map[string]struct {
		node   *bind.Node
		req    request
		claims []bind.Claim
		want   string
	}{
		"two ranks a GPU":         {node: twoSockets, req: request{Ranks: 8}, want: "0-1/0 2-3/0 4-5/1 6-7/1 8-9/2 10-11/2 12-13/3 14-15/3"},
		"an odd rank count":       {node: twoSockets, req: request{Ranks: 7}, want: "0-1/0 2-3/0 4-5/1 6-7/1 8-9/2 10-11/2 12-13/3"},
		"three GPUs, two ranks":   {node: machine(t, []int{0, 0, 0}, "12"), req: request{Ranks: 2}, want: "0-5/0,1 6-11/2"},
		"an unused GPU's slice":   {node: twoSockets, req: request{Ranks: 2, Share: share{GPUsPerRank: 1}}, want: "0-3/0 8-11/2"},
		"a granted GPU's slice":   {node: twoSockets, req: request{Ranks: 1, Granted: bind.Set{3}}, want: "12-15/3"},
		"-g 2 stays on a node":    {node: machine(t, []int{0, 1, 1}, "4", "4"), req: request{Ranks: 1, Share: share{GPUsPerRank: 2}}, want: "4-7/1,2"},
		"-c keeps the spread":     {node: reversed, req: request{Ranks: 4, Share: share{Cores: 5}}, want: "0-4/3 8-12/2 16-20/1 24-28/0"},
		"-c fits the L3 groups":   {node: machine(t, nil, "8+8"), req: request{Ranks: 3, Share: share{Cores: 4}}, want: "0-3 4-7 8-11"},
		"-c max, whole first":     {node: oneSided, req: request{Ranks: 2, Share: share{Cores: bind.MaxCores}}, want: "0-3/0 4-7/1"},
		"a far core, not shared":  {node: oneSided, req: request{Ranks: 6}, want: "0/0 1/0 2/0 3/1 4/1 5/1"},
		"a floor of threads":      {node: oneSided, req: request{Ranks: 2, Share: share{MinThreads: 3}}, want: "0-2/0 4-6/1"},
		"a floor too high":        {node: oneSided, req: request{Ranks: 2, Share: share{MinThreads: 30}}, want: "0-3/0 4-7/1"},
		"a lopsided pool":         {node: twoSockets, req: request{Ranks: 4, CPUs: bind.Sequence(9)}, want: "0-1/0 2-3/1 4-5/2 6-7/3"},
		"GPUs outside the pool":   {node: twoSockets, req: request{Ranks: 2, CPUs: bind.Sequence(4), GPUs: visible(twoSockets)[2:]}, want: "0-1/2 2-3/3"},
		"a guest gives way":       {node: polaris, req: request{Ranks: 3, CPUs: bind.Sequence(12), GPUs: visible(polaris)[:3], Share: share{Cores: 4}}, want: "0-3/0 4-7/2 8-11/1"},
		"GPUs with no place":      {node: machine(t, []int{-1, -1}, "4", "4"), req: request{Ranks: 2}, want: "0-3/0 4-7/1"},
		"whole NUMA nodes":        {node: plain, req: request{Ranks: 3}, want: "0-3 4-7 8-15"},
		"one rank, all of it":     {node: plain, req: request{Ranks: 1}, want: "0-15"},
		"one NUMA node at most":   {node: plain, req: request{Ranks: 2, OneNUMA: true}, want: "0-3 8-11"},
		"floating":                {node: machine(t, nil, "1", "2"), req: request{Ranks: 6}, want: "0 0 1-2 1-2 1-2 1-2"},
		"performance cores first": {node: machine(t, nil, "4e+2"), req: request{Ranks: 3, Share: share{Cores: 1}}, want: "2 4 5"},
		"small":                   {node: twoSockets, req: request{Ranks: 2, Share: share{Small: true, MinThreads: 2}}, want: "0-1/0 8-9/2"},
		"an I/O server":           {node: twoSockets, req: request{Ranks: 5, CPUOnly: bind.Set{0}}, want: "3 0-2/0 4-6/1 8-10/2 12-14/3"},
		"in GPU order":            {node: reversed, req: request{Ranks: 4, Order: bind.ByGPUs}, want: "24-31/0 16-23/1 8-15/2 0-7/3"},
		"round the GPUs":          {node: oneSided, req: request{Ranks: 4, Order: bind.Cyclic}, want: "0/0 2/1 1/0 3/1"},
		"round the NUMA nodes":    {node: machine(t, nil, "2 2"), req: request{Ranks: 4, Order: bind.Cyclic}, want: "0 2 1 3"},
		"cores follow a GPU map":  {node: reversed, req: request{Ranks: 2, GPUMap: []bind.Set{{0}, {2, 3}}}, want: "24-31/0 0-15/2,3"},
		"GPUs follow a CPU map":   {node: twoSockets, req: request{Ranks: 4, CPUMap: []bind.Set{{13}, {9}, {5}, {1}}}, want: "13/3 9/2 5/1 1/0"},
		"a CPU map, GPUs idle":    {node: reversed, req: request{Ranks: 2, CPUMap: []bind.Set{{24}, {0, 8}}}, want: "24/0 0,8/2,3"},
		"the least claimed": {node: twoSockets, req: request{Ranks: 1, Share: share{Small: true}}, want: "4/1",
			claims: []bind.Claim{{CPUs: bind.Set{0, 8, 12}, GPUs: []string{gpu(0, 0).Key(), gpu(2, 1).Key(), gpu(3, 1).Key()}}}},
		"a claim splits no share": {node: plain, req: request{Ranks: 1, Share: share{Cores: 4}}, claims: []bind.Claim{{CPUs: bind.Set{0}}}, want: "8-11"},
		"the least claimed GPU first": {node: twoSockets, req: request{Ranks: 1, Share: share{Cores: 1}}, want: "8/2,3,0,1",
			claims: []bind.Claim{{CPUs: bind.Set{0, 1}, GPUs: held(0, 1, 2, 3, 0, 1, 2, 3), Leads: held(0, 1)}}},

		"the nearest node stands in":    {node: ring(0), req: request{Ranks: 1, CPUs: bind.Set{2, 3, 4, 5}}, want: "4-5/0"},
		"more cores from the nearest":   {node: ring(0), req: request{Ranks: 1, Share: share{Cores: 4}}, want: "0-1,4-5/0"},
		"a second GPU from the nearest": {node: ring(0, 1, 2), req: request{Ranks: 1, Share: share{GPUsPerRank: 2}}, want: "0-1,4-5/0,2"},
		"whole slices, however uneven":  {node: machine(t, []int{0, 0, 1, 1}, "2", "14"), req: request{Ranks: 2}, want: "0-1/0,1 2-15/2,3"},

		"-c socket":                {node: spare, req: request{Ranks: 3, Share: share{Cores: bind.SocketCores}}, want: "0-1,4-5/0 2-3,6-7/1 8-15/2"},
		"-c socket leaves slices":  {node: spare, req: request{Ranks: 1, Granted: bind.Set{1}, Share: share{Cores: bind.SocketCores}}, want: "2-3,6-7/1"},
		"one island":               {node: islands, req: request{Ranks: 2, Share: share{GPUsPerRank: 1}}, want: "0-1/0 4-5/1"},
		"one island for each rank": {node: islands, req: request{Ranks: 2, Share: share{GPUsPerRank: 2}}, want: "0-3/0,1 4-7/2,3"},
		"packed":                   {node: polaris, req: request{Ranks: 2, Pack: true, Share: share{GPUsPerRank: 1}}, want: "0-3/3 4-7/2"},
		"a free GPU beats a close one": {node: twoSockets, req: request{Ranks: 2, Pack: true, Share: share{GPUsPerRank: 1, Cores: 1}}, want: "4/1 12/3",
			claims: []bind.Claim{{GPUs: held(0, 2)}}},
		"nodes with memory first": {node: memoryless, req: request{Ranks: 2, Share: share{Cores: 4}}, want: "0-3 8-11"},
		"and then the others":     {node: memoryless, req: request{Ranks: 4}, want: "0-3 4-7 8-11 12-15"},

		"a GPU each":             {node: polaris, req: request{Ranks: 4, Lists: sets{{0}, {1}, {2}, {3}}}, want: "12-15/0 8-11/1 4-7/2 0-3/3"},
		"a list for each socket": {node: polaris, req: request{Ranks: 4, Lists: sets{{2, 3}, {0, 1}, {2, 3}, {0, 1}}}, want: "0-3/3 8-11/1 4-7/2 12-15/0"},
		"lists that overlap":     {node: polaris, req: request{Ranks: 3, Lists: sets{{0, 1}, {1, 2}, {0}}, CPUs: bind.Sequence(16)}, want: "8-11/1 4-7/2 12-15/0"},
		"a list of none":         {node: oneSided, req: request{Ranks: 2, Lists: sets{{}, nil}}, want: "4-7 0-3/0,1"},
		"bound to sockets":       {node: polaris, req: request{Ranks: 4, Masks: sets{cpus("0-7"), cpus("8-15"), cpus("0-7"), cpus("8-15")}}, want: "0-3/3 8-11/1 4-7/2 12-15/0"},
		"a socket each":          {node: polaris, req: request{Ranks: 2, Masks: sets{cpus("8-15"), cpus("0-7")}}, want: "8-15/0,1 0-7/2,3"},
		"masks that overlap":     {node: machine(t, nil, "10"), req: request{Ranks: 2, Masks: sets{cpus("4-9"), cpus("0-5")}}, want: "5-9 0-4"},
		"only the crowded share": {node: plain, req: request{Ranks: 3, Masks: sets{{0}, {0}, nil}}, want: "0 0 1-15"},
		"far GPUs of one's own":  {node: polaris, req: request{Ranks: 2, Masks: sets{{0}, {15}}, Lists: sets{{0, 1}, {2, 3}}}, want: "0/0,1 15/2,3"},
	} {
		t.Run(name, func(t *testing.T) {
			if c.req.CPUs == nil {
				c.req.CPUs = c.node.CPUs()
			}
			if c.req.GPUs == nil {
				c.req.GPUs = visible(c.node)
			}
			plan, err := bind.Map(c.node, c.req.request(), c.claims...)
			if err != nil {
				t.Fatal(err)
			}
			if got := shape(plan); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		})
	}
}

func cpus(list string) bind.Set {
	set, _ := bind.CPUCeiling.Set(list)
	return set
}

func TestRanksWithTheirOwnOptions(t *testing.T) {
	node := machine(t, []int{0, 0, 1, 1}, "4", "4")
	for want, shares := range map[string][]bind.Share{
		"4/3 0-3,5-7/0,1,2": {{Cores: 1, GPUsPerRank: 1}, {GPUsPerRank: 3}},
		"4-5/2 0-3/0,1":     {{Cores: 2, GPUsPerRank: 1}, {GPUsPerRank: 2}},
	} {
		req := bind.Request{CPUs: node.CPUs(), GPUs: visible(node)}
		for _, share := range shares {
			req.Ranks = append(req.Ranks, &bind.Limits{CPUs: req.CPUs, GPUs: bind.Sequence(4), Share: share})
		}
		if plan, err := bind.Map(node, req); err != nil || shape(plan) != want {
			t.Errorf("got %s, %v; want %s", shape(plan), err, want)
		}
	}
}

func TestAuditFindsWhatAnotherBindingWouldImprove(t *testing.T) {
	node := machine(t, []int{0, 1}, "2", "2")
	row := func(gpu int, cpus ...int) bind.Rank { return node.Row(cpus, visible(node)[gpu:gpu+1]) }
	busy := row(0, 0)
	busy.Threads = 2
	for want, ranks := range map[string][]bind.Rank{
		"":                         {row(0, 0, 1), row(0, 0, 1), row(1, 2, 3)},
		"shared-cores shared-gpus": {row(0, 0), row(0, 0)},
		"far-cores far-cores":      {row(1, 0, 1), row(0, 2, 3)},
		"busy-threads":             {busy},
	} {
		var kinds []string
		for _, f := range bind.Audit(node, ranks, node.CPUs(), visible(node)) {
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
		req := bind.Request{Ranks: bind.Alike(len(node.Cores), bind.Limits{CPUs: node.CPUs(), GPUs: bind.Sequence(sockets)}), CPUs: node.CPUs(), GPUs: visible(node)}
		b.Run(fmt.Sprint(len(req.Ranks)), func(b *testing.B) {
			for b.Loop() {
				if _, err := bind.Map(node, req); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(req.Ranks)), "ns/rank")
		})
	}
}
