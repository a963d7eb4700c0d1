package gpus

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"rankbind/bind"
	"rankbind/detect/proc"
)

const (
	cudaDevices = "CUDA_VISIBLE_DEVICES"
	cudaOrder   = "CUDA_DEVICE_ORDER"
	pciOrder    = "PCI_BUS_ID"
)

func readNVIDIA(l *List) {
	all := l.GPUs
	uuidsKnown := !slices.ContainsFunc(all, func(g bind.GPU) bool { return g.UUID == "" })
	opaque := 0
	l.filter(cudaDevices, func(token string) (bind.GPU, bool) {
		gpu, found := l.find(token, 10)
		// A MIG instance, or a UUID that the driver does not show, has no known place.
		if !found && (strings.HasPrefix(token, "MIG-") || strings.HasPrefix(token, "GPU-") && !uuidsKnown) {
			gpu, found = bind.GPU{Vendor: bind.NVIDIA, UUID: token, Index: opaque, Label: strconv.Itoa(opaque)}, true
			opaque++
		}
		gpu.Token = token
		return gpu, found
	})
	mixed := slices.ContainsFunc(all, func(g bind.GPU) bool { return g.Model != all[0].Model })
	if l.Inherited != "" && mixed && l.env[cudaOrder] != pciOrder && slices.ContainsFunc(l.GPUs, namedByIndex) {
		l.warn("the GPUs are of mixed models, and the numbers in %s are read in PCI order; set %s=%s, or use UUIDs", cudaDevices, cudaOrder, pciOrder)
	}
	if slices.ContainsFunc(l.GPUs, func(g bind.GPU) bool { return g.MIG }) {
		l.LeaveAlone("MIG is on, and " + cudaDevices + " does not list the instances that 'nvidia-smi -L' shows")
	}
}

func namedByIndex(g bind.GPU) bool { return !strings.Contains(g.Token, "-") }

// Rename applies --gpu-ids, which is "index", "uuid" or "" for the default.
// That is UUIDs under MPS, whose clients see the GPUs renumbered.
func (l *List) Rename(ids string) error {
	mps := ids == "" && l.env["CUDA_MPS_PIPE_DIRECTORY"] != ""
	for i, gpu := range l.GPUs {
		switch {
		case l.Vendor != bind.NVIDIA:
		case ids == "index" && gpu.PCI != "":
			l.GPUs[i].Token = gpu.Label
		case (ids == "uuid" || mps) && gpu.UUID != "":
			l.GPUs[i].Token = gpu.UUID
		case ids == "uuid":
			return fmt.Errorf("--gpu-ids uuid: the UUID of GPU %s is not known; use --gpu-ids index", gpu.Label)
		case mps:
			l.LeaveAlone("MPS renumbers the GPUs and their UUIDs are not known (--gpu-ids index uses numbers anyway)")
			return nil
		}
	}
	return nil
}

func exportNVIDIA(_ *List, gpus []bind.GPU, changes proc.Changes) {
	changes.Set(cudaDevices, tokens(gpus))
	changes.Set(cudaOrder, pciOrder)
}

// ExportOrder makes the runtime count as the plan did, when the list itself is left alone.
func (l *List) ExportOrder(changes proc.Changes) {
	if l.Vendor == bind.NVIDIA && !l.env.Has(cudaOrder) {
		changes.Set(cudaOrder, pciOrder)
	}
}
