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
	"rankbind/detect/gpus"
	"rankbind/detect/job"
	"rankbind/detect/mpi"
	"rankbind/detect/proc"
	"rankbind/internal/render"
	"rankbind/internal/resolve"
	"rankbind/launch"
	"rankbind/launch/claims"
)

// doctor reports what a run would find. What would stop a run is a problem to
// report here, not an error. Under a launcher, local rank 0 describes the node
// and the others add a line each.
func (s *session) doctor() error {
	machine, err := s.describedNode()
	if err != nil {
		return err
	}
	var problems []string
	j, err := job.Identify(proc.Self(), s.env, s.Place)
	if err != nil {
		problems = append(problems, err.Error())
		j.Rank, j.Size = 0, 1
	}
	setup, err := resolve.New(&s.Options, machine, j, resolve.DryRun, 0)
	var plan *bind.Plan
	if err == nil {
		plan, err = setup.Plan()
	}
	binding := "none"
	if err != nil {
		problems = append(problems, err.Error())
	} else {
		row := plan.Ranks[j.Rank]
		if binding = render.Report(hostname(), j.Rank, j.Size, row); j.Rank > 0 {
			s.out.WriteString(binding + "\n")
			return nil
		}
		problems = slices.Concat(problems, plan.Warnings, s.fights(setup, row))
	}

	item := func(label, format string, args ...any) {
		render.Paragraph(&s.out, fmt.Sprintf("%-11s", label), fmt.Sprintf(format, args...))
	}
	item("rankbind", "%s, %s/%s", Version, runtime.GOOS, runtime.GOARCH)
	item("Node", "%s: %s", machine.Name, render.Summary(machine))
	item("Processor", "%s", processor(machine))
	item("Launcher", "%s, rank %d of %d on this node: %s", j.Launcher, j.Rank, j.Size, j.Why)
	item("CPU pool", "%s, from %s", render.OrDash(setup.Pool.Pool.String()), cmp.Or(setup.Pool.Source, "nowhere"))
	item("GPU pool", "%s", cmp.Or(bind.Labels(setup.GPUs), "empty"))
	item("Binding", "%s", binding)
	item("Claims", "%s", s.claimsState(setup))
	verdict := mpi.Probe(s.env)
	item("GPU-aware", "%s (%s): %s", verdict.Aware, verdict.Library, verdict.Why)
	if len(machine.GPUs) > 0 {
		s.out.WriteByte('\n')
		render.GPUTable(&s.out, "", gpus.All(machine, s.env), func(gpu bind.GPU) string { return standing(setup, gpu) })
	}
	s.section("Variables", "  ", s.relevantVariables())
	s.section("Notes", "- ", machine.Notes)
	if s.section("Problems", "- ", problems); len(problems) == 0 {
		s.out.WriteString("\nNo problems found.\n")
	}
	return nil
}

func (s *session) section(title, lead string, lines []string) {
	if len(lines) > 0 {
		s.out.WriteString("\n" + title + "\n")
	}
	for _, line := range lines {
		render.Paragraph(&s.out, lead, line)
	}
}

// standing says why a GPU is not in the pool.
func standing(setup *resolve.Setup, gpu bind.GPU) string {
	switch {
	case gpus.Position(setup.GPUs, gpu.Key()) >= 0:
		return ""
	case oddity(gpu) != "":
		return oddity(gpu)
	case gpu.Vendor != setup.List.Vendor:
		return "not the pool's vendor"
	case setup.List.Inherited != "" && gpus.Position(setup.List.GPUs, gpu.Key()) < 0:
		return "hidden by " + setup.List.Inherited
	}
	return "left out of the pool"
}

func (s *session) claimsState(setup *resolve.Setup) string {
	held, err := s.held(setup.Job)
	_, unidentified := setup.Job.Launch()
	switch {
	case s.Claim == resolve.Off:
		return "off"
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return fmt.Sprintf("unavailable: %v; %s moves the directory", err, claims.DirVariable)
	case unidentified != nil:
		return "none are made, because " + unidentified.Error()
	case len(held) == 0:
		return "no other launch holds any"
	}
	return setup.DescribeClaims(held)
}

// relevantVariables lists what bears on a binding, and nothing that could be a secret.
func (s *session) relevantVariables() []string {
	prefixes := []string{"RANKBIND_", "OMP_", "CTEST_RESOURCE_GROUP_", "SLURM_CPU", "SLURM_GPUS", "SLURM_STEP_GPUS", "SLURM_JOB_GPUS",
		"GOMP_CPU_AFFINITY", "KMP_AFFINITY", "CUDA_DEVICE_ORDER", "CUDA_MPS_PIPE_DIRECTORY", "ZE_FLAT_DEVICE_HIERARCHY",
		"MPICH_OFI_NIC_POLICY", "MPICH_GPU_SUPPORT_ENABLED", "I_MPI_PIN"}
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(s.env)) {
		if slices.Contains(gpus.Variables[:], name) || slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(name, p) }) {
			lines = append(lines, fmt.Sprintf("%s=%.400s", name, s.env[name]))
		}
	}
	return lines
}

// fights finds variables that work against each other or against the binding.
func (s *session) fights(setup *resolve.Setup, row bind.Rank) []string {
	var found []string
	for _, name := range launch.StrayPlacements(s.env, row.CPUs) {
		found = append(found, fmt.Sprintf("%s names CPUs outside this rank's (%s); a run removes it", name, row.CPUs))
	}
	if threads := setup.Request.MinThreads; threads > len(row.CPUs) {
		found = append(found, fmt.Sprintf("OMP_NUM_THREADS is %d, but this rank has %s; lower it or unset it", threads, bind.Count(len(row.CPUs), "CPU")))
	}
	if policy := strings.ToLower(s.env["OMP_PROC_BIND"]); policy != "" && policy != "false" && s.OpenMP.Bind == "" {
		found = append(found, "OMP_PROC_BIND pins the main thread to one place, and threads other than OpenMP's inherit that; unset it for PyTorch and the like")
	}
	if stacked := setup.List.Stacked(); stacked != "" {
		found = append(found, "ROCR_VISIBLE_DEVICES and "+stacked+" are both set, and the second counts only what the first lets through; a run rewrites both")
	}
	return found
}
