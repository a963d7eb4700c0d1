package node

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"rankbind/bind"
)

// An xmlPlace is where a PCI device hangs.
type xmlPlace struct{ address, path, cpuset, nodeset string }

// An xmlCard is a PCI device that is a GPU, with the OS devices below it.
type xmlCard struct {
	xmlPlace
	gpu          bind.Device
	ids          []string // by which a matrix of links names it
	rsmi         []int    // AMD: the runtime's number for each partition
	roots, tiles int      // Intel: devices named zeN, and zeN.M
}

// device starts a card or an adapter, if the PCI device is one. Its pci_type
// reads "0302 [10de:2335] ...": class, vendor, device.
func (r *xmlReader) device(e *element, attr func(string) string) error {
	e.card, e.adapter = nil, nil
	ids := strings.FieldsFunc(attr("pci_type"), func(c rune) bool { return strings.ContainsRune(" [:]", c) })
	place := xmlPlace{strings.ToLower(attr("pci_busid")), e.path, e.cpuset, e.nodeset}
	if len(ids) < 3 || !isAddress(place.address) {
		return nil
	}
	hex := func(i int) int {
		n, _ := strconv.ParseUint(ids[i], 16, 16)
		return int(n)
	}
	class, id := hex(0), pciID{hex(1), hex(2)}
	vendor := pciVendors[id.vendor]
	switch {
	case isNetwork(class):
		if len(r.adapters) == adapterCeiling.Max {
			return adapterCeiling.Refuse("the number of network devices")
		}
		e.adapter = &xmlAdapter{xmlPlace: place, class: class, id: id}
		r.adapters = append(r.adapters, e.adapter)
	case isGPU(vendor, class, id.device):
		if len(r.cards) == bind.GPUCeiling.Max {
			return bind.GPUCeiling.Refuse("the number of GPU devices")
		}
		integrated := vendor == bind.Intel && place.address == integratedAddress || vendor == bind.AMD && slices.Contains(apuDevices, id.device)
		e.card = &xmlCard{xmlPlace: place, ids: []string{attr("gp_index")},
			gpu: bind.Device{Vendor: vendor, Integrated: integrated, Display: slices.Contains(displayCards[:], id)}}
		r.cards = append(r.cards, e.card)
	}
	return nil
}

func (c *xmlCard) addOSDevice(name, id string) {
	if c == nil {
		return
	}
	c.ids = append(c.ids, id)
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
	case "XGMIHiveID":
		c.gpu.Island = strings.TrimLeft(value, "0")
	case "NVIDIAUUID":
		c.gpu.UUID = value
	case "AMDUUID":
		if strings.Trim(value, "0") != "" {
			c.gpu.UUID = "GPU-" + value
		}
	}
}

func (c xmlPlace) place(numaOf map[int]int) (bind.Place, error) {
	numa, err := c.locate(numaOf)
	return bind.Place{PCI: c.address, NUMA: numa, Path: c.path}, err
}

// locate returns the NUMA nodes of the object that a device hangs from, or
// nothing if that is the whole machine.
func (c xmlPlace) locate(numaOf map[int]int) (bind.Set, error) {
	cpus, err := bind.CPUCeiling.Mask(c.cpuset)
	if err != nil {
		return nil, err
	}
	if len(cpus) == 0 {
		return bind.NUMACeiling.Mask(c.nodeset)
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
func (r *xmlReader) gpus(numaOf map[int]int) ([]bind.Device, error) {
	var gpus []bind.Device
	rsmi := map[string]int{}
	islands := r.links.islands(r.cards)
	for i, card := range r.cards {
		gpu := card.gpu
		gpu.Island = cmp.Or(gpu.Island, islands[i])
		var err error
		if gpu.Place, err = card.place(numaOf); err != nil {
			return nil, err
		}
		parts := max(1, len(card.rsmi), cmp.Or(card.tiles, card.roots))
		if len(gpus)+parts > bind.GPUCeiling.Max {
			return nil, bind.GPUCeiling.Refuse("the number of GPU partitions")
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
	slices.SortStableFunc(gpus, func(a, b bind.Device) int { return rsmi[a.Key()] - rsmi[b.Key()] })
	return gpus, nil
}
