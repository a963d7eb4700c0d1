package observe

import (
	"fmt"
	"slices"

	"rankbind/bind"
)

// A Finding is something wrong with the way running ranks are bound.
type Finding struct {
	Kind    string
	Ranks   []*Rank
	Message string
}

// The kinds that bind.Audit cannot see in a rank's row.
const (
	stackedThreads = "stacked-threads"
	farMemory      = "far-memory"
)

func (o *Observation) audit(room *room) {
	for _, f := range bind.Audit(o.node, rowsOf(room.ranks), room.cpus, room.gpus) {
		o.Findings = append(o.Findings, Finding{f.Kind, bind.Pick(room.ranks, f.Ranks), f.Message})
	}
	for _, r := range room.ranks {
		if message := r.stacked(); message != "" {
			o.Findings = append(o.Findings, Finding{stackedThreads, []*Rank{r}, message})
		}
		if message := o.farMemory(r); message != "" {
			o.Findings = append(o.Findings, Finding{farMemory, []*Rank{r}, message})
		}
	}
}

// stacked describes busy threads that outnumber the CPUs that they are pinned to, while the rank has idle ones.
func (r *Rank) stacked() string {
	busy := r.busy()
	own := r.Row.CPUs
	if !r.Worker && own.Within(r.given()) {
		own = r.given()
	}
	for _, same := range bind.GroupBy(busy, bind.Set.String) {
		pinned := same[0]
		inside := bind.Filter(busy, func(mask bind.Set) bool { return mask.Within(pinned) })
		if idle := own.Minus(pinned); len(inside) > len(pinned) && len(idle) > len(busy)-len(inside) {
			return fmt.Sprintf("%d busy threads are pinned to %s, while the rank also has %s", len(inside), bind.Named("CPU", pinned), bind.Named("CPU", idle))
		}
	}
	return ""
}

// leastMemory is what a process must have on far nodes for that to matter.
const leastMemory = 16 << 20

// farMemory describes a rank that has most of its memory away from all of its cores.
func (o *Observation) farMemory(r *Rank) string {
	var total, far int64
	nodes := o.farPages(r, r.Row.NUMA)
	for id, bytes := range r.Chief.Pages {
		if total += bytes; nodes.Has(id) {
			far += bytes
		}
	}
	if far < leastMemory || far <= total/2 {
		return ""
	}
	return fmt.Sprintf("%d%% of the rank's %d MiB are on %s, far from its cores on %s",
		100*far/total, total>>20, bind.Named("NUMA node", nodes), bind.Named("NUMA node", r.Row.NUMA))
}

// farPages returns the NUMA nodes that hold some of a rank's memory, and are far from cores on the near ones.
func (o *Observation) farPages(r *Rank, near bind.Set) bind.Set {
	return bind.Filter(FarNodes(o.node, near), func(id int) bool { return r.Chief.Pages[id] > 0 })
}

// FarNodes returns the NUMA nodes whose memory should not serve cores on the near ones. Memory on a node
// with no cores was put there on purpose, and cores on a node with no memory must take what there is.
func FarNodes(node *bind.Node, near bind.Set) bind.Set {
	if len(near) == 0 || slices.ContainsFunc(node.NUMA, func(n bind.NUMANode) bool { return n.NoMemory && near.Has(n.ID) }) {
		return nil
	}
	return node.NUMAOf(node.CPUs()).Minus(near)
}
