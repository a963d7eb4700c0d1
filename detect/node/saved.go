package node

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"rankbind/bind"
)

// The saved format. Users keep these files, so a key never changes its meaning
// within a format number, and every number released stays readable.
const savedFormat = 1

type savedNode struct {
	Format   int         `json:"format"`
	Name     string      `json:"name"`
	CPUModel string      `json:"cpu_model,omitempty"`
	Memory   int64       `json:"memory_bytes,omitempty"`
	Cores    []savedCore `json:"cores"`
	NUMA     []savedNUMA `json:"numa"`
	GPUs     []savedGPU  `json:"gpus"`
	Notes    []string    `json:"notes"`
}

type savedCore struct {
	CPUs       string `json:"cpus"`
	Socket     int    `json:"socket"`
	NUMA       int    `json:"numa"`
	L3         int    `json:"l3"`
	Efficiency bool   `json:"efficiency,omitempty"`
}

type savedNUMA struct {
	ID        int   `json:"id"`
	Distances []int `json:"distances,omitempty"`
}

type savedGPU struct {
	Vendor     bind.Vendor `json:"vendor"`
	PCI        string      `json:"pci"`
	Part       int         `json:"part,omitempty"`
	NUMA       []int       `json:"numa"`
	Model      string      `json:"model,omitempty"`
	UUID       string      `json:"uuid,omitempty"`
	Integrated bool        `json:"integrated,omitempty"`
	MIG        bool        `json:"mig,omitempty"`
	Unusable   string      `json:"unusable,omitempty"`
}

// Saved returns the value that, as JSON, loads as the same node.
func Saved(node *bind.Node) any {
	saved := savedNode{Format: savedFormat, Name: node.Name, CPUModel: node.CPUModel, Memory: node.Memory,
		NUMA: []savedNUMA{}, GPUs: []savedGPU{}, Notes: append([]string{}, node.Notes...)}
	for _, c := range node.Cores {
		saved.Cores = append(saved.Cores, savedCore{c.CPUs.String(), c.Socket, c.NUMA, c.L3, c.Efficiency})
	}
	for _, numa := range node.NUMA {
		saved.NUMA = append(saved.NUMA, savedNUMA(numa))
	}
	for _, g := range node.GPUs {
		saved.GPUs = append(saved.GPUs, savedGPU{g.Vendor, g.PCI, g.Part, append([]int{}, g.NUMA...), g.Model, g.UUID, g.Integrated, g.MIG, g.Unusable})
	}
	return saved
}

func parseSaved(text []byte) (*bind.Node, error) {
	// Counting braces and commas bounds what decoding would allocate.
	if bytes.Count(text, []byte("{")) > 2*bind.CPULimit.Max || bytes.Count(text, []byte(",")) > 3*bind.NUMALimit.Max*bind.NUMALimit.Max {
		return nil, bind.CPULimit.Refuse("the number of entries")
	}
	var saved savedNode
	err := json.Unmarshal(text, &saved)
	var syntax *json.SyntaxError
	var mistyped *json.UnmarshalTypeError
	switch {
	case errors.As(err, &syntax):
		return nil, fmt.Errorf("line %d: %w", 1+bytes.Count(text[:syntax.Offset], []byte("\n")), err)
	case saved.Format > savedFormat:
		return nil, fmt.Errorf("format %d needs a newer rankbind; this one reads format %d", saved.Format, savedFormat)
	case errors.As(err, &mistyped):
		return nil, fmt.Errorf("%q holds a JSON %s, where a saved topology has %s", mistyped.Field, mistyped.Value, mistyped.Type.Kind())
	case err != nil:
		return nil, err
	case saved.Format != savedFormat || saved.Cores == nil:
		return nil, errors.New(`this JSON has no "format" and "cores", so it is not a saved topology; ` + howToSave)
	}
	node := &bind.Node{Name: saved.Name, CPUModel: saved.CPUModel, Memory: saved.Memory, Notes: saved.Notes}
	total := 0
	for i, c := range saved.Cores {
		cpus, err := bind.CPULimit.Set(c.CPUs)
		if err != nil {
			return nil, fmt.Errorf("core %d: %w", i, err)
		}
		if total += len(cpus); total > bind.CPULimit.Max {
			return nil, bind.CPULimit.Refuse("the list of cores")
		}
		node.Cores = append(node.Cores, bind.Core{CPUs: cpus, Socket: c.Socket, NUMA: c.NUMA, L3: c.L3, Efficiency: c.Efficiency})
	}
	for _, numa := range saved.NUMA {
		node.NUMA = append(node.NUMA, bind.NUMANode(numa))
	}
	for i, g := range saved.GPUs {
		if !slices.Contains([]bind.Vendor{bind.NVIDIA, bind.AMD, bind.Intel}, g.Vendor) {
			return nil, fmt.Errorf("GPU %d: the vendor is %.40q, not nvidia, amd or intel", i, g.Vendor)
		}
		if g.PCI != "" && !isAddress(g.PCI) {
			return nil, fmt.Errorf("GPU %d: %.40q is not a PCI address such as 0000:c7:00.0", i, g.PCI)
		}
		node.GPUs = append(node.GPUs, bind.GPU{Vendor: g.Vendor, PCI: g.PCI, Part: g.Part, NUMA: bind.NewSet(g.NUMA...),
			Model: g.Model, UUID: g.UUID, Integrated: g.Integrated, MIG: g.MIG, Unusable: g.Unusable})
	}
	return node, nil
}
