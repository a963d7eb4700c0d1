package node

import (
	"os/exec"
	"path/filepath"
	"strings"

	"rankbind/bind"
)

// wsl finds the GPUs that Windows lends to WSL2. Each is a made-up PCI device
// behind /dev/dxg, which says neither whose it is nor where.
func (t *tree) wsl() []bind.Device {
	const libraries = "usr/lib/wsl/lib"
	if !t.root.Exists("dev/dxg") || t.root.Exists(libraries) && !t.root.Exists(libraries+"/libcuda.so.1") && !t.root.Exists(libraries+"/libcuda.so") {
		return nil
	}
	count := 0
	for _, address := range t.addresses(pciDevices) {
		if t.idOf(address) == (pciID{0x1414, 0x008e}) {
			count++
		}
	}
	// A laptop's integrated GPU is one of them too, and only the driver knows which are CUDA's.
	if count > 1 && t.path == "/" {
		// Docker puts the tool on PATH instead.
		for _, tool := range []string{filepath.Join("/", libraries, "nvidia-smi"), "nvidia-smi"} {
			if list, err := exec.Command(tool, "-L").Output(); err == nil {
				count = strings.Count("\n"+string(list), "\nGPU ")
				break
			}
		}
	}
	gpus := make([]bind.Device, min(count, bind.GPUCeiling.Max))
	for i := range gpus {
		gpus[i] = bind.Device{Vendor: bind.NVIDIA, Part: i}
	}
	if count > 0 {
		t.node.Notes = append(t.node.Notes, "This is WSL2, whose GPUs have no known place.")
	}
	return gpus
}

func (t *tree) idOf(address string) pciID {
	vendor, _ := t.root.Int(pciDevices + address + "/vendor")
	device, _ := t.root.Int(pciDevices + address + "/device")
	return pciID{vendor, device}
}
