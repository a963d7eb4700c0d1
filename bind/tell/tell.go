// Package tell decides what a rank is told: the changes to its environment.
package tell

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"rankbind/bind"
	"rankbind/bind/job"
	"rankbind/bind/limits"
	"rankbind/bind/nics"
	"rankbind/bind/snapshot"
)

// A Rank is all that a rank's variables depend on.
type Rank struct {
	*limits.Setup
	limits.Outcome
	Number, Of int // its place on the node

	Workers snapshot.Changes // what makes a launcher start its workers through rankbind
	MPSDir  string           // its daemon's, if it has one
}

// contributors each write one group of variables. Those for containers copy the others, so they come last.
var contributors = [...]func(*Rank, snapshot.Changes){
	showGPUs, renumberForCTest, tellDevice, setOpenMP, stopRebinding, tellAdapters, joinMPS, wrapWorkers, describeBinding, copyForContainer,
}

// Variables returns the changes to a rank's environment.
func (r *Rank) Variables() snapshot.Changes {
	changes := snapshot.Changes{}
	if r.Options.Soft {
		describeBinding(r, changes)
		return changes
	}
	for _, contribute := range contributors {
		contribute(r, changes)
	}
	return changes
}

// stopRebinding keeps MVAPICH and TensorRT-LLM from binding the rank again.
func stopRebinding(r *Rank, changes snapshot.Changes) {
	changes.Set("MV2_ENABLE_AFFINITY", "0")
	changes.Set("MVP_ENABLE_AFFINITY", "0")
	if name := "TLLM_NUMA_AWARE_WORKER_AFFINITY"; r.Program.TensorRT && !r.Lone() && !r.Job.Env.Has(name) {
		changes.Set(name, "0")
	}
}

// tellAdapters allows for NCCL, which takes its devices from libfabric's lists, and needs the same ones on every rank.
func tellAdapters(r *Rank, changes snapshot.Changes) {
	if !r.Options.OwnNICs && !nics.Derived(r.Job.Env) {
		return
	}
	libfabric := r.Row.Adapters
	if r.Trains() || r.Launches() || r.Program.NCCLTests || r.Program.TakesByRank != "" {
		if libfabric = nil; len(r.Options.NICs) > 0 {
			libfabric = r.Post.Adapters
		}
	}
	nics.Export(r.Row.Adapters, libfabric, r.Job.Env, changes)
}

// describeBinding is for log names, profilers and scripts.
func describeBinding(r *Rank, changes snapshot.Changes) {
	var addresses []string
	for _, gpu := range r.Row.GPUs {
		if address := cmp.Or(gpu.PCI, gpu.UUID); address != "" && !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	changes.Set("RANKBIND_MY_RANK", strconv.Itoa(r.Number))
	if world, _ := r.Job.World(); world >= 0 && r.Purpose != limits.Survey {
		changes.Set("RANKBIND_MY_WORLD_RANK", strconv.Itoa(world))
	} else {
		changes.Remove(r.Job.Env, "RANKBIND_MY_WORLD_RANK")
	}
	changes.Set("RANKBIND_MY_SIZE", strconv.Itoa(r.Of))
	changes.Set("RANKBIND_MY_CPUS", r.Row.CPUs.String())
	changes.Set("RANKBIND_MY_NUMA", r.Row.NUMA.String())
	changes.Set("RANKBIND_MY_GPUS", strings.Join(addresses, ","))
	if changes.Remove(r.Job.Env, "RANKBIND_MY_NICS"); r.Options.OwnNICs {
		changes.Set("RANKBIND_MY_NICS", bind.AdapterNames(r.Row.Adapters))
	}
}

func wrapWorkers(r *Rank, changes snapshot.Changes) { maps.Copy(changes, r.Workers) }

// copyForContainer writes the only variables to which Apptainer's --cleanenv,
// and its images' own settings, give way.
func copyForContainer(r *Rank, changes snapshot.Changes) {
	if r.Program.Container == "" {
		return
	}
	for key, value := range maps.Clone(changes) {
		for _, prefix := range []string{"APPTAINERENV_", strings.ToUpper(r.Program.Container) + "ENV_"} {
			if value != nil || r.Job.Env.Has(prefix+key) {
				changes[prefix+key] = value
			}
		}
	}
}

// Bound returns the variables, and the record that tells a later rankbind of them.
func (r *Rank) Bound() snapshot.Changes {
	changes := r.Variables()
	bound := r.Job.Bound()
	if bound.GPUs = bind.Keys(r.Row.GPUs); changes[job.ThreadsVariable] != nil {
		bound.Threads = *changes[job.ThreadsVariable]
	}
	if bound.Pool = r.CPUs.Pool; len(r.CPUs.Own) > 0 && !r.CPUs.Dealt {
		bound.Pool = r.CPUs.Own
	}
	if r.Options.Soft {
		bound.Was = r.Job.Self.Mask
	}
	changes.Set(job.BoundVariable, bound.String())
	return changes
}
