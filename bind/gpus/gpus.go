// Package gpus knows how each vendor's runtime numbers and filters a node's
// GPUs, and how to tell it which ones a rank may see.
package gpus

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"rankbind/bind"
	"rankbind/bind/snapshot"
)

// A List is the GPUs that a program would see, in the order it would see them.
type List struct {
	Vendor    bind.Vendor
	GPUs      []bind.GPU
	Usable    int    // the vendor's GPUs before any inherited list
	Inherited string // the variable that filtered them, if any
	Trimmed   bool   // the environment shows more GPUs than these, or others
	Withheld  bool   // it is empty only because no list can safely be written
	Warnings  []string

	env    snapshot.Env
	node   *bind.Node
	export func(*List, []bind.GPU, snapshot.Changes)
}

// A vendor is one runtime's conventions.
type vendor struct {
	name      bind.Vendor
	variables []string
	read      func(*List) // filters List.GPUs, and sets their Token
	export    func(*List, []bind.GPU, snapshot.Changes)
}

var vendors = [...]vendor{
	{bind.NVIDIA, []string{CUDADevices}, readNVIDIA, exportNVIDIA},
	{bind.AMD, []string{ROCrDevices, HIPDevices}, readAMD, exportAMD},
	{bind.Intel, []string{zeMask}, readIntel, exportIntel},
}

// Variables are all the lists that a job can inherit.
var Variables = [...]string{CUDADevices, ROCrDevices, HIPDevices, openCLDevices, zeMask}

// Visible returns the GPU pool of a process with the given environment. On a
// mixed node that is the vendor which an inherited list names, else the one
// with most GPUs. Integrated GPUs count only where there are no others.
func Visible(n *bind.Node, env snapshot.Env) *List {
	discrete := slices.ContainsFunc(n.GPUs, func(g bind.Device) bool { return !g.Integrated })
	best := &List{env: env, node: n}
	bestScore := 0
	for _, v := range vendors {
		l := v.numbered(n, env)
		leftOut := func(g bind.GPU) bool { return g.Integrated && discrete }
		if l.Usable = len(slices.DeleteFunc(slices.Clone(l.GPUs), leftOut)); l.Usable == 0 {
			continue
		}
		v.read(l)
		l.GPUs = slices.DeleteFunc(l.GPUs, leftOut)
		score := 1 + len(l.Compute())
		if l.Inherited != "" && len(l.GPUs) > 0 {
			score += bind.GPUCeiling.Max
		}
		if score > bestScore {
			best, bestScore = l, score
		}
	}
	if bestScore == 0 {
		best.explainUnusable()
	}
	return best
}

// numbered lists the vendor's usable GPUs, before any inherited list.
func (v *vendor) numbered(n *bind.Node, env snapshot.Env) *List {
	l := &List{Vendor: v.name, Inherited: env.First(v.variables...), env: env, node: n, export: v.export}
	for _, device := range n.GPUs {
		if device.Vendor == v.name && device.Unusable == "" {
			number := strconv.Itoa(len(l.GPUs))
			l.GPUs = append(l.GPUs, bind.GPU{Device: device, Index: len(l.GPUs), Label: number, Token: number})
		}
	}
	if v.name == bind.Intel {
		numberTiles(l)
	}
	return l
}

// All returns every GPU of the node: the usable ones numbered, then the rest.
func All(n *bind.Node, env snapshot.Env) []bind.GPU {
	var all []bind.GPU
	for _, v := range vendors {
		all = append(all, v.numbered(n, env).GPUs...)
	}
	for _, device := range n.GPUs {
		if device.Unusable != "" {
			all = append(all, bind.GPU{Device: device, Label: "-"})
		}
	}
	return all
}

// explainUnusable warns of GPUs that none can use, unless the job was simply not given them.
func (l *List) explainUnusable() {
	for _, gpu := range l.node.GPUs {
		if gpu.Unusable != "" && !gpu.Denied() {
			l.warn("the node has GPUs, but none can be used: %s (-g 0 ignores them)", gpu.Unusable)
			return
		}
	}
}

func (l *List) warn(format string, args ...any) {
	l.Warnings = append(l.Warnings, fmt.Sprintf(format, args...))
}

// LeftAlone returns the list emptied, so that no GPU variable is written, with a warning that says why.
func (l List) LeftAlone(why string) *List {
	l.GPUs, l.Withheld, l.Warnings = nil, true, append(slices.Clip(l.Warnings), why+"; the GPUs are left as they are")
	return &l
}

// Only returns the list cut down to some of its GPUs, which the environment does not show.
func (l List) Only(gpus []bind.GPU) *List {
	l.GPUs, l.Trimmed = gpus, true
	return &l
}

// Compute returns the list without its display cards, unless the user or the scheduler named them.
func (l *List) Compute() []bind.GPU {
	if l.Inherited != "" {
		return l.GPUs
	}
	return slices.DeleteFunc(slices.Clone(l.GPUs), func(g bind.GPU) bool { return g.Display })
}

// Export adds the changes that show a program only the given GPUs of the list.
func (l *List) Export(gpus []bind.GPU, changes snapshot.Changes) { l.export(l, gpus, changes) }

// Devices gathers GPUs as the runtime counts them: singly, or tiles by card.
func Devices(gpus []bind.GPU) [][]bind.GPU {
	return bind.GroupBy(gpus, func(g bind.GPU) int { return g.Index })
}

// filter applies one inherited list as CUDA and ROCm do: in its order, up to
// the first entry that names no GPU. find resolves an entry. A repeated one
// ends the list too, except for HIP, which skips it.
func (l *List) filter(variable string, hip bool, find func(token string) (bind.GPU, bool)) {
	value, set := l.env[variable]
	if !set {
		return
	}
	var kept []bind.GPU
	seen := map[string]bool{}
	for token := range strings.SplitSeq(strings.TrimRight(value, ", "), ",") {
		token = strings.TrimSpace(token)
		gpu, found := find(token)
		if found && seen[gpu.Key()] && hip {
			continue
		}
		if !found || seen[gpu.Key()] || len(kept) == bind.GPUCeiling.Max {
			// These are the usual ways to say "no more GPUs".
			if !slices.Contains([]string{"-1", "NoDevFiles", "void", "none"}, token) && strings.TrimSpace(value) != "" {
				l.warn("%s=%.60s ends at %.50q, which is no further GPU of the %d that it counts; correct the list", variable, value, token, len(l.GPUs))
			}
			break
		}
		kept, seen[gpu.Key()] = append(kept, gpu), true
	}
	l.GPUs = kept
}

// find resolves a position in the list, or a unique prefix of a UUID.
func (l *List) find(token string, base int) (bind.GPU, bool) {
	if i, err := strconv.ParseUint(token, base, 31); err == nil && int(i) < len(l.GPUs) {
		return l.GPUs[i], true
	}
	prefix := strings.ToLower(token)
	matches := slices.DeleteFunc(slices.Clone(l.GPUs), func(g bind.GPU) bool {
		return len(prefix) <= len("gpu-") || !strings.HasPrefix(strings.ToLower(g.UUID), prefix)
	})
	if len(matches) != 1 {
		return bind.GPU{}, false
	}
	return matches[0], true
}

// Tokens is the list that names some GPUs.
func Tokens(gpus []bind.GPU) string {
	names := make([]string, len(gpus))
	for i, gpu := range gpus {
		names[i] = gpu.Token
	}
	return strings.Join(names, ",")
}

// Ordinals lists numbers with commas, as the runtimes' variables want them.
func Ordinals(numbers []int) string {
	names := make([]string, len(numbers))
	for i, n := range numbers {
		names[i] = strconv.Itoa(n)
	}
	return strings.Join(names, ",")
}

// OfVendor returns the node's compute GPUs of the vendor that has most, even
// those that only other ranks may open.
func OfVendor(n *bind.Node, env snapshot.Env) []bind.GPU {
	all := slices.DeleteFunc(All(n, env), func(g bind.GPU) bool {
		return g.Integrated || g.Display || g.Unusable != "" && !g.Denied()
	})
	if len(all) == 0 {
		return nil
	}
	return slices.MaxFunc(bind.GroupBy(all, func(g bind.GPU) bind.Vendor { return g.Vendor }), func(a, b []bind.GPU) int { return len(a) - len(b) })
}
