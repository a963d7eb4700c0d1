package bind

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// A Ceiling caps how many of something a node or a job can have.
type Ceiling struct {
	Max  int
	Noun string
}

// The ceilings. Numbers are checked against them before anything is allocated.
var (
	CPUCeiling  = Ceiling{8192, "CPUs"}
	NUMACeiling = Ceiling{1024, "NUMA nodes"}
	GPUCeiling  = Ceiling{1024, "GPUs"}
	RankCeiling = Ceiling{65536, "local ranks"}
)

// ErrCeiling is wrapped by every refusal of input that is past a ceiling.
var ErrCeiling = errors.New("past the limit")

// Refuse returns the error for a value past c.
func (c Ceiling) Refuse(value string) error {
	return fmt.Errorf("%s is %w of %d %s", value, ErrCeiling, c.Max, c.Noun)
}

// Count parses how many there are of something: 0 to c.Max.
func (c Ceiling) Count(text string) (int, error) { return c.parse(text, c.Max) }

// ID parses the number of one thing: 0 to c.Max-1.
func (c Ceiling) ID(text string) (int, error) { return c.parse(text, c.Max-1) }

func (c Ceiling) parse(text string, highest int) (int, error) {
	text = strings.TrimSpace(text)
	n, err := strconv.ParseUint(text, 10, 31)
	switch {
	case errors.Is(err, strconv.ErrSyntax):
		return 0, fmt.Errorf("%.40q is not a whole number from 0 up", text)
	case err != nil || int(n) > highest:
		return 0, c.Refuse(fmt.Sprintf("%.40s", text))
	}
	return int(n), nil
}

// List parses a list as the kernel writes it or a person types it, such as
// "0-7, 16 18,32-63:8,". The order and any repeats are kept.
func (c Ceiling) List(text string) ([]int, error) {
	var ids []int
	for item := range listItems(text) {
		first, last, stride, err := c.parseRange(item)
		if err != nil {
			return nil, err
		}
		ids = slices.Grow(ids, max(2, (last-first)/stride+1))
		for id := first; id <= last; id += stride {
			ids = append(ids, id)
		}
		if len(ids) > 4*c.Max {
			return nil, c.Refuse("the list")
		}
	}
	return ids, nil
}

// Set is List for when order does not matter.
func (c Ceiling) Set(text string) (Set, error) {
	ids, err := c.List(text)
	return intoSet(ids), err
}

// listItems splits at commas and spaces, except the spaces inside "0 - 7".
func listItems(text string) iter.Seq[string] {
	text = strings.ReplaceAll(text, "–", "-") // as pasted from a typeset page
	if strings.Contains(text, " ") {
		text = strings.Join(strings.Fields(text), " ")
		for _, sign := range []string{"-", ":"} {
			text = strings.ReplaceAll(strings.ReplaceAll(text, " "+sign, sign), sign+" ", sign)
		}
	}
	return strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

func (c Ceiling) parseRange(item string) (first, last, stride int, err error) {
	span, step, strided := strings.Cut(item, ":")
	from, to, ranged := strings.Cut(span, "-")
	if !ranged {
		to = from
	}
	if !strided {
		step = "1"
	}
	if from == "" || to == "" || strided && !ranged {
		return 0, 0, 0, fmt.Errorf("%.40q is not a number or a range such as 0-7 or 0-63:8", item)
	}
	if first, err = c.ID(from); err != nil {
		return 0, 0, 0, err
	}
	if last, err = c.ID(to); err != nil {
		return 0, 0, 0, err
	}
	if last < first {
		return 0, 0, 0, fmt.Errorf("the range %s is reversed; write %d-%d", span, last, first)
	}
	if stride, err = c.Count(step); err == nil && stride == 0 {
		err = fmt.Errorf("the stride of %s is 0", item)
	}
	return first, last, stride, err
}

// Map parses one list per rank, separated by colons, with or without PALS's
// "list:" prefix. The word "none" is an empty list.
func (c Ceiling) Map(text string) ([]Set, error) {
	text = strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), "list:")
	var sets []Set
	total := 0
	for entry := range strings.SplitSeq(strings.TrimRight(text, ": "), ":") {
		var set Set
		if strings.TrimSpace(entry) != "none" {
			var err error
			if set, err = c.Set(entry); err != nil {
				return nil, err
			}
			if len(set) == 0 {
				return nil, fmt.Errorf("the list for rank %d is empty", len(sets))
			}
		}
		if total += len(set); total > 16*RankCeiling.Max || len(sets) == RankCeiling.Max {
			return nil, RankCeiling.Refuse("the map")
		}
		sets = append(sets, set)
	}
	return sets, nil
}

// Mask parses a hexadecimal bit mask: one long number as Slurm writes it, or
// 32-bit words between commas as the kernel and hwloc do. An empty word is 0.
func (c Ceiling) Mask(text string) (Set, error) {
	var set Set
	rest := strings.TrimSpace(text)
	for base := 0; rest != ""; base += 32 {
		comma := strings.LastIndexByte(rest, ',')
		word := strings.TrimPrefix(strings.ToLower(rest[comma+1:]), "0x")
		rest = rest[:max(comma, 0)]
		if len(word) > 8 && (comma >= 0 || base > 0) {
			return nil, fmt.Errorf("%.40q is not a hexadecimal mask", text)
		}
		for i := range len(word) {
			digit := strings.IndexByte(hexDigits, word[len(word)-1-i])
			if digit < 0 {
				return nil, fmt.Errorf("%.40q is not a hexadecimal mask", text)
			}
			for id := base + 4*i; digit > 0; id, digit = id+1, digit>>1 {
				if id >= c.Max {
					return nil, c.Refuse("the mask")
				}
				if digit&1 == 1 {
					set = append(set, id)
				}
			}
		}
	}
	return set, nil
}

// Count words a number of things: "1 core", "8 cores".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// Named words a set of things: "rank 2", "ranks 0-3".
func Named(noun string, ids Set) string {
	if len(ids) != 1 {
		noun += "s"
	}
	return noun + " " + ids.String()
}

// Few words the first items, and counts the rest.
func Few[T any](items []T, word func(T) string) string {
	const most = 8
	var parts []string
	for _, item := range items[:min(len(items), most)] {
		parts = append(parts, word(item))
	}
	if len(items) > most {
		parts = append(parts, fmt.Sprintf("and %d more", len(items)-most))
	}
	return strings.Join(parts, "; ")
}
