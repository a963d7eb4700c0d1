package node

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/jaypipes/ghw/pkg/cpu"
	"github.com/jaypipes/ghw/pkg/memory"
	"github.com/jaypipes/ghw/pkg/option"
	"github.com/jaypipes/pcidb"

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
		if vendor == "" || !isGPU(vendor, id("class")>>8, id("device")) || len(node.GPUs) == bind.GPULimit.Max {
			continue
		}
		// One that is known without an address may be this one.
		if !slices.ContainsFunc(node.GPUs, func(g bind.GPU) bool { return g.PCI == address || g.PCI == "" && g.Vendor == vendor }) {
			node.GPUs = append(node.GPUs, bind.GPU{Vendor: vendor, PCI: address, NUMA: t.locate(address), Unusable: "no compute driver is loaded for it"})
		}
	}
}

// Describe adds what only people need: the processor's and the GPUs' names and
// the size of the memory. It is far too slow for a launch, and adds nothing
// where it fails.
func Describe(node *bind.Node, source string) {
	dir := root(source)
	if dir == "" {
		return
	}
	// Without importing all of ghw, only its environment can silence it.
	_ = os.Setenv("GHW_DISABLE_WARNINGS", "1")
	if info, err := cpu.New(option.WithChroot(dir)); err == nil && len(info.Processors) > 0 {
		node.CPUModel = strings.TrimSpace(info.Processors[0].Model)
	}
	if info, err := memory.New(option.WithChroot(dir)); err == nil {
		node.Memory = max(info.TotalUsableBytes, 0)
	}
	if !slices.ContainsFunc(node.GPUs, func(g bind.GPU) bool { return g.Model == "" }) {
		return
	}
	db, err := pcidb.New(&pcidb.WithOption{EnableNetworkFetch: new(false)})
	if err != nil {
		return
	}
	for i, gpu := range node.GPUs {
		vendor, _ := files.Cwd.Int(dir + "/" + pciDevices + gpu.PCI + "/vendor")
		device, _ := files.Cwd.Int(dir + "/" + pciDevices + gpu.PCI + "/device")
		if product := db.Products[fmt.Sprintf("%04x%04x", vendor, device)]; product != nil && vendor != 0 {
			node.GPUs[i].Model = cmp.Or(gpu.Model, product.Name)
		}
	}
}
