package node

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"rankbind/bind"
	"rankbind/detect/files"
)

const kfdNodes = "sys/class/kfd/kfd/topology/nodes/"

// The graphics of desktop and laptop processors, by KFD's target version and,
// for XML, which lacks that, by PCI device. The MI300A is not among them.
var (
	apuTargets = []int{90002, 90012, 100303, 100305, 100306, 110003, 110500, 110501, 110502, 110503}
	apuDevices = []int{0x13c0, 0x1506, 0x150e, 0x1586, 0x15bf, 0x15c8, 0x15d8, 0x15dd, 0x15e7, 0x1636, 0x1638, 0x163f, 0x164c, 0x164e, 0x1681, 0x1900}
)

// amd finds AMD's GPUs in the order of KFD's nodes, which is ROCm's and need
// not be PCI order. Each partition of a card is a node.
func (t *tree) amd() []bind.Device {
	var gpus []bind.Device
	parts, simds, places := map[string]int{}, map[string]int{}, map[string]bind.Place{}
	var cpuNodes []int // KFD node of each NUMA node, which come first and in order
	for _, id := range t.root.Numbered(kfdNodes, "") {
		dir := kfdNodes + strconv.Itoa(id) + "/"
		text, err := t.root.Value(dir + "properties")
		if errors.Is(err, unix.EPERM) {
			gpus = append(gpus, bind.Device{Vendor: bind.AMD, Part: id, Unusable: "KFD node " + strconv.Itoa(id) + " " + bind.Denied})
			continue
		} else if err != nil {
			t.note(dir+"properties", err, "that node is taken for no GPU")
		}
		fields := files.Fields(text, " ")
		number := func(key string) int {
			n, _ := strconv.ParseUint(fields[key], 10, 32)
			return int(n)
		}
		if number("simd_count") == 0 {
			cpuNodes = append(cpuNodes, id)
			continue
		}
		// The kernel puts a partition's number in the function bits, or above bit 15.
		location := number("location_id")
		address := fmt.Sprintf("%04x:%02x:%02x.0", number("domain"), location>>8&0xff, location>>3&0x1f)
		gpu := bind.Device{Vendor: bind.AMD, Place: places[address], Part: parts[address]}
		if parts[address]++; gpu.Part == 0 {
			if gpu.Place = t.place(address); gpu.NUMA == nil {
				gpu.NUMA = t.locateByLinks(dir, cpuNodes)
			}
			places[address] = gpu.Place
		}
		if t.needs.Handles {
			gpu.Handle, _ = t.root.Value(dir + "gpu_id")
		}
		simds[address] += number("simd_count")
		if hive, _ := strconv.ParseUint(fields["hive_id"], 10, 64); hive != 0 {
			gpu.Island = strconv.FormatUint(hive, 16)
		}
		if unique, _ := strconv.ParseUint(fields["unique_id"], 10, 64); unique != 0 {
			gpu.UUID = fmt.Sprintf("GPU-%016x", unique)
		}
		gpu.Integrated = slices.Contains(apuTargets, number("gfx_target_version")) || slices.Contains(apuDevices, number("device_id"))
		gpu.Unusable = t.whyUnusable("dri/renderD" + strconv.Itoa(number("drm_render_minor")))
		if gpu.Unusable == "" && t.root.Exists("dev/kfd") {
			gpu.Unusable = t.whyUnusable("kfd")
		}
		gpus = append(gpus, gpu)
	}
	// KFD names no models, so a display card is known by its size.
	const mostForDisplay = 64
	for i, gpu := range gpus {
		size := simds[gpu.PCI]
		gpus[i].Display = !gpu.Integrated && 0 < size && size <= mostForDisplay && slices.Max(slices.Collect(maps.Values(simds))) >= 3*max(size, mostForDisplay)
	}
	return gpus
}

// locateByLinks finds the NUMA node that a KFD node has a link to.
func (t *tree) locateByLinks(dir string, cpuNodes []int) bind.Set {
	for _, link := range t.root.Names(dir + "io_links") {
		text, _ := t.root.Read(dir + "io_links/" + link + "/properties")
		to, err := strconv.Atoi(files.Fields(text, " ")["node_to"])
		if i := slices.Index(cpuNodes, to); err == nil && i >= 0 && i < len(t.node.NUMA) {
			return bind.Set{t.node.NUMA[i].ID}
		}
	}
	return nil
}
