package bind

import (
	"math/big"
	"slices"
	"strconv"
)

// A Set holds CPU, NUMA node or rank numbers, ascending and without repeats.
// Sets are shared freely, so no method changes its receiver.
type Set []int

// NewSet returns the set of ids, which may come in any order.
func NewSet(ids ...int) Set {
	set := slices.Clone(ids)
	slices.Sort(set)
	return slices.Compact(set)
}

// Sequence returns 0 to n-1.
func Sequence(n int) Set {
	set := make(Set, n)
	for i := range set {
		set[i] = i
	}
	return set
}

// Has reports whether id is in s.
func (s Set) Has(id int) bool {
	_, found := slices.BinarySearch(s, id)
	return found
}

// Union returns the members of either set.
func (s Set) Union(t Set) Set { return NewSet(slices.Concat(s, t)...) }

// Intersect returns the members of both sets.
func (s Set) Intersect(t Set) Set {
	if len(t) < len(s) {
		s, t = t, s
	}
	return filter(s, t.Has)
}

// Minus returns the members of s that are not in t.
func (s Set) Minus(t Set) Set {
	return filter(s, func(id int) bool { return !t.Has(id) })
}

// Within reports whether every member of s is in t.
func (s Set) Within(t Set) bool { return len(s.Minus(t)) == 0 }

// String gives the kernel's list form, such as "0-7,32-39".
func (s Set) String() string {
	var text []byte
	for i := 0; i < len(s); i++ {
		if i > 0 {
			text = append(text, ',')
		}
		first := s[i]
		for i+1 < len(s) && s[i+1] == s[i]+1 {
			i++
		}
		text = strconv.AppendInt(text, int64(first), 10)
		if s[i] > first {
			text = strconv.AppendInt(append(text, '-'), int64(s[i]), 10)
		}
	}
	return string(text)
}

// Mask gives the set as one hexadecimal number, such as "0xff00".
func (s Set) Mask() string {
	var bits big.Int
	for _, id := range slices.Backward(s) {
		bits.SetBit(&bits, id, 1)
	}
	return "0x" + bits.Text(16)
}

// filter returns a new slice of the items that keep accepts.
func filter[S ~[]T, T any](items S, keep func(T) bool) S {
	var kept S
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// GroupBy gathers the items that have equal keys. Groups and their members
// keep the order in which they first appear.
func GroupBy[T any, K comparable](items []T, key func(T) K) [][]T {
	var groups [][]T
	index := map[K]int{}
	for _, item := range items {
		k := key(item)
		i, seen := index[k]
		if !seen {
			i, index[k] = len(groups), len(groups)
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], item)
	}
	return groups
}
