package detect

import (
	"testing"

	"rankbind/internal/faketree"
)

func TestQuota(t *testing.T) {
	const own, root = "proc/self/cgroup", "sys/fs/cgroup/"
	for name, c := range map[string]struct {
		files faketree.Tree
		want  float64
	}{
		"none":               {faketree.Tree{own: "0::/a", root + "a/cpu.max": "max 100000"}, 0},
		"the least of all":   {faketree.Tree{own: "0::/a/b", root + "a/cpu.max": "450000 100000", root + "a/b/cpu.max": "800000 100000"}, 4.5},
		"a container's view": {faketree.Tree{own: "0::/docker/1", root + "cpu.max": "50000 100000"}, 0.5},
		"version 1": {faketree.Tree{own: "0::/\n4:cpu,cpuacct:/a/b", root + "cpu,cpuacct/a/b/cpu.cfs_quota_us": "-1",
			root + "cpu,cpuacct/a/cpu.cfs_quota_us": "100000", root + "cpu,cpuacct/a/cpu.cfs_period_us": "50000"}, 2},
		"nonsense": {faketree.Tree{own: "?", root + "cpu.max": "1 0"}, 0},
	} {
		dir := t.TempDir()
		if err := c.files.Write(dir); err != nil {
			t.Fatal(err)
		}
		if _, got := Cgroup(dir); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
