package summary

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"rankbind/bind"
	"rankbind/internal/render"
)

// Write shows each launch, and those that are alike once.
func (s *Summary) Write(w *strings.Builder) error {
	if len(s.launches) == 0 && s.skipped == 0 {
		return errors.New("no rank's record is there; start the job with 'rankbind --report --format json', and keep its stderr")
	}
	type shown struct {
		*launch
		text string
	}
	all := bind.Mapped(s.launches, func(l *launch) shown { return shown{l, l.String()} })
	for i, alike := range bind.GroupBy(all, func(l shown) string { return l.text }) {
		title := "The job"
		if name := cmp.Or(alike[0].job, alike[0].launchName.launch); name != "" {
			title = "Job " + name
		}
		if len(all) > 1 {
			title += fmt.Sprintf(", %d of %d launches", len(alike), len(all))
		}
		w.WriteString(strings.Repeat("\n", min(i, 1)) + render.Clean(title) + ": " + alike[0].text)
	}
	if s.skipped > 0 {
		fmt.Fprintf(w, "\nSkipped %s, cut short or mixed up.\n", bind.Count(s.skipped, "line"))
	}
	return nil
}

// A group is the nodes that have one map.
type group struct {
	*node
	hosts []string
}

func (l *launch) String() string {
	var w strings.Builder
	groups, ranks := l.groups(), 0
	for _, n := range l.nodes {
		ranks += len(n.rows)
	}
	fmt.Fprintf(&w, "%s on %s, with %s.\n", bind.Count(ranks, "rank"), bind.Count(len(l.nodes), "node"), bind.Count(len(groups), "map"))
	for i, g := range groups {
		fmt.Fprintf(&w, "\n%s: %s\n", bind.Count(len(g.hosts), "node"), render.Clean(hostList(g.hosts)))
		if i > 0 {
			render.Paragraph(&w, "  ", "Unlike the first map: "+strings.Join(g.differences(groups[0].node), "; ")+".")
		}
		g.write(&w)
	}
	if missing := l.missing(); missing != "" {
		w.WriteString("\n" + render.Clean(missing) + "\n")
	}
	return w.String()
}

// groups puts the commonest map first. A node of which some ranks are missing joins a whole one that it agrees with.
func (l *launch) groups() (groups []*group) {
	for _, hosts := range bind.GroupBy(slices.Sorted(maps.Keys(l.nodes)), func(host string) string { return fmt.Sprint(*l.nodes[host]) }) {
		groups = append(groups, &group{l.nodes[hosts[0]], slices.Clip(hosts)})
	}
	commonest := func(a, b *group) int { return len(b.hosts) - len(a.hosts) }
	slices.SortStableFunc(groups, commonest)
	whole := bind.Filter(groups, func(g *group) bool { return len(g.rows) == g.size })
	groups = bind.Filter(groups, func(g *group) bool {
		if len(g.rows) == g.size {
			return true
		}
		at := slices.IndexFunc(whole, func(w *group) bool {
			return w.size == g.size && len(differing(g.node, w.node, func(r *row) *row { return r })) == 0
		})
		if at >= 0 {
			whole[at].hosts = append(whole[at].hosts, g.hosts...)
		}
		return at < 0
	})
	slices.SortStableFunc(groups, commonest)
	return groups
}

func (n *node) ranks() bind.Set { return slices.Sorted(maps.Keys(n.rows)) }

// differing returns the ranks that both nodes have, but with another value of something.
func differing[T comparable](n, other *node, value func(*row) T) bind.Set {
	return bind.Filter(n.ranks(), func(rank int) bool { return other.rows[rank] != nil && value(n.rows[rank]) != value(other.rows[rank]) })
}

// differences names what sets a node apart from the usual one.
func (n *node) differences(usual *node) (found []string) {
	if n.size != usual.size {
		found = append(found, fmt.Sprintf("%s, not %d", bind.Count(n.size, "rank"), usual.size))
	}
	if len(n.rows) == n.size {
		if lacking := usual.cpus().Minus(n.cpus()); len(lacking) > 0 {
			found = append(found, "no rank has "+bind.Named("CPU", lacking))
		}
		own := n.addresses()
		if lacking := bind.Filter(usual.addresses(), func(a string) bool { return !slices.Contains(own, a) }); len(lacking) > 0 {
			found = append(found, "no rank has GPU "+strings.Join(lacking, " or "))
		}
	}
	for _, part := range []struct {
		name  string
		value func(*row) string
	}{
		{"other CPUs", func(r *row) string { return r.cpus }}, {"other GPUs", func(r *row) string { return r.gpus + r.addresses + r.positions }},
		{"other adapters", func(r *row) string { return r.nics }}, {"another memory policy", func(r *row) string { return r.memory }},
	} {
		if ranks := differing(n, usual, part.value); len(ranks) > 0 {
			found = append(found, part.name+" for "+bind.Named("rank", ranks))
		}
	}
	if len(found) == 0 {
		return []string{"other ranks reported"}
	}
	return found
}

func (n *node) cpus() bind.Set {
	return bind.UnionOf(bind.Mapped(n.ranks(), func(rank int) bind.Set { cpus, _ := bind.CPUCeiling.Set(n.rows[rank].cpus); return cpus })...)
}

func (n *node) addresses() (all []string) {
	for _, r := range n.rows {
		all = append(all, strings.FieldsFunc(r.addresses, func(c rune) bool { return c == ',' })...)
	}
	return slices.Compact(slices.Sorted(slices.Values(all)))
}

// write shows the map, and the options that repeat it.
func (n *node) write(w *strings.Builder) {
	table := [][]string{{"RANK", "GPUS", "NICS", "MEMORY", "CPUS"}}
	var cpus, gpus []string
	for _, rank := range n.ranks() {
		r := n.rows[rank]
		table = append(table, []string{strconv.Itoa(rank), render.OrDash(r.gpus), render.OrDash(r.nics), render.OrDash(r.memory), r.cpus})
		cpus, gpus = append(cpus, r.cpus), append(gpus, cmp.Or(r.positions, "none"))
	}
	if render.Table(w, "  ", table); len(n.rows) < n.size {
		return
	}
	w.WriteString("  --cpu-map " + strings.Join(cpus, ":"))
	if list := strings.Join(gpus, ":"); strings.ContainsAny(list, "0123456789") && !strings.Contains(list, "-") {
		w.WriteString(" --gpu-map " + list)
	}
	w.WriteString("\n")
}

// missing names the ranks that never reported, and the nodes that are known to have had some of them.
func (l *launch) missing() string {
	var gaps, lines []string
	next, seen := 0, bind.NewSet(l.world...)
	for _, rank := range append(seen, l.size) {
		if rank > next && len(seen) > 0 {
			gaps = append(gaps, span(next, rank-1, 0))
		}
		next = max(next, rank+1)
	}
	if len(gaps) > 0 {
		lines = append(lines, "No report from world rank "+strings.Join(gaps, ",")+".")
	}
	if short := bind.Filter(slices.Collect(maps.Keys(l.nodes)), func(host string) bool { return len(l.nodes[host].rows) < l.nodes[host].size }); len(short) > 0 {
		lines = append(lines, "Ranks are missing on "+hostList(short)+".")
	}
	return strings.Join(lines, " ")
}
