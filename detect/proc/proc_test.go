package proc

import (
	"strconv"
	"strings"
	"testing"

	"rankbind/bind/snapshot"
)

// FuzzStat gives a process any name, and then takes the name for a whole line.
func FuzzStat(f *testing.F) {
	for _, name := range []string{"app", "a) R 9 (b", "", "\n", "1 (x) R 0", "1 (x) R" + strings.Repeat(" 0", 19)} {
		f.Add(name, uint16(42))
	}
	f.Fuzz(func(t *testing.T, name string, pid uint16) {
		want := snapshot.Stat{ID: snapshot.ID{PID: int(pid), Start: 777}, Name: name, State: 'S', Parent: 1, Group: 2, Session: 3, Terminal: true, Forked: true, CPUTime: 30, Size: 4096}
		got, err := parseStat(strconv.Itoa(int(pid)) + " (" + name + ") S 1 2 3 34817 -1 64 0 0 0 0 10 20 0 0 20 0 1 0 777 4096\n")
		if err != nil || got != want {
			t.Errorf("got %+v, %v", got, err)
		}
		if p, err := parseStat(name); err == nil && len(strings.Fields(name)) < 20 {
			t.Errorf("too short a line gave %+v", p)
		}
	})
}
