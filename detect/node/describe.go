package node

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/jaypipes/ghw/pkg/cpu"
	"github.com/jaypipes/ghw/pkg/memory"
	"github.com/jaypipes/ghw/pkg/option"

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
	ids := sync.OnceValue(readPCIIDs)
	for i, gpu := range node.GPUs {
		if gpu.Model == "" {
			vendor, _ := files.Cwd.Int(dir + "/" + pciDevices + gpu.PCI + "/vendor")
			device, _ := files.Cwd.Int(dir + "/" + pciDevices + gpu.PCI + "/device")
			node.GPUs[i].Model = productName(ids(), vendor, device)
		}
	}
}

func readPCIIDs() string {
	for _, dir := range []string{"/usr/share/hwdata", "/usr/share/misc", "/usr/share"} {
		if text, err := os.ReadFile(dir + "/pci.ids"); err == nil {
			return string(text)
		}
	}
	return ""
}

// productName looks in pci.ids, where a vendor's devices are indented under it.
func productName(ids string, vendor, device int) string {
	_, section, _ := strings.Cut(ids, fmt.Sprintf("\n%04x  ", vendor))
	_, section, _ = strings.Cut(section, "\n")
	for line := range strings.Lines(section) {
		if name, found := strings.CutPrefix(line, fmt.Sprintf("\t%04x  ", device)); found {
			return strings.TrimSpace(name)
		} else if line[0] != '\t' && line[0] != '#' {
			break
		}
	}
	return ""
}
