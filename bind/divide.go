package bind

import (
	"cmp"
	"slices"
	"sort"
)

// apportion hands n ranks to parts, each next rank to the part that bids most
// for it. bid(part, r) is what each of r ranks would get there, for r up to
// most(part), and must not rise with r; so the least that any rank gets is as
// large as it can be. Ties go to the part with fewer ranks, then to the first.
func apportion[T any](n int, parts []T, most func(T) int, bid func(T, int) float64) []int {
	type offer struct {
		part, ranks int
		value       float64
	}
	var offers []offer
	for i, part := range parts {
		for r := range min(n, most(part)) {
			offers = append(offers, offer{i, r + 1, bid(part, r+1)})
		}
	}
	slices.SortFunc(offers, func(a, b offer) int {
		return cmp.Or(cmp.Compare(b.value, a.value), a.ranks-b.ranks, a.part-b.part)
	})
	counts := make([]int, len(parts))
	for _, o := range offers[:n] {
		counts[o.part]++
	}
	return counts
}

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

// The boundaries that a share should not cross, finest first.
var boundaries = [...]func(*Core) int{
	func(c *Core) int { return c.L3 },
	func(c *Core) int { return c.NUMA },
	func(c *Core) int { return c.Socket },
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
		counts := apportion(n, parts,
			func(part []int) int { return len(part) / size },
			func(part []int, r int) float64 { return float64(len(part)) / float64(r) })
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

func sum[T any](items []T, value func(T) int) int {
	total := 0
	for _, item := range items {
		total += value(item)
	}
	return total
}

func one[T any](T) int { return 1 }

func ceilDiv(a, b int) int { return (a + b - 1) / b }
