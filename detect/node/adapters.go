package node

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"rankbind/bind"
)

var adapterCeiling = bind.Ceiling{Max: 1024, Noun: "network devices"}

// slingshotRate is that of Cassini 1, in Gb/s. sysfs does not give it.
const slingshotRate = 200

// isAdapterName keeps a name from being more than one entry of a library's list.
func isAdapterName(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(c rune) bool { return c <= ' ' || c > '~' || strings.ContainsRune(",:^=", c) })
}

// adapters finds the RDMA devices that are PCI functions; software ones are not.
func (t *tree) adapters() []bind.Adapter {
	var found []bind.Adapter
	parents := map[string]string{}
	for _, class := range []string{"sys/class/infiniband/", "sys/class/cxi/"} {
		for _, name := range t.root.Names(class) {
			dir := class + name + "/"
			address := path.Base(t.root.Link(dir + "device"))
			if !isAddress(address) || !isAdapterName(name) || len(found) == adapterCeiling.Max {
				continue
			}
			a := bind.Adapter{Name: name, Place: t.place(address)}
			if strings.HasSuffix(class, "cxi/") {
				a = t.readSlingshot(a, dir)
			} else {
				a = t.readPorts(a, dir)
			}
			a.Unusable, parents[name] = t.whyAdapterUnusable(name, dir), t.root.Link(dir+"device/physfn")
			found = append(found, a)
		}
	}
	// SR-IOV's virtual functions share their adapter's wire, so they count only where that cannot be used.
	var whole, virtual []bind.Adapter
	for _, a := range found {
		parent := path.Base(parents[a.Name])
		if !isAddress(parent) {
			whole = append(whole, a)
		} else if a.Works() && !slices.ContainsFunc(found, func(b bind.Adapter) bool { return b.PCI == parent && b.Works() }) {
			virtual = append(virtual, a)
		}
	}
	all := append(finishAdapters(whole, t.idOf), virtual...)
	slices.SortStableFunc(all, func(a, b bind.Adapter) int { return byAddress(a.Place, b.Place) })
	return all
}

// whyAdapterUnusable looks at the device file: a container's sysfs also lists the adapters that it was not given.
func (t *tree) whyAdapterUnusable(name, dir string) string {
	if verbs := t.root.Names(dir + "device/infiniband_verbs"); len(verbs) > 0 {
		return t.whyUnusable("infiniband/" + verbs[0])
	}
	if strings.HasPrefix(name, "cxi") && len(t.root.Numbered("dev", "cxi")) > 0 {
		return t.whyUnusable(name)
	}
	return ""
}

// readSlingshot asks the net device, as libfabric does: the port's own file is a stub on Cassini 2.
func (t *tree) readSlingshot(a bind.Adapter, dir string) bind.Adapter {
	a.Fabric, a.Rate, a.Ports = bind.Slingshot, slingshotRate, bind.Set{1}
	for _, net := range t.root.Names(dir + "device/net") {
		if state, _ := t.root.Value(dir + "device/net/" + net + "/operstate"); strings.HasSuffix(state, "down") {
			a.Ports = nil
		}
	}
	return a
}

// readPorts keeps the active ports that are as fast as any of the adapter's.
func (t *tree) readPorts(a bind.Adapter, dir string) bind.Adapter {
	for _, port := range t.root.Numbered(dir+"ports", "") {
		value := func(file string) string {
			text, _ := t.root.Value(dir + "ports/" + strconv.Itoa(port) + "/" + file)
			return text
		}
		fabric := fabricOf(a.Name, value("link_layer"))
		if !strings.HasPrefix(value("state"), "4") {
			if len(a.Ports) == 0 {
				a.Fabric = fabric
			}
			continue
		}
		text, _, _ := strings.Cut(value("rate"), " ")
		rate, _ := strconv.ParseFloat(text, 32)
		switch gbps := int(min(max(rate, 0), 1e6)); {
		case len(a.Ports) == 0 || gbps > a.Rate:
			a.Fabric, a.Rate, a.Ports = fabric, gbps, bind.Set{port}
		case gbps == a.Rate && fabric == a.Fabric:
			a.Ports = append(a.Ports, port)
		}
	}
	if a.Fabric == "" || a.Fabric != bind.RoCE && !strings.HasPrefix(a.Name, "mlx") {
		a.Fabric = t.idOf(a.PCI).fabric(a.Fabric)
	}
	return a
}

func fabricOf(name, linkLayer string) bind.Fabric {
	switch {
	case strings.HasPrefix(name, "hfi1"):
		return bind.OmniPath
	case linkLayer == "Ethernet":
		return bind.RoCE
	case linkLayer == "InfiniBand":
		return bind.InfiniBand
	}
	return bind.EFA // whose link layer is "Unknown"
}

// fabric names the fabrics that only their devices' ids tell.
func (id pciID) fabric(otherwise bind.Fabric) bind.Fabric {
	switch {
	case id == pciID{0x17db, 0x0501}, id == pciID{0x1590, 0x0371}:
		return bind.Slingshot
	case id.vendor == 0x1d0f && id.device&0xfff0 == 0xefa0:
		return bind.EFA
	case id == pciID{0x8086, 0x24f0}, id == pciID{0x8086, 0x24f1}, id.vendor == 0x434e:
		return bind.OmniPath
	}
	return otherwise
}

// finishAdapters puts adapters in PCI order, and marks those that carry no job's traffic.
func finishAdapters(adapters []bind.Adapter, idOf func(address string) pciID) []bind.Adapter {
	slices.SortStableFunc(adapters, func(a, b bind.Adapter) int { return byAddress(a.Place, b.Place) })
	const leastForCompute = 100 // Gb/s of Ethernet, on a node that has a fabric too
	hasFabric := slices.ContainsFunc(adapters, func(a bind.Adapter) bool { return a.Fabric != bind.RoCE })
	slot := func(i int) string { return adapters[i].PCI[:len(adapters[i].PCI)-1] }
	for _, functions := range bind.GroupBy(bind.Sequence(len(adapters)), slot) {
		// B200 boards manage their NVSwitches through a ConnectX-7 with four ports; a real one has at most two.
		// Virtual functions have another id.
		ports := bind.Filter(functions, func(i int) bool { return idOf(adapters[i].PCI) == pciID{0x15b3, 0x1021} })
		bridge := len(ports) >= 4 && adapters[functions[0]].Fabric == bind.InfiniBand
		for _, i := range functions {
			a := &adapters[i]
			a.Management = bridge || hasFabric && a.Fabric == bind.RoCE && a.Rate < leastForCompute && len(a.Ports) > 0
		}
	}
	return adapters
}
