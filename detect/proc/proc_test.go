package proc

import (
	"strconv"
	"strings"
	"testing"
)

// FuzzStat gives a process any name, and then takes the name for a whole line.
func FuzzStat(f *testing.F) {
	for _, name := range []string{"app", "a) R 9 (b", "", "\n", "1 (x) R" + strings.Repeat(" 0", 19)} {
		f.Add(name, uint16(42))
	}
	f.Fuzz(func(t *testing.T, name string, pid uint16) {
		want := Process{ID{int(pid), 777}, name, 'S', 1, true, 30}
		got, err := parseStat(strconv.Itoa(int(pid)) + " (" + name + ") S 1 2 3 34817 -1 0 0 0 0 0 10 20 0 0 20 0 1 0 777 0\n")
		if err != nil || got != want {
			t.Errorf("got %+v, %v", got, err)
		}
		if p, err := parseStat(name); err == nil && p.PID < 0 {
			t.Errorf("got %+v", p)
		}
	})
}
