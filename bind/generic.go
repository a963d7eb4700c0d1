package bind

// Filter returns a new slice of the items that keep accepts.
func Filter[S ~[]T, T any](items S, keep func(T) bool) S {
	var kept S
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// GroupBy gathers the items that have equal keys. Groups and their members
// keep the order in which they first appear. A group may share memory with items.
func GroupBy[T any, K comparable](items []T, key func(T) K) [][]T {
	// Items mostly come in runs, and a group of one run needs no copy.
	var groups [][]T
	index := map[K]int{}
	for start, end := 0, 0; start < len(items); start = end {
		k := key(items[start])
		for end++; end < len(items) && key(items[end]) == k; {
			end++
		}
		if i, seen := index[k]; seen {
			groups[i] = append(groups[i], items[start:end]...)
		} else {
			index[k], groups = len(groups), append(groups, items[start:end:end])
		}
	}
	return groups
}

// count returns how many of the items keep accepts.
func count[T any](items []T, keep func(T) bool) int {
	n := 0
	for _, item := range items {
		if keep(item) {
			n++
		}
	}
	return n
}

// Mapped returns what convert makes of each item.
func Mapped[T, U any](items []T, convert func(T) U) []U {
	results := make([]U, len(items))
	for i, item := range items {
		results[i] = convert(item)
	}
	return results
}

// Pick returns the items at the given positions.
func Pick[T any](items []T, positions []int) []T {
	return Mapped(positions, func(at int) T { return items[at] })
}

func all[T any](items []T, is func(T) bool) bool { return count(items, is) == len(items) }

func sum[T any](items []T, value func(T) int) int {
	total := 0
	for _, item := range items {
		total += value(item)
	}
	return total
}

// falseFirst compares as cmp.Compare would, if it took booleans.
func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}

func one[T any](T) int { return 1 }

func ceilDiv(a, b int) int { return (a + b - 1) / b }
