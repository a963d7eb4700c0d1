// Package detect reads what is around a process, once, into a snapshot. It
// changes nothing that outlasts the call.
package detect

import (
	"context"
	"os"
	"os/exec"
	"time"

	"rankbind/bind/gpus"
	"rankbind/bind/job"
	"rankbind/bind/snapshot"
	"rankbind/detect/files"
	"rankbind/detect/proc"
)

// Gather reads this process, its launcher and what it was granted.
func Gather(env snapshot.Env) *snapshot.Snapshot {
	snap := &snapshot.Snapshot{Self: snapshot.Process{Stat: proc.Self(), Env: env}}
	snap.Cgroup, snap.Quota = Cgroup("/")
	snap.UnderMPS = env[gpus.MPSPipes] != "" || runsMPS(gpus.MPSDefault)
	snap.Self.Mask, snap.Cpuset = proc.Masks()
	snap.Host, _ = os.Hostname()
	snap.Namespace = proc.Namespace()
	snap.Contained = snap.Namespace != proc.FirstNamespace
	snap.Ancestors = ancestors(snap.Self, proc.Read)
	if path := job.HostFile(env); path != "" {
		snap.HostFile, _ = files.Cwd.Read(path)
	}
	if id := job.TaskMapJob(snap); id != "" {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		text, _ := exec.CommandContext(ctx, "flux", "job", "taskmap", id).Output()
		snap.TaskMap = string(text)
	}
	return snap
}

func runsMPS(dir string) bool {
	pid, _ := files.Cwd.Int(dir + "/" + gpus.MPSPidFile)
	return pid > 0 && proc.Exists(pid)
}

// ancestors reads as far up as it takes to find a process's launcher.
func ancestors(of snapshot.Process, read func(snapshot.Stat) snapshot.Process) []snapshot.Process {
	if !job.WantsAncestor(of, nil) {
		return nil
	}
	var found []snapshot.Process
	for stat := range proc.Ancestors(of.Stat) {
		if found = append(found, read(stat)); !job.WantsAncestor(of, found) {
			break
		}
	}
	return found
}
