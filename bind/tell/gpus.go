package tell

import (
	"slices"
	"strconv"

	"rankbind/bind"
	"rankbind/bind/gpus"
	"rankbind/bind/limits"
	"rankbind/bind/snapshot"
)

// shown returns the GPUs that the rank is to see, in order.
func (r *Rank) shown() []bind.GPU {
	own, all := r.Row.GPUs, r.GPUs.Usable()
	switch {
	case r.GPUs.Visibility == limits.Keep:
		return all
	case r.GPUs.Visibility == limits.First && len(own) > 0:
		after := bind.Position(all, own[len(own)-1].Key()) + 1
		others := slices.DeleteFunc(slices.Concat(all[after:], all[:after]), func(g bind.GPU) bool {
			return slices.ContainsFunc(own, func(o bind.GPU) bool { return o.Index == g.Index && o.Part == g.Part })
		})
		return slices.Concat(own, others)
	}
	return own
}

// ordinals returns the runtime's numbers for some GPUs once it sees only those that are shown; -1 for one that is not.
func (r *Rank) ordinals(of []bind.GPU) (ordinals []int, devices int) {
	number := map[int]int{}
	for _, gpu := range r.shown() {
		if number[gpu.Index] == 0 {
			number[gpu.Index] = len(number) + 1
		}
	}
	for _, device := range gpus.Devices(of) {
		ordinals = append(ordinals, number[device[0].Index]-1)
	}
	return ordinals, len(number)
}

// leavesList reports a rank whose GPU variables stay as they came. A lone process
// that has all its GPUs gains nothing by a list, and Ray stops at some.
func (r *Rank) leavesList() bool {
	list, opts := r.GPUs.List, r.Options
	return len(r.GPUs.Pool) == 0 || r.Lone() && opts.Visibility == "" && opts.GPUIDs == "" && !list.Trimmed && len(list.Warnings) == 0 &&
		slices.Equal(bind.Keys(r.Row.GPUs), bind.Keys(list.GPUs))
}

// Undone returns a warning for the first thing in the command that will undo the binding.
func (r *Rank) Undone() (warnings []string) {
	if sign := r.Program.SetsGPUs; sign != "" && !r.leavesList() && r.GPUs.Visibility != limits.Keep {
		warnings = append(warnings, sign+", which undoes the choice of GPU; put rankbind after that, just before the program")
	}
	if runtime := r.Program.ResetsMask; runtime != "" {
		warnings = append(warnings, runtime+" resets the mask, which undoes the binding; put rankbind after it, inside the container")
	}
	return warnings[:min(1, len(warnings))]
}

func showGPUs(r *Rank, changes snapshot.Changes) {
	if r.leavesList() {
		return
	}
	list, shown := r.GPUs.List, r.shown()
	if r.GPUs.Visibility == limits.Keep && !list.Trimmed && len(shown) == len(list.GPUs) {
		list.ExportOrder(changes)
	} else {
		list.Export(shown, changes)
	}
}

// tellDevice is for the programs that would otherwise take device "local rank".
func tellDevice(r *Rank, changes snapshot.Changes) {
	const jax, nccl = "JAX_LOCAL_DEVICE_IDS", "NCCL_TESTS_DEVICE"
	if r.leavesList() || r.Launches() {
		return
	}
	own, _ := r.ordinals(r.Row.GPUs)
	if len(own) == 0 {
		changes.Remove(r.Job.Env, jax)
		return
	}
	changes.Set(jax, gpus.Ordinals(own))
	if r.Program.NCCLTests && !r.Job.Env.Has(nccl) {
		changes.Set(nccl, strconv.Itoa(own[0]))
	}
}

const (
	kokkosType    = "CTEST_KOKKOS_DEVICE_TYPE"
	kokkosDevices = "KOKKOS_VISIBLE_DEVICES"
)

// renumberForCTest makes what counted the old list count the new one.
func renumberForCTest(r *Rank, changes snapshot.Changes) {
	kokkos := r.Job.Env.First(kokkosType, kokkosDevices) != ""
	if len(r.GPUs.Pool) == 0 || len(r.GPUs.Groups) == 0 && !kokkos {
		return
	}
	own, devices := r.ordinals(r.Row.GPUs)
	if len(own) == 0 {
		changes.Remove(r.Job.Env, kokkosType)
		return
	}
	for _, group := range r.GPUs.Groups {
		changes.Set(group.Variable, group.Renumbered(func(old int) int {
			if at, _ := r.ordinals(r.GPUs.List.GPUs[old : old+1]); slices.Contains(own, at[0]) {
				return at[0]
			}
			return own[0]
		}))
	}
	// Kokkos then takes entry "local rank mod count" of what it is shown.
	if changes.Remove(r.Job.Env, kokkosType, kokkosDevices); kokkos && len(own) < devices {
		changes.Set(kokkosDevices, gpus.Ordinals(own))
	}
}
