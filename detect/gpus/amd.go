package gpus

import (
	"cmp"
	"slices"

	"rankbind/bind"
	"rankbind/detect/proc"
)

const (
	rocrDevices   = "ROCR_VISIBLE_DEVICES"
	hipDevices    = "HIP_VISIBLE_DEVICES"
	openCLDevices = "GPU_DEVICE_ORDINAL"
)

// readAMD applies ROCr's list, then the list that counts what ROCr let through.
func readAMD(l *List) {
	l.filter(rocrDevices, func(token string) (bind.GPU, bool) {
		gpu, found := l.find(token, 0) // as strtol: 010 is 8
		gpu.Token = token
		return gpu, found
	})
	second := l.env.First(hipDevices, cudaDevices, openCLDevices)
	// Slurm writes one list to every vendor's variable. It is meant once.
	if second != hipDevices && l.env.Has(rocrDevices) && l.env[second] == l.env[rocrDevices] || second == "" {
		return
	}
	l.filter(second, func(token string) (bind.GPU, bool) { return l.find(token, 10) })
	if !l.hasNVIDIA() {
		l.Inherited = cmp.Or(l.Inherited, second)
	}
}

func (l *List) hasNVIDIA() bool {
	return slices.ContainsFunc(l.node.GPUs, func(g bind.GPU) bool { return g.Vendor == bind.NVIDIA })
}

// exportAMD chooses in ROCr's list, and makes the lists above it pass everything.
func exportAMD(l *List, gpus []bind.GPU, changes proc.Changes) {
	changes.Set(rocrDevices, tokens(gpus))
	changes.Set(hipDevices, Ordinals(bind.Sequence(len(gpus))))
	changes.Remove(l.env, openCLDevices)
	if !l.hasNVIDIA() {
		changes.Remove(l.env, cudaDevices)
	}
}

// Stacked names a list that filters on top of ROCr's, if both are set.
func (l *List) Stacked() string {
	if l.Vendor != bind.AMD || !l.env.Has(rocrDevices) {
		return ""
	}
	return l.env.First(hipDevices, cudaDevices, openCLDevices)
}
