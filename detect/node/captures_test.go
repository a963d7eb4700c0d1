package node

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"rankbind/bind"
	"rankbind/internal/faketree"
)

// TestCapturesAgreeWithHwloc reads a folder of other people's machines: hwloc
// XML, and archives of sysfs or of KFD's nodes. The project ships none of them.
func TestCapturesAgreeWithHwloc(t *testing.T) {
	dir := os.Getenv("RANKBIND_TEST_MACHINES")
	if dir == "" {
		t.Skip("RANKBIND_TEST_MACHINES names no folder of captures")
	}
	paths, _ := filepath.Glob(dir + "/*.[xt][ma][lr]*")
	if len(paths) == 0 {
		t.Fatalf("%s has no captures", dir)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			source := path
			if !strings.HasSuffix(path, ".xml") {
				source = unpack(t, path)
			}
			node, err := Load(source, Everything)
			switch {
			case strings.HasSuffix(path, ".xml") && !strings.Contains(read(t, path), `type="PU"`):
				if err == nil || !strings.Contains(err.Error(), "trimmed") {
					t.Errorf("a file without cores gave %v", err)
				}
			case err != nil && strings.Contains(err.Error(), "no CPUs under"):
				checkKFD(t, source)
			case err != nil:
				t.Fatal(err)
			default:
				compareWithHwloc(t, node, source)
				survivesSaving(t, node)
			}
		})
	}
}

func unpack(t *testing.T, archive string) string {
	dir := t.TempDir()
	if out, err := exec.Command("tar", "xf", archive, "-C", dir).CombinedOutput(); err != nil {
		t.Fatal(err, string(out))
	}
	if inner, _ := filepath.Glob(dir + "/*/sys"); len(inner) == 1 {
		return filepath.Dir(inner[0])
	}
	return dir
}

// hwlocInput relabels version 3, which hwloc 2 refuses although its objects are the same.
func hwlocInput(t *testing.T, source string) []string {
	if !strings.HasSuffix(source, ".xml") {
		return []string{"--if", "fsroot", "--input", source}
	}
	if head, rest, isV3 := strings.Cut(read(t, source), `<topology version="3.0"`); isV3 {
		text := head + `<topology version="2.0"` + rest[:strings.LastIndex(rest, "</object>")] + "</object></topology>"
		source = write(t, faketree.Tree{"v2.xml": text}) + "/v2.xml"
	}
	return []string{"--if", "xml", "--input", source}
}

func compareWithHwloc(t *testing.T, node *bind.Node, source string) {
	command := exec.Command("lstopo-no-graphics", append(hwlocInput(t, source), "--of", "console", "-v", "-c", "--whole-io", "--disallowed")...)
	out, err := command.Output()
	if err != nil {
		t.Fatal(err)
	}
	found := func(pattern string, convert func(string) string) (all []string) {
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(string(out), -1) {
			all = append(all, convert(match[1]))
		}
		return all
	}
	list := func(mask string) string {
		cpus, _ := bind.CPUCeiling.Mask(mask)
		return cpus.Intersect(node.CPUs()).String()
	}
	same := func(what string, ours, theirs []string) {
		tidy := func(all []string) []string {
			return slices.Compact(slices.Sorted(slices.Values(slices.DeleteFunc(all, func(s string) bool { return s == "" }))))
		}
		if !slices.Equal(tidy(ours), tidy(theirs)) {
			t.Errorf("%s differ:\nours  %v\nhwloc %v", what, ours, theirs)
		}
	}
	var cores, numas, cards []string
	for _, in := range bind.GroupBy(bind.Sequence(len(node.Cores)), func(i int) int { return node.Cores[i].NUMA }) {
		for _, i := range in {
			cores = append(cores, node.Cores[i].CPUs.String())
		}
		if node.Cores[in[0]].NUMA != bind.NoNUMA {
			numas = append(numas, node.CPUsOf(in).String())
		}
	}
	for _, gpu := range node.GPUs {
		// hwloc skips a device whose ids were trimmed from the capture.
		if _, err := os.Stat(source + "/" + pciDevices + gpu.PCI + "/vendor"); err == nil || strings.HasSuffix(source, ".xml") {
			cards = append(cards, gpu.PCI)
		}
	}
	same("cores", cores, found(`(?m)^ *Core L#.*cpuset=(\S+)`, func(mask string) string { cpus, _ := bind.CPUCeiling.Mask(mask); return cpus.String() }))
	// hwloc turns a NUMA node without memory into a group.
	groups := slices.DeleteFunc(found(`(?m)^ *Group\d L#.*cpuset=(\S+)`, list), func(cpus string) bool { return !slices.Contains(numas, cpus) })
	same("NUMA nodes", numas, append(groups, found(`(?m)^ *NUMANode L#.*cpuset=(\S+)`, list)...))
	same("GPUs", cards, found(`busid=(\S+) id=(?:10de|1002|8086):\S+ class=(?:030[02]|0380|1200)`, strings.ToLower))
}

// checkKFD puts a capture of KFD's nodes, which hwloc cannot read, into a made-up tree.
func checkKFD(t *testing.T, capture string) {
	tree := faketree.Machine{Sockets: 2, NUMA: 1, Cores: 2}.Tree()
	tree.Remove("dev/null")
	tree[strings.TrimSuffix(kfdNodes, "/")] = "->" + capture + "/nodes"
	properties, _ := filepath.Glob(capture + "/nodes/*/properties")
	want := len(slices.DeleteFunc(properties, func(path string) bool { return strings.Contains(read(t, path), "simd_count 0\n") }))
	gpus := mustLoad(t, write(t, tree)).GPUs
	if len(gpus) != want || want == 0 || slices.ContainsFunc(gpus, func(g bind.Device) bool { return len(g.NUMA) != 1 }) {
		t.Errorf("want %d placed GPUs, got %+v", want, gpus)
	}
}
