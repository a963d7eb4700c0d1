package program

import (
	"slices"
	"strings"
	"testing"
)

func TestPrograms(t *testing.T) {
	launcher, python := Traits{Launcher: true, PythonExec: true}, Traits{Python: true, UsesPython: true}
	for _, c := range []struct {
		command, script string
		want            Traits
	}{
		{"./app -n 4 torchrun python", "", Traits{}},
		{"/opt/bin/torchrun t.py", "#!/bin/sh\n'''exec' python", launcher},
		{"torchrun --no-python app", "", Traits{Launcher: true}},
		{"time -v accelerate launch t.py", "", launcher},
		{"python3.12 -u -m torch.distributed.run t.py", "", Traits{Launcher: true, PythonExec: true, Python: true, UsesPython: true}},
		{"mpiexec.hydra -n 2 app", "", Traits{Launcher: true}},
		{"env A=1 python t.py", "", python},
		{"./t.py", "#!/usr/bin/env python3\nmpirun = 1\n", python},
		{"./run.sh", "#!/bin/sh\ncd x && python t.py\n", Traits{UsesPython: true}},
		{"./run.sh", "N=4 exec torchrun \\\r\n t.py\r\n", Traits{ScriptLaunches: true, PythonExec: true}},
		{"./run.sh", "${PYTHON_EXEC:-python} a.py; torchrun t.py", Traits{ScriptLaunches: true}},
		{"./run.sh", "# mpirun -n 2 gmx mdrun -ntomp 1\necho 'use mpirun'\napp\n", Traits{}},
		{"apptainer exec i.sif torchrun t.py", "", Traits{Launcher: true, Container: "apptainer"}},
		{"./run.sh", "time /usr/bin/singularity exec i.sif app", Traits{Container: "singularity"}},

		{"gmx_mpi mdrun", "", Traits{}},
		{"gmx mdrun", "", Traits{ThreadRanks: -1}},
		{"gmx mdrun -ntmpi 2", "", Traits{ThreadRanks: 2}},
		{"gmx mdrun -nt 2", "", Traits{ThreadRanks: -1, OwnThreads: true}},
		{"sh run.sh", "gmx_mpi mdrun \\\n  -ntomp \"$N\"", Traits{OwnThreads: true}},
		{"sh run.sh", "OPTIONS=\"-ntomp 4\"\n$GMX mdrun $OPTIONS", Traits{OwnThreads: true}},
		{"sh run.sh", "gmx_mpi mdrun -ntomp ${OMP_NUM_THREADS}", Traits{}},
		{"sh run.sh", "if [ a -nt b ]; then app; fi", Traits{}},
		{"app --kokkos-num-threads=2", "", Traits{OwnThreads: true}},

		{"build/all_reduce_perf -b 8", "", Traits{DeviceSwitch: "NCCL_TESTS_DEVICE"}},
		{"sendrecv_perf_mpi", "", Traits{DeviceSwitch: "NCCL_TESTS_DEVICE"}},
		{"ucx_perf", "", Traits{}},
	} {
		if got := Recognise(strings.Fields(c.command), c.script); got != c.want {
			t.Errorf("%s, %q:\ngot  %+v\nwant %+v", c.command, c.script, got, c.want)
		}
	}
	if got := Recognise([]string{"bash", "-ec", "cd x; gmx_mpi mdrun -ntomp 2"}, ""); !got.OwnThreads {
		t.Errorf("a script after -c: got %+v", got)
	}
}

func TestTheScriptIsFound(t *testing.T) {
	for command, want := range map[string]string{
		"run.sh a": "/bin/run.sh", "bash -x job": "job", "time ./job": "./job", "env A=1 sh job": "job", "sh -c ./job": "./job", "time app": "",
	} {
		if got := ScriptPath(strings.Fields(command), "/bin/run.sh"); got != want {
			t.Errorf("%s: got %q, want %q", command, got, want)
		}
	}
}

func TestPinningIsTurnedOff(t *testing.T) {
	if got, had := Unpinned(strings.Fields("gmx mdrun -pin on -v")); !had || !slices.Equal(got, strings.Fields("gmx mdrun -pin off -v")) {
		t.Errorf("got %v, %v", got, had)
	}
}

func FuzzScript(f *testing.F) {
	f.Add("sh job", "a | gmx mdrun -ntmpi 2\n-m")
	f.Fuzz(func(t *testing.T, command, line string) {
		comment := "\n# " + strings.ReplaceAll(line, "\n", " ")
		if args := strings.Fields(command); Recognise(args, comment).ThreadRanks != Recognise(args, "").ThreadRanks {
			t.Errorf("the comment %q counts", comment)
		}
	})
}
