package node

import (
	"strings"

	"rankbind/bind"
)

// A layout describes a regular machine. The presets are written from what the
// sites publish and are not captures, so their PCI addresses and distances are
// typical rather than exact.
type layout struct {
	name, cpu                string
	sockets, numaPerSocket   int
	coresPerNUMA, coresPerL3 int
	threads                  int
	adjacent                 bool // a core's threads have consecutive numbers
	numaStep                 int  // between the ids of NUMA nodes; 0 for 1
	cpuless                  int  // NUMA nodes that hold only memory
	vendor                   bind.Vendor
	gpu                      string
	addresses                string // in the runtime's order
	gpuNUMA                  []int
	tiles                    int
}

func layouts() []layout {
	frontier := layout{name: "frontier", cpu: "AMD EPYC 7A53", sockets: 1, numaPerSocket: 4, coresPerNUMA: 16, coresPerL3: 8, threads: 2,
		vendor: bind.AMD, gpu: "AMD Instinct MI250X", gpuNUMA: []int{3, 3, 1, 1, 0, 0, 2, 2},
		addresses: "0000:c1 0000:c6 0000:c9 0000:ce 0000:d1 0000:d6 0000:d9 0000:de"}
	lumi := frontier
	lumi.name = "lumi"
	return []layout{
		{name: "aurora", cpu: "Intel Xeon Max 9470C", sockets: 2, numaPerSocket: 1, coresPerNUMA: 52, coresPerL3: 52, threads: 2, cpuless: 2,
			vendor: bind.Intel, gpu: "Intel Data Center GPU Max 1550", tiles: 2, gpuNUMA: []int{0, 0, 0, 1, 1, 1},
			addresses: "0000:18 0000:42 0000:6c 0001:18 0001:42 0001:6c"},
		{name: "dgx-a100", cpu: "AMD EPYC 7742", sockets: 2, numaPerSocket: 4, coresPerNUMA: 16, coresPerL3: 4, threads: 2,
			vendor: bind.NVIDIA, gpu: "NVIDIA A100-SXM4", gpuNUMA: []int{3, 3, 1, 1, 7, 7, 5, 5},
			addresses: "0000:07 0000:0f 0000:47 0000:4e 0000:87 0000:90 0000:b7 0000:bd"},
		{name: "el-capitan", cpu: "AMD Instinct MI300A", sockets: 4, numaPerSocket: 1, coresPerNUMA: 24, coresPerL3: 8, threads: 2,
			vendor: bind.AMD, gpu: "AMD Instinct MI300A", gpuNUMA: []int{0, 1, 2, 3}, addresses: "0000:02 0001:02 0002:02 0003:02"},
		frontier,
		{name: "gh200", cpu: "NVIDIA Grace", sockets: 4, numaPerSocket: 1, coresPerNUMA: 72, coresPerL3: 72, threads: 1, cpuless: 32,
			vendor: bind.NVIDIA, gpu: "NVIDIA GH200", gpuNUMA: []int{0, 1, 2, 3}, addresses: "0009:01 0019:01 0029:01 0039:01"},
		lumi,
		{name: "pascal", cpu: "Intel Xeon E5-2695 v4", sockets: 2, numaPerSocket: 1, coresPerNUMA: 18, coresPerL3: 18, threads: 2,
			vendor: bind.NVIDIA, gpu: "Tesla P100", gpuNUMA: []int{0, 0}, addresses: "0000:04 0000:07"},
		{name: "perlmutter", cpu: "AMD EPYC 7763", sockets: 1, numaPerSocket: 4, coresPerNUMA: 16, coresPerL3: 8, threads: 2,
			vendor: bind.NVIDIA, gpu: "NVIDIA A100-SXM4", gpuNUMA: []int{3, 2, 1, 0}, addresses: "0000:03 0000:41 0000:82 0000:c1"},
		{name: "polaris", cpu: "AMD EPYC 7543P", sockets: 1, numaPerSocket: 4, coresPerNUMA: 8, coresPerL3: 4, threads: 2,
			vendor: bind.NVIDIA, gpu: "NVIDIA A100-SXM4", gpuNUMA: []int{3, 2, 1, 0}, addresses: "0000:07 0000:46 0000:85 0000:c7"},
		{name: "summit", cpu: "IBM POWER9", sockets: 2, numaPerSocket: 1, coresPerNUMA: 22, coresPerL3: 2, threads: 4, adjacent: true, numaStep: 8,
			vendor: bind.NVIDIA, gpu: "Tesla V100-SXM2", gpuNUMA: []int{0, 0, 0, 8, 8, 8},
			addresses: "0004:04 0004:05 0004:06 0035:03 0035:04 0035:05"},
	}
}

// Presets lists the names that --topology knows.
func Presets() []string {
	var names []string
	for _, l := range layouts() {
		names = append(names, l.name)
	}
	return names
}

// preset returns the named machine, or nil.
func preset(name string) *bind.Node {
	for _, l := range layouts() {
		if strings.EqualFold(strings.TrimSpace(name), l.name) {
			return l.build()
		}
	}
	return nil
}

func (l layout) build() *bind.Node {
	node := &bind.Node{Name: l.name + " (a description, not a capture)", CPUModel: l.cpu}
	numas, step := l.sockets*l.numaPerSocket, max(1, l.numaStep)
	for i := range numas + l.cpuless {
		node.NUMA = append(node.NUMA, bind.NUMANode{ID: i * step})
	}
	cores := numas * l.coresPerNUMA
	for i := range cores {
		numa := i / l.coresPerNUMA
		core := bind.Core{Socket: numa / l.numaPerSocket, NUMA: numa * step, L3: i / l.coresPerL3}
		for thread := range l.threads {
			cpu := i + thread*cores
			if l.adjacent {
				cpu = i*l.threads + thread
			}
			core.CPUs = append(core.CPUs, cpu)
		}
		node.Cores = append(node.Cores, core)
	}
	for i, bus := range strings.Fields(l.addresses) {
		for tile := range max(1, l.tiles) {
			node.GPUs = append(node.GPUs, bind.GPU{Vendor: l.vendor, Model: l.gpu, PCI: bus + ":00.0", Part: tile, NUMA: bind.Set{l.gpuNUMA[i]}})
		}
	}
	return node
}
