package job

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"rankbind/bind"
	"rankbind/bind/program"
)

// A rank is placed if the user named its CPUs or NUMA nodes: to the launcher, or
// to a program between the launcher and rankbind. A launcher's own ways of
// spreading ranks, such as "by core", name none, and rankbind replaces them.

const maskBetween = "a mask set between the launcher and rankbind"

// placed says how the user placed the rank, given the mask of the launcher's process; "" if they did not.
func (j *Job) placed(starterMask bind.Set) string {
	if j.narrowedByScript() || j.narrowed(starterMask) && setsMask(j.launcherArgs()) {
		return maskBetween
	}
	if j.row.placed == nil {
		return ""
	}
	return j.row.placed(j, starterMask)
}

// setsMask reports a command that runs another under a mask. numactl may only be there for the memory.
func setsMask(args []string) bool {
	at := slices.IndexFunc(args, func(arg string) bool { return slices.Contains(program.Binders[:], path.Base(arg)) })
	return at >= 0 && (path.Base(args[at]) != "numactl" || slices.ContainsFunc(args[at:], func(arg string) bool {
		return slices.ContainsFunc([]string{"-C", "-N", "--physcpu", "--cpu"}, func(option string) bool { return strings.HasPrefix(arg, option) })
	}))
}

// narrowed reports that the rank's mask is not that of a process which is sure to have started it.
func (j *Job) narrowed(starterMask bind.Set) bool {
	return starterMask != nil && (j.seen.named || j.id() != "") && !slices.Equal(j.Self.Mask, starterMask)
}

// narrowedByScript reports that the rank is a script, and that it gave this process another mask.
func (j *Job) narrowedByScript() bool {
	return j.Starter != nil && j.seen.at > 0 && j.narrowed(j.Ancestors[j.seen.at-1].Mask)
}

// launcherArgs returns what the user typed before rankbind, where the launcher's process on this node shows it.
func (j *Job) launcherArgs() []string {
	line := j.commandLine()
	if at := slices.IndexFunc(line, func(arg string) bool { return path.Base(arg) == "rankbind" }); at >= 0 {
		return line[:at]
	}
	return line
}

// anyMaskPlaces is for the launchers that bind nothing by themselves.
func anyMaskPlaces(j *Job, starterMask bind.Set) string {
	if j.narrowed(starterMask) {
		return maskBetween
	}
	return ""
}

func hydraPlaced(j *Job, mask bind.Set) string {
	if name := j.Env.First("HYDRA_USER_PROVIDED_BINDING", "I_MPI_PIN_PROCESSOR_LIST"); name != "" {
		return name
	}
	if strings.Contains(j.Env["I_MPI_PIN_DOMAIN"], "[") {
		return "I_MPI_PIN_DOMAIN"
	}
	// MPICH's Hydra binds only when told to. Intel's binds unless told not to, and says where.
	if pinned, _ := bind.CPUCeiling.Set(j.Env["I_MPI_PIN_INFO"]); len(pinned) > 0 && j.Env.Has("I_MPI_PIN_MAPPING") {
		if slices.Equal(pinned.Intersect(j.Cpuset), j.Self.Mask) {
			return ""
		}
	} else if j.Env.First("I_MPI_HYDRA_UUID", "I_MPI_PIN_INFO") != "" && (!j.Env.Has("I_MPI_PIN") || j.Env.IsOn("I_MPI_PIN")) {
		return ""
	}
	return anyMaskPlaces(j, mask)
}

// intelExcludes takes out the CPUs that the user keeps from Intel MPI's ranks.
func intelExcludes(j *Job, _ *bind.Node, pool bind.Set) (bind.Set, string) {
	const name = "I_MPI_PIN_PROCESSOR_EXCLUDE_LIST"
	excluded, err := bind.CPUCeiling.Set(j.Env[name])
	if err != nil {
		return nil, name
	} else if len(excluded) == 0 || !j.Env.Has("I_MPI_PIN_INFO") {
		return pool, ""
	}
	return pool.Minus(excluded), name
}

// mca returns the values that Open MPI has for some options or parameters,
// however they were spelt: in a variable, or on its command line with any dashes.
func (j *Job) mca(names ...string) (values []string) {
	plain := strings.NewReplacer("-", "", "_", "")
	words := slices.Concat(j.launcherArgs(), []string{""})
	for _, name := range names {
		for _, prefix := range []string{"OMPI_MCA_", "PRTE_MCA_"} {
			if value := cmp.Or(j.Env[prefix+name], j.starterEnv()[prefix+name]); value != "" {
				values = append(values, strings.ToLower(value))
			}
		}
		for i, word := range words[:len(words)-1] {
			if option, value, _ := strings.Cut(word, "="); plain.Replace(option) == plain.Replace(name) && (word[0] == '-' || strings.Contains(name, "_")) {
				values = append(values, strings.ToLower(cmp.Or(value, words[i+1])))
			}
		}
	}
	return values
}

func openMPIPlaced(j *Job, mask bind.Set) string {
	for _, name := range []string{"cpu-set", "cpu-list", "rankfile", "rf", "hwloc_base_cpu_set", "hwloc_base_cpu_list", "orte_rankfile", "rmaps_rank_file_path"} {
		if len(j.mca(name)) > 0 {
			return "Open MPI's " + name
		}
	}
	for _, policy := range j.mca("map-by", "rmaps_default_mapping_policy") {
		if strings.Contains(policy, "pe-list=") || strings.Contains(policy, "rankfile") {
			return "Open MPI's mapping " + policy
		}
	}
	// Version 4 says when it has bound a rank. Later ones leave no trace but their options.
	policies := j.mca("bind-to", "hwloc_base_binding_policy", "hwloc_default_binding_policy")
	if j.Env.Has("OMPI_MCA_mpi_oversubscribe") && !j.Env.Has("OMPI_MCA_orte_bound_at_launch") ||
		slices.ContainsFunc(policies, func(policy string) bool { return strings.HasPrefix(policy, "none") }) {
		return anyMaskPlaces(j, mask)
	}
	return ""
}

// openMPIExcludes keeps to the cores that Open MPI 5 may use, which it counts as hwloc does.
func openMPIExcludes(j *Job, node *bind.Node, pool bind.Set) (bind.Set, string) {
	const name = "hwloc_default_cpu_list"
	lists := j.mca(name)
	if len(lists) == 0 {
		return pool, ""
	}
	listed, _ := bind.CPUCeiling.Set(lists[len(lists)-1])
	cores := node.CoresOf(j.Cpuset)
	cpus := node.CPUsOf(bind.Pick(cores, listed.Intersect(bind.Sequence(len(cores)))))
	if len(j.Self.Mask) < len(pool) && (!j.Self.Mask.Within(cpus) || len(j.Self.Mask) < len(node.WholeCores(j.Self.Mask).Intersect(j.Cpuset))) {
		return nil, name // it counts hardware threads, or some other way
	}
	return pool.Intersect(cpus), name
}
