package node

import (
	"slices"
	"strings"

	"rankbind/bind"
)

// markEfficiencyCores uses the kernel's list of Atom cores, else capacities,
// else frequencies. A kernel that reports one capacity for all has said nothing.
func (t *tree) markEfficiencyCores() {
	cores := t.node.Cores
	if atoms, err := readList(t.root, "sys/devices/cpu_atom/cpus", bind.CPUCeiling); err == nil {
		for i := range cores {
			if atoms.Has(cores[i].CPUs[0]) {
				cores[i].Kind = bind.Efficiency
			}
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
		if file == "cpu_capacity" {
			markByCapacity(cores, speeds)
		} else {
			markByFrequency(cores, speeds, t.isAMD)
		}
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

func (t *tree) isAMD() bool {
	driver, _ := t.cpuDir.Value(cpuPath(t.online[0], "cpufreq/scaling_driver"))
	info, _ := t.root.Read("proc/cpuinfo") // its first page names the vendor
	return strings.HasPrefix(driver, "amd") || strings.Contains(info, "AuthenticAMD")
}

// markByCapacity marks the efficiency cores, given the scheduler's figure for every core.
func markByCapacity(cores []bind.Core, capacities []int) {
	if len(capacities) != len(cores) {
		return
	}
	fastest := slices.Max(capacities)
	for i, capacity := range capacities {
		if slow(capacity, fastest) {
			cores[i].Kind = bind.Efficiency
		}
	}
}

// markByFrequency marks the cores below a gap in the highest frequencies. Cores
// of one kind can differ as much, but by small steps: AMD reports its ranking of
// preferred cores as frequencies. Its compact cores all have the same, far lower one.
func markByFrequency(cores []bind.Core, frequencies []int, isAMD func() bool) {
	if len(frequencies) != len(cores) {
		return
	}
	steps := bind.NewSet(frequencies...).Minus(bind.Set{0})
	gap := len(steps) - 1
	for gap > 0 && !slow(steps[gap-1], steps[gap]) {
		gap--
	}
	if gap <= 0 || isAMD() && (gap > 1 || 4*steps[0] > 3*steps[1] || len(cores) > mostInAMDHybrid) {
		return
	}
	for i, frequency := range frequencies {
		if 0 < frequency && frequency < steps[gap] {
			cores[i].Kind = bind.Efficiency
		}
	}
}

// mostInAMDHybrid is above the cores of any AMD processor that mixes kinds; those are for laptops.
const mostInAMDHybrid = 12

// slow leaves room for like cores that differ: Grace's do by 1%.
func slow(speed, fastest int) bool { return speed > 0 && speed*100 < fastest*85 }

func (t *tree) markIsolatedCores() {
	isolated, _ := readList(t.cpuDir, "isolated", bind.CPUCeiling)
	for i, core := range t.node.Cores {
		if core.CPUs.Within(isolated) {
			t.node.Cores[i].Kind = bind.Isolated
		}
	}
}

// markAssistantCores knows A64FX's layout: a NUMA node of one or two cores for
// the system, or a few such, before several equal ones of twelve or more.
func markAssistantCores(node *bind.Node) {
	domains := bind.GroupBy(bind.Sequence(len(node.Cores)), func(i int) int { return node.Cores[i].NUMA })
	slices.SortFunc(domains, func(a, b []int) int { return node.Cores[a[0]].NUMA - node.Cores[b[0]].NUMA })
	small := slices.IndexFunc(domains, func(cores []int) bool { return len(cores) > 2 })
	if len(node.GPUs) > 0 || small <= 0 || len(domains)-small < max(small, 2) ||
		slices.ContainsFunc(domains[small:], func(cores []int) bool { return len(cores) < 12 || len(cores) != len(domains[small]) }) {
		return
	}
	for _, core := range slices.Concat(domains[:small]...) {
		if node.Cores[core].Kind == bind.Ordinary {
			node.Cores[core].Kind = bind.Assistant
		}
	}
}
