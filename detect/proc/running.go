package proc

import (
	"bufio"
	"iter"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"rankbind/bind"
	"rankbind/bind/snapshot"
	"rankbind/detect/files"
)

// PIDs lists the processes that can be seen.
func PIDs() bind.Set { return files.Cwd.Numbered("/proc", "") }

// LastPID changes whenever a process or a thread starts.
func LastPID() string {
	text, _ := files.Cwd.Value("/proc/loadavg")
	return text[strings.LastIndexByte(text, ' ')+1:]
}

// IsMine reports a process of this user.
func IsMine(pid int) bool {
	var stat unix.Stat_t
	return unix.Stat(file(pid, ""), &stat) == nil && int(stat.Uid) == os.Getuid()
}

// Threads returns a process's threads, with their masks.
func Threads(pid int) (threads []snapshot.Thread) {
	for _, tid := range files.Cwd.Numbered(file(pid, "task"), "") {
		if mask, err := Affinity(tid); err == nil {
			threads = append(threads, snapshot.Thread{ID: tid, Mask: mask})
		}
	}
	return threads
}

// ThreadState returns the letter for a thread's state, as in snapshot.Stat; 0 if it has ended.
func ThreadState(pid, tid int) byte {
	text, _ := files.Cwd.Read(file(pid, "task/"+strconv.Itoa(tid)+"/stat"))
	if at := strings.LastIndexByte(text, ')') + 2; at < len(text) {
		return text[at]
	}
	return 0
}

// Lines yields the lines of one of a process's long tables.
func Lines(pid int, name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		table, err := os.Open(file(pid, name))
		if err != nil {
			return
		}
		defer table.Close() //nolint:errcheck // only read
		for lines := bufio.NewScanner(table); lines.Scan() && yield(lines.Text()); {
		}
	}
}

// Memory returns the bytes that a process has on each NUMA node, and whether it has a memory policy.
// Libraries and shared segments are not its own to place, so only anonymous memory counts.
func Memory(pid int) (pages map[int]int64, policy bool) {
	pages = map[int]int64{}
	for line := range Lines(pid, "numa_maps") {
		if !strings.Contains(line, " anon=") {
			continue
		}
		fields := strings.Fields(line)
		if strings.Contains(line, " stack ") {
			policy = fields[1] != "default" && fields[1] != "local"
		}
		kiB, _ := strconv.ParseInt(strings.TrimPrefix(fields[len(fields)-1], "kernelpagesize_kB="), 10, 32)
		for _, field := range fields[2:] {
			name, count, _ := strings.Cut(field, "=")
			if id, err := strconv.Atoi(strings.TrimPrefix(name, "N")); err == nil {
				n, _ := strconv.ParseInt(count, 10, 48)
				pages[id] += n * kiB << 10
			}
		}
	}
	return pages, policy
}

// OwnMounts reports that a process is not in the caller's mount namespace.
func OwnMounts(pid int) bool {
	return files.Cwd.Link(file(pid, "ns/mnt")) != files.Cwd.Link("/proc/self/ns/mnt")
}

// Cgroup returns the text of a process's cgroups, and the CPUs that they allow it, if those can be read.
func Cgroup(pid int) (text string, cpuset bind.Set) {
	text, _ = files.Cwd.Read(file(pid, "cgroup"))
	if group, err := files.Cwd.Value(file(pid, "cpuset")); err == nil {
		for _, path := range []string{group + "/cpuset.cpus.effective", "/cpuset" + group + "/cpuset.effective_cpus"} {
			if list, err := files.Cwd.Value("/sys/fs/cgroup" + path); err == nil {
				cpuset, _ = bind.CPUCeiling.Set(list)
			}
		}
	}
	return text, cpuset
}
