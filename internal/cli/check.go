package cli

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"rankbind/bind"
	"rankbind/detect/job"
	"rankbind/detect/node"
	"rankbind/internal/render"
	"rankbind/internal/resolve"
)

func (s *session) check() error {
	machine, err := node.Load(s.Topology)
	if err != nil {
		return err
	}
	jobs, err := s.jobsToCheck()
	if err != nil {
		return err
	}
	seen, err := resolve.Observe(machine, jobs, s.env)
	if err != nil {
		return err
	}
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

func (s *session) jobsToCheck() ([]*job.Job, error) {
	if len(s.operands) == 0 {
		return job.Running(), nil
	}
	var pids []int
	for _, text := range strings.FieldsFunc(strings.Join(s.operands, " "), func(c rune) bool { return c == ',' || c <= ' ' }) {
		pid, err := strconv.ParseUint(text, 10, 31)
		if err != nil {
			return nil, fmt.Errorf("%.40q is not a process id", text)
		}
		pids = append(pids, int(pid))
	}
	var jobs []*job.Job
	for _, pid := range bind.NewSet(pids...) {
		j, err := job.Inspect(pid)
		if err != nil {
			return nil, err
		}
		jobs = append(jobs, j)
	}
	return jobs, nil
}

func pidsOf(seen *resolve.Observation, at bind.Set) []int {
	pids := make([]int, len(at))
	for i, position := range at {
		pids[i] = seen.Jobs[position].Self.PID
	}
	return pids
}

// fixes returns a command for each launch that has one of the given ranks.
func fixes(seen *resolve.Observation, at bind.Set) []string {
	var commands []string
	for _, launch := range seen.Launches {
		if len(at.Intersect(launch)) == 0 {
			continue
		}
		j := seen.Jobs[launch[0]]
		words := slices.Concat([]string{"rankbind"}, seen.Remedy(launch), []string{"--"}, j.Self.Args())
		if command := strings.TrimSpace(j.Command(j.Size) + " " + render.Quote(words...)); !slices.Contains(commands, command) {
			commands = append(commands, command)
		}
	}
	return commands
}

func (s *session) checkText(seen *resolve.Observation, findings []bind.Finding) {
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
	var involved bind.Set
	for _, f := range findings {
		lines, involved = append(lines, bind.Named("pid", bind.NewSet(pidsOf(seen, f.Ranks)...))+": "+f.Message), involved.Union(f.Ranks)
	}
	s.section("Notes", "- ", seen.Notes)
	if s.section("Findings", "- ", lines); len(findings) == 0 {
		s.out.WriteString("\nNo findings.\n")
		return
	}
	s.out.WriteString("\nTo fix, run\n")
	for _, command := range fixes(seen, involved) {
		s.out.WriteString("  " + render.Clean(command) + "\n")
	}
}

func (s *session) checkJSON(seen *resolve.Observation, findings []bind.Finding) {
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
		doc.Ranks = append(doc.Ranks, rank{j.Self.PID, j.Launcher, render.List(j.Self.Args()), render.NewRank(j.Rank, seen.Rows[i], nil), seen.Rows[i].Threads})
	}
	for _, f := range findings {
		doc.Findings = append(doc.Findings, finding{f.Kind, pidsOf(seen, f.Ranks), f.Message, fixes(seen, f.Ranks)})
	}
	render.JSON(&s.out, doc)
}
