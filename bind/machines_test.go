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
				cores, err := bind.CPULimit.Count(strings.TrimSuffix(group, "e"))
				if err != nil {
					t.Fatal(err)
				}
				for range cores {
					node.Cores = append(node.Cores, bind.Core{CPUs: bind.Set{len(node.Cores)}, Socket: socket, NUMA: id, L3: l3, Efficiency: strings.HasSuffix(group, "e")})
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

func gpu(index, numa int) bind.GPU {
	g := bind.GPU{Vendor: bind.NVIDIA, PCI: fmt.Sprintf("%04x:01:00.0", index), Index: index, Label: fmt.Sprint(index)}
	if numa >= 0 {
		g.NUMA = bind.Set{numa}
	}
	return g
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
	req   bind.Request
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
					core := bind.Core{Socket: socket, NUMA: id, L3: l3, Efficiency: efficiency}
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
	if err := d.node.Finish(); err != nil {
		t.Fatal(err)
	}
	most := rapid.SampledFrom([]int{12, len(inPool), 2 * len(pool)}).Draw(t, "most")
	d.req = bind.Request{Ranks: between(1, most), CPUs: pool, GPUs: d.node.GPUs}
	return d
}

func (d draw) plan(t *rapid.T, claims ...bind.Claim) *bind.Plan {
	plan, err := bind.Map(d.node, d.req, claims...)
	if err != nil {
		t.Fatal(err)
	}
	req := d.req
	req.GPUs = nil
	t.Logf("cores %v, %+v: %s", d.cores, req, shape(plan))
	return plan
}

func (d draw) poolCores() int { return len(d.node.CoresOf(d.req.CPUs)) }
