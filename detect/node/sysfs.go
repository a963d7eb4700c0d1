package node

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"rankbind/bind"
	"rankbind/detect/files"
)

// A tree reads a node from a directory that holds sys/, proc/ and dev/. Every
// rank pays for each file, so a list is read once for all the CPUs that it names.
// A file that cannot be read costs only its own fact, and leaves a note.
type tree struct {
	path    string
	needs   Needs
	root    files.Dir
	cpuDir  files.Dir
	node    *bind.Node
	online  bind.Set
	numaOf  byCPU
	noted   map[string]bool
	refused error // something was past a limit
}

// A byCPU holds a number for each CPU, up to the last one online.
type byCPU []int

// unset is in a byCPU for a CPU of which nothing is known.
const unset = bind.NoNUMA

func newByCPU(online bind.Set) byCPU { return slices.Repeat([]int{unset}, online[len(online)-1]+1) }

// fill gives a number to those of cpus that have none, and counts them.
func (b byCPU) fill(cpus bind.Set, number int) (filled int) {
	for _, cpu := range cpus {
		if cpu < len(b) && b[cpu] == unset {
			b[cpu] = number
			filled++
		}
	}
	return filled
}

// readTree reads the tree at path.
func readTree(path, name string, needs Needs) (*bind.Node, error) {
	t := &tree{path: path, root: files.Cwd.Open(path), needs: needs, node: &bind.Node{Name: name}, noted: map[string]bool{}}
	defer t.root.Close()
	t.cpuDir = t.root.Open("sys/devices/system/cpu")
	defer t.cpuDir.Close()
	if t.readOnline(); t.refused != nil {
		return nil, t.refused
	}
	if t.addMasked(); len(t.online) == 0 {
		return nil, errors.New("no CPUs under sys/devices/system/cpu; name the directory that holds sys/, proc/ and dev/")
	}
	t.numaOf = newByCPU(t.online)
	t.readNUMA()
	t.readCores()
	t.markEfficiencyCores()
	t.markIsolatedCores()
	if needs.Adapters {
		t.node.Adapters = t.adapters()
	}
	t.node.GPUs = slices.Concat(t.nvidia(), t.amd(), t.intel())
	if needs.HBM {
		t.findHBM()
	}
	return t.node, t.refused
}

// note records, once for each consequence, that a file could not be used.
func (t *tree) note(path string, err error, consequence string) {
	if errors.Is(err, bind.ErrCeiling) {
		t.refused = fmt.Errorf("%s: %w", path, err)
	} else if !t.noted[consequence] {
		t.noted[consequence] = true
		t.node.Notes = append(t.node.Notes, fmt.Sprintf("Cannot read %s (%v), so %s.", path, err, consequence))
	}
}

func readList(dir files.Dir, path string, limit bind.Ceiling) (bind.Set, error) {
	text, err := dir.Value(path)
	if err != nil {
		return nil, err
	}
	set, err := limit.Set(text)
	if err == nil && len(set) == 0 {
		err = files.ErrEmpty
	}
	return set, err
}

// readCPUs reads a list of CPUs, or else the mask that older kernels give.
func readCPUs(dir files.Dir, listPath, maskPath string) (bind.Set, error) {
	cpus, err := readList(dir, listPath, bind.CPUCeiling)
	if err != nil && !errors.Is(err, bind.ErrCeiling) {
		if text, maskErr := dir.Value(maskPath); maskErr == nil {
			return bind.CPUCeiling.Mask(text)
		}
	}
	return cpus, err
}

func cpuPath(cpu int, file string) string { return "cpu" + strconv.Itoa(cpu) + "/" + file }

func (t *tree) readOnline() {
	var err error
	if t.online, err = readList(t.cpuDir, "online", bind.CPUCeiling); err == nil {
		return
	}
	t.note("cpu/online", err, "every CPU that is not marked offline counts")
	for _, cpu := range t.cpuDir.Numbered(".", "cpu") {
		if cpu >= bind.CPUCeiling.Max {
			t.refused = bind.CPUCeiling.Refuse("cpu" + strconv.Itoa(cpu))
		} else if state, _ := t.cpuDir.Value(cpuPath(cpu, "online")); state != "0" {
			t.online = append(t.online, cpu)
		}
	}
}

// addMasked adds the CPUs of the kernel's mask that sysfs leaves out. lxcfs
// lists as many as the container has, but counts them from 0. A copy of another
// node gains only those that it has a directory for.
func (t *tree) addMasked() {
	hidden := slices.DeleteFunc(t.needs.Mask.Minus(t.online), func(cpu int) bool {
		state, _ := t.cpuDir.Value(cpuPath(cpu, "online"))
		return t.path != "/" && (state == "0" || !t.cpuDir.Exists(cpuPath(cpu, "")))
	})
	if len(hidden) > 0 {
		t.online = t.online.Union(hidden)
		t.node.Notes = append(t.node.Notes, "sysfs does not list "+bind.Named("CPU", hidden)+" of this process's mask, as under lxcfs; the mask counts.")
	}
}

// readCores finds cores from sibling lists; core ids repeat within a socket.
func (t *tree) readCores() {
	threads := t.readThreads()
	socket := t.readSharing("topology/core_siblings_list", "topology/core_siblings", "sockets are not told apart")
	l3 := t.readSharing("cache/index3/shared_cpu_list", "cache/index3/shared_cpu_map", "L3 groups are not told apart")
	t.node.Cores = make([]bind.Core, len(threads))
	for i, cpus := range threads {
		t.node.Cores[i] = bind.Core{CPUs: cpus, NUMA: t.numaOf[cpus[0]], Socket: socket[cpus[0]], L3: l3[cpus[0]]}
	}
}

// readThreads returns each core's CPUs.
func (t *tree) readThreads() [][]int {
	coreOf, smt := newByCPU(t.online), true
	for i, cpu := range t.online {
		if coreOf[cpu] != unset {
			continue
		}
		siblings := t.online[i : i+1]
		if smt {
			path := cpuPath(cpu, "topology/thread_siblings")
			if listed, err := readCPUs(t.cpuDir, path+"_list", path); err != nil {
				t.note(path+"_list", err, "such a CPU counts as a core of its own")
			} else if listed.Has(cpu) {
				siblings = listed.Intersect(t.online)
			}
		}
		if i == 0 && len(siblings) == 1 && len(t.online) > 2 {
			active, _ := t.cpuDir.Value("smt/active")
			smt = active != "0"
		}
		coreOf.fill(siblings, siblings[0])
	}
	return bind.GroupBy(t.online, func(cpu int) int { return coreOf[cpu] })
}

// readSharing names the group that each CPU shares something with, such as a
// socket. It reads one file a group, and gives up on a kind of file that three
// CPUs in a row lack.
func (t *tree) readSharing(listFile, maskFile, consequence string) byCPU {
	group, misses := newByCPU(t.online), 0
	for _, cpu := range t.online {
		if group[cpu] != unset || misses == 3 {
			continue
		}
		if cpus, err := readCPUs(t.cpuDir, cpuPath(cpu, listFile), cpuPath(cpu, maskFile)); err != nil {
			misses++
			t.note(cpuPath(cpu, listFile), err, consequence)
		} else {
			misses = 0
			group.fill(cpus, cpu)
		}
	}
	return group
}
