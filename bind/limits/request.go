package limits

import (
	"slices"

	"rankbind/bind"
)

// A gpuTable is all the ranks' GPUs, each once.
type gpuTable struct {
	gpus  []bind.GPU
	at    map[string]int  // in gpus, by key
	lists map[*Post][]int // where each post's are
}

func (r *roster) gpuTable() *gpuTable {
	t := &gpuTable{at: map[string]int{}, lists: map[*Post][]int{}}
	for _, post := range r.posts {
		if _, known := t.lists[post]; known {
			continue
		}
		t.lists[post] = nil
		for _, gpu := range post.GPUs {
			at, seen := t.at[gpu.Key()]
			if !seen {
				at, t.at[gpu.Key()], t.gpus = len(t.gpus), len(t.gpus), append(t.gpus, gpu)
			} else if gpu.Path != "" {
				t.gpus[at].Path = gpu.Path // only the ranks that need it have read it
			}
			t.lists[post] = append(t.lists[post], at)
		}
	}
	// Ranks in device cgroups of their own each call their GPU 0.
	if len(t.gpus) != len(r.lead.GPUs) {
		for i, device := range r.Node.GPUs {
			if at, used := t.at[device.Key()]; used {
				t.gpus[at].Index = i
			}
		}
	}
	return t
}

// request returns the request, in which every rank has its own limits.
func (r *roster) request(t *gpuTable) bind.Request {
	whole := r.whole()
	pool, placed := r.pool(t.gpus)
	req := bind.Request{CPUs: pool, GPUs: t.gpus, Ranks: make([]*bind.Limits, r.Size), Order: whole.Order, Pack: whole.Pack, OneNUMA: whole.OneNUMA, Threads: whole.Threads}
	shared := map[*Post]*bind.Limits{}
	for rank, post := range r.posts {
		if shared[post] == nil {
			shared[post] = post.limits(t.lists[post], pool, placed)
			if shared[post].Placed && r.standIn != nil {
				shared[post].MostCores = max(1, len(r.Node.CoresOf(pool))/r.Size)
			}
		}
		req.Ranks[rank] = post.forRank(t.lists[post], shared[post], rank)
	}
	return req
}

// pool returns the job's CPUs, and whether the ranks' own masks count as placements.
func (r *roster) pool(gpus []bind.GPU) (pool bind.Set, placed bool) {
	var pools, owns []bind.Set
	for _, post := range slices.Compact(slices.Clone(r.posts)) {
		pools, owns = append(pools, post.Pool), append(owns, post.Own)
	}
	if pool = pools[0]; len(pools) > 1 {
		pool = bind.UnionOf(pools...)
	}
	switch {
	case len(owns[0]) > 0 && !slices.ContainsFunc(owns, func(own bind.Set) bool { return !slices.Equal(own, owns[0]) }):
		return owns[0], false
	case r.standIn == nil && r.lead.Dealt && r.tile(owns, pool):
		return pool, false
	case r.lacksNearCores(pool, gpus):
		return pool.Union(r.lead.Step), true
	}
	return pool, true
}

// tile reports masks that cut the pool into even runs in rank order, as a launcher does by itself.
func (r *roster) tile(masks []bind.Set, pool bind.Set) bool {
	cores := r.Node.CoresOf(pool)
	var inOrder []int
	for _, mask := range masks {
		own := r.Node.CoresOf(mask)
		if inOrder = append(inOrder, own...); len(own) < len(cores)/len(masks)/2 {
			return false
		}
	}
	return slices.Equal(slices.Compact(inOrder), cores)
}

// lacksNearCores reports that Slurm's masks hold no cores near some GPU, while the step does.
func (r *roster) lacksNearCores(pool bind.Set, gpus []bind.GPU) bool {
	if len(r.lead.Step) <= len(pool) {
		return false
	}
	masks, step := r.Node.NUMAOf(pool), r.Node.NUMAOf(r.lead.Step)
	return slices.ContainsFunc(gpus, func(gpu bind.GPU) bool {
		return len(gpu.NUMA.Intersect(masks)) == 0 && len(gpu.NUMA.Intersect(step)) > 0
	})
}

// limits are those of any rank that made the post, whose GPUs are at the positions in list.
func (p *Post) limits(list []int, pool bind.Set, placed bool) *bind.Limits {
	l := &bind.Limits{CPUs: pool, GPUs: bind.NewSet(list...), Adapters: p.Adapters, Share: p.Share}
	switch {
	case placed && len(p.Own) > 0:
		l.CPUs, l.Placed = p.Own, true
	case len(p.Own) == 0 && len(p.Step) == 0 && len(p.Pool) < len(pool):
		l.CPUs = p.Pool
	}
	if l.Granted = len(p.Granted) > 0; l.Granted {
		l.GPUs = bind.NewSet(bind.Pick(list, p.Granted)...)
	}
	return l
}

// forRank adds what the post's maps and lists say of one rank.
func (p *Post) forRank(list []int, common *bind.Limits, rank int) *bind.Limits {
	if p.CPUMap == nil && p.GPUMap == nil && !p.WithoutGPU.Has(rank) {
		return common
	}
	l := *common
	if p.CPUMap != nil {
		l.CPUs, l.FixedCPUs, l.Placed = p.CPUMap[rank], true, true
	}
	if p.GPUMap != nil {
		l.GPUs, l.FixedGPUs = bind.NewSet(bind.Pick(list, p.GPUMap[rank%len(p.GPUMap)])...), true
	}
	if l.CPUOnly = p.WithoutGPU.Has(rank); l.CPUOnly {
		l.GPUs = nil
	}
	return &l
}

// besideBusy returns the ranks' limits, less what their siblings are busy on
// wherever that leaves enough. What the user has fixed stays as it is.
func besideBusy(node *bind.Node, req bind.Request, peers []Peer, gpusToo bool) []*bind.Limits {
	busy := bind.Together(bind.Mapped(peers, func(p Peer) bind.Claim { return p.Busy })...).Distinct()
	cores := node.WholeCores(busy.CPUs)
	ranks := slices.Clone(req.Ranks)
	for rank, given := range req.Ranks {
		l, own := *given, peers[rank].Busy
		for _, taken := range []bind.Set{busy.CPUs.Minus(own.CPUs), cores.Minus(node.WholeCores(own.CPUs))} {
			if left := l.CPUs.Minus(taken); len(left) > 0 && !l.FixedCPUs {
				l.CPUs = left
			}
		}
		left := slices.DeleteFunc(slices.Clone(l.GPUs), func(at int) bool { return busy.HasGPU(req.GPUs[at].Key()) && !own.HasGPU(req.GPUs[at].Key()) })
		if gpusToo && len(left) >= max(1, l.GPUsPerRank) && !l.FixedGPUs {
			l.GPUs = left
		}
		ranks[rank] = &l
	}
	return ranks
}
