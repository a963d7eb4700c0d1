package node

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"

	"rankbind/bind"
	"rankbind/detect/files"
)

const nvidiaDriver = "proc/driver/nvidia/"

// nvidia finds NVIDIA's GPUs, in PCI order. The minor number of a device file
// is only the order of probing, so it serves for the access check alone.
func (t *tree) nvidia() []bind.Device {
	addresses := t.addresses(nvidiaDriver + "gpus")
	if len(addresses) == 0 {
		// Containers may hide the driver's directory, and all of the PCI bus.
		if addresses = t.boundToNVIDIA(); len(addresses) == 0 && !t.root.Exists("dev/nvidiactl") {
			return t.wsl()
		}
	}
	var known, unknown []bind.Device
	var minors []int
	for _, address := range addresses {
		gpu := bind.Device{Vendor: bind.NVIDIA, Place: t.place(address)}
		path := nvidiaDriver + "gpus/" + address + "/information"
		text, err := t.root.Value(path)
		info := files.Fields(text, ":")
		gpu.Model = info["Model"]
		if uuid := info["GPU UUID"]; !strings.Contains(uuid, "?") {
			gpu.UUID = uuid
		}
		minor, minorErr := bind.GPUCeiling.ID(info["Device Minor"])
		switch {
		case info["GPU Excluded"] == "Yes":
			gpu.Unusable = "the driver excludes it"
		case minorErr != nil:
			if err == nil {
				err = errors.New("no Device Minor")
			}
			t.note(path, err, "device files are matched to GPUs by count")
			unknown = append(unknown, gpu)
			continue
		default:
			if gpu.Unusable = t.whyNVIDIAUnusable(minor); t.needs.Handles {
				gpu.Handle = "/dev/nvidia" + strconv.Itoa(minor)
			}
			gpu.MIG = gpu.Unusable == "" && len(t.root.Numbered(nvidiaDriver+"capabilities/gpu"+strconv.Itoa(minor)+"/mig", "gi")) > 0
		}
		if minorErr == nil {
			minors = append(minors, minor)
		}
		known = append(known, gpu)
	}
	if len(unknown) > 0 || len(known) == 0 {
		return t.matchByCount(known, unknown, minors)
	}
	sortByAddress(known)
	return known
}

// boundToNVIDIA lists the PCI devices that the driver has. A copied tree may
// have kept only the links from the devices' side.
func (t *tree) boundToNVIDIA() []string {
	const driver = "sys/bus/pci/drivers/nvidia"
	if addresses := t.addresses(driver); len(addresses) > 0 || !t.root.Exists(driver) {
		return addresses
	}
	return slices.DeleteFunc(t.addresses(pciDevices), func(address string) bool {
		return !strings.HasSuffix(t.root.Link(pciDevices+address+"/driver"), "/nvidia")
	})
}

func (t *tree) addresses(dir string) []string {
	return slices.DeleteFunc(t.root.Names(dir), func(name string) bool { return !isAddress(name) })
}

func (t *tree) whyNVIDIAUnusable(minor int) string {
	why := t.whyUnusable("nvidia" + strconv.Itoa(minor))
	switch {
	case !strings.HasSuffix(why, "missing"):
	case t.driverMakesFiles():
		return ""
	case !t.root.Exists("dev/nvidiactl"):
		why += ", and so is /dev/nvidiactl; run nvidia-modprobe, or give the container GPUs"
	}
	return why
}

// driverMakesFiles reports that CUDA will create the device files on first use.
// It can as root, or through the setuid nvidia-modprobe, but only in the host's
// own /dev: a container was given all the files that it may have.
func (t *tree) driverMakesFiles() bool {
	if params, _ := t.root.Read(nvidiaDriver + "params"); files.Fields(params, ":")["ModifyDeviceFiles"] == "0" || t.root.Exists(".singularity.d") {
		return false
	}
	modprobe := t.root.Exists("usr/bin/nvidia-modprobe")
	mounts, err := t.root.ReadWhole("proc/mounts")
	if err != nil {
		return modprobe && !t.root.Exists(".dockerenv") && !t.root.Exists("run/.containerenv")
	}
	onHost := false
	for line := range strings.Lines(mounts) {
		if fields := strings.Fields(line); len(fields) > 2 && fields[1] == "/dev" {
			onHost = fields[2] == "devtmpfs"
		}
	}
	return onHost && (modprobe || os.Geteuid() == 0)
}

// matchByCount settles the GPUs whose minors are unknown, from the device files
// that no other GPU accounts for. If only some can be opened there is no telling
// which: the usable GPUs can then be counted and numbered, but not placed.
func (t *tree) matchByCount(known, unknown []bind.Device, taken []int) []bind.Device {
	usable := 0
	for _, minor := range bind.Set(t.root.Numbered("dev", "nvidia")).Minus(bind.NewSet(taken...)) {
		if t.whyNVIDIAUnusable(minor) == "" {
			usable++
		}
	}
	if usable == len(unknown) || usable == 0 || !t.root.Exists("dev") {
		for _, gpu := range unknown {
			if usable == 0 {
				gpu.Unusable = t.whyNVIDIAUnusable(len(known))
			}
			known = append(known, gpu)
		}
		sortByAddress(known)
		return known
	}
	usable += len(slices.DeleteFunc(known, func(gpu bind.Device) bool { return gpu.Unusable != "" }))
	t.note(nvidiaDriver+"gpus", errors.New("it does not say which device file is which"), "the GPUs have no known place")
	gpus := make([]bind.Device, usable)
	for i := range gpus {
		gpus[i] = bind.Device{Vendor: bind.NVIDIA, Part: i}
	}
	return gpus
}
