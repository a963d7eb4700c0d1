// Package faketree writes the sys/, proc/ and dev/ of made-up machines, for
// tests and benchmarks. hwloc can read the trees too.
package faketree

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"rankbind/bind"
)

// A Machine is regular: every socket, NUMA node and core is like the others.
// CPU numbers run over all the cores, then over their second threads.
type Machine struct {
	Sockets, NUMA, Cores int // NUMA nodes a socket, and cores a NUMA node
	Threads, L3          int // threads a core, and cores an L3 group; 0 for 1 and for all
	Vendor               bind.Vendor
	GPUs                 []int // each card's NUMA node
	Parts                int   // partitions or tiles a card; 0 for 1
	Adapters             int   // InfiniBand adapters on each card's PCIe switch
	Full                 bool  // also the many files that only hwloc reads
}

// A Tree maps paths to contents. One that starts with "->" is a link.
type Tree map[string]string

// Address is the PCI address of card i.
func Address(i int) string { return fmt.Sprintf("%04x:%02x:00.0", i/15, 0x10*(i%15+1)) }

// UUID is that of NVIDIA card i.
func UUID(i int) string { return fmt.Sprintf("GPU-%04xaaaa-0000-1111-2222-333333333333", i) }

// Tree returns the machine's files.
func (m Machine) Tree() Tree {
	t := Tree{"dev/null": "", "proc/meminfo": "MemTotal: 268435456 kB", "proc/cpuinfo": "processor\t: 0\nmodel name\t: Made-up CPU\n"}
	m.Threads, m.Parts = max(m.Threads, 1), max(m.Parts, 1)
	if m.L3 == 0 {
		m.L3 = m.Cores
	}
	m.addCPUs(t)
	for numa := range m.Sockets * m.NUMA {
		dir := fmt.Sprintf("sys/devices/system/node/node%d/", numa)
		m.addSet(t, dir+"cpulist", dir+"cpumap", numa*m.Cores, m.Cores)
		distances := slices.Repeat([]string{"32"}, m.Sockets*m.NUMA)
		copy(distances[numa/m.NUMA*m.NUMA:], slices.Repeat([]string{"12"}, m.NUMA))
		distances[numa] = "10"
		t[dir+"distance"] = strings.Join(distances, " ")
		t[dir+"meminfo"] = fmt.Sprintf("Node %d MemTotal: 1048576 kB", numa)
	}
	t["sys/devices/system/node/online"] = bind.Sequence(m.Sockets * m.NUMA).String()
	for i, numa := range m.GPUs {
		if m.addGPU(t, i, numa); m.Adapters > 0 {
			m.addSwitch(t, i, numa)
		}
	}
	return t
}

// addSet writes the CPUs of a run of cores as a list and, for hwloc, as a mask.
func (m Machine) addSet(t Tree, list, mask string, firstCore, cores int) {
	var cpus bind.Set
	total := m.Sockets * m.NUMA * m.Cores
	for thread := range m.Threads {
		for core := range cores {
			cpus = append(cpus, thread*total+firstCore+core)
		}
	}
	if t[list] = cpus.String(); m.Full {
		digits := fmt.Sprintf("%0*s", (total*m.Threads+31)/32*8, cpus.Mask()[2:])
		for at := len(digits) - 8; at > 0; at -= 8 {
			digits = digits[:at] + "," + digits[at:]
		}
		t[mask] = digits
	}
}

func (m Machine) addCPUs(t Tree) {
	const root = "sys/devices/system/cpu/"
	cores, perSocket := m.Sockets*m.NUMA*m.Cores, m.NUMA*m.Cores
	t[root+"online"] = bind.Sequence(cores * m.Threads).String()
	t[root+"smt/active"] = fmt.Sprint(min(m.Threads-1, 1))
	for cpu := range cores * m.Threads {
		core, dir := cpu%cores, fmt.Sprintf("%scpu%d/", root, cpu)
		m.addSet(t, dir+"topology/thread_siblings_list", dir+"topology/thread_siblings", core, 1)
		m.addSet(t, dir+"topology/core_siblings_list", dir+"topology/core_siblings", core/perSocket*perSocket, perSocket)
		m.addSet(t, dir+"cache/index3/shared_cpu_list", dir+"cache/index3/shared_cpu_map", core/m.L3*m.L3, m.L3)
		if !m.Full {
			continue
		}
		t[dir+"topology/core_id"], t[dir+"topology/physical_package_id"] = fmt.Sprint(core%perSocket), fmt.Sprint(core/perSocket)
		t[dir+"cpu_capacity"], t[dir+"cpufreq/cpuinfo_max_freq"], t[dir+"online"] = "1024", "3500000", "1"
		for index, kind := range []string{"Data", "Instruction", "Unified", "Unified"} {
			cache := fmt.Sprintf("%scache/index%d/", dir, index)
			if index < 3 {
				m.addSet(t, cache+"shared_cpu_list", cache+"shared_cpu_map", core, 1)
			}
			t[cache+"level"], t[cache+"type"], t[cache+"size"] = fmt.Sprint(max(index, 1)), kind, "512K"
			t[cache+"coherency_line_size"], t[cache+"number_of_sets"], t[cache+"physical_line_partition"] = "64", "1024", "1"
		}
	}
}

func (m Machine) addGPU(t Tree, i, numa int) {
	address := Address(i)
	pci := pciDevices + address + "/"
	t[pci+"numa_node"], t[pci+"class"], t[pci+"device"] = fmt.Sprint(numa), "0x038000", "0x0bd6"
	switch m.Vendor {
	case bind.NVIDIA:
		t[pci+"vendor"], t[pci+"class"] = "0x10de", "0x030200"
		t["dev/nvidiactl"], t[fmt.Sprint("dev/nvidia", i)] = "", ""
		t["proc/driver/nvidia/gpus/"+address+"/information"] = fmt.Sprintf(
			"Model: \t\t Made-up GPU\nGPU UUID: \t %s\nBus Location: \t %s\nDevice Minor: \t %d\nGPU Excluded:\t No", UUID(i), address, i)
	case bind.AMD:
		const kfd = "sys/class/kfd/kfd/topology/nodes/%d/properties"
		numas := m.Sockets * m.NUMA
		for node := range numas {
			t[fmt.Sprintf(kfd, node)] = "cpu_cores_count 8\nsimd_count 0"
		}
		t[pci+"vendor"] = "0x1002"
		for part := range m.Parts {
			n := i*m.Parts + part
			t[fmt.Sprint("dev/dri/renderD", 128+n)] = ""
			t[filepath.Dir(fmt.Sprintf(kfd, numas+n))+"/gpu_id"] = fmt.Sprint(7000 + n)
			t[fmt.Sprintf(kfd, numas+n)] = fmt.Sprintf("simd_count 440\nlocation_id %d\ndomain %d\ndrm_render_minor %d\nunique_id %d",
				0x1000*(i%15+1)+part, i/15, 128+n, 0xabc0+i)
		}
	case bind.Intel:
		t[pci+"vendor"], t[fmt.Sprint("dev/dri/renderD", 128+i)] = "0x8086", ""
		t[fmt.Sprintf("sys/class/drm/renderD%d/device", 128+i)] = "->../../../bus/pci/devices/" + address
		for tile := range m.Parts {
			t[fmt.Sprintf("%stile%d/gt0", pci, tile)] = ""
		}
	}
}

// Remove drops every path that contains part.
func (t Tree) Remove(part string) {
	for path := range t {
		if strings.Contains(path, part) {
			delete(t, path)
		}
	}
}

// Write puts the files under dir.
func (t Tree) Write(dir string) error {
	for path, content := range t {
		path = filepath.Join(dir, path)
		err := os.MkdirAll(filepath.Dir(path), 0o755)
		if target, isLink := strings.CutPrefix(content, "->"); err == nil && isLink {
			err = os.Symlink(target, path)
		} else if err == nil {
			err = os.WriteFile(path, []byte(content+"\n"), 0o644)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
