package limits_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"rankbind/bind"
	"rankbind/bind/job"
	"rankbind/bind/limits"
	"rankbind/bind/program"
	"rankbind/bind/snapshot"
)

// A scene is a launch on a node of 2 sockets, 4 NUMA nodes and 16 cores, where GPU g is on NUMA node 3-g.
// In the variables, {r} is the rank and {a|b} is a for rank 0 and b for rank 1; so too in masks and open.
type scene struct {
	ranks       int
	launcher    string // its process's name
	launcherEnv string // "hidden" if it cannot be read
	args        string // its command line
	pool        string // its mask; by default the node
	cpuset      string
	env         string
	masks       string // each rank's; by default the launcher's
	open        string // the GPUs that each rank's cgroup allows; by default all
	vendor      bind.Vendor
	program     string
	options     func(*limits.Options)

	absent bind.Set // ranks that do not come to the meeting
	alone  bool     // there is nowhere to meet

	want  string // each rank's CPUs and GPUs, by the node's numbers; "-" for one that is absent
	warns string
}

var choice = regexp.MustCompile(`\{[^{}]*\}`)

func forRank(text string, rank int) string {
	return choice.ReplaceAllStringFunc(text, func(match string) string {
		if choices := strings.Split(match[1:len(match)-1], "|"); match != "{r}" {
			return choices[rank%len(choices)]
		}
		return fmt.Sprint(rank)
	})
}

func cpus(list string) bind.Set {
	set, _ := bind.CPUCeiling.Set(list)
	return set
}

func (c scene) setUp(t *testing.T, rank int) *limits.Setup {
	node := &bind.Node{}
	for cpu := range 16 {
		node.Cores = append(node.Cores, bind.Core{CPUs: bind.Set{cpu}, Socket: cpu / 8, NUMA: cpu / 4, L3: cpu / 4})
	}
	for g := range 4 {
		device := bind.Device{Vendor: cmp.Or(c.vendor, bind.NVIDIA), UUID: fmt.Sprint("GPU-a", g), Place: bind.Place{PCI: fmt.Sprintf("0000:0%d:00.0", g), NUMA: bind.Set{3 - g}}}
		if c.open != "" && !cpus(forRank(c.open, rank)).Has(g) {
			device.Unusable = "it " + bind.Denied
		}
		node.NUMA, node.GPUs = append(node.NUMA, bind.NUMANode{ID: g}), append(node.GPUs, device)
	}
	if err := node.Finish(); err != nil {
		t.Fatal(err)
	}
	pool := cmp.Or(c.pool, c.cpuset, "0-15")
	starter := snapshot.Process{Stat: snapshot.Stat{ID: snapshot.ID{PID: 5, Start: 1}, Name: c.launcher}, Mask: cpus(pool), Args: strings.Fields(c.args)}
	if c.launcherEnv != "hidden" {
		starter.Env = snapshot.NewEnv(strings.Fields(c.launcherEnv))
	}
	snap := &snapshot.Snapshot{Cpuset: cpus(cmp.Or(c.cpuset, "0-15")), Ancestors: []snapshot.Process{starter},
		Self: snapshot.Process{Stat: snapshot.Stat{ID: snapshot.ID{PID: 10 + rank, Start: 2}, Parent: 5},
			Env: snapshot.NewEnv(strings.Fields(forRank(strings.ReplaceAll(c.env, "{n}", fmt.Sprint(c.ranks)), rank))), Mask: cpus(forRank(cmp.Or(c.masks, pool), rank))}}
	j, err := job.Identify(snap, job.NoOverride)
	if err != nil {
		t.Fatal(err)
	}
	options := limits.Defaults()
	if c.options != nil {
		c.options(&options)
	}
	setup, err := limits.New(limits.Facts{Options: &options, Node: node, Job: j, Program: program.Recognise(strings.Fields(c.program), j.LocalRanks(), func(string, bool, bool) program.File { return program.File{} })})
	if err != nil {
		t.Fatal(err)
	}
	return setup
}

// outcomes has every rank plan, as any may be the last to come.
func (c scene) outcomes(t *testing.T) (shapes []string, warnings string) {
	peers := make([]limits.Peer, c.ranks)
	for rank := range peers {
		if !c.absent.Has(rank) {
			peers[rank].Post = c.setUp(t, rank).Post
		}
	}
	for rank := range peers {
		if c.absent.Has(rank) {
			shapes = append(shapes, "-")
			continue
		}
		setup := c.setUp(t, rank)
		out, err := setup.Alone()
		if !c.alone {
			var plan *limits.Plan
			if plan, err = setup.Plan(peers); err == nil {
				out = plan.Outcome(rank)
			}
		}
		if err != nil {
			t.Fatal(err)
		}
		var gpus []string
		for _, gpu := range out.Row.GPUs {
			if gpus = append(gpus, gpu.PCI[6:7]); setup.GPUs.List.GPUs[bind.Position(setup.GPUs.List.GPUs, gpu.Key())].Token != gpu.Token {
				t.Errorf("rank %d would be told of GPU %s as %s", rank, gpu.PCI, gpu.Token)
			}
		}
		shapes, warnings = append(shapes, strings.TrimSuffix(out.Row.CPUs.String()+"/"+strings.Join(gpus, ","), "/")), strings.Join(out.Warnings, "\n")
	}
	return shapes, warnings
}

const (
	ompi  = "OMPI_COMM_WORLD_LOCAL_RANK={r} OMPI_COMM_WORLD_LOCAL_SIZE={n} "
	hydra = "MPI_LOCALRANKID={r} MPI_LOCALNRANKS={n} "
	srun  = "SLURM_JOB_ID=1 SLURM_STEP_ID=0 SLURM_LOCALID={r} SLURM_STEP_TASKS_PER_NODE={n} SLURM_CPU_BIND_TYPE=mask_cpu: "
	flux  = "FLUX_JOB_ID=f FLUX_TASK_LOCAL_ID={r} FLUX_JOB_SIZE={n} FLUX_JOB_NNODES=1 "
	pals  = "PALS_APID=a PALS_LOCAL_RANKID={r} PALS_LOCAL_SIZE={n} "
	jsrun = "LSB_JOBID=1 JSM_NAMESPACE_LOCAL_RANK={r} JSM_NAMESPACE_LOCAL_SIZE={n} "
	torch = "TORCHELASTIC_RUN_ID=a LOCAL_WORLD_SIZE={n} RANK={r} "

	// Slurm's -c4 goes round the sockets.
	wholeStep  = srun + "SLURM_GPUS_ON_NODE=4 SLURM_CPUS_ON_NODE=16 "
	roundMasks = "{0-3|8-11|4-7|12-15}"
	roundStep  = wholeStep + "SLURM_CPU_BIND_LIST=0x000F,0x0F00,0x00F0,0xF000 "
	perTask    = "SLURM_JOB_ID=1 SLURM_TRES_PER_TASK=cpu=4,gres/gpu=1 "
	proxyStep  = "SLURM_JOB_ID=1 SLURM_STEP_ID=0 SLURM_LOCALID=0 SLURM_STEP_TASKS_PER_NODE=1 "

	byCores = "0-3/3 4-7/2 8-11/1 12-15/0"
	byGPUs  = "12-15/0 8-11/1 4-7/2 0-3/3"
	closest = "0-3/3 8-11/1 4-7/2 12-15/0"
)

func soft(o *limits.Options) {
	o.Soft, o.Cores, o.Visibility = true, bind.MaxCores, limits.Keep
}

var scenes = map[string]scene{
	"oneCCL's workers keep their cores": {ranks: 4, launcher: "mpirun", env: ompi + "CCL_WORKER_AFFINITY=3,7,11,15", want: "0-2/3 4-6/2 8-10/1 12-14/0"},
	"unless the ranks need them":        {ranks: 2, launcher: "mpirun", pool: "2-3", env: ompi + "CUDA_VISIBLE_DEVICES=-1 CCL_WORKER_AFFINITY=3", want: "2 3"},
	"or oneCCL is to choose":            {ranks: 4, launcher: "mpirun", env: ompi + "CCL_WORKER_AFFINITY=auto", want: byCores},

	"soft moves every rank nearer":  {ranks: 4, launcher: "mpirun", env: ompi, masks: "{r}", options: soft, want: byGPUs},
	"soft moves no rank farther":    {ranks: 2, launcher: "mpirun", env: ompi, masks: "{12|8}", options: soft, want: "12/0 8/1"},
	"soft takes no rank's cores":    {ranks: 4, launcher: "mpirun", env: ompi, masks: "{0-5|6-7|12-15|8-11}", options: soft, want: "0-5/0 6-7/1 12-15/2 8-11/3"},
	"soft leaves no core idle":      {ranks: 3, launcher: "mpirun", env: ompi + "CUDA_VISIBLE_DEVICES=-1", options: func(o *limits.Options) { soft(o); o.Cores = 5 }, want: "0-15 0-15 0-15"},
	"soft waits for every rank":     {ranks: 4, launcher: "mpirun", env: ompi, masks: "{r}", options: soft, absent: bind.Set{3}, want: "0/0 1/1 2/2 -"},
	"soft keeps to granted slots":   {ranks: 4, launcher: "mpirun", env: ompi + "JOB_ID=1 NSLOTS=4", masks: "{r}", options: soft, want: "0/0 1/1 2/2 3/3"},
	"soft leaves launchers as well": {ranks: 4, launcher: "mpirun", env: ompi, masks: "{r}", options: soft, program: "torchrun x.py", want: "0/0 1/1 2/2 3/3"},

	"Open MPI's default binding is no limit": {ranks: 4, launcher: "mpirun", env: ompi + "OMPI_MCA_orte_bound_at_launch=1 OMPI_MCA_mpi_oversubscribe=0", masks: "{0-7|8-15}", want: byCores},
	"Open MPI stays in its own mask":         {ranks: 2, launcher: "mpirun", pool: "8-15", env: ompi + "CUDA_VISIBLE_DEVICES=0,1", launcherEnv: "CUDA_VISIBLE_DEVICES=0,1", masks: "{0|1}", want: "8-11/1 12-15/0"},
	"taskset under an unbound Open MPI 4":    {ranks: 2, launcher: "mpirun", env: ompi + "OMPI_MCA_mpi_oversubscribe=0", masks: "{12-13|4}", want: "12-13/0 4/2"},
	"taskset under an unbound Open MPI 5":    {ranks: 1, launcher: "prterun", args: "prterun --bind-to none rankbind", env: ompi, masks: "4-5", want: "4-5/0,1,2,3"},
	"Open MPI's --cpu-set is a pool":         {ranks: 2, launcher: "mpirun", env: ompi + "OMPI_MCA_hwloc_base_cpu_set=0-7", masks: "0-7", want: "0-3/1,3 4-7/0,2"},
	"a list that mpirun gives to all":        {ranks: 2, launcher: "mpirun", args: "mpirun -x CUDA_VISIBLE_DEVICES=0,2", env: ompi + "CUDA_VISIBLE_DEVICES=0,2", want: "4-7/2 12-15/0"},
	"a site script's lists":                  {ranks: 4, launcher: "mpirun", env: ompi + "CUDA_VISIBLE_DEVICES={r}", want: byGPUs},
	"a list of none for one rank":            {ranks: 2, launcher: "mpirun", env: ompi + "CUDA_VISIBLE_DEVICES={-1|3}", want: "4-15 0-3/3"},
	"lists that leave a GPU idle":            {ranks: 2, launcher: "mpirun", env: ompi + "CUDA_VISIBLE_DEVICES=3", want: "0-1/3 2-3/3", warns: "ranks 0-1 share a GPU and leave 3 GPUs"},
	"however that is spelt":                  {ranks: 2, launcher: "prterun", args: "prterun --bindto=NONE sh rankbind", env: ompi, masks: "{4-5|13}", want: "4-5/2 13/0"},
	"or in its own environment":              {ranks: 2, launcher: "prted", launcherEnv: "PRTE_MCA_hwloc_default_binding_policy=none", env: ompi, masks: "{4-5|13}", want: "4-5/2 13/0"},
	"taskset over its binding":               {ranks: 2, launcher: "prterun", args: "prterun -n 2 /bin/taskset -c 4-5 rankbind", env: ompi + "CUDA_VISIBLE_DEVICES=2", launcherEnv: "CUDA_VISIBLE_DEVICES=2", masks: "4-5", want: "4/2 5/2"},
	"numactl for the memory":                 {ranks: 4, launcher: "prterun", args: "prterun numactl --interleave=all rankbind", env: ompi, masks: "{r}", want: byCores},
	"the program's own options":              {ranks: 4, launcher: "prterun", args: "prterun rankbind app --rankfile x taskset", env: ompi, masks: "{r}", want: byCores},
	"Open MPI 5's list of cores":             {ranks: 2, launcher: "prterun", args: "prterun --prtemca hwloc_default_cpu_list 5-7,13-15", env: ompi, masks: "{5|6}", want: "5-7/2,3 13-15/0,1"},
	"if it counts another way":               {ranks: 2, launcher: "prterun", launcherEnv: "PRTE_MCA_hwloc_default_cpu_list=8-9", env: ompi, masks: "{4|12}", want: "4/2 12/0"},
	"mpirun_rsh":                             {ranks: 4, launcher: "mpispawn", env: "MV2_COMM_WORLD_LOCAL_RANK={r} MV2_COMM_WORLD_LOCAL_SIZE={n}", want: byCores},

	"Hydra's -bind-to socket": {ranks: 4, launcher: "hydra_pmi_proxy", env: hydra + "HYDRA_USER_PROVIDED_BINDING=1", masks: "{0-7|8-15}", want: closest},
	"a placement across sockets": {ranks: 4, launcher: "hydra_pmi_proxy", env: hydra, masks: "{r}", want: "0/3 1/2 2/1 3/0",
		warns: "ranks 2-3 on another socket .*-bind-to"},
	"-c that a placement cannot meet": {ranks: 2, launcher: "hydra_pmi_proxy", env: hydra, masks: "{0|8-11}", options: func(o *limits.Options) { o.Cores = 2 },
		want: "0/3 8-9/1", warns: "-c 2 is not met for rank 0"},
	"Intel's default pinning":        {ranks: 4, launcher: "hydra_pmi_proxy", env: hydra + "I_MPI_PIN_INFO=x", masks: roundMasks, want: byCores},
	"Intel's exclusions":             {ranks: 4, launcher: "hydra_pmi_proxy", env: hydra + "I_MPI_PIN_INFO=x I_MPI_PIN_PROCESSOR_EXCLUDE_LIST=0,4,8,12", masks: "{1-3|5-7|9-11|13-15}", want: "1-3/3 5-7/2 9-11/1 13-15/0"},
	"Intel's masks":                  {ranks: 2, launcher: "hydra_pmi_proxy", env: hydra + "I_MPI_PIN_INFO=x I_MPI_PIN_DOMAIN=[0xf000,0x3]", masks: "{12-15|0-1}", want: "12-15/0 0-1/3"},
	"a mask after Intel's":           {ranks: 2, launcher: "hydra_pmi_proxy", env: hydra + "I_MPI_PIN_MAPPING=x I_MPI_PIN_INFO={0,1|2,3}", masks: "{12-15|0-1}", want: "12-15/0 0-1/3"},
	"the first node's list, copied":  {ranks: 2, launcher: "hydra_pmi_proxy", launcherEnv: proxyStep + "CUDA_VISIBLE_DEVICES=0,1", env: hydra + "CUDA_VISIBLE_DEVICES=2,3", want: "8-11/1 12-15/0"},
	"a user's -1 under Slurm":        {ranks: 2, launcher: "hydra_pmi_proxy", launcherEnv: proxyStep + "CUDA_VISIBLE_DEVICES=0,1", env: hydra + "CUDA_VISIBLE_DEVICES=-1", want: "0-7 8-15"},
	"a user's empty list":            {ranks: 2, launcher: "hydra_pmi_proxy", launcherEnv: proxyStep + "CUDA_VISIBLE_DEVICES=0,1", env: hydra + "CUDA_VISIBLE_DEVICES=", want: "0-7 8-15"},
	"a user's UUIDs":                 {ranks: 1, launcher: "hydra_pmi_proxy", launcherEnv: proxyStep + "CUDA_VISIBLE_DEVICES=0,1", env: hydra + "CUDA_VISIBLE_DEVICES=GPU-a1", want: "8-11/1"},
	"the first node's UUIDs, copied": {ranks: 1, launcher: "hydra_pmi_proxy", launcherEnv: proxyStep + "CUDA_VISIBLE_DEVICES=GPU-a1", env: hydra + "CUDA_VISIBLE_DEVICES=GPU-b0", want: "8-11/1"},

	"Slurm 26's daemons, in a cgroup": {ranks: 2, launcher: "hydra_pmi_proxy", launcherEnv: proxyStep + perTask, env: hydra + perTask, open: "0-1", pool: "8-15", want: "8-11/1 12-15/0"},
	"in a batch job on one node":      {ranks: 2, launcher: "hydra_pmi_proxy", launcherEnv: proxyStep + perTask + "SLURM_JOB_NUM_NODES=1 SLURM_JOB_GPUS=2,3", env: hydra + perTask, want: "0-3/3 4-7/2"},
	"with a task for every GPU":       {ranks: 4, launcher: "hydra_pmi_proxy", launcherEnv: proxyStep + perTask, env: hydra + perTask + "SLURM_TASKS_PER_NODE=4(x2)", want: byCores},
	"with nothing to go by": {ranks: 2, launcher: "hydra_pmi_proxy", launcherEnv: proxyStep + perTask, env: hydra + perTask + "SLURM_TASKS_PER_NODE=4,2",
		options: func(o *limits.Options) { o.GPUsPerRank = 1 }, want: "0-7 8-15", warns: "--gres=gpu:N"},
	"with the batch host's list": {ranks: 2, launcher: "hydra_pmi_proxy", launcherEnv: proxyStep + perTask + "SLURM_NODEID=1",
		env: hydra + perTask + "SLURM_JOB_NUM_NODES=2 SLURM_JOB_GPUS=0,1 CUDA_VISIBLE_DEVICES=0,1", want: "0-7 8-15", warns: "--gres=gpu:N"},

	"Slurm's pool is all its tasks' masks": {ranks: 4, launcher: "slurmstepd", env: srun + "SLURM_CPU_BIND_LIST=0x000F,0x0F00,0x00F0,0xF000", masks: roundMasks, want: byCores},
	"--gpus-per-task":                      {ranks: 4, launcher: "slurmstepd", env: roundStep + "CUDA_VISIBLE_DEVICES={r}", masks: roundMasks, want: byGPUs},
	"the same in cgroups":                  {ranks: 4, launcher: "slurmstepd", env: roundStep + "CUDA_VISIBLE_DEVICES=0", open: "{r}", masks: roundMasks, want: byGPUs},
	"--gpu-bind=closest":                   {ranks: 4, launcher: "slurmstepd", env: roundStep + "CUDA_VISIBLE_DEVICES=0,1", open: "{2-3|0-1}", masks: roundMasks, want: closest},
	"--cpu-bind=cores reaches the step":    {ranks: 4, launcher: "slurmstepd", env: wholeStep + "SLURM_CPU_BIND_LIST=0x1,0x100,0x2,0x200", masks: "{0|8|1|9}", want: byCores},
	"less what is excluded": {ranks: 4, launcher: "slurmstepd", env: wholeStep + "SLURM_CPU_BIND_LIST=0x2,0x200,0x4,0x400", masks: "{1|9|2|10}",
		options: func(o *limits.Options) { o.Exclude = cpus("0-15:4") }, want: "1-3/3 5-7/2 9-11/1 13-15/0"},
	"but not past it": {ranks: 4, launcher: "slurmstepd", env: srun + "SLURM_CPUS_ON_NODE=8 SLURM_CPU_BIND_LIST=0x3,0x300,0xC,0xC00", masks: "{0-1|8-9|2-3|10-11}",
		want: "0-1/3 2-3/2 8-9/1 10-11/0"},
	"a user's map_ldom": {ranks: 2, launcher: "slurmstepd", env: "SLURM_CPU_BIND_TYPE=map_ldom: SLURM_CPU_BIND_LIST=3,0 " + wholeStep, masks: "{12-15|0-3}", want: "12-15/0 0-3/3"},
	"a user's mask_cpu": {ranks: 2, launcher: "slurmstepd", env: wholeStep + "SLURM_CPU_BIND_LIST=f000,3", masks: "{12-15|0-1}", want: "12-15/0 0-1/3"},
	"cores on one socket, GPUs on the other": {ranks: 2, launcher: "slurmstepd", env: srun + "SLURM_CPU_BIND_LIST=0x3,0xC SLURM_GPUS_ON_NODE=2 CUDA_VISIBLE_DEVICES=0,1", masks: "{0-1|2-3}",
		want: "0-1/1 2-3/0", warns: "another socket .*enforce-binding"},
	"a large rank that has its GPU's cores": {ranks: 1, launcher: "slurmstepd", env: srun + "SLURM_CPU_BIND_LIST=0xFFFF SLURM_CPUS_PER_TASK=16 SLURM_GPUS_ON_NODE=1 CUDA_VISIBLE_DEVICES=0", want: "0-15/0"},
	"a part of the node with no GPUs":       {ranks: 1, launcher: "slurmstepd", env: srun + "SLURM_CPU_BIND_LIST=0x3 SLURM_JOB_CPUS_PER_NODE=2", masks: "0-1", want: "0-1", warns: "was given no GPUs"},

	"Flux's per-task is no placement": {ranks: 4, launcher: "flux-shell", env: flux + "CUDA_VISIBLE_DEVICES={r}", masks: "{0-3|4-7|8-11|12-15}", want: byGPUs},
	"Flux's map is":                   {ranks: 2, launcher: "flux-shell", env: flux + "CUDA_VISIBLE_DEVICES=0,1,2,3", masks: "{13|1}", want: "13/0 1/3"},
	"Flux on AMD":                     {ranks: 2, launcher: "flux-shell", vendor: bind.AMD, env: flux + "CUDA_VISIBLE_DEVICES={0,1|2,3}", want: "8-15/0,1 0-7/2,3"},

	"PALS without binding":       {ranks: 4, launcher: "palsd", launcherEnv: "hidden", pool: "0", masks: "0-15", env: pals, want: byCores},
	"PALS with a depth":          {ranks: 4, launcher: "palsd", launcherEnv: "hidden", env: pals, masks: roundMasks, want: closest},
	"PALS's default, a core":     {ranks: 2, launcher: "palsd", launcherEnv: "hidden", env: pals, masks: "{r}", want: "0/3 1/2", warns: "--cpus all"},
	"jsrun with the whole node":  {ranks: 4, launcher: "jsmd", env: jsrun, masks: "{r}", want: byCores},
	"jsrun's resource sets":      {ranks: 4, launcher: "jsmd", env: jsrun, masks: "{0|1|8|9}", open: "{2-3|2-3|0-1|0-1}", want: "0/3 1/2 8/1 9/0"},
	"torchrun keeps the list":    {ranks: 4, launcher: "pt_elastic", env: torch + "LOCAL_RANK={r}", want: byGPUs},
	"numactl before a worker":    {ranks: 2, launcher: "python", env: torch + "LOCAL_RANK={r}", masks: "{14-15|9}", want: "14-15/0 9/1"},
	"virtual local ranks":        {ranks: 4, launcher: "pt_elastic", env: torch + "LOCAL_RANK=0 CUDA_VISIBLE_DEVICES={r}", want: byGPUs},
	"the same on AMD":            {ranks: 2, launcher: "pt_elastic", vendor: bind.AMD, launcherEnv: "ROCR_VISIBLE_DEVICES=2,3 CUDA_VISIBLE_DEVICES=2,3", env: torch + "LOCAL_RANK=0 ROCR_VISIBLE_DEVICES=2,3 CUDA_VISIBLE_DEVICES={2|3}", want: "4-7/2 0-3/3"},
	"and with HIP's own list":    {ranks: 2, launcher: "pt_elastic", vendor: bind.AMD, launcherEnv: "HIP_VISIBLE_DEVICES=2,3", env: torch + "LOCAL_RANK=0 HIP_VISIBLE_DEVICES=2,3 CUDA_VISIBLE_DEVICES={r}", want: "4-7/2 0-3/3"},
	"torchrun's one thread":      {ranks: 1, launcher: "pt_elastic", env: torch + "LOCAL_RANK=0 OMP_NUM_THREADS=1", want: "0-15/0,1,2,3"},
	"DeepSpeed":                  {ranks: 2, launcher: "python", env: "LOCAL_RANK={r} LOCAL_SIZE={n} MASTER_PORT=1 CUDA_VISIBLE_DEVICES=2,3", want: "4-7/2 0-3/3"},
	"Horovod":                    {ranks: 2, launcher: "python", env: "HOROVOD_LOCAL_RANK={r} HOROVOD_LOCAL_SIZE={n}", want: "12-15/0 8-11/1"},
	"Python with LOCAL_RANK":     {ranks: 4, launcher: "mpirun", env: ompi + "LOCAL_RANK={r}", program: "python3 t.py", want: byGPUs},
	"a launcher keeps the pool":  {ranks: 1, launcher: "sh", env: "CUDA_VISIBLE_DEVICES=0", program: "torchrun t.py", want: "0-15/0"},
	"unless it was given a size": {ranks: 1, launcher: "sh", program: "torchrun t.py", options: func(o *limits.Options) { o.GPUsPerRank = 2 }, want: "8-15/0,1"},

	"an absent rank's share stays free":                 {ranks: 4, launcher: "mpirun", env: ompi + "CUDA_VISIBLE_DEVICES={r}", absent: bind.Set{1, 2}, want: "12-15/0 - - 0-3/3"},
	"and no placed rank takes more than an equal share": {ranks: 4, launcher: "hydra_pmi_proxy", env: hydra, masks: "{0-7|8-15}", absent: bind.Set{3}, want: "0-3/3 12-15/0 4-7/2 -"},
	"alone with a GPU of its own":                       {ranks: 4, launcher: "slurmstepd", env: roundStep + "CUDA_VISIBLE_DEVICES=0", open: "{r}", masks: roundMasks, alone: true, want: byGPUs},
	"alone with a list that is shared": {ranks: 4, launcher: "slurmstepd", env: roundStep + "CUDA_VISIBLE_DEVICES={2,3|0,1}", masks: roundMasks, alone: true,
		want: "0-3/2,3 8-11/0,1 4-7/2,3 12-15/0,1"},
	"alone and placed": {ranks: 4, launcher: "hydra_pmi_proxy", env: hydra, masks: "{r}", alone: true, want: "0/3 1/2 2/1 3/0"},
}

func TestLaunchers(t *testing.T) {
	for name, c := range scenes {
		t.Run(name, func(t *testing.T) {
			shapes, warnings := c.outcomes(t)
			if got := strings.Join(shapes, " "); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
			if !regexp.MustCompile("^[^\n]*"+c.warns+"[^\n]*$").MatchString(warnings) || c.warns == "" && warnings != "" {
				t.Errorf("the warnings are %q", warnings)
			}
		})
	}
}

func TestATrainingLaunchersThreadCountIsNotTheUsers(t *testing.T) {
	c := scenes["torchrun's one thread"]
	if got := c.setUp(t, 0).Job.UserThreads(); got != "" {
		t.Errorf("torchrun's default counts as %q", got)
	}
	if c.launcherEnv = "OMP_NUM_THREADS=1"; c.setUp(t, 0).Job.UserThreads() != "1" {
		t.Error("the user's own count does not")
	}
}

func TestALatecomerKeepsOffThoseThatRun(t *testing.T) {
	c := scenes["a site script's lists"]
	c.env = ompi + "CUDA_VISIBLE_DEVICES={0|0|2|3}"
	early, late := c.setUp(t, 0), c.setUp(t, 1)
	first, err := early.Plan(early.Unmet())
	if err != nil {
		t.Fatal(err)
	}
	plan, err := late.Plan([]limits.Peer{{Post: early.Post, Busy: bind.ClaimOf(first.Ranks[0])}, {Post: late.Post}, {}, {}})
	if err != nil {
		t.Fatal(err)
	}
	if row := plan.Ranks[1]; first.Ranks[0].CPUs.String() != "12-15" || !row.CPUs.Within(cpus("8-11")) || bind.Labels(row.GPUs) != "0" {
		t.Errorf("got %+v", plan.Ranks)
	}
}

func TestARankByItselfKeepsItsOwnMaps(t *testing.T) {
	c := scene{ranks: 2, launcher: "mpirun", env: ompi, options: func(o *limits.Options) {
		o.GPUMap, o.CPUMap = []bind.Set{{0}, {2}}, []bind.Set{{12}, {5}}
	}}
	solo := c.setUp(t, 1).Solo()
	plan, err := solo.Plan(solo.Unmet())
	if err != nil || plan.Ranks[0].CPUs.String() != "5" || bind.Labels(plan.Ranks[0].GPUs) != "2" {
		t.Errorf("got %+v, %v", plan, err)
	}
}

func TestOnlyThisNodeHasACpuset(t *testing.T) {
	c := scene{ranks: 1, launcher: "sh", cpuset: "4-7"}
	setup := c.setUp(t, 0)
	if got := setup.Cpuset().String(); got != "4-7" {
		t.Errorf("here it is %s", got)
	}
	if setup.Options.Topology, setup.Purpose = "elsewhere", limits.Survey; setup.Cpuset().String() != "0-15" {
		t.Errorf("elsewhere it is %s", setup.Cpuset())
	}
}

func TestPlacedRanksThatMeetNobodyTakeDifferentPartsOfTheirSocket(t *testing.T) {
	for masks, want := range map[string]string{"{0-7|8-15}": "0-3 8-11 4-7 12-15", "{0-7|0-7|8-15|8-15}": "0-3 4-7 8-11 12-15"} {
		var got []string
		for rank := range 4 {
			setup := scene{ranks: 4, launcher: "hydra_pmi_proxy", env: hydra, masks: masks}.setUp(t, rank)
			plan, err := setup.Plan(setup.Unmet())
			if err != nil {
				t.Fatal(err)
			}
			got = append(got, plan.Ranks[rank].CPUs.String())
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %v", masks, got)
		}
	}
}

func TestTheLowestRankThatGaveAnOrderWins(t *testing.T) {
	ordered := func(order bind.Order) *limits.Setup {
		return scene{ranks: 4, launcher: "mpirun", env: ompi, options: func(o *limits.Options) { o.Order = order }}.setUp(t, 0)
	}
	setups := []*limits.Setup{ordered(""), ordered(bind.ByGPUs), ordered(bind.ByCores)}
	for _, planner := range setups {
		plan, err := planner.Plan([]limits.Peer{{Post: setups[0].Post}, {Post: setups[1].Post}, {Post: setups[2].Post}, {Post: setups[2].Post}})
		if err != nil || plan.Ranks[0].CPUs.String() != "12-15" {
			t.Errorf("got %+v, %v", plan, err)
		}
	}
}

// For several ranks, no words in a command stop the GPUs being dealt, but for the strict signs.
func TestNoWordsStopTheGPUsBeingDealt(t *testing.T) {
	vocabulary := strings.Fields(`time env conda run -n -m -c -- sh bash python3 ./app infer.py flux flux.in ./flux.x torchrun mpirun srun ctest ray
		deepspeed deepspeed.sif lightning lightning.in horovod tensorrt_llm trtllm-serve.log mdrun -nt -ntomp 2 apptainer exec podman
		LOCAL_RANK LOCAL_RANK=0 log.$OMPI_COMM_WORLD_LOCAL_RANK OMPI_COMM_WORLD_LOCAL_RANK # ; all_reduce_perf numactl`)
	random := rand.New(rand.NewPCG(2, 0))
	for range 1000 {
		c := scene{ranks: 4, launcher: "mpirun", env: ompi}
		for range 1 + random.IntN(8) {
			c.program += vocabulary[random.IntN(len(vocabulary))] + " "
		}
		setup := c.setUp(t, 1)
		if plan, err := setup.Plan(setup.Unmet()); err != nil || setup.GPUs.Visibility != limits.Own || bind.Labels(plan.Ranks[1].GPUs) != "2" || plan.Ranks[1].CPUs.String() != "4-7" {
			t.Fatalf("%s: got %s, %+v, %v", c.program, setup.GPUs.Sign, plan, err)
		}
	}
}
