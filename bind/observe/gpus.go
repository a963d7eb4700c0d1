package observe

import (
	"cmp"
	"slices"
	"strings"

	"rankbind/bind"
	"rankbind/bind/gpus"
	"rankbind/bind/snapshot"
)

// findGPUs works out the GPUs of one launch's ranks: those that the driver says
// it uses, else those of a list that is one device or the rank's alone.
func (o *Observation) findGPUs(ranks []*Rank) {
	whole := *o.node
	whole.GPUs = bind.Mapped(whole.GPUs, func(d bind.Device) bind.Device {
		if d.Denied() {
			d.Unusable = ""
		}
		return d
	})
	lists := bind.Mapped(ranks, func(r *Rank) *gpus.List { return gpus.Visible(&whole, r.Job.Env) })
	nodeWide, sharing := o.numberedNodeWide(ranks[0], lists), map[string]int{}
	for i, r := range ranks {
		switch byUUID := strings.Contains(gpus.Tokens(lists[i].GPUs), "-"); {
		case !r.Chief.Mounts && r.Chief.Cgroup == o.observer.Cgroup:
			lists[i] = gpus.Visible(o.node, r.Job.Env)
		case !byUUID && (r.Chief.Mounts || !nodeWide):
			lists[i] = &gpus.List{}
		}
		r.list = labelled(o.node, r.Job.Env, lists[i].Compute())
		sharing[bind.Labels(r.list)]++
	}
	for i, r := range ranks {
		if len(r.list) == 0 { // CUDA maps the device file of each GPU that it sees
			r.list = inUse(o.node, r.Job.Env, nil, bind.Filter(r.Chief.Uses, func(u snapshot.Use) bool { return strings.HasPrefix(u.Handle, "/") }))
		}
		if len(snapshot.Held(r.Chief.Uses)) > 0 {
			r.Row.GPUs = inUse(o.node, r.Job.Env, r.list, snapshot.Used(r.Chief.Uses))
			r.doubt = len(r.Row.GPUs) == 0
		} else if lists[i].Inherited != "" && (len(gpus.Devices(r.list)) == 1 || sharing[bind.Labels(r.list)] == 1) {
			r.Row.GPUs = r.list
		}
	}
}

// numberedNodeWide reports that a launch in other cgroups than the observer's counts all of the node's GPUs.
// A device cgroup has its own count from 0, so under Slurm it takes a number that no such count could reach.
func (o *Observation) numberedNodeWide(r *Rank, lists []*gpus.List) bool {
	if !r.Job.Env.Has("SLURM_JOB_ID") {
		return !slices.ContainsFunc(o.node.GPUs, bind.Device.Denied)
	}
	return slices.ContainsFunc(lists, func(l *gpus.List) bool {
		return l.Inherited != "" && slices.ContainsFunc(l.GPUs, func(g bind.GPU) bool {
			return g.Index >= min(cmp.Or(r.Job.SlurmGPUs(), l.Usable), l.Usable-1)
		})
	})
}

// inUse returns the GPUs of some uses. A driver names a card, so the process's list says which of its tiles or instances.
func inUse(node *bind.Node, env snapshot.Env, list []bind.GPU, uses []snapshot.Use) (used []bind.GPU) {
	for _, use := range uses {
		onCard := func(g bind.GPU) bool { return g.Handle == use.Handle }
		if listed := bind.Filter(list, onCard); len(listed) > 0 {
			used = append(used, listed...)
		} else {
			used = append(used, labelled(node, env, bind.Filter(gpus.All(node, env), onCard))...)
		}
	}
	return used
}

// labelled returns GPUs under the observer's numbers, or by address where it may not open them.
func labelled(node *bind.Node, env snapshot.Env, list []bind.GPU) []bind.GPU {
	all := gpus.All(node, env)
	return bind.Mapped(list, func(gpu bind.GPU) bind.GPU {
		if at := bind.Position(all, gpu.Key()); at >= 0 && !gpu.MIG {
			gpu = all[at]
		}
		if gpu.Unusable != "" {
			gpu.Index, gpu.Label = -1, gpu.PCI
		}
		return gpu
	})
}
