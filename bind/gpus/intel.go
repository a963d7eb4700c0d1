package gpus

import (
	"slices"
	"strconv"
	"strings"

	"rankbind/bind"
	"rankbind/bind/snapshot"
)

const (
	zeMask      = "ZE_AFFINITY_MASK"
	zeHierarchy = "ZE_FLAT_DEVICE_HIERARCHY"
	composite   = "COMPOSITE"
)

// hierarchy says whether the runtime counts cards (COMPOSITE) or tiles. Unless
// told, it counts tiles on the cards that have several.
func (l *List) hierarchy() string {
	if set := strings.ToUpper(strings.TrimSpace(l.env[zeHierarchy])); slices.Contains([]string{composite, "FLAT", "COMBINED"}, set) {
		return set
	}
	if slices.ContainsFunc(l.node.GPUs, func(g bind.Device) bool { return g.Vendor == bind.Intel && g.Part > 0 }) {
		return "FLAT"
	}
	return composite
}

func card(g bind.GPU) string { return g.PCI }

// numberTiles numbers as Level Zero does: in PCI order, integrated GPUs last.
func numberTiles(l *List) {
	if l.env["ZE_ENABLE_PCI_ID_DEVICE_ORDER"] != "1" {
		l.GPUs = slices.Concat(
			slices.DeleteFunc(slices.Clone(l.GPUs), func(g bind.GPU) bool { return g.Integrated }),
			slices.DeleteFunc(slices.Clone(l.GPUs), func(g bind.GPU) bool { return !g.Integrated }))
	}
	byCard := l.hierarchy() == composite
	var all []bind.GPU
	for number, tiles := range bind.GroupBy(l.GPUs, card) {
		for _, gpu := range tiles {
			gpu.Index, gpu.Label = len(all), strconv.Itoa(number)
			if len(tiles) > 1 {
				gpu.Label += "." + strconv.Itoa(gpu.Part)
			}
			if gpu.Token = strconv.Itoa(gpu.Index); byCard {
				gpu.Index, gpu.Token = number, gpu.Label
			}
			all = append(all, gpu)
		}
	}
	l.GPUs = all
}

// readIntel applies the mask. That selects but does not order, skips what it
// does not know, and when empty lets everything through.
func readIntel(l *List) {
	byCard := l.hierarchy() == composite
	mask := strings.FieldsFunc(l.env[zeMask], func(c rune) bool { return c == ',' || c == ' ' })
	if len(mask) == 0 {
		l.Inherited = ""
		return
	}
	l.GPUs = slices.DeleteFunc(l.GPUs, func(g bind.GPU) bool {
		return !slices.Contains(mask, strconv.Itoa(g.Index)) && (!byCard || !slices.Contains(mask, strconv.Itoa(g.Index)+"."+strconv.Itoa(g.Part)))
	})
	if !byCard && strings.Contains(l.env[zeMask], ".") {
		l.warn("%s=%.60s has card.tile entries, which the runtime drops unless %s=%s; set that", zeMask, l.env[zeMask], zeHierarchy, composite)
	}
}

func exportIntel(l *List, gpus []bind.GPU, changes snapshot.Changes) {
	var entries []bind.GPU
	for _, tiles := range bind.GroupBy(gpus, card) {
		whole := !slices.ContainsFunc(l.node.GPUs, func(g bind.Device) bool { return g.PCI == tiles[0].PCI && bind.Position(tiles, g.Key()) < 0 })
		if whole && l.hierarchy() == composite {
			tiles = []bind.GPU{{Token: strconv.Itoa(tiles[0].Index)}}
		}
		entries = append(entries, tiles...)
	}
	if len(entries) == 0 {
		entries = []bind.GPU{{Token: strconv.Itoa(bind.GPUCeiling.Max)}} // an empty mask would show them all
	}
	changes.Set(zeMask, Tokens(entries))
	if l.env[zeHierarchy] != l.hierarchy() {
		changes.Set(zeHierarchy, l.hierarchy())
	}
}
