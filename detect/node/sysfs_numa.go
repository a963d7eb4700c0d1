package node

import (
	"errors"
	"strconv"
	"strings"

	"rankbind/bind"
	"rankbind/detect/files"
)

// readNUMA finds the NUMA nodes. Those without CPUs are listed but not read:
// a GH200 has 32, and the other nodes' rows give the distances to them.
func (t *tree) readNUMA() {
	dir := t.root.Open("sys/devices/system/node")
	defer dir.Close()
	ids := bind.Set(dir.Numbered(".", "node"))
	switch {
	case len(ids) == 0:
		t.note("sys/devices/system/node", errors.New("no NUMA nodes there"), "the machine counts as one NUMA node")
		ids = bind.Set{0}
	case ids[len(ids)-1] >= bind.NUMACeiling.Max:
		t.refused = bind.NUMACeiling.Refuse("node" + strconv.Itoa(ids[len(ids)-1]))
		return
	}
	if len(ids) == 1 && ids[0] == 0 {
		t.node.NUMA = []bind.NUMANode{{ID: 0}}
		t.numaOf.fill(t.online, 0)
		return
	}
	left := len(t.online)
	withMemory, _ := readList(dir, "has_memory", bind.NUMACeiling)
	for _, id := range ids {
		t.node.NUMA = append(t.node.NUMA, bind.NUMANode{ID: id, NoMemory: len(withMemory) > 0 && !withMemory.Has(id)})
		if left == 0 {
			continue
		}
		path := "node" + strconv.Itoa(id) + "/"
		cpus, err := readCPUs(dir, path+"cpulist", path+"cpumap")
		if errors.Is(err, bind.ErrCeiling) {
			t.note(path+"cpulist", err, "")
		}
		placed := t.numaOf.fill(cpus.Intersect(t.online), id)
		if left -= placed; placed > 0 && len(ids) > 1 {
			if t.node.NUMA[len(t.node.NUMA)-1].Distances, err = readDistances(dir, path+"distance", len(ids)); err != nil {
				t.note(path+"distance", err, "distances are guessed from the sockets")
			}
		}
	}
	if left > 0 {
		t.note("node*/cpulist", errors.New("some CPUs are in none"), "those CPUs count as a NUMA node for each socket")
	}
}

func readDistances(dir files.Dir, path string, nodes int) ([]int, error) {
	text, err := dir.Value(path)
	if err != nil {
		return nil, err
	}
	row, err := parseNumbers(text)
	if err != nil || len(row) != nodes {
		return nil, errors.New("not one number for each node")
	}
	return row, nil
}

func parseNumbers(text string) ([]int, error) {
	var numbers []int
	for field := range strings.FieldsSeq(text) {
		n, err := strconv.ParseUint(field, 10, 31)
		if err != nil {
			return nil, err
		}
		numbers = append(numbers, int(n))
	}
	return numbers, nil
}
