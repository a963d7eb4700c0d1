package bind

import (
	"cmp"
	"slices"
	"strings"
)

// neighbours narrows the list of ranks that use only some of the GPUs: to one
// island of linked GPUs, or under Pack to the closest ones. A free GPU still
// beats a close one.
func (d *dealer) neighbours(g *gpuGroup) Set {
	need := g.each * len(g.ranks)
	if need == 0 || len(d.gpuGroups) > 1 || g.numa != nil {
		return g.list
	}
	least := slices.MinFunc(g.list, d.lessLoaded)
	free := Filter(g.list, func(gpu int) bool { return d.lessLoaded(gpu, least) == 0 })
	if need < 2 || need >= len(free) {
		return g.list
	}
	device := func(gpu int) *Device { return &d.req.GPUs[gpu].Device }
	island := func(gpu int) string { return device(gpu).Island }
	if !d.req.Pack {
		for _, linked := range GroupBy(free, island) {
			if island(linked[0]) != "" && len(linked) >= need {
				return linked
			}
		}
		return g.list
	}

	var line []int
	for _, linked := range GroupBy(d.inNodeOrder(free), island) {
		for _, group := range d.byNUMA(linked) {
			line = append(line, slices.SortedStableFunc(slices.Values(group), func(a, b int) int { return strings.Compare(device(a).Path, device(b).Path) })...)
		}
	}
	socket := func(gpu int) int { return d.coreBy(gpu).Socket }
	bridges := func(run []int) int { return device(run[0]).bridgesShared(device(run[need-1]).Place) }
	runs := Mapped(Sequence(len(line)-need+1), func(at int) []int { return line[at : at+need] })
	return NewSet(slices.MinFunc(runs, func(a, b []int) int {
		return cmp.Or(len(GroupBy(a, island))-len(GroupBy(b, island)), len(GroupBy(a, socket))-len(GroupBy(b, socket)),
			len(d.byNUMA(a))-len(d.byNUMA(b)), bridges(b)-bridges(a))
	})...)
}
