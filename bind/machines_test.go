package bind_test

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"rankbind/bind"
)

// machine builds a node without SMT. Each string is a socket: "4+4 8" has a NUMA
// node of two L3 groups, and one of a single group. gpus gives each GPU's NUMA node.
func machine(t testing.TB, gpus []int, sockets ...string) *bind.Node {
	t.Helper()
	node := &bind.Node{}
	l3 := 0
	for socket, text := range sockets {
		for numa := range strings.FieldsSeq(text) {
			id := len(node.NUMA)
			node.NUMA = append(node.NUMA, bind.NUMANode{ID: id})
			for group := range strings.SplitSeq(numa, "+") {
				cores, err := bind.CPUCeiling.Count(strings.TrimSuffix(group, "e"))
				if err != nil {
					t.Fatal(err)
				}
				for range cores {
					node.Cores = append(node.Cores, bind.Core{CPUs: bind.Set{len(node.Cores)}, Socket: socket, NUMA: id, L3: l3, Kind: kind(strings.HasSuffix(group, "e"))})
				}
				l3++
			}
		}
	}
	for i, numa := range gpus {
		node.GPUs = append(node.GPUs, gpu(i, numa))
	}
	if err := node.Finish(); err != nil {
		t.Fatal(err)
	}
	return node
}

func kind(efficiency bool) bind.CoreKind {
	if efficiency {
		return bind.Efficiency
	}
	return bind.Ordinary
}

func gpu(index, numa int) bind.Device {
	g := bind.Device{Vendor: bind.NVIDIA, Place: bind.Place{PCI: fmt.Sprintf("%04x:01:00.0", index)}}
	if numa >= 0 {
		g.NUMA = bind.Set{numa}
	}
	return g
}

// visible numbers all of a node's GPUs.
func visible(node *bind.Node) []bind.GPU {
	list := make([]bind.GPU, len(node.GPUs))
	for i, device := range node.GPUs {
		list[i] = bind.GPU{Device: device, Index: i, Label: fmt.Sprint(i)}
	}
	return list
}

// withDistances gives a machine the firmware's table, a row for each NUMA node.
func withDistances(node *bind.Node, rows ...[]int) *bind.Node {
	for i, row := range rows {
		node.NUMA[i].Distances = row
	}
	return node
}

// addDistances makes a table in which the nodes of a socket are closer than any others.
func addDistances(node *bind.Node, between func(low, high int) int) {
	socket := map[int]int{}
	for _, core := range node.Cores {
		socket[core.NUMA] = core.Socket
	}
	for i := range node.NUMA {
		node.NUMA[i].Distances = make([]int, len(node.NUMA))
		for j := range i + 1 {
			d := 10
			if i != j {
				if d = between(11, 14); socket[node.NUMA[i].ID] != socket[node.NUMA[j].ID] {
					d += 20
				}
			}
			node.NUMA[i].Distances[j], node.NUMA[j].Distances[i] = d, d
		}
	}
}

// A launch is a request as a command line would make it.
type launch struct {
	Ranks int
	CPUs  bind.Set
	GPUs  []bind.GPU
	bind.Share
	Order         bind.Order
	OneNUMA, Pack bool
	Threads       int

	Granted, CPUOnly bind.Set
	CPUMap, GPUMap   []bind.Set
	Masks, Lists     []bind.Set // each rank's own limits; nil for the pool
}

func (l launch) request() bind.Request {
	req := bind.Request{CPUs: l.CPUs, GPUs: l.GPUs, Order: l.Order, OneNUMA: l.OneNUMA, Pack: l.Pack, Threads: l.Threads}
	all := bind.Sequence(len(l.GPUs))
	for rank := range l.Ranks {
		own := &bind.Limits{CPUs: l.CPUs, GPUs: all, Share: l.Share}
		if own.Granted = l.Granted != nil; own.Granted {
			own.GPUs = l.Granted
		}
		if l.Masks != nil && l.Masks[rank] != nil {
			own.CPUs, own.Placed = l.Masks[rank], true
		}
		if l.Lists != nil && l.Lists[rank] != nil {
			own.GPUs = l.Lists[rank]
		}
		if l.CPUMap != nil {
			own.CPUs, own.Placed, own.FixedCPUs = l.CPUMap[rank], true, true
		}
		if l.GPUMap != nil {
			own.GPUs, own.FixedGPUs = l.GPUMap[rank], true
		}
		if own.CPUOnly = l.CPUOnly.Has(rank); own.CPUOnly {
			own.GPUs = nil
		}
		req.Ranks = append(req.Ranks, own)
	}
	return req
}

// shape writes a plan as "0-3/0 4-7/1,2": each rank's CPUs and GPUs.
func shape(plan *bind.Plan) string {
	var ranks []string
	for _, r := range plan.Ranks {
		ranks = append(ranks, strings.TrimSuffix(r.CPUs.String()+"/"+bind.Labels(r.GPUs), "/"))
	}
	return strings.Join(ranks, " ")
}

// A draw is a random machine and a request with no options.
type draw struct {
	node  *bind.Node
	req   launch
	cores map[int]int // of the pool, by NUMA node
}

// drawLaunch makes uneven, restricted machines with SMT 1 to 8. With odd, GPUs
// may also have no place, or one outside the pool, and cores may differ in kind.
func drawLaunch(t *rapid.T, odd bool) draw {
	between := func(low, high int) int { return rapid.IntRange(low, high).Draw(t, "n") }
	d := draw{node: &bind.Node{}, cores: map[int]int{}}
	threads, restricted, cpu, l3 := between(1, 8), between(0, 1) == 1, 0, 0
	var pool, inPool []int
	for socket := range between(1, 3) {
		for range between(1, 4) {
			id := 3 * len(d.node.NUMA)
			d.node.NUMA = append(d.node.NUMA, bind.NUMANode{ID: id})
			for range between(1, 3) {
				l3++
				efficiency := odd && between(0, 5) == 5
				for range between(1, 6) {
					core := bind.Core{Socket: socket, NUMA: id, L3: l3, Kind: kind(efficiency)}
					allowed := threads
					if restricted && cpu > 0 {
						allowed = between(0, 1) * between(1, threads)
					}
					for thread := range threads {
						if core.CPUs = append(core.CPUs, cpu); thread < allowed {
							pool = append(pool, cpu)
						}
						cpu++
					}
					d.node.Cores = append(d.node.Cores, core)
					if allowed > 0 {
						d.cores[id]++
						inPool = append(inPool, id)
					}
				}
			}
		}
	}
	for i := range between(0, 10) {
		numa := rapid.SampledFrom(bind.NewSet(inPool...)).Draw(t, "numa")
		if odd {
			numa = 3 * between(-1, len(d.node.NUMA))
		}
		d.node.GPUs = append(d.node.GPUs, gpu(i, numa))
	}
	if between(0, 1) == 1 {
		addDistances(d.node, between)
	}
	if err := d.node.Finish(); err != nil {
		t.Fatal(err)
	}
	most := rapid.SampledFrom([]int{12, len(inPool), 2 * len(pool)}).Draw(t, "most")
	d.req = launch{Ranks: between(1, most), CPUs: pool, GPUs: visible(d.node)}
	return d
}

func (d draw) plan(t *rapid.T, claims ...bind.Claim) *bind.Plan {
	plan, err := bind.Map(d.node, d.req.request(), claims...)
	if err != nil {
		t.Fatal(err)
	}
	req := d.req
	req.GPUs = nil
	t.Logf("cores %v, %+v: %s", d.cores, req, shape(plan))
	return plan
}

func (d draw) poolCores() int { return len(d.node.CoresOf(d.req.CPUs)) }
