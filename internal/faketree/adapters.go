package faketree

import (
	"fmt"
	"path"
	"strings"
)

const pciDevices = "sys/bus/pci/devices/"

// addSwitch moves card i behind a PCIe switch of its own, and puts its adapters
// beside it. They are numbered against the cards, so that a name tells no place.
func (m Machine) addSwitch(t Tree, i, numa int) {
	domain, bus := i/15, 0x10*(i%15+1)
	address := func(bus, slot int) string { return fmt.Sprintf("%04x:%02x:%02x.0", domain, bus, slot) }
	device := func(parent, address string) string {
		dir := parent + address + "/"
		t[pciDevices+address], t[dir+"numa_node"] = "->../../../"+strings.TrimPrefix(path.Clean(dir), "sys/"), fmt.Sprint(numa)
		m.addSet(t, dir+"local_cpulist", dir+"local_cpus", numa*m.Cores, m.Cores)
		return dir
	}
	bridge := func(parent string, on, slot, first, last int) string {
		dir, config := device(parent, address(on, slot)), make([]byte, 255)
		config[0x0e], config[0x18], config[0x19], config[0x1a] = 1, byte(on), byte(first), byte(last)
		t[dir+"class"], t[dir+"vendor"], t[dir+"device"], t[dir+"config"] = "0x060400", "0x1000", "0xc010", string(config)
		return dir
	}
	root := bridge(fmt.Sprintf("sys/devices/pci%04x:%02x/", domain, bus-3), bus-3, 1, bus-2, bus+m.Adapters)
	upstream := bridge(root, bus-2, 0, bus-1, bus+m.Adapters)

	card := device(bridge(upstream, bus-1, 0, bus, bus), Address(i))
	for name, content := range t {
		if file, found := strings.CutPrefix(name, pciDevices+Address(i)+"/"); found {
			t[card+file] = content
			delete(t, name)
		}
	}
	for n := 1; n <= m.Adapters; n++ {
		dir := device(bridge(upstream, bus-1, n, bus+n, bus+n), address(bus+n, 0))
		t.addAdapter(dir, (len(m.GPUs)-1-i)*m.Adapters+n-1)
	}
}

// addAdapter makes the PCI function in dir a ConnectX-7, or one of its virtual functions.
func (t Tree) addAdapter(dir string, number int) {
	name, verbs := fmt.Sprint("mlx5_", number), fmt.Sprint("uverbs", number)
	own := dir + "infiniband/" + name
	t[dir+"class"], t[dir+"vendor"], t[dir+"device"] = "0x020700", "0x15b3", "0x1021"
	t["sys/class/infiniband/"+name], t[own+"/device"] = "->../../"+strings.TrimPrefix(own, "sys/"), "->../../../"+path.Base(dir)
	t[own+"/ports/1/state"], t[own+"/ports/1/link_layer"], t[own+"/ports/1/rate"] = "4: ACTIVE", "InfiniBand", "200 Gb/sec (4X HDR)"
	t[dir+"infiniband_verbs/"+verbs+"/ibdev"], t["dev/infiniband/"+verbs] = name, ""
}

// AddFunctions gives an adapter some of SR-IOV's virtual functions, which are numbered from first.
func (t Tree) AddFunctions(adapter string, first, count int) {
	parent := "sys/" + path.Dir(path.Dir(strings.TrimPrefix(t["sys/class/infiniband/"+adapter], "->../../")))
	for n := range count {
		dir := fmt.Sprint(parent[:len(parent)-1], n+1)
		t[pciDevices+path.Base(dir)], t[dir+"/physfn"] = "->../../../"+strings.TrimPrefix(dir, "sys/"), "->../"+path.Base(parent)
		t.addAdapter(dir+"/", first+n)
	}
}

// SetPort changes a file of an adapter's port.
func (t Tree) SetPort(adapter, file, content string) {
	for name := range t {
		if strings.HasSuffix(name, "/"+adapter+"/ports/1/"+file) {
			t[name] = content
		}
	}
}
