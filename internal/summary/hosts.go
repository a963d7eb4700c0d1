package summary

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"rankbind/bind"
)

func span(first, last, width int) string {
	if first == last {
		return fmt.Sprintf("%0*d", width, first)
	}
	return fmt.Sprintf("%0*d-%0*d", width, first, width, last)
}

// hostList folds names as Slurm does: nid[0001-0003,0007].
func hostList(hosts []string) string {
	type pattern struct {
		before, after string
		width         int
	}
	numbers := map[string]int{}
	split := func(host string) pattern {
		name, _, _ := strings.Cut(host, ".")
		end := strings.LastIndexAny(name, "0123456789") + 1
		begin := len(strings.TrimRight(name[:end], "0123456789"))
		n, err := strconv.Atoi(name[begin:end])
		if numbers[host] = n; err != nil {
			return pattern{before: host}
		}
		return pattern{host[:begin], host[end:], end - begin}
	}
	return strings.Join(bind.Mapped(bind.GroupBy(slices.Sorted(slices.Values(hosts)), split), func(alike []string) string {
		if len(alike) == 1 {
			return alike[0]
		}
		p, first := split(alike[0]), 0
		var spans []string
		for i, host := range alike {
			if i+1 == len(alike) || numbers[alike[i+1]] != numbers[host]+1 {
				spans, first = append(spans, span(numbers[alike[first]], numbers[host], p.width)), i+1
			}
		}
		return p.before + "[" + strings.Join(spans, ",") + "]" + p.after
	}), ",")
}
