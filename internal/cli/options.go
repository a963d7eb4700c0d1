package cli

import (
	"errors"
	"slices"
	"strings"
	"time"

	"rankbind/bind"
	"rankbind/bind/limits"
	"rankbind/bind/nics"
)

// settings are everything that a command line can say.
type settings struct {
	limits.Options
	claimTimeout                           time.Duration
	report, dryRun, strict, quiet, disable bool
	follow, fix, all, reportJSON           bool

	format, output string
	ranks, slots   int
}

// An option is a flag and its variable. The parser, the help, the completions,
// the man page and docs/options.md are all made from the table of them.
type option struct {
	name, short string
	value       string // what it takes; "" for a switch; choices are "a|b"
	group       string
	commands    string // those that take it besides the ones that plan
	only        bool   // only those commands take it, and it has no variable
	spent       bool   // a wrapped launcher has used it, so its workers do not get it again
	usage       string
	set         func(*settings, string) error
}

func (o *option) variable() string {
	if o.only {
		return ""
	}
	return "RANKBIND_" + strings.ToUpper(strings.ReplaceAll(o.name, "-", "_"))
}

// The groups of options.
const (
	groupShares = "Shares"
	groupPools  = "Pools and maps"
	groupRank   = "What the rank is told"
	groupJobs   = "Jobs"
	groupOutput = "Output and control"
)

var options = [...]option{
	{name: "cores-per-rank", short: "c", value: "N|max|near|socket", group: groupShares, spent: true,
		usage: "Exactly N cores. near deals out the cores of the GPUs' NUMA nodes (default), socket also those of the nodes with no GPU " +
			"on the same sockets (default for training workers, and for a lone process with several GPUs), and max every core equally, nearest first.",
		set: func(s *settings, v string) error {
			switch {
			case is(v, "max"):
				s.Cores = bind.MaxCores
			case is(v, "near"):
				s.Cores = bind.NearCores
			case is(v, "socket"):
				s.Cores = bind.SocketCores
			default:
				return positive(&s.Cores, bind.CPUCeiling, v)
			}
			return nil
		}},
	{name: "gpus-per-rank", short: "g", value: "N", group: groupShares, spent: true,
		usage: "Exactly N GPUs. 0 ignores GPUs and leaves their variables alone.",
		set:   func(s *settings, v string) (err error) { s.GPUsPerRank, err = bind.GPUCeiling.Count(v); return err }},
	{name: "small", group: groupShares, spent: true,
		usage: "Take one core (or OMP_NUM_THREADS cores) and one GPU a rank, as far as the node has them. On by default under CTest; --small=false turns it off.",
		set:   func(s *settings, v string) error { s.Small = new(bool); return boolean(s.Small, v) }},
	{name: "cpu-only-ranks", value: "LIST", group: groupShares, spent: true,
		usage: "These local ranks get one core and no GPU.",
		set:   func(s *settings, v string) error { return list(&s.CPUOnly, bind.RankCeiling, v) }},
	{name: "threads-per-core", value: "N", group: groupShares,
		usage: "Keep N hardware threads of each core, and count each as an OpenMP thread.",
		set:   func(s *settings, v string) error { return positive(&s.ThreadsPerCore, bind.CPUCeiling, v) }},
	{name: "order", value: "cores|gpus|cyclic", group: groupShares,
		usage: "Consecutive ranks take neighbouring cores (default), take the GPUs in visible order, or go round the GPUs (or NUMA nodes).",
		set:   func(s *settings, v string) error { s.Order = bind.Order(v); return nil }},
	{name: "pack", group: groupShares,
		usage: "A launch that uses only some of the GPUs takes neighbours, on one socket and switch, instead of spreading.",
		set:   func(s *settings, v string) error { return boolean(&s.Pack, v) }},

	{name: "topology", value: "SOURCE", group: groupPools, commands: "topo check ctest-spec",
		usage: "Use this node: a preset, hwloc XML, a file from 'topo --format json', or a directory that holds sys/, proc/ and dev/.",
		set:   func(s *settings, v string) error { s.Topology = v; return nil }},
	{name: "cpus", value: "LIST|all", group: groupPools, spent: true,
		usage: "Set the CPU pool, in kernel CPU numbers. all is the whole cpuset.",
		set: func(s *settings, v string) error {
			if s.AllCPUs = is(v, "all"); s.AllCPUs {
				return nil
			}
			return list(&s.CPUs, bind.CPUCeiling, v)
		}},
	{name: "exclude-cpus", value: "LIST", group: groupPools, commands: "check",
		usage: "Take these CPUs out of the pool. Name every hardware thread of a core to drop the core. Those that the node lacks are ignored.",
		set:   func(s *settings, v string) error { return list(&s.Exclude, bind.CPUCeiling, v) }},
	{name: "gpus", value: "LIST", group: groupPools, commands: "ctest-spec", spent: true,
		usage: "Use only these GPUs, by position in the visible list.",
		set:   func(s *settings, v string) error { return list(&s.GPUs, bind.GPUCeiling, v) }},
	{name: "cpu-map", value: "LIST:LIST...", group: groupPools, spent: true,
		usage: "Each local rank's CPUs, such as 0,1:8,9. Without --gpu-map, the GPUs follow.",
		set:   func(s *settings, v string) (err error) { s.CPUMap, err = bind.CPUCeiling.Map(v); return err }},
	{name: "gpu-map", value: "LIST:LIST...", group: groupPools, spent: true,
		usage: "Each local rank's GPUs by position, such as 3:2, or none. Without --cpu-map, the cores follow.",
		set:   func(s *settings, v string) (err error) { s.GPUMap, err = bind.GPUCeiling.Map(v); return err }},

	{name: "gpu-visibility", value: "own|first|keep", group: groupRank,
		usage: "Show a rank only its own GPUs (default); its own first, then the job's others; or leave the list alone and put its cores by GPU 'local rank mod count' (default for programs that are known to choose that one).",
		set:   func(s *settings, v string) error { s.Visibility = limits.Visibility(v); return nil }},
	{name: "gpu-ids", value: "index|uuid", group: groupRank,
		usage: "How NVIDIA GPUs are named. Default: as inherited, else by index.",
		set:   func(s *settings, v string) error { s.GPUIDs = v; return nil }},
	{name: "omp-threads", value: "auto|cores|keep|N", group: groupRank,
		usage: "Unless you set OMP_NUM_THREADS, set it to the rank's cores where that suits its situation (default), or always; leave it alone; or set it to N.",
		set: func(s *settings, v string) error {
			if is(v, "keep") {
				s.Threads = limits.KeepThreads
			} else if is(v, "cores") {
				s.Threads = limits.CoreThreads
			} else if !is(v, "auto") {
				return positive(&s.Threads, bind.CPUCeiling, v)
			}
			return nil
		}},
	{name: "omp-bind", value: "spread|close", group: groupRank,
		usage: "Also pin OpenMP threads, with OMP_PROC_BIND and OMP_PLACES.",
		set:   func(s *settings, v string) error { s.ThreadBind = v; return nil }},
	{name: "membind", value: "local|preferred|interleave|hbm", group: groupRank,
		usage: "Set a memory policy over the rank's NUMA nodes; hbm prefers their high-bandwidth memory. Default: none.",
		set:   func(s *settings, v string) error { s.Membind = bind.Membind(v); return nil }},
	{name: "nics", value: "own|keep|NAMES", group: groupRank,
		usage: "Tell UCX and libfabric to use the rank's nearest network adapters, or the nearest of those named, or leave their variables alone (default).",
		set: func(s *settings, v string) error {
			if s.OwnNICs = !is(v, "keep"); s.OwnNICs && !is(v, "own") {
				if s.NICs = nics.Split(v); len(s.NICs) == 0 {
					return errors.New("the list is empty")
				}
			}
			return nil
		}},
	{name: "mps", group: groupRank,
		usage: "Run under an MPS daemon for each NVIDIA GPU, which your launches share and which ends with its last client.",
		set:   func(s *settings, v string) error { return boolean(&s.MPS, v) }},

	{name: "follow", group: groupJobs, spent: true,
		usage: "Leave a watcher that binds each of the program's own workers, as it takes a GPU, to the cores beside that GPU.",
		set:   func(s *settings, v string) error { return boolean(&s.follow, v) }},
	{name: "soft", group: groupJobs, spent: true,
		usage: "For a site to put before every task: only move cores, only where no rank is worse off, and never fail.",
		set:   func(s *settings, v string) error { return boolean(&s.Soft, v) }},
	{name: "claim", value: "share|wait|off", group: groupJobs, spent: true,
		usage: "Take the cores and GPUs that your other launches claim least (default), queue until they are free, or neither see nor make claims.",
		set:   func(s *settings, v string) error { s.Claim = limits.ClaimMode(v); return nil }},
	{name: "claim-timeout", value: "TIME", group: groupJobs, spent: true,
		usage: "Give up on --claim wait after this long, such as 90 (seconds) or 10m. Default: never.",
		set:   func(s *settings, v string) error { return duration(&s.claimTimeout, v) }},
	{name: "local-rank", value: "N", group: groupJobs, spent: true,
		usage: "This rank's number on the node, for a launcher that rankbind does not know.",
		set:   func(s *settings, v string) (err error) { s.Place.Rank, err = bind.RankCeiling.ID(v); return err }},
	{name: "local-size", value: "N", group: groupJobs, spent: true,
		usage: "The number of ranks on the node, likewise.",
		set:   func(s *settings, v string) error { return positive(&s.Place.Size, bind.RankCeiling, v) }},

	{name: "ranks", short: "n", value: "N", group: groupOutput, commands: "plan", only: true,
		usage: "How many ranks to plan. Default: one for each GPU, else for each NUMA node.",
		set:   func(s *settings, v string) error { return positive(&s.ranks, bind.RankCeiling, v) }},
	{name: "format", value: "FORMAT", group: groupOutput, commands: "run plan topo check", only: true,
		usage: "text (default) or json. topo and plan also take svg, and plan takes slurm, pals, hydra and rankfile.",
		set:   func(s *settings, v string) error { s.format = strings.ToLower(strings.TrimSpace(v)); return nil }},
	{name: "fix", group: groupOutput, commands: "check", only: true,
		usage: "Move your ranks and workers that have findings, with their memory, to the cores beside their GPUs.",
		set:   func(s *settings, v string) error { return boolean(&s.fix, v) }},
	{name: "all", group: groupOutput, commands: "check", only: true,
		usage: "Audit other users' jobs too, as far as the kernel allows.",
		set:   func(s *settings, v string) error { return boolean(&s.all, v) }},
	{name: "slots", value: "N", group: groupOutput, commands: "ctest-spec", only: true,
		usage: "How many ranks CTest may put on one GPU at a time. Default: 1.",
		set:   func(s *settings, v string) error { return positive(&s.slots, bind.RankCeiling, v) }},
	{name: "output", short: "o", value: "FILE", group: groupOutput, commands: "ctest-spec", only: true,
		usage: "Write to this file.",
		set:   func(s *settings, v string) error { s.output = v; return nil }},
	{name: "report", short: "v", group: groupOutput,
		usage: "Print each rank's binding on stderr. With --format json, or as RANKBIND_REPORT=json, it is a line for 'rankbind report'.",
		set: func(s *settings, v string) error {
			if s.report, s.reportJSON = true, is(v, "json"); s.reportJSON {
				return nil
			}
			return boolean(&s.report, v)
		}},
	{name: "dry-run", group: groupOutput,
		usage: "Print this rank's binding on stdout, and neither bind nor run.",
		set:   func(s *settings, v string) error { return boolean(&s.dryRun, v) }},
	{name: "strict", group: groupOutput,
		usage: "Make every warning an error.",
		set:   func(s *settings, v string) error { return boolean(&s.strict, v) }},
	{name: "quiet", short: "q", group: groupOutput,
		usage: "Print no warnings.",
		set:   func(s *settings, v string) error { return boolean(&s.quiet, v) }},
	{name: "disable", group: groupOutput,
		usage: "Run the program with nothing changed, and take back what --soft did.",
		set:   func(s *settings, v string) error { return boolean(&s.disable, v) }},
}

// A conflict is two options that cannot both hold.
type conflict struct {
	a, b string
	when func(*settings) bool // nil for always
	why  string
}

var conflicts = [...]conflict{
	{a: "cpu-map", b: "cores-per-rank", why: "the map already says which cores each rank has"},
	{a: "cpu-map", b: "order", why: "the map already orders the ranks"},
	{a: "gpu-map", b: "order", why: "the map already orders the ranks"},
	{a: "gpu-map", b: "gpus-per-rank", why: "the map gives a rank another number of GPUs", when: func(s *settings) bool {
		return s.GPUsPerRank == 0 || slices.ContainsFunc(s.GPUMap, func(l bind.Set) bool { return len(l) > 0 && len(l) != s.GPUsPerRank })
	}},
	{a: "gpus", b: "gpus-per-rank", why: "-g 0 ignores GPUs", when: func(s *settings) bool { return s.GPUsPerRank == 0 }},
}

// Conflicts lists the pairs of options that cannot both hold, each with when.
func Conflicts() [][3]string {
	var list [][3]string
	for _, c := range conflicts {
		list = append(list, [...]string{c.a, c.b, c.why})
	}
	return list
}
