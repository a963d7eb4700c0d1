// Package driver asks the GPUs' drivers which GPUs a running process uses.
package driver

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"rankbind/bind"
	"rankbind/bind/snapshot"
	"rankbind/detect/files"
	"rankbind/detect/proc"
)

// Drivers are those of one node.
type Drivers struct {
	gpus    map[string]bind.Device // by handle
	vendors map[bind.Vendor]bool
	kfd     string

	// Blind says why some GPUs' users cannot be seen, if that is so.
	Blind string
}

// Of returns the drivers of a node that was read, with its handles, from the tree at root.
// A desktop's programs use its graphics, so those count only where there are no other GPUs.
func Of(node *bind.Node, root string) *Drivers {
	d := &Drivers{gpus: map[string]bind.Device{}, vendors: map[bind.Vendor]bool{}, kfd: root + "/sys/class/kfd/kfd/proc/"}
	discrete := slices.ContainsFunc(node.GPUs, func(g bind.Device) bool { return !g.Integrated })
	for _, gpu := range node.GPUs {
		switch {
		case gpu.Display || gpu.Integrated && discrete:
		case gpu.Handle == "":
			d.Blind = "The driver cannot be asked who uses some of the GPUs."
		case gpu.Vendor == bind.AMD && proc.Namespace() != proc.FirstNamespace:
			d.Blind = "AMD's driver names processes as the host does, so it cannot be asked in this container."
		default:
			d.gpus[gpu.Handle], d.vendors[gpu.Vendor] = gpu, true
		}
	}
	return d
}

// None reports that there is no driver to ask.
func (d *Drivers) None() bool { return len(d.gpus) == 0 }

// Mapping reports drivers of which a process takes a GPU only by mapping something.
func (d *Drivers) Mapping() bool { return !d.vendors[bind.AMD] }

// A tally gathers a process's uses by handle.
type tally map[string]snapshot.Use

func (t tally) add(handle string, works bool, memory int64) {
	t[handle] = snapshot.Use{Handle: handle, Works: t[handle].Works || works, Memory: t[handle].Memory + memory}
}

// Uses reads what the kernel's files say of a process. It runs no program.
func (d *Drivers) Uses(pid int) []snapshot.Use {
	t := tally{}
	if d.vendors[bind.NVIDIA] {
		t.mappings(pid)
	}
	if d.vendors[bind.AMD] {
		t.kfd(d.kfd + strconv.Itoa(pid) + "/")
	}
	if d.vendors[bind.Intel] {
		t.drmClients("/proc/" + strconv.Itoa(pid) + "/fdinfo/")
	}
	maps.DeleteFunc(t, func(handle string, _ snapshot.Use) bool { return d.gpus[handle].Handle == "" })
	return slices.SortedFunc(maps.Values(t), func(a, b snapshot.Use) int { return cmp.Compare(a.Handle, b.Handle) })
}

// mappings reads NVIDIA's. CUDA maps every GPU that it sees for writing, and for reading too once it has a context there.
// Under a chroot the path starts elsewhere.
func (t tally) mappings(pid int) {
	for line := range proc.Lines(pid, "maps") {
		if at := strings.LastIndex(line, "/dev/nvidia"); at > 0 {
			t.add(strings.Fields(line[at:])[0], strings.Fields(line)[1] == "rw-s", 0)
		}
	}
}

// kfd reads AMD's, which has a vram file for every GPU that the process may open.
func (t tally) kfd(dir string) {
	ids := files.Cwd.Numbered(dir, "vram_")
	for _, id := range ids {
		bytes, _ := files.Cwd.Int(dir + "vram_" + strconv.Itoa(id))
		t.add(strconv.Itoa(id), false, int64(bytes))
	}
	for _, queue := range files.Cwd.Names(dir + "queues") {
		id, _ := files.Cwd.Value(dir + "queues/" + queue + "/gpuid")
		t.add(id, true, 0)
	}
}

// drmClients reads Intel's. i915 counts an engine's time and xe its cycles, and they
// call the card's memory local and vram. A client may have several descriptors.
func (t tally) drmClients(dir string) {
	seen := map[string]bool{}
	for _, fd := range files.Cwd.Names(dir) {
		text, _ := files.Cwd.Read(dir + fd)
		if !strings.Contains(text, "drm-pdev:") {
			continue
		}
		fields := files.Fields(text, ":")
		card := fields["drm-pdev"]
		client := card + " " + cmp.Or(fields["drm-client-id"], fd)
		if seen[client] {
			continue
		}
		seen[client] = true
		for key, value := range fields {
			digits, unit, _ := strings.Cut(value, " ")
			n, _ := strconv.ParseInt(digits, 10, 64)
			switch {
			case strings.HasPrefix(key, "drm-engine-capacity-"):
			case strings.HasPrefix(key, "drm-engine-"), strings.HasPrefix(key, "drm-cycles-"):
				t.add(card, n > 0, 0)
			case strings.HasPrefix(key, "drm-resident-vram"), strings.HasPrefix(key, "drm-resident-local"):
				t.add(card, false, n<<map[string]int{"KiB": 10, "MiB": 20}[unit])
			}
		}
	}
}
