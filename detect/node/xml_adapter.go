package node

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"rankbind/bind"
)

// An xmlAdapter is a PCI device for a network, with the OS devices below it.
type xmlAdapter struct {
	xmlPlace
	class     int
	id        pciID
	name, net string // of its RDMA device, and of its net device
	model     string
	ports     bind.Set // those that are active
	stated    bool     // the file gives some port's state
	hasLID    bool
}

const infiniBandClass = 0x0207

func isNetwork(class int) bool { return class>>8 == 0x02 || class == 0x0c06 }

// connectXRates are the fastest rates, in Gb/s, of Mellanox's devices. XML gives no port's own.
var connectXRates = [...]struct{ device, rate int }{
	{0x1003, 56}, {0x1011, 56}, {0x1013, 100}, {0x1015, 25}, {0x1017, 100}, {0x1019, 100}, {0x101b, 200}, {0x101d, 100},
	{0x101f, 25}, {0x1021, 400}, {0x1023, 800}, {0xa2d6, 200}, {0xa2dc, 400},
}

// addOSDevice knows the kinds by their numbers: 3 is OpenFabrics until version 3 makes them bits.
func (a *xmlAdapter) addOSDevice(name, kind string) {
	const network, openFabrics, openFabricsBit = 2, 3, 1 << 5
	switch n, _ := strconv.Atoi(kind); {
	case a == nil || !isAdapterName(name):
	case n == openFabrics || n&openFabricsBit != 0 || strings.HasPrefix(name, "cxi"):
		a.name = name
	case n >= network:
		a.net = name
	}
}

func (a *xmlAdapter) addInfo(name, value string) {
	rest, isPort := strings.CutPrefix(name, "Port")
	digits, isState := strings.CutSuffix(rest, "State")
	switch port, err := adapterCeiling.ID(digits); {
	case name == "PCIDevice":
		a.model = value
	case isPort && isState && err == nil:
		if a.stated = true; value == "4" {
			a.ports = a.ports.Union(bind.Set{port})
		}
	case isPort && strings.HasSuffix(rest, "LID"):
		a.hasLID = a.hasLID || value != "0x0"
	}
}

func (r *xmlReader) finishAdapters(numaOf map[int]int) ([]bind.Adapter, error) {
	var found []bind.Adapter
	ids, slingshots := map[string]pciID{}, 0
	slices.SortStableFunc(r.adapters, func(a, b *xmlAdapter) int { return byAddress(bind.Place{PCI: a.address}, bind.Place{PCI: b.address}) })
	for _, x := range r.adapters {
		a := bind.Adapter{Name: x.name, Fabric: bind.RoCE, Ports: x.ports, Model: x.model}
		if x.hasLID || x.class == infiniBandClass && !x.stated {
			a.Fabric = bind.InfiniBand
		}
		if a.Fabric = x.id.fabric(a.Fabric); !x.stated {
			a.Ports = bind.Set{1}
		}
		switch a.Fabric {
		case bind.Slingshot:
			// hwloc names only the net device, which has the same number.
			number := strings.TrimLeft(x.net, "hsni")
			if _, err := adapterCeiling.ID(number); err != nil {
				number = strconv.Itoa(slingshots)
			}
			a.Name, a.Rate = cmp.Or(x.name, "cxi"+number), slingshotRate
			slingshots++
		case bind.EFA, bind.OmniPath:
			a.Rate = 100
		}
		for _, known := range connectXRates {
			if x.id == (pciID{0x15b3, known.device}) && len(a.Ports) > 0 {
				a.Rate = known.rate
			}
		}
		var err error
		if a.Place, err = x.place(numaOf); err != nil {
			return nil, err
		}
		if ids[a.PCI] = x.id; a.Name != "" {
			found = append(found, a)
		}
	}
	return finishAdapters(found, func(address string) pciID { return ids[address] }), nil
}
