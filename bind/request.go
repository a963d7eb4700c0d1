package bind

import (
	"errors"
	"fmt"
	"slices"
)

// A Request is what a launch asks of a node.
type Request struct {
	CPUs  Set       // the job's pool
	GPUs  []GPU     // likewise
	Ranks []*Limits // ranks that are alike may share one

	Order   Order
	Pack    bool // a launch that uses some of the GPUs takes neighbours
	OneNUMA bool // no rank may span NUMA nodes
	Threads int  // the most that the ranks may start between them; 0 for no limit
}

// Limits are what one rank may use, and how much of it the rank wants.
type Limits struct {
	CPUs     Set
	GPUs     Set // positions in Request.GPUs
	Adapters []Adapter

	Placed    bool // the user chose the CPUs for this rank, so its GPUs follow them
	FixedCPUs bool // the rank gets all of CPUs, whoever else has them
	FixedGPUs bool // likewise
	Granted   bool // the rest of Request.GPUs are other launches', with their slices of the cores
	Share
}

// A Share is a rank's options.
type Share struct {
	Cores          int // a number, 0 for the default, or one of the words below
	GPUsPerRank    int // 0 deals them all out
	Small          bool
	CPUOnly        bool // one core and no GPU
	ThreadsPerCore int  // 0 keeps all
	MinThreads     int  // OpenMP threads that the rank will start
	MinCPUs        int  // CPUs that the scheduler promised it
	MostCores      int  // 0 for no limit
}

// The words that Share.Cores can be.
const (
	MaxCores    = -1 // deal out every core of the pool
	SocketCores = -2 // deal out the near cores, and the spare NUMA nodes of their sockets
	NearCores   = -3 // the default, asked for by name
)

// An Order says which rank gets which share.
type Order string

// The orders. The empty order is ByCores.
const (
	ByCores Order = "cores"
	ByGPUs  Order = "gpus"
	Cyclic  Order = "cyclic"
)

// Alike returns n ranks that have the same limits.
func Alike(n int, limits Limits) []*Limits { return slices.Repeat([]*Limits{&limits}, n) }

// gpusEach is the exact number of GPUs for the rank, or 0 to deal them all out.
func (l *Limits) gpusEach() int {
	if l.GPUsPerRank == 0 && l.Small && !l.Granted {
		return min(1, len(l.GPUs))
	}
	return l.GPUsPerRank
}

// counted reports that the rank wants a number of cores, however many there are.
func (s Share) counted() bool { return s.Cores > 0 || s.CPUOnly || s.Small && s.Cores != MaxCores }

// keepThreads trims the CPUs of one core to n; 0 keeps all.
func keepThreads(ofCore Set, n int) Set {
	if n > 0 && n < len(ofCore) {
		return ofCore[:n]
	}
	return ofCore
}

// merged returns the ranks with one pointer for all that the rules treat alike.
func (r *Request) merged() []*Limits {
	type key struct {
		cpus, gpus string
		flags      [4]bool
		share      Share
	}
	first := map[key]*Limits{}
	ranks := slices.Clone(r.Ranks)
	for rank, l := range r.Ranks {
		if rank > 0 && l == r.Ranks[rank-1] {
			ranks[rank] = ranks[rank-1]
			continue
		}
		k := key{"pool", l.GPUs.String(), [...]bool{l.Placed, l.FixedCPUs, l.FixedGPUs, l.Granted}, l.Share}
		if !l.CPUs.same(r.CPUs) && !slices.Equal(l.CPUs, r.CPUs) {
			k.cpus = l.CPUs.String()
		}
		if first[k] == nil {
			first[k] = l
		}
		ranks[rank] = first[k]
	}
	return ranks
}

// check refuses a request that the node cannot meet. What a rank's own limits
// cannot meet is no error: the rank then gets what there is.
func (r *Request) check(node *Node) error {
	if len(r.Ranks) == 0 {
		return errors.New("a plan needs at least 1 rank")
	}
	if len(r.CPUs) == 0 {
		return fmt.Errorf("the CPU pool is empty; the node has CPUs %s", node.CPUs())
	}
	if unknown := r.CPUs.Minus(node.CPUs()); len(unknown) > 0 {
		return fmt.Errorf("the node has no %s; it has %s", Named("CPU", unknown), node.CPUs())
	}
	for rank, l := range r.Ranks {
		if len(l.CPUs) == 0 || !l.CPUs.same(r.CPUs) && !l.CPUs.Within(r.CPUs) {
			return fmt.Errorf("rank %d may use no CPU, or one outside the job's pool (%s)", rank, Named("CPU", r.CPUs))
		}
	}
	if err := r.checkCores(node); err != nil {
		return err
	}
	return r.checkGPUs()
}

func (r *Request) checkCores(node *Node) error {
	need, most := 0, 0
	for _, l := range r.Ranks {
		if l.Cores > 0 && !l.Placed && !l.FixedCPUs && !l.CPUOnly {
			need, most = need+l.Cores, max(most, l.Cores)
		} else {
			need++
		}
	}
	if most == 0 {
		return nil
	}
	if cores := len(node.CoresOf(r.CPUs)); need > cores {
		return fmt.Errorf("-c %d for %s needs %s, but the pool (CPUs %s) has %d; ask for fewer, or drop -c",
			most, Count(len(r.Ranks), "rank"), Count(need, "core"), r.CPUs, cores)
	}
	return nil
}

// checkGPUs lets ranks share a GPU under -g 1, and under no higher number.
func (r *Request) checkGPUs() error {
	asking := Filter(r.Ranks, func(l *Limits) bool { return l.GPUsPerRank > 0 && !l.FixedGPUs && !l.CPUOnly })
	type key struct {
		each int
		list string
	}
	for _, same := range GroupBy(asking, func(l *Limits) key { return key{l.GPUsPerRank, l.GPUs.String()} }) {
		each, have := same[0].GPUsPerRank, len(same[0].GPUs)
		need := each * len(same)
		if each == 1 {
			need = 1
		}
		if need > have {
			return fmt.Errorf("-g %d for %s needs %s, but the pool has %d; ask for fewer, or see why with 'rankbind doctor'",
				each, Count(len(same), "rank"), Count(need, "GPU"), have)
		}
	}
	return nil
}
