package gpus

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"rankbind/bind"
	"rankbind/bind/snapshot"
)

// The variables of NVIDIA's runtime.
const (
	MPSPipes    = "CUDA_MPS_PIPE_DIRECTORY"
	CUDADevices = "CUDA_VISIBLE_DEVICES"
	cudaOrder   = "CUDA_DEVICE_ORDER"
	pciOrder    = "PCI_BUS_ID"
)

func readNVIDIA(l *List) {
	all := l.GPUs
	uuidsKnown := !slices.ContainsFunc(all, func(g bind.GPU) bool { return g.UUID == "" })
	opaque := 0
	l.filter(CUDADevices, false, func(token string) (bind.GPU, bool) {
		gpu, found := l.findAsCUDA(token)
		// A MIG instance, or a UUID that the driver does not show, has no known place.
		if !found && (strings.HasPrefix(token, "MIG-") || strings.HasPrefix(token, "GPU-") && !uuidsKnown) {
			gpu, found = bind.GPU{Device: bind.Device{Vendor: bind.NVIDIA, UUID: token}, Index: opaque, Label: strconv.Itoa(opaque)}, true
			gpu.Token = token
			opaque++
		}
		return gpu, found
	})
	mixed := slices.ContainsFunc(all, func(g bind.GPU) bool { return g.Model != all[0].Model })
	if l.Inherited != "" && mixed && l.env[cudaOrder] != pciOrder && slices.ContainsFunc(l.GPUs, namedByIndex) {
		l.warn("the GPUs are of mixed models, and the numbers in %s are read in PCI order; set %s=%s, or use UUIDs", CUDADevices, cudaOrder, pciOrder)
	}
	if slices.ContainsFunc(l.GPUs, func(g bind.GPU) bool { return g.MIG }) {
		*l = *l.LeftAlone("MIG is on, and " + CUDADevices + " does not list the instances that 'nvidia-smi -L' shows")
	}
}

// findAsCUDA takes an entry's leading number, or as much of a UUID as it starts with, with or without its dashes.
func (l *List) findAsCUDA(entry string) (gpu bind.GPU, found bool) {
	if rest, isUUID := strings.CutPrefix(entry, "GPU-"); isUUID {
		digits := func(text string) string { return strings.ToLower(strings.ReplaceAll(text, "-", "")) }
		given := digits(rest)
		matches := slices.DeleteFunc(slices.Clone(l.GPUs), func(g bind.GPU) bool {
			whole := digits(strings.TrimPrefix(g.UUID, "GPU-"))
			return given == "" || whole == "" || !strings.HasPrefix(whole, given) && !strings.HasPrefix(given, whole)
		})
		if len(matches) != 1 {
			return gpu, false
		}
		gpu = matches[0]
		if gpu.Token = gpu.UUID; strings.HasPrefix(gpu.UUID, entry) {
			gpu.Token = entry
		}
		return gpu, true
	}
	var index int
	rest := strings.NewReader(entry)
	if _, err := fmt.Fscanf(rest, "%d", &index); err != nil || index < 0 || index >= len(l.GPUs) {
		return gpu, false
	}
	if rest.Len() > 0 {
		l.warn("CUDA reads %.50q in %s as GPU %d alone; separate GPUs with commas", entry, CUDADevices, index)
	}
	return l.GPUs[index], true
}

func namedByIndex(g bind.GPU) bool { return !strings.Contains(g.Token, "-") }

// Where MPS's clients look for a daemon if no variable says, and the file that it keeps there while it runs.
const (
	MPSDefault = "/tmp/nvidia-mps"
	MPSPidFile = "nvidia-cuda-mps-control.pid"
)

// Renamed applies --gpu-ids, which is "index", "uuid" or "" for the default.
// That is UUIDs under MPS, whose clients see the GPUs renumbered.
func (l List) Renamed(ids string, underMPS bool) (*List, error) {
	mps := ids == "" && underMPS
	l.GPUs = slices.Clone(l.GPUs)
	for i, gpu := range l.GPUs {
		switch {
		case l.Vendor != bind.NVIDIA:
		case ids == "index" && gpu.PCI != "":
			l.GPUs[i].Token = gpu.Label
		case (ids == "uuid" || mps) && gpu.UUID != "":
			l.GPUs[i].Token = gpu.UUID
		case ids == "uuid":
			return nil, fmt.Errorf("--gpu-ids uuid: the UUID of GPU %s is not known; use --gpu-ids index", gpu.Label)
		case mps:
			return l.LeftAlone("MPS renumbers the GPUs and their UUIDs are not known (--gpu-ids index uses numbers anyway)"), nil
		}
	}
	return &l, nil
}

func exportNVIDIA(_ *List, gpus []bind.GPU, changes snapshot.Changes) {
	changes.Set(CUDADevices, Tokens(gpus))
	changes.Set(cudaOrder, pciOrder)
}

// ExportOrder makes the runtime count as the plan did, when the list itself is left alone.
func (l *List) ExportOrder(changes snapshot.Changes) {
	if l.Vendor == bind.NVIDIA && !l.env.Has(cudaOrder) {
		changes.Set(cudaOrder, pciOrder)
	}
}
