package node

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"rankbind/bind"
)

var samples = map[string]string{
	"testdata/two-sockets.xml": "s0 n0 0,4 | 1,5 s1 n1 2,6 3e 83@1 9a@1 9a@1 10000:01@ 63@0 63@0",
	"testdata/version-1.xml":   "s0 n0 0 | 1 s1 n8 2 3 0035:03@8",
	"testdata/format-1.json":   "s0 n0 0,2 s1 n8 1e n-1 3 07@8/mig c1@0,8/unusable 00:02.0@/integrated",
}

func read(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func loadText(t *testing.T, text string) (*bind.Node, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "node")
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return Load(path, Everything)
}

func TestFilesGiveTheSameNodeHoweverTheyWereSaved(t *testing.T) {
	utf16 := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder()
	for path, want := range samples {
		clean := read(t, path)
		wide, _ := utf16.String(strings.Replace(clean, "UTF-8", "UTF-16", 1))
		for how, text := range map[string]string{
			"as is": clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "a byte-order mark": "\ufeff" + clean, "UTF-16": wide,
			"one line":        regexp.MustCompile(`\n *`).ReplaceAllString(clean, ""),
			"attribute order": regexp.MustCompile(`(type="\w+") ([^/>]*")`).ReplaceAllString(clean, "$2 $1"),
		} {
			if node, err := loadText(t, text); err != nil || outline(node) != want {
				t.Errorf("%s, %s: %v\ngot  %s\nwant %s", path, how, err, outline(mustLoad(t, path)), want)
			}
		}
	}
}

func TestXMLDistancesFollowTheirIDs(t *testing.T) {
	for path, want := range map[string][]int{"testdata/two-sockets.xml": {10, 13, 23}, "testdata/version-1.xml": {10, 40}} {
		if got := mustLoad(t, path).NUMA[0].Distances; !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", path, got, want)
		}
	}
}

// These stand for the files that users keep, as 0.1.0 and 0.2.0 saved them. They never change.
func TestFormat1OpensWhole(t *testing.T) {
	for _, path := range []string{"testdata/format-1.json", "testdata/format-1-optional-keys.json"} {
		var stored, again any
		text, _ := json.Marshal(Saved(mustLoad(t, path)))
		if json.Unmarshal(text, &again) != nil || json.Unmarshal([]byte(read(t, path)), &stored) != nil || !reflect.DeepEqual(stored, again) {
			t.Errorf("%s was saved again as %s", path, text)
		}
	}
}

func survivesSaving(t *testing.T, node *bind.Node) {
	t.Helper()
	first, _ := json.Marshal(Saved(node))
	again, err := loadText(t, string(first))
	if err != nil {
		t.Fatal(err)
	}
	if outline(again) != outline(node) || !reflect.DeepEqual(again.NUMA, node.NUMA) || fmt.Sprint(again.GPUs, again.Adapters) != fmt.Sprint(node.GPUs, node.Adapters) {
		t.Errorf("%s changed when it was saved:\n%s\n%s", node.Name, outline(node), outline(again))
	}
}

func TestSavingChangesNoNode(t *testing.T) {
	for _, source := range append(Presets(), "testdata/two-sockets.xml", write(t, small(bind.Intel, 2)), write(t, withAdapters())) {
		survivesSaving(t, mustLoad(t, source))
	}
}

var badFiles = map[string]string{
	"":                                      "empty",
	"Machine (24GB total)\n  Package L#0\n": "lstopo --of xml",
	"<svg/>":                                "not hwloc's",
	"<topology><object":                     "line 1",
	`<topology><object type="Machine"/></topology>`:             "trimmed",
	`<topology><object type="PU" os_index="8192"/></topology>`:  "limit of 8192 CPUs",
	`<topology><object type="NUMANode" os_index="1024"/>`:       "limit of 1024 NUMA nodes",
	"<topology>" + strings.Repeat("<object>", 1000):             "limit of 256 levels",
	`{"format": 1, "ranks": []}`:                                "not a saved topology",
	`{"format": "1"}`:                                           `"format" holds a JSON string`,
	`{"format": 2, "cores": "new"}`:                             "newer rankbind",
	"{\n\"format\": 1,,":                                        "line 2",
	`{"format": 1, "cores": [{"cpus": "0"}]}`:                   "NUMA node 0, which is not listed",
	`{"format": 1, "cores": [{"cpus": "0"}, {"cpus": "0"}]}`:    "CPU 0 is in two cores",
	`{"format": 1, "cores": [{"cpus": "0-4000000000"}]}`:        "limit of 8192 CPUs",
	`{"format": 1, "cores": [], "gpus": [{"vendor": "other"}]}`: "the vendor",
}

func TestBadFilesAreRefusedWithTheCause(t *testing.T) {
	for text, want := range badFiles {
		if _, err := loadText(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzFile(f *testing.F) {
	for path := range samples {
		f.Add(read(f, path))
	}
	for text := range badFiles {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if node, err := parse([]byte(text), "fuzz"); err == nil && node.Finish() == nil {
			mustPlan(t, node)
		}
	})
}
