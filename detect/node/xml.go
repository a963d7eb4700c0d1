package node

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"rankbind/bind"
)

// maxDepth is several times the depth of any real machine's tree.
const maxDepth = 256

// An element is an open XML element, with what it inherits from those above it.
type element struct {
	name, kind      string
	cpuset, nodeset string // of the nearest object that has them
	socket, l3      int    // serial numbers of the objects around it
	core            int    // likewise, or -1
	memoryOf        string // the cpuset of the nearest object that has any CPUs
	path            string // the PCI bridges above it
	card            *xmlCard
	adapter         *xmlAdapter
}

// An xmlReader turns hwloc's XML, versions 1 to 3, into a node in one pass.
type xmlReader struct {
	node       *bind.Node
	open       []element
	objects    int
	threads    int
	lastCore   int
	allowed    bind.Set
	memories   []xmlMemory // by NUMA node
	amd        bool
	adapters   []*xmlAdapter
	links      xmlLinks
	bandwidths bool // a memattr of them is open
	kinds      []xmlKind
	cards      []*xmlCard
	matrix     xmlMatrix
}

// An xmlKind is a set of like CPUs.
type xmlKind struct {
	cpus                bind.Set
	capacity, frequency int
	atom                bool
}

// An xmlMatrix is the distances between NUMA nodes. Version 1 gives no ids.
type xmlMatrix struct {
	reading     bool
	base        float64
	ids, values []int
}

func parseXML(text []byte, name string) (*bind.Node, error) {
	r := &xmlReader{node: &bind.Node{Name: name}, open: []element{{core: -1}}}
	decoder := xml.NewDecoder(bytes.NewReader(text))
	decoder.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return r.finish()
		} else if err != nil {
			return nil, err
		}
		switch token := token.(type) {
		case xml.StartElement:
			err = r.start(token)
		case xml.EndElement:
			r.open = r.open[:len(r.open)-1]
		case xml.CharData:
			err = r.text(token)
		}
		if err != nil {
			line, _ := decoder.InputPos()
			return nil, fmt.Errorf("line %d: %w", line, err)
		}
	}
}

func (r *xmlReader) start(start xml.StartElement) error {
	attr := func(name string) string {
		for _, a := range start.Attr {
			if a.Name.Local == name {
				return strings.TrimSpace(a.Value)
			}
		}
		return ""
	}
	parent := r.open[len(r.open)-1]
	r.open = append(r.open, parent)
	e := &r.open[len(r.open)-1]
	e.name = start.Name.Local
	switch {
	case len(r.open) > maxDepth:
		return fmt.Errorf("the nesting is %w of %d levels", bind.ErrCeiling, maxDepth)
	case len(r.open) == 2 && e.name != "topology":
		return fmt.Errorf("this XML is <%.40s>, not hwloc's <topology>; %s", e.name, howToSave)
	}
	switch e.name {
	case "object":
		return r.object(e, attr)
	case "info":
		r.info(parent, attr("name"), attr("value"))
	case "cpukind":
		cpus, err := bind.CPUCeiling.Mask(attr("cpuset"))
		if len(r.kinds) < 256 {
			r.kinds = append(r.kinds, xmlKind{cpus: cpus})
		}
		return err
	case "memattr":
		r.bandwidths = attr("name") == "Bandwidth"
	case "memattr_value":
		r.addBandwidth(attr("target_obj_gp_index"), attr("value"))
	case "distances", "distances2", "distances2hetero":
		r.links.start(attr("name"))
		latency := attr("type") == "NUMANode" && attr("indexing") == "os" && attr("name") != "NUMABandwidth"
		if r.matrix.reading = len(r.matrix.values) == 0 && (e.name == "distances" || latency); r.matrix.reading {
			r.matrix.base, _ = strconv.ParseFloat(attr("latency_base"), 64)
		}
	case "latency":
		if value, err := strconv.ParseFloat(attr("value"), 64); err == nil && r.matrix.reading {
			r.matrix.values = append(r.matrix.values, int(min(value*r.matrix.base, 1e6)+0.5))
		}
	}
	return nil
}

func (r *xmlReader) text(text []byte) error {
	m, name := &r.matrix, r.open[len(r.open)-1].name
	if name != "indexes" && name != "u64values" {
		return nil
	}
	if r.links.reading {
		return r.links.add(name, string(text))
	}
	if !m.reading || r.open[len(r.open)-2].name != "distances2" {
		return nil
	}
	if len(text)+len(m.ids)+len(m.values) > 8*bind.NUMACeiling.Max*bind.NUMACeiling.Max {
		return bind.NUMACeiling.Refuse("the distance matrix")
	}
	numbers, err := parseNumbers(string(text))
	if name == "indexes" {
		m.ids = append(m.ids, numbers...)
	} else {
		m.values = append(m.values, numbers...)
	}
	return err
}

func (r *xmlReader) object(e *element, attr func(string) string) (err error) {
	r.objects++
	if e.kind = attr("type"); attr("cpuset") != "" {
		e.cpuset, e.nodeset = attr("cpuset"), attr("nodeset")
	}
	if strings.Trim(e.cpuset, "0x,") != "" {
		e.memoryOf = e.cpuset
	}
	if r.objects == 1 {
		if r.allowed, err = bind.CPUCeiling.Mask(attr("allowed_cpuset")); err != nil {
			return err
		}
	}
	switch e.kind {
	case "Package", "Socket":
		e.socket = r.objects
	case "L3Cache", "Cache":
		if e.kind == "L3Cache" || attr("depth") == "3" {
			e.l3 = r.objects
		}
	case "Core":
		e.core = r.objects
	case "PU":
		return r.thread(e, attr("os_index"))
	case "NUMANode":
		return r.numa(e, attr)
	case "Bridge":
		host, _, _ := strings.Cut(strings.Replace(attr("bridge_pci"), "[", "", 1), "-")
		e.path = strings.TrimPrefix(e.path+"/"+strings.ToLower(cmp.Or(attr("pci_busid"), host)), "/")
	case "PCIDev":
		return r.device(e, attr)
	case "OSDev":
		e.card.addOSDevice(attr("name"), attr("gp_index"))
		e.adapter.addOSDevice(attr("name"), attr("osdev_type"))
	}
	return nil
}

// thread adds a PU to its core. One that has no core is a core.
func (r *xmlReader) thread(e *element, index string) error {
	cpu, err := bind.CPUCeiling.ID(index)
	if err != nil || len(r.allowed) > 0 && !r.allowed.Has(cpu) {
		return err
	}
	if r.threads++; r.threads > bind.CPUCeiling.Max {
		return bind.CPUCeiling.Refuse("the number of PUs")
	}
	if e.core < 0 || e.core != r.lastCore {
		r.node.Cores = append(r.node.Cores, bind.Core{Socket: e.socket, L3: e.l3})
	}
	core := &r.node.Cores[len(r.node.Cores)-1]
	core.CPUs, r.lastCore = core.CPUs.Union(bind.Set{cpu}), e.core
	return nil
}

func (r *xmlReader) numa(e *element, attr func(string) string) error {
	id, err := bind.NUMACeiling.ID(attr("os_index"))
	if err != nil {
		return err
	}
	if len(r.node.NUMA) == bind.NUMACeiling.Max {
		return bind.NUMACeiling.Refuse("the number of NUMANode objects")
	}
	cpus, err := bind.CPUCeiling.Mask(e.cpuset)
	memory := xmlMemory{id: attr("gp_index"), kind: attr("subtype"), cpus: cpus}
	memory.near, _ = bind.CPUCeiling.Mask(e.memoryOf)
	memory.size, _ = strconv.ParseInt(attr("local_memory"), 10, 53)
	r.node.Memory += memory.size
	r.node.NUMA, r.memories = append(r.node.NUMA, bind.NUMANode{ID: id}), append(r.memories, memory)
	return err
}

func (r *xmlReader) info(of element, name, value string) {
	switch {
	case of.name == "cpukind":
		kind := &r.kinds[len(r.kinds)-1]
		switch number, _ := strconv.ParseUint(value, 10, 31); name {
		case "LinuxCapacity":
			kind.capacity = int(number)
		case "FrequencyMaxMHz":
			kind.frequency = int(number)
		case "CoreType":
			kind.atom = value == "IntelAtom" || value == "IntelLowPower"
		}
	case of.card != nil:
		of.card.addInfo(name, value)
	case of.adapter != nil:
		of.adapter.addInfo(name, value)
	case of.kind == "NUMANode" && name == "Type":
		r.memories[len(r.memories)-1].kind = value
	case name == "CPUModel":
		r.node.CPUModel = value
	case name == "CPUVendor":
		r.amd = value == "AuthenticAMD"
	}
}
