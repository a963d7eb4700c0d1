package bind

import (
	"fmt"
	"slices"
)

// A Request is what a launch asks of a node.
type Request struct {
	Ranks int
	CPUs  Set   // the CPU pool
	GPUs  []GPU // the GPU pool, in visible order

	// Granted, if not empty, is the positions in GPUs that the launch may use.
	// Each of the others keeps its slice of the cores.
	Granted Set

	Cores          int // per rank; 0 for an even share, or MaxCores
	GPUsPerRank    int // 0 deals them all out
	Small          bool
	CPUOnly        Set // ranks that get one core and no GPU
	ThreadsPerCore int // 0 keeps all
	CPUMap         []Set
	GPUMap         []Set // positions in GPUs
	Order          Order

	MinThreads int  // OpenMP threads that each rank will start
	MinCPUs    int  // CPUs that the scheduler promised each rank
	OneNUMA    bool // no rank may span NUMA nodes
}

// MaxCores, as Request.Cores, deals out every core of the pool.
const MaxCores = -1

// An Order says which rank gets which share.
type Order string

// The orders. The empty order is ByCores.
const (
	ByCores Order = "cores"
	ByGPUs  Order = "gpus"
	Cyclic  Order = "cyclic"
)

// A Claim is what another launch holds.
type Claim struct {
	Owner string // for people
	CPUs  Set
	GPUs  []string // a key for each rank on each GPU
}

// workers returns the ranks that are not CPU-only.
func (r *Request) workers() Set { return Sequence(r.Ranks).Minus(r.CPUOnly) }

// usableGPUs returns the positions in GPUs that may be dealt out.
func (r *Request) usableGPUs() Set {
	if len(r.Granted) > 0 {
		return r.Granted
	}
	return Sequence(len(r.GPUs))
}

// gpusEach is the exact number of GPUs for a rank, or 0 to deal them all out.
func (r *Request) gpusEach() int {
	if r.GPUsPerRank == 0 && r.Small && len(r.Granted) == 0 {
		return min(1, len(r.GPUs))
	}
	return r.GPUsPerRank
}

// keepThreads trims the CPUs of one core to ThreadsPerCore.
func (r *Request) keepThreads(ofCore Set) Set {
	if n := r.ThreadsPerCore; n > 0 && n < len(ofCore) {
		return ofCore[:n]
	}
	return ofCore
}

// check refuses a request that the node cannot meet.
func (r *Request) check(node *Node) error {
	if r.Ranks < 1 {
		return fmt.Errorf("a plan needs at least 1 rank, not %d", r.Ranks)
	}
	if len(r.CPUs) == 0 {
		return fmt.Errorf("the CPU pool is empty; the node has CPUs %s", node.CPUs())
	}
	if unknown := r.CPUs.Minus(node.CPUs()); len(unknown) > 0 {
		return fmt.Errorf("the node has no %s; it has %s", Named("CPU", unknown), node.CPUs())
	}
	workers, cores := len(r.workers()), len(node.CoresOf(r.CPUs))
	if need := workers*r.Cores + r.Ranks - workers; r.Cores > 0 && need > cores {
		return fmt.Errorf("-c %d for %s needs %s, but the pool (CPUs %s) has %d; ask for fewer, or drop -c",
			r.Cores, Count(r.Ranks, "rank"), Count(need, "core"), r.CPUs, cores)
	}
	need, have := r.GPUsPerRank*workers, len(r.usableGPUs())
	if r.GPUsPerRank == 1 {
		need = min(need, 1)
	}
	if need > have && r.GPUMap == nil {
		return fmt.Errorf("-g %d for %s needs %s, but the pool has %d; ask for fewer, or see why with 'rankbind doctor'",
			r.GPUsPerRank, Count(workers, "rank"), Count(need, "GPU"), have)
	}
	if err := r.checkMap("--cpu-map", r.CPUMap, "CPU", r.CPUs); err != nil {
		return err
	}
	if rank := slices.IndexFunc(r.CPUMap, func(cpus Set) bool { return len(cpus) == 0 }); rank >= 0 {
		return fmt.Errorf("--cpu-map gives rank %d no CPU; every rank needs one", rank)
	}
	return r.checkMap("--gpu-map", r.GPUMap, "GPU", r.usableGPUs())
}

// checkMap allows lists to spare, since a job's last node may have fewer ranks.
func (r *Request) checkMap(option string, lists []Set, noun string, pool Set) error {
	if lists == nil {
		return nil
	}
	if len(lists) < r.Ranks {
		return fmt.Errorf("%s has %s for %s; give one per local rank, separated by colons",
			option, Count(len(lists), "list"), Count(r.Ranks, "rank"))
	}
	for rank, list := range lists[:r.Ranks] {
		if outside := list.Minus(pool); len(outside) > 0 {
			return fmt.Errorf("%s gives rank %d %s, outside the job's pool (%s)", option, rank, Named(noun, outside), Named(noun, pool))
		}
	}
	return nil
}
