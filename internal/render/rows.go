package render

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"rankbind/bind"
	"rankbind/detect/proc"
)

// A Rank is one row of a plan as JSON.
type Rank struct {
	Rank  int          `json:"rank"`
	CPUs  string       `json:"cpus"`
	Cores int          `json:"cores"`
	NUMA  []int        `json:"numa"`
	GPUs  []GPU        `json:"gpus"`
	Env   proc.Changes `json:"env,omitempty"`
}

// A GPU is one GPU of a row as JSON.
type GPU struct {
	Index  int         `json:"index"`
	PCI    string      `json:"pci"`
	Vendor bind.Vendor `json:"vendor"`
	Tile   string      `json:"tile,omitempty"`
}

// NewRank prepares a row for JSON.
func NewRank(rank int, row bind.Rank, env proc.Changes) Rank {
	r := Rank{Rank: rank, CPUs: row.CPUs.String(), Cores: row.Cores, NUMA: List([]int(row.NUMA)), GPUs: []GPU{}, Env: env}
	for _, gpu := range row.GPUs {
		g := GPU{Index: gpu.Index, PCI: gpu.PCI, Vendor: gpu.Vendor}
		if strings.Contains(gpu.Label, ".") {
			g.Tile = gpu.Label
		}
		r.GPUs = append(r.GPUs, g)
	}
	return r
}

// RankTable writes a plan's rows.
func RankTable(w *strings.Builder, plan *bind.Plan) {
	rows := [][]string{{"RANK", "CORES", "NUMA", "GPUS", "CPUS"}}
	for rank, r := range plan.Ranks {
		rows = append(rows, []string{strconv.Itoa(rank), strconv.Itoa(r.Cores), OrDash(r.NUMA.String()), OrDash(bind.Labels(r.GPUs)), r.CPUs.String()})
	}
	Table(w, "", rows)
}

// GPUTable writes a node's GPUs, each with what remark says of it.
func GPUTable(w *strings.Builder, indent string, gpus []bind.GPU, remark func(bind.GPU) string) {
	rows := [][]string{{"GPU", "VENDOR", "PCI", "NUMA", "MODEL"}}
	for _, gpu := range gpus {
		model := OrDash(gpu.Model)
		if text := remark(gpu); text != "" {
			model += " (" + text + ")"
		}
		rows = append(rows, []string{gpu.Label, string(gpu.Vendor), OrDash(gpu.PCI), OrDash(gpu.NUMA.String()), model})
	}
	Table(w, indent, rows)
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
	return Clean(line)
}
