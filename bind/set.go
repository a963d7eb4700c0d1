package bind

import (
	"slices"
	"strconv"
)

// A Set holds CPU, NUMA node or rank numbers, ascending and without repeats.
// Sets are shared freely, so no method changes its receiver.
type Set []int

// NewSet returns the set of ids, which may come in any order.
func NewSet(ids ...int) Set { return intoSet(slices.Clone(ids)) }

// intoSet is NewSet for a slice that the caller is done with.
func intoSet(ids []int) Set {
	slices.Sort(ids)
	return slices.Compact(ids)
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
func (s Set) Union(t Set) Set { return intoSet(slices.Concat(s, t)) }

// Intersect returns the members of both sets.
func (s Set) Intersect(t Set) Set {
	if len(t) < len(s) {
		s, t = t, s
	}
	if s.Within(t) {
		return s
	}
	return Filter(s, t.Has)
}

// Minus returns the members of s that are not in t.
func (s Set) Minus(t Set) Set {
	return Filter(s, func(id int) bool { return !t.Has(id) })
}

// Within reports whether every member of s is in t.
func (s Set) Within(t Set) bool { return count(s, t.Has) == len(s) }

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

// MarshalText stores a set as String writes it.
func (s Set) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (s *Set) UnmarshalText(text []byte) (err error) {
	*s, err = RankCeiling.Set(string(text))
	return err
}

// UnionOf returns the members of any of the sets.
func UnionOf(sets ...Set) Set {
	var in []bool
	for i, set := range sets {
		if len(set) == 0 || i > 0 && set.same(sets[i-1]) {
			continue
		}
		in = append(in, make([]bool, max(0, set[len(set)-1]+1-len(in)))...)
		for _, id := range set {
			in[id] = true
		}
	}
	return Filter(Sequence(len(in)), func(id int) bool { return in[id] })
}

// same reports that two sets share their memory, which is quicker to see than
// that they are equal.
func (s Set) same(t Set) bool { return len(s) == len(t) && (len(s) == 0 || &s[0] == &t[0]) }

const hexDigits = "0123456789abcdef"

// Mask gives the set as one hexadecimal number, such as "0xff00".
func (s Set) Mask() string {
	if len(s) == 0 {
		return "0x0"
	}
	digits := make([]byte, s[len(s)-1]/4+1)
	for _, id := range s {
		digits[len(digits)-1-id/4] |= 1 << (id % 4)
	}
	for i, digit := range digits {
		digits[i] = hexDigits[digit]
	}
	return "0x" + string(digits)
}
