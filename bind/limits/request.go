package limits

import (
	"slices"

	"rankbind/bind"
	"rankbind/bind/gpus"
)

// A Peer is what is known of one of the launch's ranks: its post, or the row
// that it is running on, or nothing.
type Peer struct {
	Post    *Post
	Running *bind.Rank
}

// A roster turns the ranks' posts into one request.
type roster struct {
	*Setup
	posts   []*Post // by rank; nil for one that is running
	unknown *Post   // stands in for the absent ranks, unless they are taken to be like this one
	gpus    []bind.GPU
	at      map[string]int // in gpus, by key
	lists   map[*Post][]int
}

// roster fills in the absent ranks. Unless this rank or a sibling differs, they
// are like this one. Otherwise they have no limits, and take a GPU each, so that
// their share stays free whatever their limits turn out to be.
func (s *Setup) roster(peers []Peer) *roster {
	g := &roster{Setup: s, posts: make([]*Post, s.Size), at: map[string]int{}, lists: map[*Post][]int{}}
	absent := s.Post
	if s.Size > 1 && (len(s.CPUs.Own) > 0 || s.GPUs.Own) {
		free := *s.Post
		if free.Own, free.Warnings = nil, nil; s.GPUs.Own {
			free.GPUs, free.Granted, free.GPUMap = gpus.OfVendor(s.Node, s.Job.Env), nil, nil
			free.GPUsPerRank = min(1, len(free.GPUs))
		}
		absent, g.unknown = &free, &free
	}
	for rank := range g.posts {
		switch {
		case rank == s.Rank:
			g.posts[rank] = s.Post
		case peers == nil || peers[rank] == Peer{}:
			g.posts[rank] = absent
		default:
			g.posts[rank] = peers[rank].Post
		}
	}
	return g
}

// known returns the different posts that ranks have really made.
func (g *roster) known() []*Post {
	return slices.DeleteFunc(slices.Compact(slices.Clone(g.posts)), func(p *Post) bool { return p == nil || p == g.unknown })
}

// positions adds GPUs to the request's, and says where they are.
func (g *roster) positions(list []bind.GPU) []int {
	positions := make([]int, len(list))
	for i, gpu := range list {
		key := gpu.Key()
		if _, seen := g.at[key]; !seen {
			g.at[key], g.gpus = len(g.gpus), append(g.gpus, gpu)
		}
		positions[i] = g.at[key]
	}
	return positions
}

// request returns the request, in which every rank has its own limits.
func (g *roster) request(peers []Peer) bind.Request {
	for _, post := range g.posts {
		if post != nil && g.lists[post] == nil {
			g.lists[post] = g.positions(post.GPUs)
		}
	}
	req := bind.Request{Ranks: make([]*bind.Limits, g.Size), Order: g.Post.Order, Pack: g.Post.Pack, OneNUMA: g.Post.OneNUMA, Threads: g.Post.Threads}
	pool, placed := g.pool()
	all, shared := []bind.Set{pool}, map[*Post]*bind.Limits{}
	for rank, post := range g.posts {
		if post == nil {
			row := peers[rank].Running
			req.Ranks[rank] = &bind.Limits{CPUs: row.CPUs.Intersect(g.Node.CPUs()), GPUs: bind.NewSet(g.positions(row.GPUs)...),
				Adapters: row.Adapters, FixedCPUs: true, FixedGPUs: true}
			all = append(all, req.Ranks[rank].CPUs)
			continue
		}
		if shared[post] == nil {
			shared[post] = g.limits(post, pool, placed)
		}
		req.Ranks[rank] = g.forRank(post, shared[post], rank)
	}
	if req.CPUs, req.GPUs = pool, g.inNodeOrder(); len(all) > 1 {
		req.CPUs = bind.UnionOf(all...)
	}
	return req
}

// inNodeOrder numbers the GPUs alike. Ranks in device cgroups of their own each call theirs 0.
func (g *roster) inNodeOrder() []bind.GPU {
	if len(g.gpus) == len(g.Post.GPUs) {
		return g.gpus
	}
	for i, device := range g.Node.GPUs {
		if at, used := g.at[device.Key()]; used {
			g.gpus[at].Index = i
		}
	}
	return g.gpus
}

// pool returns the job's CPUs, and whether the ranks' own masks count as placements.
func (g *roster) pool() (pool bind.Set, placed bool) {
	var pools, owns []bind.Set
	for _, post := range g.known() {
		pools, owns = append(pools, post.Pool), append(owns, post.Own)
	}
	if pool = pools[0]; len(pools) > 1 {
		pool = bind.UnionOf(pools...)
	}
	whole := !slices.Contains(g.posts, g.unknown) && !slices.Contains(g.posts, nil)
	switch {
	case whole && len(owns[0]) > 0 && !slices.ContainsFunc(owns, func(own bind.Set) bool { return !slices.Equal(own, owns[0]) }):
		return owns[0], false
	case whole && g.Post.Dealt && g.tile(owns, pool):
		return pool, false
	case g.lacksNearCores(pool):
		return pool.Union(g.Post.Step), true
	}
	return pool, true
}

// tile reports masks that cut the pool into even runs in rank order, as a launcher does by itself.
func (g *roster) tile(masks []bind.Set, pool bind.Set) bool {
	cores := g.Node.CoresOf(pool)
	var inOrder []int
	for _, mask := range masks {
		own := g.Node.CoresOf(mask)
		if inOrder = append(inOrder, own...); len(own) < len(cores)/len(masks)/2 {
			return false
		}
	}
	return slices.Equal(slices.Compact(inOrder), cores)
}

// lacksNearCores reports that Slurm's masks hold no cores near some GPU, while the step does.
func (g *roster) lacksNearCores(pool bind.Set) bool {
	if len(g.Post.Step) <= len(pool) {
		return false
	}
	masks, step := g.Node.NUMAOf(pool), g.Node.NUMAOf(g.Post.Step)
	return slices.ContainsFunc(g.gpus, func(gpu bind.GPU) bool {
		return len(gpu.NUMA.Intersect(masks)) == 0 && len(gpu.NUMA.Intersect(step)) > 0
	})
}

// limits are those of any rank that made a post.
func (g *roster) limits(post *Post, pool bind.Set, placed bool) *bind.Limits {
	l := &bind.Limits{CPUs: pool, GPUs: bind.NewSet(g.lists[post]...), Adapters: post.Adapters, Share: post.Share}
	switch {
	case placed && len(post.Own) > 0:
		l.CPUs, l.Placed = post.Own, true
	case len(post.Own) == 0 && len(post.Step) == 0 && len(post.Pool) < len(pool):
		l.CPUs = post.Pool
	}
	if l.Granted = len(post.Granted) > 0; l.Granted {
		l.GPUs = bind.NewSet(bind.Pick(g.lists[post], post.Granted)...)
	}
	return l
}

// forRank adds what a post's maps and lists say of one rank.
func (g *roster) forRank(post *Post, common *bind.Limits, rank int) *bind.Limits {
	if post.CPUMap == nil && post.GPUMap == nil && !post.WithoutGPU.Has(rank) {
		return common
	}
	l := *common
	if post.CPUMap != nil {
		l.CPUs, l.FixedCPUs, l.Placed = post.CPUMap[rank], true, true
	}
	if post.GPUMap != nil {
		l.GPUs, l.FixedGPUs = bind.NewSet(bind.Pick(g.lists[post], post.GPUMap[rank%len(post.GPUMap)])...), true
	}
	if l.CPUOnly = post.WithoutGPU.Has(rank); l.CPUOnly {
		l.GPUs = nil
	}
	return &l
}
