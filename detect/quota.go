package detect

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"rankbind/detect/files"
)

// Cgroup returns this process's cgroups in the tree at root, and the least CPU
// quota, in CPUs, of its own and those above it; 0 if there is none. A container
// may mount only its own cgroup, so a level that is missing is skipped.
func Cgroup(root string) (text string, least float64) {
	tree := files.Cwd.Open(root)
	defer tree.Close()
	text, _ = tree.Read("proc/self/cgroup")
	group, read := "/", quotaV2
	for line := range strings.Lines(text) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) < 3 {
			continue
		}
		if slices.Contains(strings.Split(fields[1], ","), "cpu") {
			group, read = fields[2], quotaV1
			break
		}
		if fields[1] == "" {
			group = fields[2]
		}
	}
	for group = path.Clean("/" + group); ; group = path.Dir(group) {
		if quota := read(tree, group); quota > 0 && (least == 0 || quota < least) {
			least = quota
		}
		if group == "/" {
			return text, least
		}
	}
}

func quotaV2(tree files.Dir, group string) float64 {
	text, _ := tree.Value("sys/fs/cgroup" + group + "/cpu.max")
	quota, period, _ := strings.Cut(text, " ")
	return cpus(quota, period)
}

func quotaV1(tree files.Dir, group string) float64 {
	for _, mount := range []string{"cpu", "cpu,cpuacct"} {
		dir := "sys/fs/cgroup/" + mount + group
		if quota, err := tree.Value(dir + "/cpu.cfs_quota_us"); quota == "-1" {
			return 0
		} else if err == nil {
			period, _ := tree.Value(dir + "/cpu.cfs_period_us")
			return cpus(quota, period)
		}
	}
	return 0
}

func cpus(quota, period string) float64 {
	q, err1 := strconv.ParseUint(quota, 10, 48)
	p, err2 := strconv.ParseUint(period, 10, 48)
	if err1 != nil || err2 != nil || p == 0 {
		return 0
	}
	return float64(q) / float64(p)
}
