package job

// A launcher is one family of programs that start ranks.
type launcher struct {
	name      string
	rank      []string // the local rank, in whichever is set first
	size      []string // the local size, likewise
	world     []string // the size of the whole job
	id        string   // tells the launcher's jobs apart
	processes []string // what the process that starts the ranks is called
	command   string   // starts %d ranks

	// ownMask: that process's mask says nothing about the job's CPUs, and it
	// may outlive the job.
	ownMask bool
}

// The names of the launchers that have rules of their own.
const (
	None     = "none"
	Explicit = "explicit"
	Slurm    = "slurm"
	Torchrun = "torchrun"
	openMPI  = "openmpi"
	hydra    = "hydra"
	jsrun    = "jsrun"
	flux     = "flux"
)

// launchers is in the order that decides when the process tree cannot: those
// that usually run inside others come first. Slurm, in slurm.go, comes last.
var launchers = [...]launcher{
	{name: Torchrun, rank: []string{"LOCAL_RANK"}, size: []string{"LOCAL_WORLD_SIZE"}, world: []string{"WORLD_SIZE"},
		id: "TORCHELASTIC_RUN_ID", processes: []string{"torchrun", "pt_elastic"},
		command: "torchrun --no-python --nproc-per-node %d"},
	{name: openMPI, rank: []string{"OMPI_COMM_WORLD_LOCAL_RANK"}, size: []string{"OMPI_COMM_WORLD_LOCAL_SIZE"}, world: []string{"OMPI_COMM_WORLD_SIZE"},
		id: "PMIX_NAMESPACE", processes: []string{"mpirun", "mpiexec", "mpirun.openmpi", "mpiexec.openmpi", "orterun", "orted", "prterun", "prted", "prte"},
		command: "mpirun -n %d"},
	{name: "mvapich", rank: []string{"MV2_COMM_WORLD_LOCAL_RANK", "MVP_COMM_WORLD_LOCAL_RANK"},
		size: []string{"MV2_COMM_WORLD_LOCAL_SIZE", "MVP_COMM_WORLD_LOCAL_SIZE"}, world: []string{"MV2_COMM_WORLD_SIZE", "MVP_COMM_WORLD_SIZE"},
		processes: []string{"mpispawn"}, command: "mpirun_rsh -np %d"},
	{name: hydra, rank: []string{"MPI_LOCALRANKID"}, size: []string{"MPI_LOCALNRANKS"}, world: []string{"PMI_SIZE"},
		processes: []string{"hydra_pmi_proxy", "pmi_proxy"}, command: "mpiexec -n %d"},
	{name: jsrun, rank: []string{"JSM_NAMESPACE_LOCAL_RANK"}, size: []string{"JSM_NAMESPACE_LOCAL_SIZE"}, world: []string{"JSM_NAMESPACE_SIZE"},
		processes: []string{"jsmd"}, command: "jsrun -r 1 -c ALL_CPUS -g ALL_GPUS -a %d", ownMask: true},
	{name: flux, rank: []string{"FLUX_TASK_LOCAL_ID"}, world: []string{"FLUX_JOB_SIZE"},
		id: "FLUX_JOB_ID", processes: []string{"flux-shell"}, command: "flux run -n %d"},
	{name: "pals", rank: []string{"PALS_LOCAL_RANKID", "PMI_LOCAL_RANK"}, size: []string{"PALS_LOCAL_SIZE", "PMI_LOCAL_SIZE"}, world: []string{"PMI_SIZE"},
		id: "PALS_APID", processes: []string{"palsd"}, command: "mpiexec --cpu-bind none -n %d", ownMask: true},
	{name: "fujitsu", rank: []string{"PLE_RANK_ON_NODE", "OMPI_PLE_RANK_ON_NODE"}, command: "mpiexec -n %d", ownMask: true},
}

// globalRanks show that some launcher is at work, and no more than that.
var globalRanks = [...]string{"PMI_RANK", "PMIX_RANK", "ALPS_APP_PE", "PALS_RANKID", "OMPI_COMM_WORLD_RANK", "FLUX_TASK_RANK"}
