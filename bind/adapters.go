package bind

import (
	"cmp"
	"slices"
	"strings"
)

// A Fabric is a kind of network.
type Fabric string

// The fabrics.
const (
	InfiniBand Fabric = "infiniband"
	RoCE       Fabric = "roce"
	EFA        Fabric = "efa"
	OmniPath   Fabric = "omnipath"
	Slingshot  Fabric = "slingshot"
)

// An Adapter is one PCI function of a network card that does RDMA.
type Adapter struct {
	Place
	Name       string
	Fabric     Fabric
	Ports      Set // those that work
	Rate       int // Gb/s; 0 if unknown
	Management bool
	Model      string
	Unusable   string // why this process cannot open it
}

// Works reports whether a job's traffic can go through the adapter.
func (a Adapter) Works() bool { return len(a.Ports) > 0 && !a.Management && a.Unusable == "" }

// AdapterNames joins the adapters' names with commas.
func AdapterNames(adapters []Adapter) string {
	return strings.Join(Mapped(adapters, func(a Adapter) string { return a.Name }), ",")
}

// Fastest returns the working adapters of the fastest kind. Slower ones are
// mostly for storage, and Ethernet that is only as fast is too.
func Fastest(adapters []Adapter) []Adapter {
	working := Filter(adapters, Adapter.Works)
	if len(working) == 0 {
		return nil
	}
	best := slices.MaxFunc(working, func(a, b Adapter) int {
		return cmp.Or(a.Rate-b.Rate, falseFirst(a.Fabric != RoCE, b.Fabric != RoCE))
	})
	return Filter(working, func(a Adapter) bool { return a.Fabric == best.Fabric && a.Rate == best.Rate })
}

// nearestAdapters returns the positions of the adapters that are closest to a
// place: by PCIe path, then by NUMA node, then by distance.
func (n *Node) nearestAdapters(to Place, adapters []Adapter) Set {
	type gap struct{ bridges, distance int }
	gaps := Mapped(adapters, func(a Adapter) gap {
		// A virtual machine may hang devices of every NUMA node from one bridge.
		if distance := n.between(to.NUMA, a.NUMA); distance > 0 {
			return gap{0, distance}
		}
		return gap{to.bridgesShared(a.Place), 0}
	})
	least := slices.MinFunc(gaps, func(a, b gap) int { return cmp.Or(b.bridges-a.bridges, a.distance-b.distance) })
	return Filter(Sequence(len(gaps)), func(i int) bool { return gaps[i] == least })
}

// places returns what a rank's adapters should be near: its GPUs, or else its cores.
func (r Rank) places() []Place {
	placed := Filter(r.GPUs, func(g GPU) bool { return len(g.NUMA) > 0 || g.Path != "" })
	if len(placed) > 0 {
		return Mapped(placed, func(g GPU) Place { return g.Place })
	}
	if len(r.NUMA) < 2 {
		return []Place{{NUMA: r.NUMA}}
	}
	return Mapped(r.NUMA, func(id int) Place { return Place{NUMA: Set{id}} })
}

// pairAdapters gives each rank its nearest adapters. Those that are equally
// near several ranks are shared out, so that none is idle and none is mobbed.
func pairAdapters(node *Node, ranks []Rank, limits []*Limits) [][]Adapter {
	type user struct {
		rank   int
		place  Place
		choice *[]Adapter
	}
	type question struct {
		limits    *Limits
		numa, pci string
	}
	answers, choices := map[question]*[]Adapter{}, map[string]*[]Adapter{}
	var users []user
	for rank, row := range ranks {
		pool := limits[rank].Adapters
		if len(pool) == 0 {
			continue
		}
		for _, place := range row.places() {
			q := question{limits[rank], place.NUMA.String(), place.PCI}
			if answers[q] == nil {
				nearest := Pick(pool, node.nearestAdapters(place, pool))
				names := AdapterNames(nearest)
				choices[names] = cmp.Or(choices[names], &nearest)
				answers[q] = choices[names]
			}
			users = append(users, user{rank, place, answers[q]})
		}
	}
	paired := make([][]Adapter, len(ranks))
	for _, sharers := range GroupBy(users, func(u user) *[]Adapter { return u.choice }) {
		slices.SortStableFunc(sharers, func(a, b user) int { return strings.Compare(a.place.PCI, b.place.PCI) })
		choice := *sharers[0].choice
		for i, u := range sharers {
			first := i * len(choice) / len(sharers)
			paired[u.rank] = append(paired[u.rank], choice[first:max(first+1, (i+1)*len(choice)/len(sharers))]...)
		}
	}
	for rank, adapters := range paired {
		slices.SortFunc(adapters, func(a, b Adapter) int { return strings.Compare(a.PCI+a.Name, b.PCI+b.Name) })
		paired[rank] = slices.CompactFunc(adapters, func(a, b Adapter) bool { return a.Name == b.Name })
	}
	return paired
}
