// Package launch turns a rank's row of the plan into a running program: its
// environment, its memory policy and the exec.
package launch

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"rankbind/bind"
	"rankbind/detect/gpus"
	"rankbind/detect/job"
	"rankbind/detect/proc"
)

// A Visibility says which GPUs a rank is shown.
type Visibility string

// The visibilities.
const (
	Own   Visibility = "own"
	First Visibility = "first"
	Keep  Visibility = "keep"
)

// An Environment holds all that a rank's variables depend on, but for its row.
type Environment struct {
	Job     *job.Job
	Program []string
	OpenMP  OpenMP

	List       *gpus.List
	GPUs       []bind.GPU // the job's; with none, no GPU variable changes
	Visibility Visibility
	Groups     []job.Group // CTest's; their ids are positions in List
}

// For returns the changes for one rank. A crowded rank shares its cores.
func (e *Environment) For(row bind.Rank, crowded bool) proc.Changes {
	changes := proc.Changes{}
	e.setGPUs(row, changes)
	e.setOpenMP(row, crowded, changes)
	// These libraries would bind the rank again in MPI_Init.
	changes.Set("MV2_ENABLE_AFFINITY", "0")
	changes.Set("MVP_ENABLE_AFFINITY", "0")
	// Apptainer's --cleanenv, and its images' own settings, give way only to these.
	if name := e.programName(); name == "apptainer" || name == "singularity" {
		for key, value := range maps.Clone(changes) {
			for _, prefix := range []string{"APPTAINERENV_", strings.ToUpper(name) + "ENV_"} {
				if value != nil || e.Job.Env.Has(prefix+key) {
					changes[prefix+key] = value
				}
			}
		}
	}
	return changes
}

func (e *Environment) programName() string {
	if len(e.Program) == 0 {
		return ""
	}
	return filepath.Base(e.Program[0])
}

func (e *Environment) setGPUs(row bind.Rank, changes proc.Changes) {
	if len(e.GPUs) == 0 {
		return
	}
	shown := row.GPUs
	switch {
	case e.Visibility == Keep:
		shown = e.GPUs
	case e.Visibility == First && len(shown) > 0:
		after := gpus.Position(e.GPUs, shown[len(shown)-1].Key()) + 1
		others := slices.DeleteFunc(slices.Concat(e.GPUs[after:], e.GPUs[:after]), func(g bind.GPU) bool { return gpus.Position(shown, g.Key()) >= 0 })
		shown = slices.Concat(shown, others)
	}
	if e.Visibility == Keep && !e.List.Trimmed && len(shown) == len(e.List.GPUs) {
		e.List.ExportOrder(changes)
	} else {
		e.List.Export(shown, changes)
	}

	// What counted the old list must count the new one.
	devices := gpus.Devices(shown)
	ordinal := func(gpu bind.GPU) int {
		return slices.IndexFunc(devices, func(d []bind.GPU) bool { return d[0].Index == gpu.Index })
	}
	var own []int
	for _, device := range gpus.Devices(row.GPUs) {
		own = append(own, ordinal(device[0]))
	}
	if len(own) == 0 {
		changes.Remove(e.Job.Env, "JAX_LOCAL_DEVICE_IDS", kokkosType)
		return
	}
	changes.Set("JAX_LOCAL_DEVICE_IDS", gpus.Ordinals(own))
	for _, group := range e.Groups {
		changes.Set(group.Variable, group.Renumbered(func(old int) int {
			if at := ordinal(e.List.GPUs[old]); slices.Contains(own, at) {
				return at
			}
			return own[0]
		}))
	}
	// Kokkos then takes entry "local rank mod count" of what it is shown.
	if e.Job.Env.First(kokkosType, kokkosDevices) != "" {
		changes.Remove(e.Job.Env, kokkosType, kokkosDevices)
		if len(own) < len(devices) {
			changes.Set(kokkosDevices, gpus.Ordinals(own))
		}
	}
}

const (
	kokkosType    = "CTEST_KOKKOS_DEVICE_TYPE"
	kokkosDevices = "KOKKOS_VISIBLE_DEVICES"
)

// apply returns entries with the changes made. A changed key appears once,
// since getenv would find the older of two.
func apply(entries []string, changes proc.Changes) []string {
	entries = slices.DeleteFunc(entries, func(entry string) bool {
		key, _, _ := strings.Cut(entry, "=")
		_, changed := changes[key]
		return changed
	})
	for _, key := range slices.Sorted(maps.Keys(changes)) {
		if value := changes[key]; value != nil {
			entries = append(entries, key+"="+*value)
		}
	}
	return entries
}
