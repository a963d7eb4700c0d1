package bind

import (
	"cmp"
	"math"
	"slices"
	"sort"
)

// An offer is what each of some ranks would get in one part of a whole.
type offer struct {
	part, ranks int
	value       float64
	tieBreak    float64
}

// byWorth puts the better offer first. Ties go to the one with fewer ranks,
// then to the first part.
func byWorth(a, b offer) int {
	return cmp.Or(cmp.Compare(b.value, a.value), cmp.Compare(b.tieBreak, a.tieBreak), a.ranks-b.ranks, a.part-b.part)
}

// apportion hands n ranks to parts, each next rank to the part that bids most
// for it. bid(part, r) is what each of r ranks would get there, for r up to
// most(part), and must not rise with r; so the least that any rank gets is as
// large as it can be.
func apportion[T any](n int, parts []T, most func(T) int, bid func(T, int) (value, tieBreak float64)) []int {
	var offers []offer
	for i, part := range parts {
		for r := range min(n, most(part)) {
			value, tieBreak := bid(part, r+1)
			offers = append(offers, offer{i, r + 1, value, tieBreak})
		}
	}
	slices.SortFunc(offers, byWorth)
	counts := make([]int, len(parts))
	for _, o := range offers[:n] {
		counts[o.part]++
	}
	return counts
}

func ratio(a, b int) float64 { return float64(a) / float64(b) }

// bundle cuts items into n runs so that the lightest is as heavy as it can be,
// and returns its weight too. Earlier runs get what is left over.
func bundle[T any](items []T, n int, weight func(T) int) (runs [][]T, lightest int) {
	total := sum(items, weight)
	// ends[k] is the latest place at which the last k runs can start.
	cutAt := func(least int) (ends []int) {
		ends = []int{len(items)}
		for i, w := len(items)-1, 0; i >= 0; i-- {
			if w += weight(items[i]); w >= least {
				ends, w = append(ends, i), 0
			}
		}
		return ends
	}
	lightest = sort.Search(total/n, func(w int) bool { return len(cutAt(w+1)) <= n })
	ends, start := cutAt(lightest), 0
	for left := n; left > 0; left-- {
		end, w := start, 0
		for end < ends[left-1] && (left == 1 || w < max(lightest, ceilDiv(total, left))) {
			w += weight(items[end])
			end++
		}
		runs, start, total = append(runs, items[start:end]), end, total-w
	}
	return runs, lightest
}

// bundleBySocket is bundle, with no run across sockets unless there are fewer
// runs than sockets. Unless all is set, a socket too light to help is left out.
func bundleBySocket[T any](items []T, n int, all bool, weight, socket func(T) int) [][]T {
	sockets := GroupBy(items, socket)
	if n < len(sockets) {
		runs, _ := bundle(items, n, weight)
		return runs
	}
	counts := apportion(n, sockets, func(in []T) int { return len(in) }, func(in []T, r int) (float64, float64) {
		if all && r == 1 {
			return math.Inf(1), 0
		}
		_, lightest := bundle(in, r, weight)
		return float64(lightest), 0
	})
	var runs [][]T
	for i, in := range sockets {
		if counts[i] > 0 {
			some, _ := bundle(in, counts[i], weight)
			runs = append(runs, some...)
		}
	}
	return runs
}

// domain tells NUMA nodes apart. The cores in none are one domain a socket.
func (c *Core) domain() int {
	if c.NUMA == NoNUMA {
		return NoNUMA - c.Socket
	}
	return c.NUMA
}

// The boundaries that a share should not cross, finest first.
const (
	l3Level = iota
	numaLevel
	socketLevel
)

var boundaries = [...]func(*Core) int{
	func(c *Core) int { return c.L3 },
	(*Core).domain,
	func(c *Core) int { return c.Socket },
}

// A bin is a part of the node that ranks are spread over.
type bin struct {
	core       *Core // its first
	room, most int   // units, and ranks
}

// spreadEvenly counts the ranks for each bin: evenly over the sockets, then over
// each one's NUMA nodes, then over their bins, as far as those hold them. Unlike
// parts have like caches and bandwidth, so room only breaks ties.
func spreadEvenly(n int, bins []bin, level int) []int {
	parts := GroupBy(Sequence(len(bins)), func(i int) int {
		if level == l3Level {
			return i
		}
		return boundaries[level](bins[i].core)
	})
	shares := apportion(n, parts,
		func(part []int) int { return sum(part, func(i int) int { return bins[i].most }) },
		func(part []int, r int) (float64, float64) {
			return -float64(r), float64(sum(part, func(i int) int { return bins[i].room }))
		})
	if level == l3Level {
		return shares
	}
	counts := make([]int, len(bins))
	for at, part := range parts {
		for k, ranks := range spreadEvenly(shares[at], Pick(bins, part), level-1) {
			counts[part[k]] = ranks
		}
	}
	return counts
}

// divide cuts n shares of the given size out of units, in order. It keeps them
// inside the finest boundary at which they all fit, evenly spread.
func (p *pool) divide(units []int, n, size int) [][]int {
	return p.divideBelow(len(boundaries), units, n, size)
}

func (p *pool) divideBelow(levels int, units []int, n, size int) [][]int {
	var shares [][]int
	for level := range levels {
		parts := p.partsThatFit(level, units, n, size)
		if parts == nil {
			continue
		}
		counts := spreadEvenly(n, Mapped(parts, func(part []int) bin { return bin{p.units[part[0]].core, len(part), len(part) / size} }), socketLevel)
		for i, part := range parts {
			if counts[i] > 0 {
				shares = append(shares, p.divideBelow(level, part, counts[i], size)...)
			}
		}
		return shares
	}
	return slices.Collect(slices.Chunk(units[:n*size], size))
}

// partsThatFit splits units at one boundary, or returns nil if the parts cannot
// hold n shares of the given size between them.
func (p *pool) partsThatFit(level int, units []int, n, size int) [][]int {
	parts := GroupBy(units, func(u int) int { return boundaries[level](p.units[u].core) })
	if sum(parts, func(part []int) int { return len(part) / size }) < n {
		return nil
	}
	return parts
}
