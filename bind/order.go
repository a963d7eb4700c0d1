package bind

import (
	"cmp"
	"slices"
)

// compareGPUs orders GPUs as their cores are ordered.
func (p *pool) compareGPUs(a, b int) int {
	if a == b {
		return 0
	}
	x, y := &p.req.GPUs[a], &p.req.GPUs[b]
	if !slices.Equal(x.NUMA, y.NUMA) {
		return cmp.Or(slices.Compare(p.gpuHome(a).zones, p.gpuHome(b).zones), slices.Compare(x.NUMA, y.NUMA))
	}
	return cmp.Or(x.Index-y.Index, x.Part-y.Part, a-b)
}

// gpuHome is where a GPU's cores are, for the first of the pool's reaches.
func (p *pool) gpuHome(gpu int) *home { return p.nearest(p.reaches[0], p.req.GPUs[gpu].NUMA) }

func (p *pool) inNodeOrder(gpus []int) []int {
	if len(gpus) < 2 {
		return gpus
	}
	return slices.SortedFunc(slices.Values(gpus), p.compareGPUs)
}

// compareBundles orders the GPUs of two ranks.
func (p *pool) compareBundles(a, b []int) int {
	return slices.CompareFunc(p.inNodeOrder(a), p.inNodeOrder(b), p.compareGPUs)
}

// arrange puts shares, which come in the order of their cores, in the order in
// which ranks take them. stop names a share's GPU or zone.
func arrange[T any](order Order, shares []T, stop func(T) int) []T {
	if order != ByGPUs && order != Cyclic {
		return shares
	}
	at, lap := Sequence(len(shares)), make([]int, len(shares))
	if order == Cyclic {
		for _, group := range GroupBy(at, func(i int) int { return stop(shares[i]) }) {
			for n, i := range group {
				lap[i] = n
			}
		}
	}
	slices.SortStableFunc(at, func(a, b int) int { return cmp.Or(lap[a]-lap[b], stop(shares[a])-stop(shares[b])) })
	return Pick(shares, at)
}

// A shape is how much a rank has. Only like is swapped for like, so that no rank's counts change.
type shape struct{ units, gpus int }

// straighten undoes the shuffle that far cores, second threads and claims
// cause: a group's GPUs take its shares in order.
func (p *pool) straighten(groups []coreGroup, sizes sizes, got, gpus [][]int) [][]int {
	type key struct {
		shape
		gaveWay bool
	}
	straight := make([][]int, len(got))
	for n, group := range groups {
		spills := 0 < sizes.share[n] && sizes.share[n] < sizes.want[group.seats[0]]
		like := func(i int) key {
			return key{shape{len(got[i]), len(gpus[i])}, spills && p.guest(group.home, gpus[i])}
		}
		for _, alike := range GroupBy(group.seats, like) {
			shares := Mapped(alike, func(i int) []int { return NewSet(got[i]...) })
			slices.SortFunc(shares, func(a, b []int) int { return a[0] - b[0] })
			for k, i := range alike {
				straight[i] = shares[k]
			}
		}
	}
	return straight
}

// inCoreOrder says whose assignment each seat takes so that, in the default order,
// ranks that are alike follow each other along the cores.
func (p *pool) inCoreOrder(got, gpus [][]int) []int {
	from := Sequence(len(p.seats))
	if p.req.Order == ByGPUs || p.req.Order == Cyclic {
		return from
	}
	type key struct {
		*Limits
		shape
	}
	for _, alike := range GroupBy(Sequence(len(p.seats)), func(i int) key { return key{p.seats[i].Limits, shape{len(got[i]), len(gpus[i])}} }) {
		for n, i := range slices.SortedFunc(slices.Values(alike), func(a, b int) int { return got[a][0] - got[b][0] }) {
			from[alike[n]] = i
		}
	}
	return from
}
