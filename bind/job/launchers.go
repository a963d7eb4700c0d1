package job

import (
	"rankbind/bind"
	"rankbind/bind/snapshot"
)

// A launcher is one family of programs that start ranks. Nothing outside its
// row, and the functions that the row names, knows it by name.
type launcher struct {
	name      string
	rank      []string // the local rank, in whichever is set first
	size      []string // the local size, likewise
	world     []string // the size of the whole job, likewise
	worldRank []string // the rank in it, likewise
	id        []string // together, these tell the launcher's jobs apart
	processes []string // what the process that starts the ranks is called
	command   string   // starts %[1]d ranks in all, or %[2]d on each node
	cures     Cures

	training bool // its workers choose their GPU by local rank, and start data loaders
	proxied  bool // the user's command line is that of the process's parent
	byID     bool // no one process lasts just as long as the job, so only id names it

	// The rest are optional.
	active    func(snapshot.Env) bool                             // its variables are in force; by default, rank is set
	isTask    func(env snapshot.Env, pid int) bool                // it started that very process. Such a launcher is never known by fresh variables.
	disowns   func(*Job) string                                   // why the process is no rank after all
	localRank func(*Job) (number, error)                          // by default, from rank
	localSize func(*Job) (number, error)                          // by default, from size
	cpus      func(*Job, *bind.Node, bool) (CPUs, error)          // by default, from its process's mask
	placed    func(*Job, bind.Set) string                         // how the user placed the ranks, given its process's mask
	excludes  func(*Job, *bind.Node, bind.Set) (bind.Set, string) // what the user has left of that mask, and by which setting
	mayDeal   bool                                                // what placed finds may be its own even dealing instead
	lists     func(*Job) snapshot.Changes                         // what makes the inherited GPU lists mean what it meant
	given     func(*Job, *bind.Node, int) (all int, own bool)     // the job's GPUs here, and whether a list of so many may be this rank's alone
}

// Cures are the advice that lifts each of a launcher's limits.
type Cures struct{ Placed, Lists, Pool string }

// The names for a process that no known launcher started.
const (
	None     = "none"
	Explicit = "explicit"
)

// launchers is in the order that decides when the process tree cannot: those
// that usually run inside others come first.
var launchers = [...]launcher{
	{name: "torchrun", rank: []string{"LOCAL_RANK"}, size: []string{"LOCAL_WORLD_SIZE"}, world: []string{"WORLD_SIZE"},
		worldRank: []string{"RANK"},
		id:        []string{"TORCHELASTIC_RUN_ID", "TORCHELASTIC_RESTART_COUNT"}, processes: []string{"torchrun", "pt_elastic"},
		command: "torchrun --no-python --nproc-per-node %[2]d", cures: Cures{Lists: "drop --virtual-local-rank"},
		training: true, placed: anyMaskPlaces, localRank: torchrunRank, lists: torchrunLists, given: torchrunGPUs},
	{name: "deepspeed", rank: []string{"LOCAL_RANK"}, size: []string{"LOCAL_SIZE"}, world: []string{"WORLD_SIZE"},
		worldRank: []string{"RANK"},
		id:        []string{"MASTER_PORT"}, command: "deepspeed --no_python --no_local_rank --num_gpus %[2]d", training: true, placed: anyMaskPlaces, given: sharedList},
	{name: "horovod", rank: []string{"HOROVOD_LOCAL_RANK"}, size: []string{"HOROVOD_LOCAL_SIZE"}, world: []string{"HOROVOD_SIZE"},
		worldRank: []string{"HOROVOD_RANK"},
		id:        []string{"HOROVOD_GLOO_RENDEZVOUS_PORT"}, command: "horovodrun -np %[1]d", training: true, placed: anyMaskPlaces, byID: true, given: sharedList},
	{name: "openmpi", rank: []string{"OMPI_COMM_WORLD_LOCAL_RANK"}, size: []string{"OMPI_COMM_WORLD_LOCAL_SIZE"}, world: []string{"OMPI_COMM_WORLD_SIZE"},
		worldRank: []string{"OMPI_COMM_WORLD_RANK"},
		id:        []string{"PMIX_NAMESPACE"}, processes: []string{"mpirun", "mpiexec", "mpirun.openmpi", "mpiexec.openmpi", "orterun", "orted", "prterun", "prted", "prte"},
		command: "mpirun -n %[1]d", cures: Cures{Placed: "drop mpirun's --rankfile, --cpu-set or pe-list, or the taskset after it"}, placed: openMPIPlaced, excludes: openMPIExcludes},
	{name: "mvapich", rank: []string{"MV2_COMM_WORLD_LOCAL_RANK", "MVP_COMM_WORLD_LOCAL_RANK"},
		size: []string{"MV2_COMM_WORLD_LOCAL_SIZE", "MVP_COMM_WORLD_LOCAL_SIZE"}, world: []string{"MV2_COMM_WORLD_SIZE", "MVP_COMM_WORLD_SIZE"},
		worldRank: []string{"MV2_COMM_WORLD_RANK", "MVP_COMM_WORLD_RANK"},
		processes: []string{"mpispawn"}, placed: anyMaskPlaces, command: "mpirun_rsh -np %[1]d"},
	{name: "hydra", rank: []string{"MPI_LOCALRANKID"}, size: []string{"MPI_LOCALNRANKS"}, world: []string{"PMI_SIZE"},
		worldRank: []string{"PMI_RANK", "PMI_ID", "PMIX_RANK"},
		processes: []string{"hydra_pmi_proxy", "pmi_proxy"}, command: "mpiexec -n %[1]d", proxied: true, placed: hydraPlaced, excludes: intelExcludes,
		cures: Cures{Placed: "drop mpiexec's -bind-to, or I_MPI_PIN_PROCESSOR_LIST", Lists: "drop -gpus-per-proc, or whatever sets each rank's GPU list"}},
	{name: "jsrun", rank: []string{"JSM_NAMESPACE_LOCAL_RANK"}, size: []string{"JSM_NAMESPACE_LOCAL_SIZE"}, world: []string{"JSM_NAMESPACE_SIZE"},
		worldRank: []string{"JSM_NAMESPACE_RANK"},
		id:        []string{"LSB_JOBID", "PMIX_NAMESPACE"}, processes: []string{"jsmd"}, command: "jsrun -r 1 -c ALL_CPUS -g ALL_GPUS -a %[2]d",
		cures: Cures{Placed: jsrunCure, Lists: jsrunCure}, byID: true, cpus: jsrunCPUs, given: partOfNode},
	{name: "flux", rank: []string{"FLUX_TASK_LOCAL_ID"}, world: []string{"FLUX_JOB_SIZE"},
		worldRank: []string{"FLUX_TASK_RANK"},
		id:        []string{"FLUX_JOB_ID"}, processes: []string{"flux-shell"}, command: "flux run -n %[1]d",
		cures:     Cures{Placed: "drop -o cpu-affinity", Lists: "drop -o gpu-affinity", Pool: "ask Flux for --exclusive nodes"},
		localSize: fluxSize, placed: fluxPlaced, mayDeal: true, given: fluxGPUs},
	{name: "pals", rank: []string{"PALS_LOCAL_RANKID", "PMI_LOCAL_RANK"}, size: []string{"PALS_LOCAL_SIZE", "PMI_LOCAL_SIZE"}, world: []string{"PMI_SIZE"},
		worldRank: []string{"PALS_RANKID", "PMI_RANK"},
		id:        []string{"PALS_APID"}, processes: []string{"palsd"}, command: "mpiexec --cpu-bind none -n %[1]d",
		cures: Cures{Placed: "give mpiexec --cpu-bind none"}, byID: true, cpus: ownMask},
	{name: "fujitsu", rank: []string{"PLE_RANK_ON_NODE", "OMPI_PLE_RANK_ON_NODE"}, worldRank: globalRanks[:], command: "mpiexec -n %[1]d", byID: true, cpus: ownMask},
	{name: "slurm", rank: []string{"SLURM_LOCALID"}, world: []string{"SLURM_STEP_NUM_TASKS"},
		worldRank: []string{"SLURM_PROCID"},
		id:        []string{"SLURM_JOB_ID", "SLURM_STEP_ID"}, processes: []string{"slurmstepd"}, command: "srun -n %[1]d",
		cures:  Cures{Placed: "drop srun's --cpu-bind", Lists: "give srun --gpu-bind=none, with the GPUs asked for by --gpus-per-node"},
		active: inStep, isTask: isSlurmTask, disowns: slurmDisowns, localSize: slurmSize, cpus: slurmCPUs, given: slurmGPUs},
}

const jsrunCure = "give jsrun one resource set a node (-r 1 -c ALL_CPUS -g ALL_GPUS)"

// noLauncher is the row for a process that has none, or was given its place.
var noLauncher = launcher{name: None, worldRank: globalRanks[:], cpus: ownMask, given: sharedList}

// globalRanks show that some launcher is at work, and no more than that.
var globalRanks = [...]string{"PMI_RANK", "PMIX_RANK", "ALPS_APP_PE", "PALS_RANKID", "OMPI_COMM_WORLD_RANK", "FLUX_TASK_RANK"}

func (l *launcher) activeIn(env snapshot.Env) bool {
	if l.active != nil {
		return l.active(env)
	}
	return env.First(l.rank...) != ""
}

// completeIn reports that the launcher gives a size too: scripts often export a lone LOCAL_RANK.
func (l *launcher) completeIn(env snapshot.Env) bool {
	return l.localSize != nil || env.First(l.size...) != ""
}
