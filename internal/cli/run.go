package cli

import (
	"cmp"
	"errors"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"rankbind/bind/job"
	"rankbind/bind/limits"
	"rankbind/bind/snapshot"
	"rankbind/bind/tell"
	"rankbind/detect"
	"rankbind/internal/render"
	"rankbind/launch"
	"rankbind/launch/follow"
)

// run binds this rank and becomes the program.
func (s *session) run() error {
	switch {
	case s.dryRun:
		return s.showRank()
	case len(s.operands) == 0:
		return errors.New("no program to run; write 'mpiexec -n 4 rankbind ./app', or see 'rankbind --help'")
	case s.format != "" && !s.report:
		return errors.New("--format applies to a run only with --report or --dry-run")
	}
	path, err := launch.Find(s.operands[0])
	if err != nil {
		return err
	}
	if s.disable {
		if len(job.BoundIn(s.env).Was) > 0 {
			s.afresh(detect.Gather(s.env), limits.Run)
		}
		return launch.Exec(path, s.operands, s.restore)
	}
	launch.KeepIgnoring(unix.SIGCHLD, unix.SIGURG) // a wait may be long; Go needs those two until the exec
	err = s.identify(limits.Run)
	var rank *tell.Rank
	switch {
	case s.job.AlreadyBound():
		if rank, err = s.divide(); err == nil && rank == nil {
			return s.become(path, s.restore)
		}
	case err == nil:
		rank, err = s.place(limits.Run)
	}
	if err == nil {
		err = s.apply(rank)
	}
	if err != nil {
		return err
	}
	return s.become(path, rank.Bound())
}

// become runs the program of a rank that is bound.
func (s *session) become(path string, changes snapshot.Changes) error {
	if s.follow {
		if err := follow.Start(s.job.Self.ID, s.env.With(changes), s.Topology, s.Cores); err != nil {
			if err = s.warn(true, "--follow: the watcher did not start: "+err.Error()); err != nil {
				return err
			}
		}
	}
	return launch.Exec(path, s.operands, changes)
}

func (s *session) place(purpose limits.Purpose) (*tell.Rank, error) {
	setup, err := s.loadAndSetUp(purpose)
	if err != nil {
		return nil, err
	}
	return s.settle(setup)
}

// divide takes a part of a rank that is bound already. It returns no rank if
// the process asks for none, or for more than the rank has.
func (s *session) divide() (*tell.Rank, error) {
	if !s.AsksForPart(s.job) {
		return nil, nil
	}
	setup, err := s.loadAndSetUp(limits.Divide)
	if err == nil {
		_, err = setup.Plan(setup.Unmet())
	}
	if err != nil {
		return nil, s.warn(true, "the rank is bound already, and stays so: "+err.Error())
	}
	return s.settle(setup)
}

// apply binds this thread, says what there is to say, and starts what the rank needs.
func (s *session) apply(rank *tell.Rank) error {
	if err := s.warnOnce(rank); err != nil {
		return err
	}
	ofMPS, err := launch.StartMPS(rank)
	if err != nil {
		return err
	}
	ofMemory, err := launch.Bind(rank.Node, rank.Row)
	if err != nil {
		return err
	}
	if err := s.warn(true, append(ofMPS, ofMemory...)...); err != nil {
		return err
	}
	rank.Workers = s.workers(rank.Setup)
	s.sayBinding(rank)
	return nil
}

// sayBinding is --report.
func (s *session) sayBinding(rank *tell.Rank) {
	switch {
	case s.report && (s.format == "json" || s.reportJSON && s.format == ""):
		_, _ = io.WriteString(s.stderr, render.NewRecord(rank).Line())
	case s.report:
		_, _ = io.WriteString(s.stderr, "rankbind: "+report(rank)+"\n")
	}
}

// warnOnce has one rank say what is wrong with the map, and one what is wrong with the command.
func (s *session) warnOnce(rank *tell.Rank) error {
	ofCommand := rank.Undone()
	if strings.Contains(s.env["LD_PRELOAD"], "vgpreload") {
		ofCommand = append(ofCommand, "valgrind is watching rankbind and may miss the program; write 'rankbind valgrind PROGRAM'")
	}
	return cmp.Or(s.warn(rank.Speaks, rank.Warnings...), s.warn(rank.Number == 0, ofCommand...))
}

// report is a rank's binding in one line.
func report(rank *tell.Rank) string {
	line := render.Report(hostname(), rank.Number, rank.Of, rank.Row)
	if rank.GPUs.Sign != "" && len(rank.Row.GPUs) > 0 {
		line += render.Clean("; it sees every GPU, because " + rank.GPUs.Sign)
	}
	return line
}

// showRank is --dry-run: the row that a run on an idle node would get.
func (s *session) showRank() error {
	if err := s.identify(limits.DryRun); err != nil {
		return err
	}
	rank, err := s.place(limits.DryRun)
	if err == nil {
		err = s.warnOnce(rank)
	}
	switch {
	case err != nil:
	case s.format == "json":
		rank.Workers = s.workers(rank.Setup)
		render.JSON(&s.out, render.NewRecord(rank))
	default:
		s.out.WriteString(report(rank) + "\n")
	}
	return err
}

// workers returns the changes by which a launcher's workers get bound too.
func (s *session) workers(setup *limits.Setup) snapshot.Changes {
	if !setup.Program.PythonExec {
		return s.restore
	}
	self, err := os.Executable()
	if err != nil {
		return s.restore
	}
	options := snapshot.Changes{}
	for _, g := range s.given {
		switch name := g.option.variable(); {
		case name == "":
		case g.option.name == "report" && s.report && s.format == "json":
			options.Set(name, s.format)
		case g.option.spent:
			options.Remove(s.env, name)
		default:
			options.Set(name, g.value)
		}
	}
	return tell.ThroughPythonExec(self, s.env, s.restore, options)
}
