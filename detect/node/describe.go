package node

import (
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/jaypipes/ghw"
	"github.com/jaypipes/ghw/pkg/util"

	"rankbind/bind"
	"rankbind/detect/files"
)

// root returns the directory that source names, or "" for a file or a preset.
func root(source string) string {
	if source == "" {
		return "/"
	}
	if info, err := os.Stat(source); err != nil || !info.IsDir() || preset(source) != nil {
		return ""
	}
	return source
}

// IsTree reports whether source names a directory.
func IsTree(source string) bool { return root(source) != "" }

// FindDriverless adds the GPUs on the PCI bus that no compute driver offers. It
// reads every device, so a launch does without it.
func FindDriverless(node *bind.Node, source string) {
	dir := root(source)
	if dir == "" {
		return
	}
	t := &tree{root: files.Cwd.Open(dir), node: &bind.Node{}, noted: map[string]bool{}}
	defer t.root.Close()
	for _, address := range t.addresses(pciDevices) {
		id := func(file string) int {
			n, _ := t.root.Int(pciDevices + address + "/" + file)
			return n
		}
		vendor := pciVendors[id("vendor")]
		if vendor == "" || !isGPU(vendor, id("class")>>8, id("device")) || len(node.GPUs) == bind.GPUCeiling.Max {
			continue
		}
		// One that is known without an address may be this one.
		if !slices.ContainsFunc(node.GPUs, func(g bind.Device) bool { return g.PCI == address || g.PCI == "" && g.Vendor == vendor }) {
			node.GPUs = append(node.GPUs, bind.Device{Vendor: vendor, Place: t.place(address), Unusable: "no compute driver is loaded for it"})
		}
	}
}

// Describe adds what only people need: the names of the processor, the GPUs and
// the adapters, and the size of the memory. It is far too slow for a launch, and
// adds nothing where it fails.
func Describe(node *bind.Node, source string) {
	dir := root(source)
	if dir == "" {
		return
	}
	options := []any{ghw.WithChroot(dir), ghw.WithDisableWarnings(), ghw.WithDisableTopology(), ghw.WithDisableTools()}
	if info, err := ghw.CPU(options...); err == nil && len(info.Processors) > 0 {
		node.CPUModel = strings.TrimSpace(info.Processors[0].Model)
	}
	if info, err := ghw.Memory(options...); err == nil {
		node.Memory = max(info.TotalUsableBytes, 0)
	}
	bus := sync.OnceValues(func() (*ghw.PCIInfo, error) { return ghw.PCI(options...) })
	name := func(model *string, address string) {
		if *model != "" {
			return
		}
		if info, err := bus(); err == nil {
			if device := info.GetDevice(address); device != nil && device.Product.Name != util.UNKNOWN {
				*model = device.Product.Name
			}
		}
	}
	for i := range node.GPUs {
		name(&node.GPUs[i].Model, node.GPUs[i].PCI)
	}
	for i := range node.Adapters {
		name(&node.Adapters[i].Model, node.Adapters[i].PCI)
	}
}
