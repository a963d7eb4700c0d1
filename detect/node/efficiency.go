package node

import (
	"slices"

	"rankbind/bind"
)

// markEfficiencyCores uses the kernel's list of Atom cores, else capacities,
// else frequencies. A kernel that reports one capacity for all has said nothing.
func (t *tree) markEfficiencyCores() {
	cores := t.node.Cores
	if atoms, err := readList(t.root, "sys/devices/cpu_atom/cpus", bind.CPULimit); err == nil {
		for i := range cores {
			cores[i].Efficiency = atoms.Has(cores[i].CPUs[0])
		}
		return
	}
	// Kinds of core come in blocks, so on a large node the ends of each NUMA
	// node show whether there is more than one.
	probes := cores
	if len(cores) > 32 {
		probes = nil
		for _, in := range bind.GroupBy(cores, func(c bind.Core) int { return c.NUMA }) {
			probes = append(probes, in[0], in[len(in)-1])
		}
	}
	for _, file := range []string{"cpu_capacity", "cpufreq/cpuinfo_max_freq"} {
		speeds := t.readSpeeds(probes, file)
		if len(speeds) == 0 || slices.Min(speeds) == slices.Max(speeds) {
			continue
		}
		if len(probes) < len(cores) && slow(slices.Min(speeds), slices.Max(speeds)) {
			speeds = t.readSpeeds(cores, file)
		}
		markSlow(cores, speeds)
		return
	}
}

// readSpeeds returns a figure for every one of cores, or nothing.
func (t *tree) readSpeeds(cores []bind.Core, file string) []int {
	speeds := make([]int, len(cores))
	for i, core := range cores {
		var err error
		if speeds[i], err = t.cpuDir.Int(cpuPath(core.CPUs[0], file)); err != nil {
			return nil
		}
	}
	return speeds
}

// markSlow marks the efficiency cores, given a speed for every core.
func markSlow(cores []bind.Core, speeds []int) {
	if len(speeds) != len(cores) || len(cores) == 0 {
		return
	}
	fastest := slices.Max(speeds)
	for i, speed := range speeds {
		cores[i].Efficiency = slow(speed, fastest)
	}
}

// slow leaves room for like cores that differ: Grace's do by 1%.
func slow(speed, fastest int) bool { return speed > 0 && speed*100 < fastest*85 }
