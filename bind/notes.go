package bind

import (
	"fmt"
	"slices"
	"strings"
)

// remark adds the plan's warnings, and its notes on what is idle, far or shared.
func (plan *Plan) remark(node *Node, req *Request, use *usage) {
	note := func(format string, args ...any) { plan.Notes = append(plan.Notes, fmt.Sprintf(format, args...)) }
	warn := func(format string, args ...any) {
		if !req.Small && req.CPUMap == nil {
			plan.Warnings = append(plan.Warnings, fmt.Sprintf(format, args...))
		}
	}
	cores := node.CoresOf(req.CPUs)
	threads := sum(cores, func(core int) int { return len(req.keepThreads(node.Cores[core].CPUs.Intersect(req.CPUs))) })
	switch {
	case req.Ranks > threads:
		warn("%s share %s, so each floats over its NUMA node; run at most %d here", Count(req.Ranks, "rank"), Count(threads, "CPU"), threads)
	case plan.Crowded && !plan.CoresHeld:
		note("Ranks share cores; %s or fewer can have whole ones.", Count(len(cores), "rank"))
	}
	var gpus []GPU
	for _, gpu := range req.usableGPUs() {
		gpus = append(gpus, req.GPUs[gpu])
	}
	if idle := use.idleCores(req.CPUs); len(idle) > 0 {
		note("Idle: %s (%s). %s", Count(len(idle), "core"), Named("CPU", node.CPUsOf(idle).Intersect(req.CPUs)), idleRemedy(node, req, plan, idle))
	}
	if socket, found := idleSocket(node, cores, use); found && req.Cores == 0 && len(gpus) > 0 && len(req.workers()) > len(gpus) {
		warn("socket %d is idle, because the ranks stay near their GPUs; -c max uses every core, and -g 0 ignores the GPUs", socket)
	}
	if len(use.far) > 0 {
		note("Far: cores of %s are outside their GPU's NUMA node. %s", Named("rank", use.far), farRemedy(req))
	}
	if shared := use.sharedGPUs(gpus); len(shared) > 0 {
		note("Shared: %s. With %s, each has its own.", NameGPUs(shared), Count(len(gpus), "rank"))
	}
	if idle := use.idleGPUs(gpus); len(idle) > 0 {
		note("Idle: %s. %s would use them all.", NameGPUs(idle), Count(len(gpus)/max(1, req.gpusEach()), "rank"))
	}
}

func idleRemedy(node *Node, req *Request, plan *Plan, idle Set) string {
	cores := len(node.CoresOf(req.CPUs))
	smallest := slices.MinFunc(plan.Ranks, func(a, b Rank) int { return a.Cores - b.Cores }).Cores
	kind := ""
	if !slices.ContainsFunc(idle, func(core int) bool { return !node.Cores[core].Efficiency }) {
		kind = "They are efficiency cores. "
	}
	if req.CPUMap != nil {
		return kind + "--cpu-map leaves them out."
	}
	if cores/req.Ranks > smallest {
		return fmt.Sprintf("%s-c max gives every rank %s.", kind, Count(cores/req.Ranks, "core"))
	}
	each := max(smallest, 1)
	for cores%each != 0 {
		each--
	}
	return fmt.Sprintf("%s%s with -c %d would use them all.", kind, Count(cores/each, "rank"), each)
}

func farRemedy(req *Request) string {
	switch {
	case req.CPUMap != nil:
		return "Without --cpu-map, cores follow the GPUs."
	case req.Cores != 0:
		return "A smaller -c keeps them nearer."
	}
	return "Fewer ranks or threads, or a pool (--cpus) with more cores there, would keep them near."
}

// idleSocket finds a socket that has cores in the pool and no rank on them.
func idleSocket(node *Node, cores Set, use *usage) (socket int, found bool) {
	for _, in := range GroupBy(cores, func(core int) int { return node.Cores[core].Socket }) {
		if sum(in, func(core int) int { return use.cores[core] }) == 0 {
			return node.Cores[in[0]].Socket, true
		}
	}
	return 0, false
}

// Labels joins the GPUs' labels with commas.
func Labels(gpus []GPU) string {
	labels := make([]string, len(gpus))
	for i, gpu := range gpus {
		labels[i] = gpu.Label
	}
	return strings.Join(labels, ",")
}

// NameGPUs words some GPUs: "GPU 3", "GPUs 0,1".
func NameGPUs(gpus []GPU) string {
	if len(gpus) == 1 {
		return "GPU " + Labels(gpus)
	}
	return "GPUs " + Labels(gpus)
}
