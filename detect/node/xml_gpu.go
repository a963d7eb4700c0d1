package node

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"rankbind/bind"
)

// An xmlCard is a PCI device that is a GPU, with the OS devices below it.
type xmlCard struct {
	gpu             bind.GPU
	cpuset, nodeset string
	rsmi            []int // AMD: the runtime's number for each partition
	roots, tiles    int   // Intel: devices named zeN, and zeN.M
}

// device starts a card if the PCI device is a GPU. Its pci_type reads
// "0302 [10de:2335] ...": class, vendor, device.
func (r *xmlReader) device(e *element, attr func(string) string) error {
	e.card = nil
	ids := strings.FieldsFunc(attr("pci_type"), func(c rune) bool { return strings.ContainsRune(" [:]", c) })
	address := strings.ToLower(attr("pci_busid"))
	if len(ids) < 3 || !isAddress(address) {
		return nil
	}
	hex := func(i int) int {
		n, _ := strconv.ParseUint(ids[i], 16, 16)
		return int(n)
	}
	vendor := pciVendors[hex(1)]
	if !isGPU(vendor, hex(0), hex(2)) {
		return nil
	}
	if len(r.cards) == bind.GPULimit.Max {
		return bind.GPULimit.Refuse("the number of GPU devices")
	}
	integrated := vendor == bind.Intel && address == integratedAddress || vendor == bind.AMD && slices.Contains(apuDevices, hex(2))
	e.card = &xmlCard{gpu: bind.GPU{Vendor: vendor, PCI: address, Integrated: integrated}, cpuset: e.cpuset, nodeset: e.nodeset}
	r.cards = append(r.cards, e.card)
	return nil
}

func (c *xmlCard) addOSDevice(name string) {
	if c == nil {
		return
	}
	if digits, found := strings.CutPrefix(name, "rsmi"); found {
		n, _ := strconv.Atoi(digits)
		c.rsmi = append(c.rsmi, n)
	} else if strings.HasPrefix(name, "ze") && strings.Contains(name, ".") {
		c.tiles++
	} else if strings.HasPrefix(name, "ze") {
		c.roots++
	}
}

func (c *xmlCard) addInfo(name, value string) {
	switch name {
	case "PCIDevice":
		c.gpu.Model = cmp.Or(c.gpu.Model, value)
	case "GPUModel", "LevelZeroModel":
		c.gpu.Model = cmp.Or(value, c.gpu.Model)
	case "NVIDIAUUID":
		c.gpu.UUID = value
	case "AMDUUID":
		if strings.Trim(value, "0") != "" {
			c.gpu.UUID = "GPU-" + value
		}
	}
}

// locate returns the NUMA nodes of the object that the card hangs from, or
// nothing if that is the whole machine.
func (c *xmlCard) locate(numaOf map[int]int) (bind.Set, error) {
	cpus, err := bind.CPULimit.Mask(c.cpuset)
	if err != nil {
		return nil, err
	}
	if len(cpus) == 0 {
		return bind.NUMALimit.Mask(c.nodeset)
	}
	var ids []int
	for _, cpu := range cpus {
		if id, known := numaOf[cpu]; known {
			ids = append(ids, id)
		}
	}
	if set := bind.NewSet(ids...); len(set) == 1 || len(ids) < len(numaOf) {
		return set, nil
	}
	return nil, nil
}

// gpus lists the cards' partitions and tiles. AMD's go by the numbers that
// hwloc's RSMI plugin recorded, where it ran; all others are in PCI order.
func (r *xmlReader) gpus(numaOf map[int]int) ([]bind.GPU, error) {
	var gpus []bind.GPU
	rsmi := map[string]int{}
	for _, card := range r.cards {
		gpu := card.gpu
		var err error
		if gpu.NUMA, err = card.locate(numaOf); err != nil {
			return nil, err
		}
		parts := max(1, len(card.rsmi), cmp.Or(card.tiles, card.roots))
		if len(gpus)+parts > bind.GPULimit.Max {
			return nil, bind.GPULimit.Refuse("the number of GPU partitions")
		}
		slices.Sort(card.rsmi)
		for gpu.Part = range parts {
			if gpu.Part < len(card.rsmi) {
				rsmi[gpu.Key()] = card.rsmi[gpu.Part]
			}
			gpus = append(gpus, gpu)
		}
	}
	sortByAddress(gpus)
	slices.SortStableFunc(gpus, func(a, b bind.GPU) int { return rsmi[a.Key()] - rsmi[b.Key()] })
	return gpus, nil
}
