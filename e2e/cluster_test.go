//go:build linux

package e2e

import "testing"

// The node has two sockets, and cores of two threads. GPU g is beside CPUs 8*(3-g) to 8*(3-g)+7.
func TestOnAClustersNode(t *testing.T) {
	t.Parallel()
	need(t, "slurmd", "slurmctld", "munged", "mpirun.openmpi", "tools/impi_rt")
	const (
		job    = "salloc -Q --exclusive --gres=gpu:4 "
		app    = " rankbind where RANKBIND_MY_GPUS"
		site   = ` sh -c 'CUDA_VISIBLE_DEVICES=$OMPI_COMM_WORLD_LOCAL_RANK exec "$@"' site`
		policy = " awk '{ print $2, $3; exit }' /proc/self/numa_maps | sed 's/ file.*//'"

		gpu0, gpu1, gpu2, gpu3 = " 0000:21:00.0", " 0000:41:00.0", " 0000:61:00.0", " 0000:81:00.0"

		byCores = "0 0-7" + gpu3 + "; 1 8-15" + gpu2 + "; 2 16-23" + gpu1 + "; 3 24-31" + gpu0
		byGPUs  = "0 24-31" + gpu0 + "; 1 16-23" + gpu1 + "; 2 8-15" + gpu2 + "; 3 0-7" + gpu3
	)
	guest{topology: twoSockets, cluster: true}.check(newSandbox(t),
		job+"srun -n4"+app, byCores,
		job+"srun -n4 -c8 --gpus-per-task=1"+app, byGPUs,
		job+"srun -n4 -c8 --gpu-bind=closest"+app, "0 0-7"+gpu3+"; 1 16-23"+gpu1+"; 2 8-15"+gpu2+"; 3 24-31"+gpu0,
		"mpiexec.hydra -n 4 -gpus-per-proc 1"+app, byGPUs,
		"mpirun.openmpi -n 4"+site+app, byGPUs,
		job+"srun -n2 --cpu-bind=map_cpu:26,9"+app, "0 26"+gpu0+"; 1 9"+gpu2,
		job+"srun -n2 --cpu-bind=map_ldom:3,0"+app, "0 24-31"+gpu0+"; 1 0-7"+gpu3,
		job+"srun -n4 --hint=nomultithread rankbind where", "0 0,2,4,6; 1 8,10,12,14; 2 16,18,20,22; 3 24,26,28,30",
		job+"srun -n4 -c8 --mem-bind=local rankbind"+policy, "bind:0; bind:1; bind:2; bind:3",
		tools+"/impi_rt/bin/mpiexec -n 4"+app, byCores,
		// GPU 0 has no core in this step, and its rank does not crowd the one beside GPU 1.
		job+"srun -n3 -c8 --gpus-per-task=1"+app+" 2>said", "0 0-7"+gpu0+"; 1 16-23"+gpu1+"; 2 8-15"+gpu2,
		"grep -c 'rank 0 on another socket than the GPU.*enforce-binding' said", "1",
		// A step that was given part of the node stays inside it.
		"srun -n2 -c8 --gpus-per-task=1"+app+" | cut -d ' ' -f 2", "0-7; 8-15",

		"rankbind --gpus 1 --membind hbm"+policy, "prefer:6",
		"rankbind --gpus 0,1 --membind hbm"+policy, "prefer (many):6-7",

		// Slurm kills the daemon and its watcher with the step, and the next launch removes their directory.
		"export MPS_LOG=/tmp/log; srun -n2 --gres=gpu:1 rankbind -q --mps sh -c 'echo >>met; await met 2'; rankbind true; mps-gone", "0",

		"mkdir /sys/fs/cgroup/quota; echo 450000 100000 >/sys/fs/cgroup/quota/cpu.max; mkdir /sys/fs/cgroup/quota/in;"+
			" sh -c 'echo 0 >/sys/fs/cgroup/quota/in/cgroup.procs; mpiexec.hydra -n 2 rankbind printenv OMP_NUM_THREADS; rankbind doctor | grep Threads'",
		"2; 2; Threads    at most 4 in all, by the cgroup's quota of 4.5 CPUs",

		// The driver will make the device files of a host that has just booted, but not a container's.
		"rm /dev/nvidia*; mpiexec.hydra -n 4"+app, byCores,
		"unshare --mount sh -c 'mount -t tmpfs none /dev; touch /dev/nvidiactl /dev/nvidia2; rankbind where RANKBIND_MY_GPUS'", "0 8-15"+gpu2,
	)
}

// From Slurm 25.11, MPI's daemons are not told the GPUs of a job that asked for them by task. Another job has GPUs 2 and 3.
func TestTodaysSlurmNeverDealsAnotherJobsGPUs(t *testing.T) {
	const (
		other = "srun -n1 -c16 --gres=gpu:2 sh -c 'where >other; exec sleep 600' >/dev/null 2>&1 & await other"
		ranks = "mpiexec.hydra -n 2 rankbind -g 1 printenv RANKBIND_MY_GPUS"
	)
	t.Run("in cgroups", func(t *testing.T) {
		t.Parallel()
		guest{topology: twoSockets, cluster: true, newer: true}.check(newSandbox(t),
			"salloc -Q -n4 -c8 --gpus-per-task=1 mpiexec.hydra -n 4 rankbind printenv CUDA_VISIBLE_DEVICES", "0; 1; 2; 3",
			other+"; cat other", "0 0-15",
			"salloc -Q -n2 -c8 --gpus-per-task=1 "+ranks, "0000:21:00.0; 0000:41:00.0",
		)
	})
	t.Run("without", func(t *testing.T) {
		t.Parallel()
		guest{topology: twoSockets, cluster: true, newer: true, settings: "CONSTRAIN=no"}.check(newSandbox(t),
			other+"; cat other", "0 0-15",
			"salloc -Q -n2 -c8 --gpus-per-task=1 "+ranks+" 2>said; grep -c gres=gpu:N said", "; ; 1",
			"batch '"+ranks+"' -n2 -c8 --gpus-per-task=1", "0000:21:00.0; 0000:41:00.0",
		)
	})
}
