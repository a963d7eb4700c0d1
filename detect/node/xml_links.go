package node

import (
	"slices"
	"strings"

	"rankbind/bind"
)

// xmlLinks is a matrix of the links between GPUs, which hwloc's vendor plugins record.
type xmlLinks struct {
	reading bool
	ids     []string // "OSDev:12", or only "12"
	linked  []bool
}

func (l *xmlLinks) start(name string) {
	l.reading = len(l.ids) == 0 && slices.Contains([]string{"NVLinkBandwidth", "XGMIBandwidth", "XeLinkBandwidth"}, name)
}

func (l *xmlLinks) add(element, text string) error {
	for field := range strings.FieldsSeq(text) {
		if len(l.ids) > 2*bind.GPUCeiling.Max || len(l.linked) > 4*bind.GPUCeiling.Max*bind.GPUCeiling.Max {
			return bind.GPUCeiling.Refuse("the matrix of links")
		}
		if element == "indexes" {
			l.ids = append(l.ids, field)
		} else {
			l.linked = append(l.linked, field != "0")
		}
	}
	return nil
}

// islands names, for each card, the first of the cards that it is linked to, even
// through others or through switches; "" if it has no links. A link to a processor joins nothing.
func (l *xmlLinks) islands(cards []*xmlCard) []string {
	names, n := make([]string, len(cards)), len(l.ids)
	if len(l.linked) != n*n {
		return names
	}
	cardOf := make([]int, n)
	for i, id := range l.ids {
		number := id[strings.IndexByte(id, ':')+1:]
		cardOf[i] = slices.IndexFunc(cards, func(c *xmlCard) bool { return slices.Contains(c.ids, number) })
	}
	isSwitch := func(i int) bool { return cardOf[i] < 0 && strings.HasPrefix(l.ids[i], "PCIDev:") }
	// The matrix has an entry for each port of a switch, and no links between them.
	joined := func(i, j int) bool {
		return (cardOf[j] >= 0 || isSwitch(j)) && (l.linked[i*n+j] || l.linked[j*n+i] || isSwitch(i) && isSwitch(j) || cardOf[i] == cardOf[j])
	}
	seen := make([]bool, n)
	for first := range n {
		if seen[first] || cardOf[first] < 0 {
			continue
		}
		island := []int{first}
		seen[first] = true
		for at := 0; at < len(island); at++ {
			for j := range n {
				if !seen[j] && joined(island[at], j) {
					seen[j], island = true, append(island, j)
				}
			}
		}
		if members := bind.NewSet(bind.Pick(cardOf, island)...).Minus(bind.Set{-1}); len(members) > 1 {
			for _, card := range members {
				names[card] = cards[members[0]].address
			}
		}
	}
	return names
}
