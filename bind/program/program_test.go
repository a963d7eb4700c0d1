package program

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// recognise takes a command whose arguments are between bars or spaces, and files as name and text.
// A name that starts with "bin/" is on PATH, and a file that starts with #! is executable.
func recognise(command string, files ...string) Traits {
	args := strings.Fields(command)
	if strings.Contains(command, "|") {
		args = strings.Split(command, "|")
	}
	return Recognise(args, []string{"SLURM_LOCALID"}, func(word string, search, _ bool) File {
		if word = strings.TrimPrefix(word, "./"); search {
			word = "bin/" + word
		}
		if at := slices.Index(files, word); at >= 0 {
			return File{files[at+1], strings.HasPrefix(files[at+1], "#!")}
		}
		return File{}
	})
}

const python = "#!/usr/bin/env python3\n"

func TestTheSignsThatAProgramTakesItsDeviceByRank(t *testing.T) {
	for _, c := range [][]string{
		{"t.py imports lightning", "python3 -u t.py", "t.py", "import os\nimport lightning as L\n"},
		{"t.py imports lightning", "uv run t.py", "t.py", "import os, lightning\r\n"},
		{"my run.py imports horovod", "python|my run.py", "my run.py", "def f():\n\timport horovod.torch as hvd"},
		{"t.py imports pytorch_lightning", "bash|-euo|pipefail|-c|cd . && python t.py", "t.py", `"""Trains."""` + "\nfrom pytorch_lightning.cli import X"},
		{"fit imports deepspeed", "fit a", "bin/fit", python + "import deepspeed"},
		{"fit imports deepspeed", "python fit", "fit", "import deepspeed"},
		{"fit.py imports deepspeed", "python -m pkg.fit", "pkg/fit.py", "import deepspeed"},
		{"t.py imports lightning", "time ./job", "job", "#!/bin/sh\nexec python t.py --fast\n", "t.py", "import lightning"},
		{"the command imports lightning", "python|-c|import torch; import lightning"},
		{"the command imports lightning", "sh|-c|python -c 'import lightning'"},
		{"t.py reads SLURM_LOCALID", "python t.py", "t.py", `n = int(os.environ.get("SLURM_LOCALID", 0))`},
		{"t.py reads SLURM_LOCALID", "python t.py", "t.py", `print(x.to(f"cuda:{os.environ['SLURM_LOCALID']}"))`},
		{"the command sets LOCAL_RANK for Python", "bash|-c|LOCAL_RANK=$SLURM_LOCALID python3 t.py"},
		{"job sets LOCAL_RANK for Python", "sh job python t.py", "job", `export LOCAL_RANK="${SLURM_LOCALID}"; exec "$@"`},
		{"it runs trtllm-serve", "time /opt/bin/trtllm-serve model"},

		{"", "python t.py", "t.py", "# import lightning\nx = 1 # import horovod\n'''\nimport deepspeed\n'''\nprint('import lightning')\n"},
		{"", "python t.py", "t.py", "import lightning_utilities, storm as lightning\nfrom storm import lightning\nlightning = 3\nopen('lightning.in')"},
		{"", "python t.py", "t.py", `n = os.getenv("OMPI_COMM_WORLD_LOCAL_RANK")  # not set, unlike "SLURM_LOCALID"`},
		{"", "python t.py", "t.py", `out = open(f"out.{os.environ['SLURM_LOCALID']}", "w")`},
		{"", "./app notes.txt", "notes.txt", "python\nimport lightning"},
		{"", "python t.py notes", "t.py", "pass", "notes", "import lightning"},
		{"", "conda run -n deepspeed python t.py", "bin/deepspeed", python + "import deepspeed"},
		{"", "sh job", "job", "python t.py > log.$SLURM_LOCALID\necho LOCAL_RANK=$SLURM_LOCALID\n# LOCAL_RANK=$X\nexport LOCAL_RANK=0 MY_LOCAL_RANK=$X"},
		{"", "sh job", "job", "export LOCAL_RANK=$SLURM_LOCALID\ncp t.py out\n./app", "t.py", "import lightning"},
		{"", "./app trtllm-serve.log"},
	} {
		if got := recognise(c[1], c[2:]...).TakesByRank; got != c[0] {
			t.Errorf("%q: got %q", c, got)
		}
	}
}

func TestTheOtherSigns(t *testing.T) {
	torchrun := Traits{Launcher: true, PythonExec: true}
	for _, c := range []struct {
		command, script string
		want            Traits
	}{
		{"./flux.x flux.in", "", Traits{}},
		{"uenv run pytorch -- /opt/bin/torchrun t.py", "", torchrun},
		{"torchrun --no-python app", "", Traits{Launcher: true}},
		{"python3.12 -u -m torch.distributed.run t.py", "", torchrun},
		{"mpiexec.hydra -n 2 app", "", Traits{Launcher: true}},
		{"./job", python + "mpirun = 1\n", Traits{}},
		{"sh job", "N=4 exec torchrun \\\r\n t.py\r\n", torchrun},
		{"sh job", "${PYTHON_EXEC:-python} a.py; torchrun t.py", Traits{Launcher: true}},
		{"sh job", "# mpirun -n 2 gmx mdrun -ntomp 1\napp\n", Traits{}},
		{"apptainer exec docker://i torchrun t.py", "", Traits{Launcher: true, Container: "apptainer"}},

		{"gmx mdrun", "", Traits{Mdrun: true}},
		{"gmx mdrun -nt 2", "", Traits{Mdrun: true, OwnThreads: true}},
		{"gmx mdrun -ntmpi 2 -v", "", Traits{Mdrun: true, ThreadRanks: 2}},
		{"./pw.x -nt 2", "", Traits{}},
		{"bash -euo pipefail job", "OPTIONS=\"-ntomp 4\"\n$GMX mdrun $OPTIONS", Traits{Mdrun: true, OwnThreads: true}},
		{"sh job", "gmx_mpi mdrun -ntomp ${OMP_NUM_THREADS}", Traits{}},
		{"app --kokkos-num-threads=2", "", Traits{OwnThreads: true}},

		{"build/all_reduce_perf -b 8", "", Traits{NCCLTests: true}},
		{"sendrecv_perf_mpi", "", Traits{NCCLTests: true}},
		{"ucx_perf", "", Traits{}},

		{"./job ./app", "#!/bin/sh\nexport ROCR_VISIBLE_DEVICES=$((3 - R))", Traits{SetsGPUs: "job sets ROCR_VISIBLE_DEVICES"}},
		{"python job", `os.environ["CUDA_VISIBLE_DEVICES"] = "0"`, Traits{SetsGPUs: "job sets CUDA_VISIBLE_DEVICES"}},
		{"python job", `if os.environ["CUDA_VISIBLE_DEVICES"] == "0": pass`, Traits{}},
		{"sh job", "echo CUDA_VISIBLE_DEVICES=1\nHIP_VISIBLE_DEVICES=$ROCR_VISIBLE_DEVICES app\n[ \"$CUDA_VISIBLE_DEVICES\" = 0 ]", Traits{}},
		{"podman-hpc run image app", "", Traits{ResetsMask: "podman-hpc"}},
		{"time numactl -N 0 app", "", Traits{Binds: true}},
	} {
		if got := recognise(c.command, "job", c.script); got != c.want {
			t.Errorf("%s, %q:\ngot  %+v\nwant %+v", c.command, c.script, got, c.want)
		}
	}
}

func TestFewFilesAreRead(t *testing.T) {
	args, reads := []string{"sh"}, 0
	for i := range 10000 {
		args = append(args, fmt.Sprint("word", i))
	}
	for _, script := range []string{"", "#!/bin/sh\n. a.sh"} {
		Recognise(args, nil, func(string, bool, bool) File {
			reads++
			return File{strings.ReplaceAll(script, "a.sh", fmt.Sprint(reads, ".sh")), true}
		})
	}
	if reads > 2*mostLooks+mostScripts {
		t.Errorf("%d files were read", reads)
	}
}

func TestPinningIsTurnedOff(t *testing.T) {
	if got, had := Unpinned(strings.Fields("gmx mdrun -pin on -v")); !had || !slices.Equal(got, strings.Fields("gmx mdrun -pin off -v")) {
		t.Errorf("got %v, %v", got, had)
	}
}

func FuzzScript(f *testing.F) {
	f.Add("import lightning; gmx mdrun -ntomp 2 LOCAL_RANK=$A")
	f.Add(strings.Repeat(" ", 500) + "import lightning")
	f.Fuzz(func(t *testing.T, line string) {
		recognise("python t.py", "t.py", line)
		comment := "# " + strings.ReplaceAll(line, "\n", " ")
		if got := recognise("sh job python t.py", "job", comment, "t.py", comment); got != (Traits{}) {
			t.Errorf("the comment %q gives %+v", comment, got)
		}
	})
}
