package node

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"rankbind/bind"
)

const pciDevices = "sys/bus/pci/devices/"

var pciVendors = map[int]bind.Vendor{0x10de: bind.NVIDIA, 0x1002: bind.AMD, 0x8086: bind.Intel}

// isAddress reports whether name has the form of 0000:c7:00.0. A domain can
// have more than four digits.
func isAddress(name string) bool {
	n := len(name)
	return n >= 12 && n <= 16 && name[n-8] == ':' && name[n-5] == ':' && name[n-2] == '.' &&
		strings.Trim(name, "0123456789abcdef:.") == ""
}

// byAddress is PCI order. A longer address has a higher domain.
func byAddress(a, b bind.Place) int { return cmp.Or(len(a.PCI)-len(b.PCI), cmp.Compare(a.PCI, b.PCI)) }

func sortByAddress(gpus []bind.Device) {
	slices.SortStableFunc(gpus, func(a, b bind.Device) int { return byAddress(a.Place, b.Place) })
}

// isGPU tells GPUs from the vendors' other devices, such as NVSwitches, Intel's
// accelerators and the ATI chip on old BMCs. class is the base and subclass.
func isGPU(vendor bind.Vendor, class, device int) bool {
	const es1000 = 0x515e
	switch vendor {
	case bind.NVIDIA:
		return class == 0x0300 || class == 0x0302
	case bind.AMD:
		return class == 0x0300 && device != es1000 || class == 0x0380 || class == 0x1200
	}
	return vendor == bind.Intel && (class == 0x0300 || class == 0x0380)
}

// place finds a PCI device. Its path is read only for those who use it.
func (t *tree) place(address string) bind.Place {
	place := bind.Place{PCI: address, NUMA: t.locate(address)}
	if t.needs.Adapters || t.needs.Paths {
		place.Path = bridgesAbove(t.root.Link(pciDevices + address))
	}
	return place
}

// bridgesAbove turns a link such as ../../devices/pci0000:40/0000:40:01.1/0000:41:00.0
// into 0000:40/0000:40:01.1.
func bridgesAbove(link string) string {
	var bridges []string
	for part := range strings.SplitSeq(path.Dir(link), "/") {
		if host, isHost := strings.CutPrefix(part, "pci"); isHost && strings.Contains(host, ":") || isAddress(part) {
			bridges = append(bridges, host)
		}
	}
	return strings.Join(bridges, "/")
}

// locate returns the NUMA nodes of a PCI device, or nothing if it is as near to
// one as to any other.
func (t *tree) locate(address string) bind.Set {
	dir := pciDevices + address + "/"
	id, err := t.root.Int(dir + "numa_node")
	if err == nil && id >= 0 && id < bind.NUMACeiling.Max {
		return bind.Set{id}
	}
	cpus, cpusErr := readCPUs(t.root, dir+"local_cpulist", dir+"local_cpus")
	if err != nil && cpusErr != nil {
		t.note(dir+"numa_node", err, "such a device may have no known place")
	}
	if t.online.Within(cpus) {
		return nil
	}
	var ids []int
	for _, cpu := range cpus.Intersect(t.online) {
		if id := t.numaOf[cpu]; id != unset {
			ids = append(ids, id)
		}
	}
	return bind.NewSet(ids...)
}

// whyUnusable says why a device file cannot be opened, or "" if it can. A copy
// of a node that has no dev/ has all its GPUs.
func (t *tree) whyUnusable(device string) string {
	err := t.root.Usable("dev/" + device)
	switch {
	case err == nil, !t.root.Exists("dev"):
		return ""
	case errors.Is(err, unix.EPERM):
		return "/dev/" + device + " " + bind.Denied
	case errors.Is(err, fs.ErrNotExist):
		return "/dev/" + device + " is missing"
	}
	return fmt.Sprintf("/dev/%s: %v; check its group and mode", device, err)
}
