package job

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"rankbind/bind"
	"rankbind/bind/snapshot"
)

// process has the given variables; "hidden" stands for an environment that cannot be read.
func process(pid int, name, variables string) snapshot.Process {
	p := snapshot.Process{Stat: snapshot.Stat{ID: snapshot.ID{PID: pid, Start: 1}, Name: name, Parent: pid - 1}, Shell: name == "sh"}
	if variables != "hidden" {
		p.Env = snapshot.NewEnv(strings.Fields(variables))
	}
	return p
}

// identify sees a process with the given variables and no visible ancestors.
func identify(variables string) (*Job, error) {
	return Identify(&snapshot.Snapshot{Self: process(7, "app", variables)}, NoOverride)
}

const step = "SLURM_STEP_ID=0 SLURM_LOCALID=1 "

var identities = map[string]string{
	"": "none 0/1",
	step + "SLURM_NODEID=0 SLURM_STEP_TASKS_PER_NODE=3,1(x2)":                                   "slurm 1/3",
	step + "SLURM_NODEID=2 SLURM_STEP_TASKS_PER_NODE=2(x3),1":                                   "slurm 1/2",
	step + "SLURM_NODEID=3 SLURM_STEP_TASKS_PER_NODE=2(x3),1":                                   "SLURM_LOCALID is 1, but SLURM_STEP_TASKS_PER_NODE says",
	step + "SLURM_NODEID=4 SLURM_STEP_TASKS_PER_NODE=2(x3),1":                                   "lists 4 nodes, but SLURM_NODEID is 4",
	step + "SLURM_NODEID=x SLURM_STEP_TASKS_PER_NODE=2":                                         "SLURM_NODEID",
	step + "SLURM_NODEID=0 SLURM_STEP_TASKS_PER_NODE=2(x3":                                      "not a count such as",
	step + "SLURM_STEP_TASKS_PER_NODE=2 LOCAL_RANK=0":                                           "slurm 1/2",
	step + "SLURM_STEP_TASKS_PER_NODE=2 MPI_LOCALRANKID=0 MPI_LOCALNRANKS=4":                    "hydra 0/4",
	step + "SLURM_STEP_TASKS_PER_NODE=2 MPI_LOCALRANKID=0 MPI_LOCALNRANKS=4 SLURM_TASK_PID=7":   "slurm 1/2",
	step + "SLURM_STEP_TASKS_PER_NODE=2 SLURM_PTY_PORT=1 SLURM_TASK_PID=6":                      "none 0/1",
	"SLURM_LOCALID=0 SLURM_STEP_ID=4294967290 SLURM_STEP_TASKS_PER_NODE=1":                      "none 0/1",
	"SLURM_LOCALID=0 SLURM_GTIDS=0":                                                             "none 0/1",
	"LOCAL_RANK=1 LOCAL_WORLD_SIZE=8 OMPI_COMM_WORLD_LOCAL_RANK=0 OMPI_COMM_WORLD_LOCAL_SIZE=1": "torchrun 1/8",
	step + "SLURM_NODEID=0 SLURM_STEP_TASKS_PER_NODE=4,2 SLURM_GTIDS=0,5":                       "slurm 1/2",
	"LOCAL_RANK=2 LOCAL_SIZE=4":                                                                 "deepspeed 2/4",
	"HOROVOD_LOCAL_RANK=3 HOROVOD_LOCAL_SIZE=4":                                                 "horovod 3/4",
	"LOCAL_RANK=0 LOCAL_WORLD_SIZE=4 RANK=6 TORCHELASTIC_RUN_ID=a CUDA_VISIBLE_DEVICES=2":       "torchrun 2/4",
	"LOCAL_RANK=0 LOCAL_WORLD_SIZE=4 RANK=6 TORCHELASTIC_RUN_ID=a CUDA_VISIBLE_DEVICES=0,1":     "torchrun 0/4",
	"FLUX_TASK_LOCAL_ID=0 FLUX_JOB_SIZE=3 FLUX_JOB_NNODES=3":                                    "flux 0/1",
	"FLUX_TASK_LOCAL_ID=0 FLUX_JOB_SIZE=3 FLUX_JOB_NNODES=2":                                    "give --local-size",
	"PLE_RANK_ON_NODE=1": "give --local-size",
	"PMI_RANK=1":         "gives no local rank",
}

func TestIdentityWithoutAProcessTree(t *testing.T) {
	for variables, want := range identities {
		j, err := identify(variables)
		got := fmt.Sprintf("%s %d/%d", j.Launcher, j.Rank, j.Size)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", variables, got, want)
		}
	}
}

func TestTheInnermostLauncherWins(t *testing.T) {
	const (
		ompi  = "OMPI_COMM_WORLD_LOCAL_RANK=0 OMPI_COMM_WORLD_LOCAL_SIZE=1 "
		hydra = "MPI_LOCALRANKID=1 MPI_LOCALNRANKS=4 "
		srun  = step + "SLURM_JOB_ID=5 SLURM_STEP_TASKS_PER_NODE=2 SLURM_TASK_PID=8 "
		pals  = "PALS_LOCAL_RANKID=1 PALS_LOCAL_SIZE=2 "
	)
	// The process is pid 9. Each ancestor is a name and its variables, from pid 8 down.
	for name, c := range map[string]struct {
		variables string
		ancestors []string
		want      string // the launcher, the place, and the pid that holds the launch or why none does
	}{
		"Hydra under Open MPI":    {ompi + hydra, []string{"hydra_pmi_proxy", ompi, "mpiexec", ompi, "mpirun", ""}, "hydra 1/4 8"},
		"Open MPI under Hydra":    {ompi + hydra, []string{"mpirun", hydra}, "openmpi 0/1 8"},
		"through a script":        {hydra, []string{"sh", hydra, "hydra_pmi_proxy", ""}, "hydra 1/4 7"},
		"a daemon under srun":     {srun + hydra, []string{"hydra_pmi_proxy", srun, "slurmstepd", "hidden"}, "hydra 1/4 8"},
		"srun under mpirun":       {ompi + srun, []string{"sh", ompi + srun, "slurmstepd", "hidden"}, "slurm 1/2 7"},
		"the same under hidepid":  {ompi + srun, []string{"sh", ompi + srun}, "slurm 1/2 0"},
		"a batch script":          {ompi + "SLURM_LOCALID=0", []string{"sh", ompi, "slurmstepd", "hidden"}, "none 0/1 0"},
		"a site script's exports": {pals + hydra[:18] + "MPI_LOCALNRANKS=2 PALS_APID=a", []string{"sh", pals, "palsd", "hidden"}, "pals 1/2 0"},
		"PALS with no id":         {pals, []string{"palsd", "hidden"}, "pals 1/2 " + ErrNoID.Error()},
		"an unnamed torchrun":     {srun + "LOCAL_RANK=1 LOCAL_WORLD_SIZE=2 TORCHELASTIC_RUN_ID=a", []string{"python", srun}, "torchrun 1/2 8"},
		"Horovod's middlemen":     {"HOROVOD_LOCAL_RANK=1 HOROVOD_LOCAL_SIZE=2 HOROVOD_GLOO_RENDEZVOUS_PORT=9", []string{"python", ""}, "horovod 1/2 0"},
		"a persistent DVM":        {"OMPI_COMM_WORLD_LOCAL_RANK=0 OMPI_COMM_WORLD_LOCAL_SIZE=2 PMIX_NAMESPACE=a", []string{"prte", ""}, "openmpi 0/2 0"},
		"an orphan":               {hydra, []string{"systemd", ""}, "hydra 1/4 " + ErrUnseen.Error()},
		"a lone rank's child":     {ompi, []string{"sh", ompi, "mpirun", ""}, "openmpi 0/1 0"},
	} {
		snap := &snapshot.Snapshot{Self: process(9, "app", c.variables)}
		for pair := range slices.Chunk(c.ancestors, 2) {
			if WantsAncestor(snap.Self, snap.Ancestors) {
				snap.Ancestors = append(snap.Ancestors, process(8-len(snap.Ancestors), pair[0], pair[1]))
			}
		}
		j, err := Identify(snap, NoOverride)
		launch, unknown := j.Launch()
		holder := fmt.Sprint(launch.Process.PID)
		if unknown != nil {
			holder = unknown.Error()
		}
		if got := fmt.Sprintf("%s %d/%d %s", j.Launcher, j.Rank, j.Size, holder); err != nil || got != c.want {
			t.Errorf("%s: got %s, %v; want %s", name, got, err, c.want)
		}
	}
}

func TestFluxTaskMaps(t *testing.T) {
	for taskMap, want := range map[string][]int{
		"[[0,1,2,1],[1,1,1,1]]":            {2, 2, 1, 0},
		"[[0,2,1,2],[0,1,1,1]]":            {3, 2, 3, 2, 3, 0},
		`{"version":1,"map":[[0,2,3,1]]}`:  {3, 3, 3, 3, 3, 3, 0},
		"[]":                               {0},
		"flux-job: no such job":            {0},
		"[[0,4000000000,4000000000,1000]]": {0},
	} {
		for task, size := range want {
			if got := tasksBeside(taskMap, task); got != size {
				t.Errorf("%s: task %d has %d beside it, want %d", taskMap, task, got, size)
			}
		}
	}
}

func TestTheLeastGrantHolds(t *testing.T) {
	for _, c := range []struct {
		variables string
		quota     float64
		want      int
	}{
		{"", 0, 0}, {"", 4.5, 4}, {"", 0.2, 1}, {"NSLOTS=3", 0, 0}, {"JOB_ID=7 NSLOTS=3", 8, 3},
		{"JOB_ID=7 NSLOTS=12 PE_HOSTFILE=f", 0, 5}, {"LSB_DJOB_NUMPROC=6", 0, 6},
		{"LSB_DJOB_NUMPROC=6 LSB_BIND_CPU_LIST=0-23", 0, 0},
		{step + "SLURM_STEP_TASKS_PER_NODE=2 SLURM_CPUS_ON_NODE=2 SLURM_JOB_CPUS_PER_NODE=8", 0, 2},
		{"SLURM_CPUS_ON_NODE=1 SLURM_JOB_CPUS_PER_NODE=8(x2),4", 0, 8},
	} {
		snap := &snapshot.Snapshot{Self: process(7, "app", c.variables), Quota: c.quota, Host: "n2"}
		if snap.Self.Env.Has("PE_HOSTFILE") {
			snap.HostFile = "n1.site 7 all.q@n1 UNDEFINED\nn2.site 5 all.q@n2 UNDEFINED\n"
		}
		if j, _ := Identify(snap, NoOverride); j.Grant().Threads != c.want {
			t.Errorf("%+v: got %+v", c, j.Grant())
		}
	}
	j := Outside(&snapshot.Snapshot{Self: snapshot.Process{Env: snapshot.Env{"LSB_MCPU_HOSTS": "n1 4 n2 2 ", "LSB_DJOB_NUMPROC": "6"}}, Host: "n2.site"})
	if j.Grant().Threads != 2 {
		t.Errorf("LSF: got %+v", j.Grant())
	}
}

var bindings = map[string]string{
	"SLURM_CPU_BIND_TYPE=mask_cpu: SLURM_CPU_BIND_LIST=0x3,0xC,0xF0": "[0-1 2-3]",
	"SLURM_CPU_BIND_TYPE=mask_cpu: SLURM_CPU_BIND_LIST=0x1*9":        "[0 0]",
	"SLURM_CPU_BIND_TYPE=map_cpu: SLURM_CPU_BIND_LIST=49,57":         "[49 57]",
	"SLURM_CPU_BIND_TYPE=none SLURM_CPU_BIND_LIST=0x1":               "[]",
	"SLURM_CPU_BIND_TYPE=mask_cpu: SLURM_CPU_BIND_LIST=0xZ":          "SLURM_CPU_BIND_LIST",
}

func TestSlurmMasks(t *testing.T) {
	for variables, want := range bindings {
		masks, _, err := slurmMasks(snapshot.NewEnv(strings.Fields(variables)), 2)
		if got := fmt.Sprint(masks, err); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", variables, got, want)
		}
	}
}

func FuzzVariables(f *testing.F) {
	for _, cases := range []map[string]string{identities, bindings} {
		for variables := range cases {
			f.Add(variables)
		}
	}
	f.Add("CTEST_RESOURCE_GROUP_COUNT=1 CTEST_RESOURCE_GROUP_0=gpus CTEST_RESOURCE_GROUP_0_GPUS=id:0,slots:1;id:1,slots:2")
	f.Fuzz(func(t *testing.T, variables string) {
		j, err := identify(variables)
		if err == nil && (j.Rank < 0 || j.Rank >= j.Size || j.Size > bind.RankCeiling.Max) {
			t.Errorf("rank %d of %d", j.Rank, j.Size)
		}
		if masks, _, _ := slurmMasks(j.Env, 4); len(masks) > 4 || len(masks) > 0 && len(bind.UnionOf(masks...)) == 0 {
			t.Errorf("masks %v", masks)
		}
		groups, _ := CTestGroups(j.Env)
		for _, group := range groups {
			if again, err := parseGroup("", group.Renumbered(func(id int) int { return id })); err != nil || fmt.Sprint(again.IDs) != fmt.Sprint(group.IDs) {
				t.Errorf("%+v came back as %+v, %v", group, again, err)
			}
		}
	})
}

func TestSlotsInAHostFile(t *testing.T) {
	for _, c := range []struct {
		variables, file string
		want            int
	}{
		{"PBS_NUM_PPN=1 PBS_NP=4", "n1\r\nn2.site\nn2\n\nn2\n", 3}, {"PBS_NUM_PPN=4 PBS_NP=8 PBS_NUM_NODES=2", "", 4},
		{"PBS_NUM_PPN=1 PBS_NP=6 PBS_NUM_NODES=2", "", 6}, {"PBS_JOBID=1", "n2\n", 0},
		{"LSB_DJOB_NUMPROC=2 LSB_AFFINITY_HOSTFILE=f", "n2 0,1,2,3\nn2 4,5,6,7\n", 0}, {"LSB_DJOB_NUMPROC=2 LSB_AFFINITY_HOSTFILE=f", "n2\nn2\n", 2},
	} {
		j := Outside(&snapshot.Snapshot{Self: process(9, "app", c.variables), Host: "n2", HostFile: c.file})
		if got := j.Grant().Threads; got != c.want {
			t.Errorf("%s: got %d, want %d", c.variables, got, c.want)
		}
	}
}
