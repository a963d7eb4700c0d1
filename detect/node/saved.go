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
	Format   int            `json:"format"`
	Name     string         `json:"name"`
	CPUModel string         `json:"cpu_model,omitempty"`
	Memory   int64          `json:"memory_bytes,omitempty"`
	Cores    []savedCore    `json:"cores"`
	NUMA     []savedNUMA    `json:"numa"`
	GPUs     []savedGPU     `json:"gpus"`
	Adapters []savedAdapter `json:"nics,omitempty"`
	Notes    []string       `json:"notes"`
}

type savedCore struct {
	CPUs       string `json:"cpus"`
	Socket     int    `json:"socket"`
	NUMA       int    `json:"numa"`
	L3         int    `json:"l3"`
	Efficiency bool   `json:"efficiency,omitempty"`
	Isolated   bool   `json:"isolated,omitempty"`
}

type savedNUMA struct {
	ID        int   `json:"id"`
	Distances []int `json:"distances,omitempty"`
	NoMemory  bool  `json:"no_memory,omitempty"`
	HBMOf     []int `json:"hbm_of,omitempty"`
}

type savedGPU struct {
	Vendor bind.Vendor `json:"vendor"`
	savedPlace
	Part       int    `json:"part,omitempty"`
	Island     string `json:"island,omitempty"`
	Model      string `json:"model,omitempty"`
	UUID       string `json:"uuid,omitempty"`
	Integrated bool   `json:"integrated,omitempty"`
	Display    bool   `json:"display,omitempty"`
	MIG        bool   `json:"mig,omitempty"`
	Unusable   string `json:"unusable,omitempty"`
}

type savedPlace struct {
	PCI  string `json:"pci"`
	NUMA []int  `json:"numa"`
	Path string `json:"pcie_path,omitempty"`
}

type savedAdapter struct {
	Name   string      `json:"name"`
	Fabric bind.Fabric `json:"fabric"`
	savedPlace
	Ports      []int  `json:"working_ports"`
	Rate       int    `json:"gbps,omitempty"`
	Management bool   `json:"management,omitempty"`
	Model      string `json:"model,omitempty"`
	Unusable   string `json:"unusable,omitempty"`
}

func savePlace(p bind.Place) savedPlace { return savedPlace{p.PCI, append([]int{}, p.NUMA...), p.Path} }

func (p savedPlace) load() (bind.Place, error) {
	if p.PCI != "" && !isAddress(p.PCI) {
		return bind.Place{}, fmt.Errorf("%.40q is not a PCI address such as 0000:c7:00.0", p.PCI)
	}
	return bind.Place{PCI: p.PCI, NUMA: bind.NewSet(p.NUMA...), Path: p.Path}, nil
}

// Saved returns the value that, as JSON, loads as the same node.
func Saved(node *bind.Node) any {
	saved := savedNode{Format: savedFormat, Name: node.Name, CPUModel: node.CPUModel, Memory: node.Memory,
		NUMA: []savedNUMA{}, GPUs: []savedGPU{}, Notes: append([]string{}, node.Notes...)}
	for _, c := range node.Cores {
		saved.Cores = append(saved.Cores, savedCore{c.CPUs.String(), c.Socket, c.NUMA, c.L3, c.Kind == bind.Efficiency, c.Kind == bind.Isolated})
	}
	for _, numa := range node.NUMA {
		saved.NUMA = append(saved.NUMA, savedNUMA{numa.ID, numa.Distances, numa.NoMemory, numa.HBMOf})
	}
	for _, g := range node.GPUs {
		saved.GPUs = append(saved.GPUs, savedGPU{g.Vendor, savePlace(g.Place), g.Part, g.Island, g.Model, g.UUID, g.Integrated, g.Display, g.MIG, g.Unusable})
	}
	for _, a := range node.Adapters {
		saved.Adapters = append(saved.Adapters, savedAdapter{a.Name, a.Fabric, savePlace(a.Place), append([]int{}, a.Ports...), a.Rate, a.Management, a.Model, a.Unusable})
	}
	return saved
}

func parseSaved(text []byte) (*bind.Node, error) {
	// Counting braces and commas bounds what decoding would allocate.
	if bytes.Count(text, []byte("{")) > 2*bind.CPUCeiling.Max || bytes.Count(text, []byte(",")) > 3*bind.NUMACeiling.Max*bind.NUMACeiling.Max {
		return nil, bind.CPUCeiling.Refuse("the number of entries")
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
	return saved.load()
}

func (saved *savedNode) load() (*bind.Node, error) {
	node := &bind.Node{Name: saved.Name, CPUModel: saved.CPUModel, Memory: saved.Memory, Notes: saved.Notes}
	total := 0
	for i, c := range saved.Cores {
		cpus, err := bind.CPUCeiling.Set(c.CPUs)
		if err != nil {
			return nil, fmt.Errorf("core %d: %w", i, err)
		}
		if total += len(cpus); total > bind.CPUCeiling.Max {
			return nil, bind.CPUCeiling.Refuse("the list of cores")
		}
		core := bind.Core{CPUs: cpus, Socket: c.Socket, NUMA: c.NUMA, L3: c.L3}
		if c.Isolated {
			core.Kind = bind.Isolated
		} else if c.Efficiency {
			core.Kind = bind.Efficiency
		}
		node.Cores = append(node.Cores, core)
	}
	for _, numa := range saved.NUMA {
		node.NUMA = append(node.NUMA, bind.NUMANode{ID: numa.ID, Distances: numa.Distances, NoMemory: numa.NoMemory, HBMOf: bind.NewSet(numa.HBMOf...)})
	}
	for i, g := range saved.GPUs {
		if !slices.Contains([]bind.Vendor{bind.NVIDIA, bind.AMD, bind.Intel}, g.Vendor) {
			return nil, fmt.Errorf("GPU %d: the vendor is %.40q, not nvidia, amd or intel", i, g.Vendor)
		}
		place, err := g.load()
		if err != nil {
			return nil, fmt.Errorf("GPU %d: %w", i, err)
		}
		node.GPUs = append(node.GPUs, bind.Device{Vendor: g.Vendor, Place: place, Part: g.Part, Island: g.Island,
			Model: g.Model, UUID: g.UUID, Integrated: g.Integrated, Display: g.Display, MIG: g.MIG, Unusable: g.Unusable})
	}
	if len(saved.Adapters) > adapterCeiling.Max {
		return nil, adapterCeiling.Refuse(`"nics"`)
	}
	for i, a := range saved.Adapters {
		place, err := a.load()
		if err == nil && !isAdapterName(a.Name) {
			err = fmt.Errorf("%.40q is not a name such as mlx5_0", a.Name)
		}
		if err != nil {
			return nil, fmt.Errorf("adapter %d: %w", i, err)
		}
		node.Adapters = append(node.Adapters, bind.Adapter{Name: a.Name, Fabric: a.Fabric, Place: place, Ports: bind.NewSet(a.Ports...),
			Rate: a.Rate, Management: a.Management, Model: a.Model, Unusable: a.Unusable})
	}
	return node, nil
}
