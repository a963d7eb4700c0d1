//go:build linux

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"rankbind/bind"
	"rankbind/internal/faketree"
)

// A contender is a command, as words between spaces, and its name in the results.
type contender struct{ name, command string }

// race runs the contenders in turn, again and again, so that the machine's
// moods hit all alike. It reports each one's median, and its ratio to the first's.
func (s *sandbox) race(b *testing.B, contenders ...contender) {
	times := make([][]float64, len(contenders))
	for b.Loop() {
		for i, c := range contenders {
			words := strings.Fields(c.command)
			command := exec.Command(words[0], words[1:]...)
			command.Dir, command.Env = s.dir, s.env
			start := time.Now()
			if err := command.Run(); err != nil {
				b.Fatal(c.command, ": ", err)
			}
			times[i] = append(times[i], time.Since(start).Seconds()*1e3)
		}
	}
	b.ReportMetric(0, "ns/op")
	for i, c := range contenders {
		if b.ReportMetric(median(times[i]), c.name+"-ms"); i > 0 {
			b.ReportMetric(median(times[i])/median(times[0]), c.name+"/"+contenders[0].name)
		}
	}
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// goBuild builds a package of the repository with the developer's own Go settings.
func (s *sandbox) goBuild(settings, output, pkg string) string {
	command := exec.Command("sh", "-c", settings+" go build -o "+s.dir+"/"+output+" "+pkg)
	if out, err := command.CombinedOutput(); err != nil {
		s.Fatal(err, string(out))
	}
	return s.dir + "/" + output
}

func (s *sandbox) write(m faketree.Machine) {
	if err := m.Tree().Write(s.dir + "/tree"); err != nil {
		s.Fatal(err)
	}
}

// newBench is a sandbox whose launches keep their state where a user's do, in memory.
func newBench(b *testing.B) *sandbox {
	s := newSandbox(b)
	s.env = slices.DeleteFunc(s.env, func(entry string) bool { return strings.HasPrefix(entry, "RANKBIND_STATE_DIR") })
	return s
}

// BenchmarkLaunch times whole launches, claims included, on this machine.
func BenchmarkLaunch(b *testing.B) {
	s := newBench(b)
	s.race(b,
		contender{"minimal", s.goBuild("CGO_ENABLED=0", "minimal", "./testdata/minimal") + " /bin/true"},
		contender{"made", bin + "/rankbind /bin/true"},
		contender{"options", bin + "/rankbind -c 1 --membind preferred /bin/true"},
		contender{"soft", bin + "/rankbind --soft -- /bin/true"},
		contender{"plain", s.goBuild("", "plain", "..") + " /bin/true"})
}

var node256 = faketree.Machine{Sockets: 2, NUMA: 4, Cores: 16, Threads: 2, L3: 8, Vendor: bind.NVIDIA, GPUs: bind.Sequence(8), Full: true}

// BenchmarkTree reads a tree of 256 CPUs, 8 NUMA nodes and 8 GPUs.
func BenchmarkTree(b *testing.B) {
	need(b, "hwloc-calc")
	s := newSandbox(b)
	s.write(node256)
	s.env = append(s.env, "HWLOC_FSROOT=tree", "HWLOC_COMPONENTS=-x86")
	if cores := s.sh("hwloc-calc --number-of core all"); cores != "128\n" {
		b.Fatalf("hwloc sees %s", cores)
	}
	s.race(b,
		contender{"rankbind", bin + "/rankbind --topology tree --dry-run --local-rank 3 --local-size 8"},
		contender{"hwloc", "hwloc-calc numa:3"},
		contender{"bare-hwloc", "env HWLOC_PLUGINS_PATH=/none hwloc-calc numa:3"})
}

// BenchmarkAdapters is a launch on that tree with 32 adapters, without and with their use.
func BenchmarkAdapters(b *testing.B) {
	s, machine := newBench(b), node256
	machine.Adapters = 4
	s.write(machine)
	rank := bin + "/rankbind --topology tree --local-rank 0 --local-size 8 --cpus 0-1 -q "
	s.race(b, contender{"plain", rank + "/bin/true"}, contender{"nics", rank + "--nics own /bin/true"})
}

func TestALargeNodeTakesFewFiles(t *testing.T) {
	need(t, "strace")
	s := newSandbox(t)
	s.write(node256)
	trace := s.sh("strace -f -e trace=open,openat rankbind --topology tree --dry-run --local-rank 3 --local-size 8")
	if opens := strings.Count(trace, "openat("); opens > 300 || !strings.Contains(trace, "CPUs 48-63,176-191") {
		t.Errorf("%d files were opened:\n%s", opens, trace)
	}
}

// BenchmarkGuest starts 32 ranks at once on the emulated kernel. hwloc runs as
// Debian installs it beside Open MPI, and again without its plugins.
func BenchmarkGuest(b *testing.B) {
	need(b, "hwloc-bind")
	s := newSandbox(b)
	programs := s.goBuild("CGO_ENABLED=0", "minimal", "./testdata/minimal") + " $(command -v hwloc-bind) /usr/lib/*/hwloc/*.so"
	const script = `time() {
			name=$1 start=$(cut -d ' ' -f 1 /proc/uptime); shift
			mpiexec.hydra -n 32 "$@" /bin/true && echo $name $start $(cut -d ' ' -f 1 /proc/uptime)
		}
		for round in 1 2 3 4 5; do
			time rankbind rankbind; time launcher; time minimal minimal
			time hwloc -env HWLOC_PLUGINS_PATH /bin hwloc-bind numa:0 --; time bare-hwloc hwloc-bind numa:0 --
		done`
	times := map[string][]float64{}
	for b.Loop() {
		for line := range strings.Lines(guest{topology: fourSockets, programs: programs}.run(s, script)) {
			var name string
			var start, end float64
			if _, err := fmt.Sscan(line, &name, &start, &end); err != nil {
				b.Fatal(line)
			}
			times[name] = append(times[name], end-start)
		}
	}
	b.ReportMetric(0, "ns/op")
	for name, seconds := range times {
		if b.ReportMetric(median(seconds), name+"-s"); name != "rankbind" {
			b.ReportMetric(median(seconds)/median(times["rankbind"]), name+"/rankbind")
		}
	}
}

// BenchmarkCommands times every command, format and source on nodes of three sizes, a rank for each CPU.
func BenchmarkCommands(b *testing.B) {
	need(b, "lstopo-no-graphics", "time")
	for _, sockets := range []int{1, 8, 64} {
		s, cpus := newSandbox(b), 128*sockets
		s.write(faketree.Machine{Sockets: sockets, NUMA: 4, Cores: 16, Threads: 2, L3: 8, Vendor: bind.NVIDIA, GPUs: bind.Sequence(4 * sockets), Adapters: 1, Full: sockets < 64})
		s.sh("rankbind topo --topology tree --format json >saved")
		commands := []string{"topo --topology tree", "doctor --topology tree", "ctest-spec --topology tree", "check --topology tree"}
		plan := fmt.Sprint("plan -n ", cpus, " --topology ")
		for _, format := range []string{"text", "json", "svg", "slurm", "pals", "hydra", "rankfile"} {
			commands = append(commands, plan+"tree --format "+format)
		}
		commands = append(commands, plan+"tree --nics own", plan+"tree --pack --gpus-per-rank 1", plan+"tree -c socket")
		if commands = append(commands, plan+"saved"); sockets < 64 {
			s.sh("lstopo-no-graphics --if fsroot --input tree --of xml >xml")
			commands = append(commands, plan+"xml")
		}
		for _, line := range commands {
			b.Run(fmt.Sprint(cpus, "/", strings.NewReplacer("--topology ", "", "--format ", "", plan, "plan ").Replace(line)), func(b *testing.B) {
				s.race(b, contender{"median", bin + "/rankbind " + line})
				b.ReportMetric(s.peakMiB("rankbind "+line), "MiB")
			})
		}
	}
	s := newSandbox(b)
	b.Run("launch", func(b *testing.B) {
		s.race(b, contender{"median", bin + "/rankbind /bin/true"})
		b.ReportMetric(s.peakMiB("rankbind /bin/true"), "MiB")
	})
}

// peakMiB asks time(1), since a direct child would count this process's memory as its own.
func (s *sandbox) peakMiB(line string) float64 {
	var kib float64
	if _, err := fmt.Sscan(s.sh("env time --format=%M --output=peak "+line+" >/dev/null 2>&1; tail -1 peak"), &kib); err != nil {
		s.Fatal(err)
	}
	return kib / 1024
}

// BenchmarkGain runs a real kernel under Open MPI, without and with rankbind.
func BenchmarkGain(b *testing.B) {
	need(b, "cores", "mpirun.openmpi", "mpicc.openmpi", "cmake")
	s := newSandbox(b)
	s.sh(`mpicc.openmpi -O2 -fopenmp -o heat "$REPO/examples/heat.c"`)
	compare := func(name, script string) {
		if err := os.WriteFile(s.dir+"/"+name, []byte("set -e; "+script), 0o644); err != nil {
			b.Fatal(err)
		}
		b.Run(name, func(b *testing.B) {
			s.race(b, contender{"rankbind", "sh " + name + " rankbind"}, contender{"plain", "sh " + name})
		})
	}
	compare("two-threads", "OMP_NUM_THREADS=2 mpirun.openmpi -n 1 $1 ./heat 60000")
	compare("two-jobs", "run() { OMP_NUM_THREADS=1 mpirun.openmpi -n 1 ${1:+$1 -c 1} ./heat 60000; }; run $1 & run $1; wait $!")

	s.sh(`mpicc.mpich -O2 -fopenmp -o heat.mpich "$REPO/examples/heat.c"`)
	for _, suite := range []string{"openmpi", "hydra"} {
		launch := map[string]string{"openmpi": "mpirun.openmpi -n 1 %[2]s ../heat", "hydra": "mpiexec.hydra -n 1 %[2]s ../heat.mpich"}[suite]
		for _, wrapper := range []string{"", "rankbind"} {
			s.sh(fmt.Sprintf(`mkdir %[1]s; for i in $(seq 16); do echo "add_test(t$i `+launch+` 200)"; done >%[1]s/CTestTestfile.cmake`, suite+wrapper, wrapper))
		}
		compare("ctest-"+suite, "ctest -j4 --test-dir "+suite+"$1")
	}
}
