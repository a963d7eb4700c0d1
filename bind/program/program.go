// Package program finds the few facts that only a command can tell. It looks for
// whole words in the command line and in the scripts that it names, and parses no shell.
package program

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// Traits are what a binding has to allow for.
type Traits struct {
	TakesByRank string // the sign that it takes device "local rank", for people
	Launcher    bool   // it starts ranks of its own
	PythonExec  bool   // through $PYTHON_EXEC
	OwnThreads  bool   // it is given a thread count in its own way
	Mdrun       bool   // GROMACS, which aborts on a count that it has not asked for
	ThreadRanks int    // how many ranks it is told to run as threads, if it is
	NCCLTests   bool
	TensorRT    bool
	Container   string // Apptainer, by either name
	SetsGPUs    string // the sign that it writes its own list, for people
	ResetsMask  string // the container runtime that does
	Binds       bool   // it names a program that sets a mask, or rankbind
}

// A search is the texts, and the variables that give a local rank and are set.
type search struct {
	texts      []text
	localRanks []string
}

// signs says, of each, what a false match would cost.
var signs = [...]func(*Traits, search){
	// Ranks pile on GPU 0, so this one is strict.
	func(t *Traits, s search) { t.TakesByRank = s.first(s.takesByRank) },
	// A process that is alone runs as it would without rankbind.
	func(t *Traits, s search) {
		torch := s.names("torchrun", "torch.distributed.run", "torch.distributed.launch", "accelerate", "accelerate-launch", "accelerate.commands.launch") != ""
		t.Launcher = torch || s.names("mpirun", "mpiexec", "mpirun.openmpi", "mpiexec.openmpi", "mpirun.mpich", "mpiexec.mpich", "mpiexec.hydra", "orterun", "prterun", "prun",
			"mpirun_rsh", "srun", "salloc", "sbatch", "jsrun", "lrun", "aprun", "flux", "horovodrun", "deepspeed", "deepspeed.launcher.runner", "ctest", "ray") != ""
		// Inside a container rankbind may not be found, and a script may have its own use for the variable.
		t.PythonExec = torch && s.names("--no-python", "--no_python", "--run-path", "--run_path") == "" && !s.mention("PYTHON_EXEC", false) &&
			s.names("apptainer", "singularity", "shifter", "podman", "podman-hpc", "docker", "enroot", "ch-run", "sarus") == ""
	},
	// The runtime sizes itself from the mask.
	func(t *Traits, s search) {
		options := []string{"-ntomp", "-ntomp_pme", "--kokkos-num-threads", "--kokkos-threads"}
		if t.Mdrun = s.names("mdrun") != ""; t.Mdrun {
			options = append(options, "-nt")
			_, _ = fmt.Sscan(s.first(func(x text) string { return x.after("-ntmpi") }), &t.ThreadRanks)
		}
		t.OwnThreads = s.names(options...) != ""
		if s.first(passesOnTheCount) != "" {
			t.Mdrun, t.OwnThreads = false, false
		}
	},
	// A variable that nothing reads.
	func(t *Traits, s search) {
		t.Container = s.names("apptainer", "singularity")
		t.TensorRT = s.names(tensorRT[:]...) != "" || s.mention("tensorrt_llm", true)
		t.NCCLTests = s.first(func(x text) string { return x.find(isNCCLTest, "_perf") }) != ""
	},
	// A needless warning or, under --soft, a rank that is left as it was.
	func(t *Traits, s search) {
		t.SetsGPUs, t.Binds = s.first(setsGPUs), s.names(append(Binders[:], "rankbind")...) != ""
		if s.names("run", "exec") != "" {
			t.ResetsMask = s.names("podman", "podman-hpc", "docker")
		}
	},
}

// Binders are the programs that run another under a mask.
var Binders = [...]string{"numactl", "taskset", "hwloc-bind", "likwid-pin"}

var (
	tensorRT   = [...]string{"trtllm-serve", "trtllm-bench", "trtllm-eval", "trtllm-llmapi-launch"}
	frameworks = [...]string{"lightning", "pytorch_lightning", "lightning_fabric", "horovod", "deepspeed", "tensorrt_llm"}
)

// Recognise finds the traits of a command. localRanks are the variables that give this rank's number on the node.
func Recognise(args []string, localRanks []string, read Reader) (t Traits) {
	s := search{texts(args, read), localRanks}
	for _, sign := range signs {
		sign(&t, s)
	}
	return t
}

func (s search) first(find func(text) string) string {
	for _, x := range s.texts {
		if found := find(x); found != "" {
			return found
		}
	}
	return ""
}

// names looks for programs and options, which in Python's source would only be its own names.
func (s search) names(words ...string) string {
	return s.first(func(x text) string {
		if x.python {
			return ""
		}
		return x.names(words...)
	})
}

func (s search) mention(part string, inPython bool) bool {
	return s.first(func(x text) string { return x.find(func(string, hit) bool { return inPython || !x.python }, part) }) != ""
}

func (s search) takesByRank(x text) string {
	if name := x.names(tensorRT[:]...); name != "" && !x.python && !x.doubtful {
		return "it runs " + name
	}
	switch {
	case x.doubtful || !slices.ContainsFunc(s.texts, func(x text) bool { return !x.doubtful && x.runsPython() }):
		return ""
	case slices.Contains(s.localRanks, "LOCAL_RANK"):
		return "Python runs with LOCAL_RANK set"
	case x.find(setsFromAnother, "LOCAL_RANK") != "":
		return x.name + " sets LOCAL_RANK for Python"
	case !x.runsPython():
		return ""
	}
	if name := x.find(imports, frameworks[:]...); name != "" {
		return fmt.Sprintf("%s imports %s", x.name, name)
	}
	if name := x.find(readsForADevice, s.localRanks...); name != "" {
		return fmt.Sprintf("%s reads %s", x.name, name)
	}
	return ""
}

// assigned returns the value that a hit's variable is given, in a shell or in Python.
func (h hit) assigned() (value string, is bool) {
	value, is = strings.CutPrefix(h.after, "=")
	if h.quoted() {
		value, is = strings.CutPrefix(strings.TrimLeft(h.after, `"'] `), "=")
	} else if strings.HasSuffix(h.before, "setenv ") {
		value, is = h.after, true
	}
	value, _, _ = strings.Cut(strings.TrimLeft(value, ` "'`), ";")
	return value, is && !strings.HasPrefix(value, "=") && !strings.Contains(h.before, "echo ") && !strings.Contains(h.before, "print")
}

func (h hit) quoted() bool {
	return h.before != "" && h.after != "" && h.after[0] == h.before[len(h.before)-1] && strings.ContainsRune(`"'`, rune(h.after[0]))
}

// setsFromAnother leaves out a constant, with which every rank takes the same device.
func setsFromAnother(name string, h hit) bool {
	value, is := h.assigned()
	return h.word == name && is && value != "" && !strings.ContainsRune("-0123456789", rune(value[0]))
}

func imports(name string, h hit) bool {
	if module, _, _ := strings.Cut(h.word, "."); module != name {
		return false
	}
	statement := strings.Fields(h.before[strings.LastIndexAny(h.before, `;:"'`)+1:])
	inline := !strings.ContainsAny(h.before, `"'`) || strings.Contains(h.before, " -c ")
	return inline && len(statement) > 0 && (statement[0] == "import" && !strings.HasSuffix(h.before, " as ") || statement[0] == "from" && len(statement) == 1)
}

// readsForADevice leaves out a line that only names a file or a message by the rank.
func readsForADevice(name string, h hit) bool {
	has := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(strings.ToLower(h.before+h.after), part) })
	}
	return h.word == name && h.quoted() && (!has("open(", "print(", "log", "file", "path") || has("cuda", "device", "gpu"))
}

func passesOnTheCount(x text) string {
	return x.find(func(_ string, h hit) bool { return strings.Contains(h.word, "$") && strings.Contains(h.before, " -nt") }, "OMP_NUM_THREADS")
}

func isNCCLTest(_ string, h hit) bool {
	name, is := strings.CutSuffix(strings.TrimSuffix(path.Base(h.word), "_mpi"), "_perf")
	return is && slices.ContainsFunc([]string{"all", "broadcast", "reduce", "gather", "scatter", "sendrecv", "hypercube"},
		func(collective string) bool { return strings.HasPrefix(name, collective) })
}

// setsGPUs leaves out a list that is only passed on, or copied to another vendor's variable.
func setsGPUs(x text) (sign string) {
	x.find(func(part string, h hit) bool {
		if value, is := h.assigned(); is && strings.HasSuffix(h.word, part) && !strings.Contains(value, part) && !strings.HasPrefix(h.word, "$") && !strings.HasPrefix(h.word, "NVIDIA") {
			sign = x.name + " sets " + h.word
		}
		return sign != ""
	}, "_VISIBLE_DEVICES", "ZE_AFFINITY_MASK")
	return sign
}

// Unpinned returns a command without the options by which it pins its own
// threads, and whether it had any.
func Unpinned(args []string) ([]string, bool) {
	at := slices.Index(args, "-pin")
	if !slices.Contains(args, "mdrun") || at < 0 || at+1 == len(args) || args[at+1] == "off" {
		return args, false
	}
	return slices.Concat(args[:at+1], []string{"off"}, args[at+2:]), true
}
