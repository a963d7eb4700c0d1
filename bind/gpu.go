package bind

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// A Vendor names a GPU runtime.
type Vendor string

// The vendors, in the order that breaks a tie between them.
const (
	NVIDIA Vendor = "nvidia"
	AMD    Vendor = "amd"
	Intel  Vendor = "intel"
)

// A Place is where a PCI device is.
type Place struct {
	PCI  string // empty if unknown
	NUMA Set    // empty if unknown
	Path string // the host bridge and the bridges below it, between slashes; empty if unknown
}

// bridgesShared counts the bridges that are above both places.
func (p Place) bridgesShared(other Place) int {
	if p.Path == "" || other.Path == "" {
		return 0
	}
	a, b := strings.Split(p.Path, "/"), strings.Split(other.Path, "/")
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

// A Device is a GPU of the node: the least that a runtime can be limited to,
// which is a card, an AMD partition, an Intel tile or a MIG instance.
type Device struct {
	Place
	Vendor     Vendor
	Part       int    // which partition or tile of its card
	Island     string // the same for GPUs that are linked to each other; empty if unknown
	Model      string
	UUID       string
	Integrated bool
	Display    bool   // a small card that drives a screen, beside others that compute
	MIG        bool   // split into MIG instances, so not usable whole
	Unusable   string // why this process cannot open it
	Handle     string `json:",omitempty"` // what its driver calls it in its files on processes; read only for those who use them
}

// Key names the device in a way that means the same to every process.
func (d Device) Key() string {
	return cmp.Or(d.PCI, d.UUID, string(d.Vendor)) + "/" + strconv.Itoa(d.Part)
}

// A GPU is a device in a visible list. Its names depend on the environment.
type GPU struct {
	Device
	Index int    // the runtime's number for it
	Label string // what people call it: "3", or "1.0" for a tile
	Token string // its entry in the vendor's variable
}

// Keys returns the GPUs' keys.
func Keys(gpus []GPU) []string { return Mapped(gpus, GPU.Key) }

// Position returns where the GPU with a key is in gpus, or -1.
func Position(gpus []GPU, key string) int {
	return slices.IndexFunc(gpus, func(g GPU) bool { return strings.HasPrefix(key, g.PCI) && g.Key() == key })
}

// Labels joins the GPUs' labels with commas.
func Labels(gpus []GPU) string {
	return strings.Join(Mapped(gpus, func(g GPU) string { return g.Label }), ",")
}

// NameGPUs words some GPUs: "GPU 3", "GPUs 0,1".
func NameGPUs(gpus []GPU) string {
	if len(gpus) == 1 {
		return "GPU " + Labels(gpus)
	}
	return "GPUs " + Labels(gpus)
}

// Denied ends the reason for a GPU that is not this job's, which is no fault.
const Denied = "is denied by the job's cgroup"

// Denied reports such a GPU.
func (d Device) Denied() bool { return strings.HasSuffix(d.Unusable, Denied) }
