package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"runtime"
	"slices"
	"strings"

	"rankbind/bind"
	"rankbind/bind/gpus"
	"rankbind/bind/job"
	"rankbind/bind/limits"
	"rankbind/bind/nics"
	"rankbind/bind/tell"
	"rankbind/detect/mpi"
	"rankbind/internal/render"
	"rankbind/launch/state"
)

// doctor reports what a run would find. What would stop a run is a problem to
// report here, not an error. Under a launcher, local rank 0 describes the node
// and the others add a line each.
func (s *session) doctor() error {
	var problems []string
	if err := s.identify(limits.DryRun); err != nil {
		problems = append(problems, err.Error())
		s.job.Rank, s.job.Size = 0, 1
	}
	j := s.job
	// The siblings must not wait for the descriptions, which only rank 0 needs.
	rank, err := s.place(limits.DryRun)
	binding := "none"
	if err == nil {
		if binding = report(rank); j.Rank > 0 {
			s.out.WriteString(binding + "\n")
			return nil
		}
		problems = slices.Concat(problems, rank.Warnings, rank.Undone(), s.fights(rank))
	} else {
		problems = append(problems, err.Error())
		if rank == nil {
			rank = &tell.Rank{Setup: &limits.Setup{GPUs: limits.GPUs{List: &gpus.List{}}}}
		}
	}
	machine, err := s.describedNode(j.Cpuset)
	if err != nil {
		return err
	}

	item := func(label, format string, args ...any) {
		render.Paragraph(&s.out, fmt.Sprintf("%-11s", label), fmt.Sprintf(format, args...))
	}
	item("rankbind", "%s, %s/%s", Version, runtime.GOOS, runtime.GOARCH)
	item("Node", "%s: %s", machine.Name, render.Summary(machine))
	item("Processor", "%s", processor(machine))
	item("Launcher", "%s, rank %d of %d on this node: %s", j.Launcher, j.Rank, j.Size, j.Why)
	item("CPU pool", "%s", describePool(rank.CPUs))
	if grant := j.Grant(); grant.Threads > 0 {
		item("Threads", "at most %d in all, by %s", grant.Threads, grant.Source)
	}
	item("GPU pool", "%s", cmp.Or(bind.Labels(rank.GPUs.Usable()), "empty"))
	item("Binding", "%s", binding)
	item("Claims", "%s", s.claimsState(rank.GPUs.List.GPUs))
	verdict := mpi.Probe(s.env)
	item("GPU-aware", "%s (%s): %s", verdict.Aware, verdict.Library, verdict.Why)
	if len(machine.GPUs) > 0 {
		s.out.WriteByte('\n')
		render.GPUTable(&s.out, "", gpus.All(machine, s.env), func(gpu bind.GPU) string { return standing(rank.GPUs, gpu) })
	}
	render.AdapterTable(&s.out, machine)
	render.Section(&s.out, "Variables", "  ", s.relevantVariables())
	render.Section(&s.out, "Notes", "- ", append(oddCores(machine), machine.Notes...))
	if render.Section(&s.out, "Problems", "- ", problems); len(problems) == 0 {
		s.out.WriteString("\nNo problems found.\n")
	}
	return nil
}

func describePool(cpus job.CPUs) string {
	if len(cpus.Own) > 0 {
		return fmt.Sprintf("%s, of which this rank may use %s, from %s", cpus.Pool, cpus.Own, cpus.Source)
	}
	return fmt.Sprintf("%s, from %s", render.OrDash(cpus.Pool.String()), cmp.Or(cpus.Source, "nowhere"))
}

// oddCores names the cores that serve last.
func oddCores(machine *bind.Node) []string {
	var notes []string
	for _, same := range bind.GroupBy(bind.Sequence(len(machine.Cores)), func(i int) bind.CoreKind { return machine.Cores[i].Kind }) {
		if kind := machine.Cores[same[0]].Kind; kind != bind.Ordinary {
			notes = append(notes, fmt.Sprintf("The %s cores (%s) serve last.", kind, bind.Named("CPU", machine.CPUsOf(same))))
		}
	}
	withCores := machine.NUMAOf(machine.CPUs())
	for _, numa := range machine.NUMA {
		if numa.NoMemory && withCores.Has(numa.ID) {
			notes = append(notes, fmt.Sprintf("NUMA node %d has no memory, so it serves last when a job needs only some nodes.", numa.ID))
		}
	}
	return notes
}

// standing says why a GPU is not in the pool.
func standing(pool limits.GPUs, gpu bind.GPU) string {
	switch {
	case bind.Position(pool.Usable(), gpu.Key()) >= 0:
		return ""
	case oddity(gpu) != "":
		return oddity(gpu)
	case pool.List.Vendor != "" && gpu.Vendor != pool.List.Vendor:
		return "not the pool's vendor"
	case pool.List.Inherited != "" && bind.Position(pool.List.GPUs, gpu.Key()) < 0:
		return "hidden by " + pool.List.Inherited
	}
	return "left out of the pool"
}

func (s *session) claimsState(list []bind.GPU) string {
	busy, err := s.others()
	_, unidentified := s.job.Launch()
	switch {
	case s.Claim == limits.Off:
		return "off"
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return fmt.Sprintf("unavailable: %v; %s moves the directory", err, state.DirVariable)
	case unidentified != nil:
		return "none are made, because " + unidentified.Error()
	case len(busy.held) == 0:
		return "no other launch holds any"
	case len(busy.waiting) > 0:
		return bind.DescribeClaims(busy.held, list) + ". Waiting: " + describeQueue(busy.waiting)
	}
	return bind.DescribeClaims(busy.held, list)
}

// relevantVariables lists what bears on a binding, and nothing that could be a secret.
func (s *session) relevantVariables() []string {
	prefixes := []string{"RANKBIND_", "OMP_", "CTEST_RESOURCE_GROUP_", "SLURM_CPU", "SLURM_GPUS", "SLURM_STEP_GPUS", "SLURM_JOB_GPUS",
		"GOMP_CPU_AFFINITY", "KMP_AFFINITY", "CUDA_DEVICE_ORDER", "CUDA_MPS_PIPE_DIRECTORY", "ZE_FLAT_DEVICE_HIERARCHY",
		"MPICH_OFI_NIC_POLICY", "MPICH_GPU_SUPPORT_ENABLED", "I_MPI_PIN", "CCL_WORKER_AFFINITY", "UCX_NET_DEVICES", "NCCL_IB_HCA", "FI_CXI_DEVICE_NAME", "FI_EFA_IFACE"}
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(s.env)) {
		if slices.Contains(gpus.Variables[:], name) || slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(name, p) }) {
			lines = append(lines, fmt.Sprintf("%s=%.400s", name, s.env[name]))
		}
	}
	return lines
}

// fights finds settings that work against each other or against the binding.
func (s *session) fights(rank *tell.Rank) []string {
	var found []string
	if starved := rank.Starved(); starved != "" {
		found = append(found, starved)
	}
	row := rank.Row
	for _, name := range tell.StrayPlacements(s.env, row.CPUs) {
		found = append(found, fmt.Sprintf("%s names CPUs outside this rank's (%s); a run removes it", name, row.CPUs))
	}
	if threads := rank.Post.MinThreads; threads > len(row.CPUs) {
		found = append(found, fmt.Sprintf("OMP_NUM_THREADS is %d, but this rank has %s; lower it or unset it", threads, bind.Count(len(row.CPUs), "CPU")))
	}
	if policy := strings.ToLower(s.env["OMP_PROC_BIND"]); policy != "" && policy != "false" && s.ThreadBind == "" {
		found = append(found, "OMP_PROC_BIND pins the main thread to one place, and threads other than OpenMP's inherit that; unset it for PyTorch and the like")
	}
	if stacked := rank.GPUs.List.Stacked(); stacked != "" {
		found = append(found, "ROCR_VISIBLE_DEVICES and "+stacked+" are both set, and the second counts only what the first lets through; a run rewrites both")
	}
	if _, _, err := nics.Told(rank.Node, s.env); err != nil {
		found = append(found, err.Error())
	}
	return found
}
