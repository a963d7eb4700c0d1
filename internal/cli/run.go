package cli

import (
	"errors"
	"io"
	"strings"

	"rankbind/bind"
	"rankbind/detect/job"
	"rankbind/detect/node"
	"rankbind/detect/proc"
	"rankbind/internal/render"
	"rankbind/internal/resolve"
	"rankbind/launch"
)

// run binds this rank and becomes the program.
func (s *session) run() (err error) {
	switch {
	case s.dryRun:
		return s.showRank()
	case len(s.operands) == 0:
		return errors.New("no program to run; write 'mpiexec -n 4 rankbind ./app', or see 'rankbind --help'")
	case s.format != "":
		return errors.New("--format applies to a run only with --dry-run")
	}
	path, err := launch.Find(s.operands[0])
	if err != nil {
		return err
	}
	if s.disable {
		return launch.Exec(path, s.operands, nil)
	}
	if s.job, err = job.Identify(proc.Self(), s.env, s.Place); s.job.AlreadyBound() {
		return launch.Exec(path, s.operands, nil)
	} else if err != nil {
		return err
	}
	setup, plan, err := s.planRank(resolve.Run)
	if err != nil {
		return err
	}
	if s.strict && len(plan.Warnings) > 0 {
		return s.warn(true, plan.Warnings...) // before any wait
	}
	out, err := setup.Claim(plan, func(message string) {
		if !s.quiet {
			s.say("", message)
		}
	})
	if err != nil {
		return err
	}
	if err := s.apply(setup, &out); err != nil {
		return err
	}
	changes := setup.For(out.Row, out.Crowded)
	bound := s.job.Bound()
	if bound.GPUs = resolve.Keys(out.Row.GPUs); changes[launch.ThreadsVariable] != nil {
		bound.Threads = *changes[launch.ThreadsVariable]
	}
	changes.Set(job.BoundVariable, bound.String())
	return launch.Exec(path, s.operands, changes)
}

func (s *session) planRank(purpose resolve.Purpose) (*resolve.Setup, *bind.Plan, error) {
	machine, err := node.Load(s.Topology)
	if err != nil {
		return nil, nil, err
	}
	setup, err := resolve.New(&s.Options, machine, s.job, purpose, 0)
	if err != nil {
		return nil, nil, err
	}
	setup.Program = s.operands
	plan, err := setup.Plan()
	return setup, plan, err
}

// apply binds this thread, and says what there is to say.
func (s *session) apply(setup *resolve.Setup, out *resolve.Outcome) error {
	if err := proc.SetAffinity(out.Row.CPUs); err != nil {
		return err
	}
	if err := launch.SetMemory(s.Membind, setup.Node, out.Row.NUMA); err != nil {
		out.Personal = append(out.Personal, err.Error()+"; memory is not bound")
	}
	if strings.Contains(s.env["LD_PRELOAD"], "vgpreload") {
		out.Warnings = append(out.Warnings, "valgrind is watching rankbind and may miss the program; write 'rankbind valgrind PROGRAM'")
	}
	if err := s.warn(s.job.Rank == 0, out.Warnings...); err != nil {
		return err
	}
	if err := s.warn(true, out.Personal...); err != nil {
		return err
	}
	if s.report {
		_, _ = io.WriteString(s.stderr, "rankbind: "+render.Report(hostname(), s.job.Rank, s.job.Size, out.Row)+"\n")
	}
	return nil
}

// showRank is --dry-run.
func (s *session) showRank() (err error) {
	if s.job, err = job.Identify(proc.Self(), s.env, s.Place); err != nil {
		return err
	}
	setup, plan, err := s.planRank(resolve.DryRun)
	if err != nil {
		return err
	}
	out := setup.Idle(plan)
	if err := s.warn(s.job.Rank == 0, out.Warnings...); err != nil {
		return err
	}
	changes := setup.For(out.Row, out.Crowded)
	if s.format == "json" {
		render.JSON(&s.out, struct {
			render.Rank
			Launcher  string `json:"launcher"`
			LocalSize int    `json:"local_size"`
		}{render.NewRank(s.job.Rank, out.Row, changes), s.job.Launcher, s.job.Size})
		return nil
	}
	s.out.WriteString(render.Report(hostname(), s.job.Rank, s.job.Size, out.Row) + "\n")
	return nil
}
