package bind

import "slices"

// The distances that stand in where the firmware gives none.
const sameSocket, otherSocket = 15, 30

// distance is the firmware's figure from the nearest of the NUMA nodes in from
// to another; without one, a guess from the sockets. From nowhere it is 0.
func (n *Node) distance(from Set, to int) int {
	if len(from) == 0 || from.Has(to) {
		return 0
	}
	nearest := -1
	j, knownTo := n.numaAt[to]
	for _, id := range from {
		i, knownFrom := n.numaAt[id]
		socket, hasCores := n.socket[id]
		d := otherSocket
		switch {
		case knownFrom && knownTo && len(n.NUMA[i].Distances) > 0:
			d = n.NUMA[i].Distances[j]
		case knownFrom && knownTo && len(n.NUMA[j].Distances) > 0:
			d = n.NUMA[j].Distances[i]
		case hasCores && socket == n.socket[to]:
			d = sameSocket
		}
		if nearest < 0 || d < nearest {
			nearest = d
		}
	}
	return max(nearest, 1)
}

// far reports whether a core is outside the own NUMA nodes of all of gpus.
// Nothing is far from no GPU, or from one whose place is unknown.
func (c Core) far(gpus []GPU) bool {
	return len(gpus) > 0 && !slices.ContainsFunc(gpus, func(g GPU) bool {
		return len(g.NUMA) == 0 || g.NUMA.Has(c.NUMA)
	})
}

// distanceToCore is distance, for a core that may be in no NUMA node.
func (n *Node) distanceToCore(from Set, core *Core) int {
	switch {
	case core.NUMA != NoNUMA || len(from) == 0:
		return n.distance(from, core.NUMA)
	case n.onSocket(from, core.Socket):
		return sameSocket
	}
	return otherSocket
}

// between is the distance between the nearest of two sets of NUMA nodes.
func (n *Node) between(from, to Set) int {
	least := 0
	for i, id := range to {
		if d := n.distance(from, id); i == 0 || d < least {
			least = d
		}
	}
	return least
}

// onSocket reports whether any of the NUMA nodes may be on a socket. One
// without cores may be on any.
func (n *Node) onSocket(numa Set, socket int) bool {
	return slices.ContainsFunc(numa, func(id int) bool {
		at, known := n.socket[id]
		return !known || at == socket
	})
}

// across reports whether a rank has a core on a socket where none of its GPUs
// is. One that also has most of their own cores is only large.
func (n *Node) across(rank Rank) bool {
	cores := n.CoresOf(rank.CPUs)
	near := func(core Core) bool { return !core.far(rank.GPUs) }
	if held := count(cores, func(i int) bool { return near(n.Cores[i]) }); held > 0 && 2*held > count(n.Cores, near) {
		return false
	}
	return slices.ContainsFunc(cores, func(i int) bool {
		core := n.Cores[i]
		return core.far(rank.GPUs) && !slices.ContainsFunc(rank.GPUs, func(g GPU) bool { return n.onSocket(g.NUMA, core.Socket) })
	})
}

// spare reports whether a core's NUMA node has no GPU that computes.
func (n *Node) spare(core *Core) bool {
	return !slices.ContainsFunc(n.GPUs, func(d Device) bool {
		return !d.Integrated && !d.Display && (len(d.NUMA) == 0 || d.NUMA.Has(core.NUMA))
	})
}

func (n *Node) lacksMemory(numa int) bool {
	at, known := n.numaAt[numa]
	return known && n.NUMA[at].NoMemory
}
