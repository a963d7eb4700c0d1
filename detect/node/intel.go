package node

import (
	"path"
	"strconv"
	"strings"

	"rankbind/bind"
)

// integratedAddress is where Intel's processors have their graphics.
const integratedAddress = "0000:00:02.0"

// intel finds Intel's GPUs from their render nodes, a GPU for each tile.
func (t *tree) intel() []bind.Device {
	var gpus []bind.Device
	for _, minor := range t.root.Numbered("sys/class/drm", "renderD") {
		render := "renderD" + strconv.Itoa(minor)
		device := "sys/class/drm/" + render + "/device"
		if vendor, _ := t.root.Int(device + "/vendor"); pciVendors[vendor] != bind.Intel {
			continue
		}
		address := path.Base(t.root.Link(device))
		if !isAddress(address) {
			continue
		}
		gpu := bind.Device{Vendor: bind.Intel, Place: t.place(address),
			Integrated: address == integratedAddress, Unusable: t.whyUnusable("dri/" + render)}
		if t.needs.Handles {
			gpu.Handle = address
		}
		for gpu.Part = range max(1, t.countTiles(device)) {
			gpus = append(gpus, gpu)
		}
	}
	sortByAddress(gpus)
	return gpus
}

// countTiles asks xe, then i915. There a second GT is a tile only on Ponte
// Vecchio; elsewhere it is a media engine.
func (t *tree) countTiles(device string) int {
	if tiles := t.root.Numbered(device, "tile"); len(tiles) > 0 {
		return len(tiles)
	}
	if id, _ := t.root.Int(device + "/device"); !isPonteVecchio(id) {
		return 1
	}
	for _, name := range t.root.Names(device + "/drm") {
		if strings.HasPrefix(name, "card") {
			return len(t.root.Numbered(device+"/drm/"+name+"/gt", "gt"))
		}
	}
	return 1
}

func isPonteVecchio(device int) bool {
	return device == 0x0bd0 || 0x0bd4 <= device && device <= 0x0bdb || device == 0x0b69 || device == 0x0b6e
}
