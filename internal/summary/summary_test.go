package summary

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"rankbind/internal/render"
)

// line is the record of a rank in a job of two ranks a node.
func line(host string, world, size int, cpus, pci string) string {
	return render.Record{Rank: render.Rank{Rank: world % 2, CPUs: cpus, GPUs: []render.GPU{{Index: world % 2, PCI: pci}}},
		LocalSize: 2, Host: host, WorldRank: world, WorldSize: size, Job: "7"}.Line()
}

func records(nodes int) (lines []string) {
	for world := range 2 * nodes {
		lines = append(lines, line(fmt.Sprintf("nid%03d", world/2), world, 2*nodes, []string{"0-3", "4-7"}[world%2], fmt.Sprint("gpu", world%2)))
	}
	return lines
}

func summarise(t testing.TB, text string) string {
	var s Summary
	var out strings.Builder
	if err := s.Read(strings.NewReader(text)); err != nil {
		t.Fatal(err)
	}
	if err := s.Write(&out); err != nil {
		return err.Error()
	}
	return out.String()
}

func TestTheOddOnesAreNamed(t *testing.T) {
	lines := records(12)
	lines[7] = line("nid003", 7, 24, "4-6", "gpu0")
	lines[10] = lines[10][:40] + "\n"
	lines[22], lines[23] = "", ""
	const want = `Job 7: 21 ranks on 11 nodes, with 2 maps.

10 nodes: nid[000-002,004-010]
  RANK  GPUS  NICS  MEMORY  CPUS
  0     0     -     -       0-3
  1     1     -     -       4-7
  --cpu-map 0-3:4-7 --gpu-map 0:1

1 node: nid003
  Unlike the first map: no rank has CPU 7; no rank has GPU gpu1; other CPUs for
  rank 1; other GPUs for rank 1.
  RANK  GPUS  NICS  MEMORY  CPUS
  0     0     -     -       0-3
  1     1     -     -       4-6
  --cpu-map 0-3:4-6 --gpu-map 0:1

No report from world rank 10,22-23. Ranks are missing on nid005.

Skipped 1 line, cut short or mixed up.
`
	if got := summarise(t, strings.Join(lines, "")); got != want {
		t.Error(got)
	}
}

func TestOutputAsItIsReallySaved(t *testing.T) {
	lines := records(3)
	clean := strings.Join(lines, "")
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, text := range map[string]string{
		"prefixed":       `[1,0]<stderr>:{"tag": 1} ` + strings.Join(lines, " 12: "),
		"CRLF":           strings.ReplaceAll(clean, "\n", "\r\n"),
		"no newlines":    strings.ReplaceAll(clean, "\n", ""),
		"UTF-16":         wide,
		"a progress bar": strings.Repeat("\r50%", longestLine/4-20) + strings.Join(lines, strings.Repeat("\r50%", longestLine)),
		"other JSON":     strings.Join(lines, `{"rank": 3, "world_rank": 3, "loss": 0.5}`+"\n\x00\xff\n"),
	} {
		if got := summarise(t, text); got != summarise(t, clean) {
			t.Errorf("%s: %.600s", name, got)
		}
	}
}

func TestMixedLinesAreCounted(t *testing.T) {
	l := records(2)
	got := summarise(t, l[0]+l[1][:30]+l[2]+l[1][30:]+l[3])
	for _, want := range []string{"3 ranks on 2 nodes", "world rank 1.", "Skipped 2 lines"} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in %s", want, got)
		}
	}
}

func TestLaunchesThatAreAlikeAreShownOnce(t *testing.T) {
	if got := summarise(t, strings.Repeat(strings.Join(records(2), ""), 3)); !strings.HasPrefix(got, "Job 7, 3 of 3 launches: 4 ranks") || strings.Count(got, "RANK") != 1 {
		t.Error(got)
	}
}

func FuzzTextStaysText(f *testing.F) {
	f.Add("\x1b[2Ja\nb", `{"rank":{"local_size":`)
	f.Fuzz(func(t *testing.T, name, noise string) {
		got := summarise(t, noise+line(name, 0, 4, "0", name)+line(name, 1, 4, "1", name)+line(name+"1", 2, 4, "0", "")+line(name+"1", 3, 4, "1", ""))
		if strings.ContainsFunc(got, func(c rune) bool { return c < ' ' && c != '\n' || c == 0x7f || c == 0x9b }) {
			t.Errorf("%q", got)
		}
	})
}

// BenchmarkGigabyte reads 100,000 ranks among a program's own lines.
func BenchmarkGigabyte(b *testing.B) {
	noise := strings.Repeat(`step 12 of 400 {"rank": 3, "energy": -1.25e3, "residual": 3.5e-9, "note": "converging well"}`+"\n", 105)
	for b.Loop() {
		var parts []io.Reader
		for _, text := range records(50000) {
			parts = append(parts, strings.NewReader(text), strings.NewReader(noise))
		}
		var s Summary
		if err := s.Read(io.MultiReader(parts...)); err != nil || s.Write(new(strings.Builder)) != nil || len(s.launches[0].world) != 100000 {
			b.Fatal(err)
		}
	}
}
