package job

import (
	"fmt"
	"strings"
	"testing"

	"rankbind/bind"
	"rankbind/detect/proc"
)

// identify sees a process with the given variables and no visible ancestors.
func identify(variables string) (*Job, error) {
	return Identify(proc.Process{ID: proc.ID{PID: 7}}, proc.NewEnv(strings.Fields(variables)), NoOverride)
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

var bindings = map[string]string{
	"SLURM_CPU_BIND_TYPE=mask_cpu: SLURM_CPU_BIND_LIST=0x3,0xC,0xF0": "[0-1 2-3]",
	"SLURM_CPU_BIND_TYPE=mask_cpu: SLURM_CPU_BIND_LIST=0x1*9":        "[0 0]",
	"SLURM_CPU_BIND_TYPE=map_cpu: SLURM_CPU_BIND_LIST=49,57":         "[49 57]",
	"SLURM_CPU_BIND_TYPE=none SLURM_CPU_BIND_LIST=0x1":               "[]",
	"SLURM_CPU_BIND_TYPE=mask_cpu: SLURM_CPU_BIND_LIST=0xZ":          "SLURM_CPU_BIND_LIST",
}

func TestSlurmMasks(t *testing.T) {
	for variables, want := range bindings {
		masks, _, err := slurmMasks(proc.NewEnv(strings.Fields(variables)), 2)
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
		if err == nil && (j.Rank < 0 || j.Rank >= j.Size || j.Size > bind.RankLimit.Max) {
			t.Errorf("rank %d of %d", j.Rank, j.Size)
		}
		if masks, _, _ := slurmMasks(j.Env, 4); len(masks) > 4 || len(masks) > 0 && len(union(masks)) == 0 {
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
