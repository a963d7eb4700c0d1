package cli

import (
	"slices"
	"strings"
)

// A command is one thing that rankbind does.
type command struct {
	name, operands string
	summary        string
	plans          bool     // it takes every option that shapes the map
	formats        []string // besides text
	examples       []string
	run            func(*session) error
}

// commands starts with the run, which has no name on the command line.
var commands = [...]command{
	{name: "run", operands: "[--] PROGRAM [ARGS...]", plans: true, formats: []string{"json"}, run: (*session).run,
		summary: "Bind this rank and run the program.",
		examples: []string{"mpiexec -n 4 rankbind ./app", "srun -n 8 -c 7 rankbind --report ./app input.dat",
			"mpiexec -n 4 rankbind --dry-run", "rankbind plan --topology polaris -n 8"}},
	{name: "plan", plans: true, formats: []string{"json", "svg", "slurm", "pals", "hydra", "rankfile"}, run: (*session).plan,
		summary:  "Show the map for every rank, and run nothing.",
		examples: []string{"rankbind plan -n 4", "rankbind plan --topology frontier --exclude-cpus 0-127:8", "rankbind plan -n 4 --format slurm"}},
	{name: "topo", formats: []string{"json", "svg"}, run: (*session).topo,
		summary:  "Show the node, or save it for --topology.",
		examples: []string{"rankbind topo", "rankbind topo --format json > node.json"}},
	{name: "check", operands: "[PID...]", formats: []string{"json"}, run: (*session).check,
		summary:  "Audit your running ranks; exit 1 on findings.",
		examples: []string{"rankbind check", "rankbind check --fix", "rankbind check --format json 4120 4121"}},
	{name: "report", operands: "[FILE...]", run: (*session).summarise,
		summary:  "Show a whole job's maps, from its output.",
		examples: []string{"srun rankbind --report --format json ./app 2> job.err", "rankbind report job.err"}},
	{name: "doctor", operands: "[PROGRAM [ARGS...]]", plans: true, run: (*session).doctor,
		summary:  "Say what rankbind sees, and what is wrong.",
		examples: []string{"rankbind doctor", "srun -n 4 rankbind doctor python train.py"}},
	{name: "ctest-spec", run: (*session).ctestSpec,
		summary:  "Print a CTest resource spec for the node's GPUs.",
		examples: []string{"rankbind ctest-spec --slots 2 > gpus.json"}},
	{name: "cmake-package", operands: "DIR", run: (*session).cmakePackage,
		summary:  "Write the CMake package into a directory.",
		examples: []string{"rankbind cmake-package ~/.local/share/cmake/rankbind"}},
	{name: "gpu-aware", operands: "[MPICC|MPIEXEC...]", run: (*session).gpuAware,
		summary:  "Say whether an MPI takes GPU buffers.",
		examples: []string{"rankbind gpu-aware", "rankbind gpu-aware /opt/mpich/bin/mpicc"}},
	{name: "completion", operands: "bash|zsh|fish",
		summary:  "Print a shell's completion script.",
		examples: []string{`eval "$(rankbind completion bash)"`}},
}

func findCommand(name string) *command {
	for i := range commands[1:] {
		if c := &commands[i+1]; c.name == name {
			return c
		}
	}
	return nil
}

func (c *command) isRun() bool { return c.name == "run" }

func (c *command) takes(o *option) bool {
	return c.plans && !o.only || slices.Contains(strings.Fields(o.commands), c.name)
}

func (c *command) options() []*option {
	var taken []*option
	for i := range options {
		if c.takes(&options[i]) {
			taken = append(taken, &options[i])
		}
	}
	return taken
}

func (c *command) invocation() string { return strings.TrimSuffix("rankbind "+c.name, " run") }

func (c *command) noun() string {
	if c.isRun() {
		return "a run"
	}
	return c.name
}

func (c *command) synopsis() string {
	text := c.invocation()
	if len(c.options()) > 0 {
		text += " [options]"
	}
	return strings.TrimSpace(text + " " + c.operands)
}
