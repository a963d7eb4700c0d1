package cli

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"rankbind/bind"
	"rankbind/bind/observe"
	"rankbind/bind/snapshot"
	"rankbind/detect"
	"rankbind/detect/node"
	"rankbind/internal/render"
)

func (s *session) check() error {
	observer := detect.Gather(s.env)
	machine, err := s.loadToShow(node.Needs{Adapters: true}, observer.Cpuset)
	if err != nil {
		return err
	}
	ranks, err := s.ranksToCheck()
	if err != nil {
		return err
	}
	seen := observe.Observe(machine, ranks, observer)
	findings := bind.Audit(machine, seen.Rows, seen.CPUs, seen.GPUs)
	if s.format == "json" {
		s.checkJSON(seen, findings)
	} else {
		s.checkText(seen, findings)
	}
	if len(findings) > 0 {
		return errFindings
	}
	return nil
}

func (s *session) ranksToCheck() ([]*snapshot.Running, error) {
	if len(s.operands) == 0 {
		return detect.Running(), nil
	}
	var pids []int
	for _, text := range strings.FieldsFunc(strings.Join(s.operands, " "), func(c rune) bool { return c == ',' || c <= ' ' }) {
		pid, err := strconv.ParseUint(text, 10, 31)
		if err != nil {
			return nil, fmt.Errorf("%.40q is not a process id", text)
		}
		pids = append(pids, int(pid))
	}
	return detect.Inspect(bind.NewSet(pids...))
}

func pidsOf(seen *observe.Observation, at bind.Set) []int {
	pids := make([]int, len(at))
	for i, position := range at {
		pids[i] = seen.Jobs[position].Self.PID
	}
	return pids
}

// fixes returns a command for each launch that has a rank in one of the findings.
func fixes(seen *observe.Observation, findings ...bind.Finding) []string {
	var commands []string
	for _, launch := range seen.Launches {
		own := slices.DeleteFunc(slices.Clone(findings), func(f bind.Finding) bool { return len(f.Ranks.Intersect(launch)) == 0 })
		words := seen.Remedy(launch, slices.ContainsFunc(own, func(f bind.Finding) bool { return strings.HasSuffix(f.Kind, "-adapter") }))
		if len(own) == 0 || words == nil {
			continue
		}
		j := seen.Jobs[launch[0]]
		if command := strings.TrimSpace(j.Command(j.Size) + " " + render.Quote(words...)); !slices.Contains(commands, command) {
			commands = append(commands, command)
		}
	}
	return commands
}

func (s *session) checkText(seen *observe.Observation, findings []bind.Finding) {
	if len(seen.Jobs) == 0 {
		s.out.WriteString("None of your processes on this node is a rank; name some by pid to check them.\n")
		return
	}
	rows := [][]string{{"PID", "PROGRAM", "LAUNCHER", "RANK", "BUSY", "GPUS", "CPUS"}}
	for i, j := range seen.Jobs {
		row := seen.Rows[i]
		rows = append(rows, []string{strconv.Itoa(j.Self.PID), j.Self.Name, j.Launcher, fmt.Sprintf("%d/%d", j.Rank, j.Size),
			strconv.Itoa(row.Threads), render.OrDash(bind.Labels(row.GPUs)), row.CPUs.String()})
	}
	render.Table(&s.out, "", rows)
	var lines []string
	for _, f := range findings {
		lines = append(lines, bind.Named("pid", bind.NewSet(pidsOf(seen, f.Ranks)...))+": "+f.Message)
	}
	s.section("Notes", "- ", seen.Notes)
	if s.section("Findings", "- ", lines); len(findings) == 0 {
		s.out.WriteString("\nNo findings.\n")
		return
	}
	for i, command := range fixes(seen, findings...) {
		if i == 0 {
			s.out.WriteString("\nTo fix, run\n")
		}
		s.out.WriteString("  " + render.Clean(command) + "\n")
	}
}

func (s *session) checkJSON(seen *observe.Observation, findings []bind.Finding) {
	type rank struct {
		PID      int      `json:"pid"`
		Launcher string   `json:"launcher"`
		Command  []string `json:"command"`
		render.Rank
		Busy int `json:"busy_threads"`
	}
	type finding struct {
		Kind    string   `json:"kind"`
		PIDs    []int    `json:"pids"`
		Message string   `json:"message"`
		Fix     []string `json:"fix"`
	}
	doc := struct {
		Format   int       `json:"format"`
		Ranks    []rank    `json:"ranks"`
		Findings []finding `json:"findings"`
		Notes    []string  `json:"notes"`
	}{1, []rank{}, []finding{}, render.List(seen.Notes)}
	for i, j := range seen.Jobs {
		doc.Ranks = append(doc.Ranks, rank{j.Self.PID, j.Launcher, render.List(j.Self.Args), render.NewRank(j.Rank, seen.Rows[i], nil), seen.Rows[i].Threads})
	}
	for _, f := range findings {
		doc.Findings = append(doc.Findings, finding{f.Kind, pidsOf(seen, f.Ranks), f.Message, render.List(fixes(seen, f))})
	}
	render.JSON(&s.out, doc)
}
