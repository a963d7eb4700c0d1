package render

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"rankbind/bind"
	"rankbind/bind/observe"
)

// Moved is what came of a move.
type Moved struct {
	observe.Move
	Threads int
	Err     error
}

func (m Moved) String() string {
	var parts []string
	if m.Threads > 0 {
		parts = append(parts, bind.Count(m.Threads, "thread")+" to "+bind.Named("CPU", m.To.CPUs))
	}
	if m.Err != nil {
		parts = append(parts, m.Err.Error())
	} else if m.Memory {
		parts = append(parts, "its memory to "+bind.Named("NUMA node", m.To.NUMA))
	}
	return fmt.Sprintf("pid %d: %s", m.Chief.Self.PID, strings.Join(parts, "; "))
}

// fixes returns a command for each of some ranks' launches that has one.
func fixes(ranks []*observe.Rank) (commands []string) {
	for _, same := range bind.GroupBy(ranks, func(r *observe.Rank) *observe.Launch { return r.Launch }) {
		launch := same[0].Launch
		if command := strings.TrimSpace(launch.Launcher + " " + Quote(launch.Remedy...)); launch.Remedy != nil && !slices.Contains(commands, command) {
			commands = append(commands, command)
		}
	}
	return commands
}

func obstacles(seen *observe.Observation) []string {
	return bind.Filter(bind.Mapped(seen.Launches, func(l *observe.Launch) string { return l.Obstacle }), func(text string) bool { return text != "" })
}

// Audit writes what check saw, after any moves.
func Audit(w *strings.Builder, seen *observe.Observation, moved []Moved) {
	rows := [][]string{{"PID", "PROGRAM", "LAUNCHER", "RANK", "BUSY", "GPUS", "CPUS"}}
	for _, r := range seen.Ranks {
		rows = append(rows, []string{strconv.Itoa(r.Job.Self.PID), r.Job.Self.Name, r.Job.Launcher, fmt.Sprintf("%d/%d", r.Number, r.Of),
			strconv.Itoa(r.Row.Threads), OrDash(bind.Labels(r.Row.GPUs)), r.Row.CPUs.String()})
	}
	if len(seen.Ranks) == 0 {
		w.WriteString("None of your processes on this node is a rank or uses a GPU; name some by pid to check them.\n")
	} else {
		Table(w, "", rows)
	}
	Section(w, "Moved", "- ", bind.Mapped(moved, Moved.String))
	Section(w, "Notes", "- ", obstacles(seen))
	Section(w, "Could not check", "- ", seen.Unchecked)
	Section(w, "Findings", "- ", bind.Mapped(seen.Findings, func(f observe.Finding) string {
		return observe.NamePIDs(f.Ranks) + ": " + f.Message
	}))
	switch {
	case len(seen.Ranks) == 0 || len(seen.Findings) > 0:
	case len(seen.Unchecked) > 0:
		w.WriteString("\nNothing is wrong with the rest.\n")
	default:
		w.WriteString("\nNo findings.\n")
	}
	for i, command := range fixes(seen.Ranks) {
		if i == 0 {
			w.WriteString("\nTo fix, run\n")
		}
		w.WriteString("  " + Clean(command) + "\n")
	}
}

// AuditJSON writes the same as JSON.
func AuditJSON(w *strings.Builder, seen *observe.Observation, moved []Moved) {
	type rank struct {
		PID      int      `json:"pid"`
		Launcher string   `json:"launcher"`
		Command  []string `json:"command"`
		Job      string   `json:"job"`
		Rank
		Busy int `json:"busy_threads"`
	}
	type finding struct {
		Kind    string   `json:"kind"`
		PIDs    []int    `json:"pids"`
		Message string   `json:"message"`
		Fix     []string `json:"fix"`
	}
	JSON(w, struct {
		Format   int       `json:"format"`
		Ranks    []rank    `json:"ranks"`
		Findings []finding `json:"findings"`
		Notes    []string  `json:"notes"`
		Complete bool      `json:"complete"`
		Moved    []string  `json:"moved"`
	}{1, List(bind.Mapped(seen.Ranks, func(r *observe.Rank) rank {
		return rank{r.Job.Self.PID, r.Job.Launcher, List(r.Job.Self.Args), r.Job.Env["SLURM_JOB_ID"], NewRank(r.Number, r.Row, nil), r.Row.Threads}
	})), List(bind.Mapped(seen.Findings, func(f observe.Finding) finding {
		return finding{f.Kind, observe.PIDs(f.Ranks), f.Message, List(fixes(f.Ranks))}
	})), List(slices.Concat(obstacles(seen), seen.Unchecked)), len(seen.Unchecked) == 0, List(bind.Mapped(moved, Moved.String))})
}
