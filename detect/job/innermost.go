package job

import (
	"fmt"
	"slices"

	"rankbind/detect/proc"
)

// findLauncher picks the innermost launcher. No launcher scrubs another's
// variables, so no fixed order is right: the launcher is the nearest ancestor
// that did not itself inherit ours.
func (j *Job) findLauncher() {
	var present []*launcher
	for i := range launchers {
		if j.Env.First(launchers[i].rank...) != "" {
			present = append(present, &launchers[i])
		}
	}
	if j.isSlurmTask() {
		present = nil
	}
	if len(present) == 0 && !inStep(j.Env) {
		return
	}
	blind := false // an ancestor hid its environment, so only names count above it
	for ancestor := range j.Self.Ancestors() {
		if ancestor.Name == "slurmstepd" {
			j.adoptSlurm(&ancestor)
			return
		}
		if len(present) == 0 {
			continue
		}
		env, err := ancestor.Env()
		blind = blind || err != nil
		if i := slices.IndexFunc(present, func(l *launcher) bool { return slices.Contains(l.processes, ancestor.Name) }); i >= 0 {
			j.adopt(present[i], &ancestor, env, true)
			return
		}
		// An orphan's new parent is no launcher, and would hold its claim for good.
		if blind || ancestor.PID == 1 || ancestor.Name == "systemd" {
			continue
		}
		fresh := slices.DeleteFunc(slices.Clone(present), func(l *launcher) bool { return l.sameIn(env, j.Env) })
		if len(fresh) > 0 && !j.relays(ancestor, env, fresh) {
			j.adopt(j.mostComplete(fresh), &ancestor, env, false)
			return
		}
		present = slices.DeleteFunc(present, func(l *launcher) bool { return slices.Contains(fresh, l) })
	}
	if best := j.mostComplete(present); best != nil && (best.sizeIn(j.Env) != "" || best.name == flux || !inStep(j.Env)) {
		j.adopt(best, nil, nil, false)
	} else {
		j.adoptSlurm(nil)
	}
}

func (j *Job) adopt(l *launcher, starter *proc.Process, env proc.Env, named bool) {
	j.Launcher, j.family, j.Starter, j.StarterEnv, j.named = l.name, l, starter, env, named
	variable := j.Env.First(l.rank...)
	if starter == nil {
		j.Why = variable + " is set; the launcher's process cannot be seen"
	} else {
		j.Why = fmt.Sprintf("%s comes from %s (pid %d)", variable, starter.Name, starter.PID)
	}
}

// mostComplete prefers a launcher whose size is set too: scripts often export
// a lone LOCAL_RANK.
func (j *Job) mostComplete(candidates []*launcher) *launcher {
	for _, l := range candidates {
		if l.sizeIn(j.Env) != "" || l.name == flux {
			return l
		}
	}
	if len(candidates) == 0 {
		return nil
	}
	return candidates[0]
}

func (l *launcher) sameIn(a, b proc.Env) bool {
	for _, name := range slices.Concat(l.rank, l.size) {
		if a[name] != b[name] || a.Has(name) != b.Has(name) {
			return false
		}
	}
	return true
}

// relays reports that an ancestor is a site script: a shell that is a rank
// itself, and exports its own place under other launchers' names.
func (j *Job) relays(ancestor proc.Process, env proc.Env, fresh []*launcher) bool {
	var ranks []string
	for i := range launchers {
		if name := env.First(launchers[i].rank...); name != "" {
			ranks = append(ranks, env[name])
		}
	}
	if inStep(env) && !env.Has("SLURM_PTY_PORT") {
		ranks = append(ranks, env["SLURM_LOCALID"])
	}
	if len(ranks) == 0 || !ancestor.IsShell() {
		return false
	}
	return !slices.ContainsFunc(fresh, func(l *launcher) bool {
		return l.sizeIn(j.Env) != "" && !slices.Contains(ranks, j.Env[j.Env.First(l.rank...)])
	})
}
