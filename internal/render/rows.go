package render

import (
	"bufio"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"rankbind/bind"
	"rankbind/bind/snapshot"
)

// A Rank is one row of a plan as JSON.
type Rank struct {
	Rank   int              `json:"rank"`
	CPUs   string           `json:"cpus"`
	Cores  int              `json:"cores"`
	NUMA   []int            `json:"numa"`
	GPUs   []GPU            `json:"gpus"`
	NICs   []NIC            `json:"nics"`
	Memory Memory           `json:"memory"`
	Env    snapshot.Changes `json:"env,omitempty"`
}

// A GPU is one GPU of a row as JSON.
type GPU struct {
	Index  int         `json:"index"`
	PCI    string      `json:"pci"`
	Vendor bind.Vendor `json:"vendor"`
	Tile   string      `json:"tile,omitempty"`
	// Position is what --gpu-map calls it, where that is not Index; -1 if it cannot be named there.
	Position *int `json:"position,omitempty"`
}

// A NIC is one adapter of a row as JSON.
type NIC struct {
	Name string `json:"name"`
	PCI  string `json:"pci"`
}

// A Memory is a row's memory policy as JSON.
type Memory struct {
	Policy string `json:"policy"`
	NUMA   []int  `json:"numa"`
}

// NewRank prepares a row for JSON.
func NewRank(rank int, row bind.Rank, env snapshot.Changes) Rank {
	r := Rank{Rank: rank, CPUs: row.CPUs.String(), Cores: row.Cores, NUMA: List([]int(row.NUMA)), GPUs: []GPU{}, NICs: []NIC{},
		Memory: Memory{cmp.Or(row.Memory.Policy, "default"), List([]int(row.Memory.NUMA))}, Env: env}
	for _, a := range row.Adapters {
		r.NICs = append(r.NICs, NIC{a.Name, a.PCI})
	}
	for _, gpu := range row.GPUs {
		g := GPU{Index: gpu.Index, PCI: gpu.PCI, Vendor: gpu.Vendor}
		if strings.Contains(gpu.Label, ".") {
			g.Tile = gpu.Label
		}
		r.GPUs = append(r.GPUs, g)
	}
	return r
}

// PlanJSON writes a plan as one object, a rank at a time. rest has the keys that follow the ranks.
func PlanJSON(w *bufio.Writer, ranks int, rank func(int) Rank, rest any) {
	var text strings.Builder
	before := "{\n  \"format\": 1,\n  \"ranks\": [\n    "
	for i := range ranks {
		text.Reset()
		indentedJSON(&text, "    ", rank(i))
		_, _ = w.WriteString(before + strings.TrimSuffix(text.String(), "\n"))
		before = ",\n    "
	}
	text.Reset()
	JSON(&text, rest)
	_, _ = w.WriteString("\n  ]," + strings.TrimPrefix(text.String(), "{"))
}

// RankTable writes a plan's rows.
func RankTable(w *strings.Builder, plan *bind.Plan) {
	rows := [][]string{{"RANK", "CORES", "NUMA", "GPUS", "CPUS"}}
	for rank, r := range plan.Ranks {
		rows = append(rows, []string{strconv.Itoa(rank), strconv.Itoa(r.Cores), OrDash(r.NUMA.String()), OrDash(bind.Labels(r.GPUs)), r.CPUs.String()})
	}
	for _, column := range []struct {
		title string
		cell  func(bind.Rank) string
	}{{"NICS", func(r bind.Rank) string { return bind.AdapterNames(r.Adapters) }}, {"MEMORY", memory}} {
		if !slices.ContainsFunc(plan.Ranks, func(r bind.Rank) bool { return column.cell(r) != "" }) {
			continue
		}
		last := len(rows[0]) - 1
		rows[0] = slices.Insert(rows[0], last, column.title)
		for rank, r := range plan.Ranks {
			rows[rank+1] = slices.Insert(rows[rank+1], last, OrDash(column.cell(r)))
		}
	}
	Table(w, "", rows)
}

// GPUTable writes a node's GPUs, each with what remark says of it.
func GPUTable(w *strings.Builder, indent string, gpus []bind.GPU, remark func(bind.GPU) string) {
	rows := [][]string{{"GPU", "VENDOR", "PCI", "NUMA", "MODEL"}}
	for _, gpu := range gpus {
		model := OrDash(gpu.Model)
		if linked := slices.DeleteFunc(slices.Clone(gpus), func(g bind.GPU) bool { return g.Island != gpu.Island }); gpu.Island != "" && len(linked) < len(gpus) {
			model += ", linked " + bind.NameGPUs(linked)
		}
		if text := remark(gpu); text != "" {
			model += " (" + text + ")"
		}
		rows = append(rows, []string{gpu.Label, string(gpu.Vendor), OrDash(gpu.PCI), OrDash(gpu.NUMA.String()), model})
	}
	Table(w, indent, rows)
}

// AdapterTable writes a node's adapters after an empty line, if it has any.
func AdapterTable(w *strings.Builder, node *bind.Node) {
	if len(node.Adapters) == 0 {
		return
	}
	rows := [][]string{{"NIC", "FABRIC", "Gb/s", "PCI", "NUMA", "MODEL"}}
	fastest := bind.Fastest(node.Adapters)
	for _, a := range node.Adapters {
		model := OrDash(a.Model)
		if why := unused(a, fastest); why != "" {
			model += " (" + why + ")"
		}
		rows = append(rows, []string{a.Name, string(a.Fabric), OrDash(strings.TrimPrefix(strconv.Itoa(a.Rate), "0")), OrDash(a.PCI), OrDash(a.NUMA.String()), model})
	}
	w.WriteByte('\n')
	Table(w, "", rows)
}

// unused says why no rank is given an adapter by default.
func unused(a bind.Adapter, fastest []bind.Adapter) string {
	switch {
	case a.Unusable != "":
		return "unusable: " + a.Unusable
	case a.Management:
		return "management"
	case !a.Works():
		return "down"
	case !slices.ContainsFunc(fastest, func(b bind.Adapter) bool { return a.Name == b.Name }):
		return "slower"
	}
	return ""
}

func memory(row bind.Rank) string {
	if row.Memory.Policy == "" {
		return ""
	}
	return row.Memory.Policy + ":" + row.Memory.NUMA.String()
}

// OrDash keeps an empty cell visible.
func OrDash(text string) string { return cmp.Or(text, "-") }

// Report is one line about a rank's binding.
func Report(host string, rank, size int, row bind.Rank) string {
	line := fmt.Sprintf("%s rank %d/%d: CPUs %s (%s), NUMA %s", host, rank, size, row.CPUs, bind.Count(row.Cores, "core"), OrDash(row.NUMA.String()))
	if len(row.GPUs) == 0 {
		line += ", no GPU"
	}
	for _, gpu := range row.GPUs {
		line += fmt.Sprintf(", GPU %s (%s, %s)", gpu.Label, cmp.Or(gpu.Model, string(gpu.Vendor)), cmp.Or(gpu.PCI, gpu.UUID, "address unknown"))
	}
	if len(row.Adapters) > 0 {
		line += ", NIC " + bind.AdapterNames(row.Adapters)
	}
	if policy := memory(row); policy != "" {
		line += ", memory " + policy
	}
	return Clean(line)
}
