package bind

import "slices"

// bookings promise units of zones to takers that can each use only some zones.
// Earlier ones are moved to make room, so booking fails only if no way exists.
type bookings struct {
	free    []int       // by zone
	choices [][]Set     // by taker: the zones that it likes best, then the next
	inZone  [][]booking // by zone
	tried   []bool      // by taker: the last search came to it
}

type booking struct{ taker, units int }

func newBookings(free []int, choices [][]Set) *bookings {
	return &bookings{free: free, choices: choices, inZone: make([][]booking, len(free)), tried: make([]bool, len(choices))}
}

// held returns how many of a zone's units a taker has booked.
func (b *bookings) held(taker, zone int) int {
	if at := b.find(taker, zone); at >= 0 {
		return b.inZone[zone][at].units
	}
	return 0
}

func (b *bookings) find(taker, zone int) int {
	return slices.IndexFunc(b.inZone[zone], func(one booking) bool { return one.taker == taker })
}

func (b *bookings) change(taker, zone, units int) {
	at := b.find(taker, zone)
	if at < 0 {
		at, b.inZone[zone] = len(b.inZone[zone]), append(b.inZone[zone], booking{taker: taker})
	}
	b.inZone[zone][at].units += units
	b.free[zone] -= units
}

// add books one more unit, from the emptiest of the zones that the taker likes best.
func (b *bookings) add(taker int) bool {
	clear(b.tried)
	return b.search(taker)
}

func (b *bookings) search(taker int) bool {
	b.tried[taker] = true
	for _, zones := range b.choices[taker] {
		if len(zones) == 0 {
			continue
		}
		if zone := slices.MaxFunc(zones, func(x, y int) int { return b.free[x] - b.free[y] }); b.free[zone] > 0 {
			b.change(taker, zone, 1)
			return true
		}
	}
	for _, zones := range b.choices[taker] {
		if at := slices.IndexFunc(zones, b.vacate); at >= 0 {
			b.change(taker, zones[at], 1)
			return true
		}
	}
	return false
}

// vacate frees a unit of a full zone, by moving a booking elsewhere.
func (b *bookings) vacate(zone int) bool {
	for i := range b.inZone[zone] {
		if one := b.inZone[zone][i]; one.units > 0 && !b.tried[one.taker] && b.search(one.taker) {
			b.change(one.taker, zone, -1)
			return true
		}
	}
	return false
}

// addAll books n more units, or none.
func (b *bookings) addAll(taker, n int) bool {
	for done := range n {
		if !b.add(taker) {
			for range done {
				b.drop(taker)
			}
			return false
		}
	}
	return true
}

// drop cancels one of a taker's bookings, in a zone that it likes least, and returns the zone.
func (b *bookings) drop(taker int) int {
	for _, zones := range slices.Backward(b.choices[taker]) {
		for _, zone := range slices.Backward(zones) {
			if b.held(taker, zone) > 0 {
				b.change(taker, zone, -1)
				return zone
			}
		}
	}
	panic("a taker dropped more than it booked")
}

// spend uses up one of a taker's bookings on a unit of the given zone, unless
// that would cost another taker one of its own.
func (b *bookings) spend(taker, zone int) bool {
	if b.held(taker, zone) > 0 {
		b.change(taker, zone, -1)
	} else if from := b.drop(taker); b.free[zone] == 0 {
		if clear(b.tried); !b.vacate(zone) {
			b.change(taker, from, 1)
			return false
		}
	}
	b.free[zone]--
	return true
}
