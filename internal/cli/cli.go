// Package cli is the command line: its options, its commands and its messages.
package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/term"

	"rankbind/bind/job"
	"rankbind/bind/snapshot"
	"rankbind/bind/tell"
	"rankbind/detect"
	"rankbind/internal/render"
	"rankbind/launch"
	"rankbind/launch/follow"
	"rankbind/launch/helper"
	"rankbind/launch/mps"
)

// Version is the release.
const Version = "0.3.0"

// The exit codes. The last three are those of env(1), so that they are not
// taken for the program's own.
const (
	exitFindings  = 1
	exitFailure   = 125
	exitCannotRun = 126
	exitNotFound  = 127
)

// errFindings is check's verdict, which needs no message.
var errFindings = errors.New("findings")

// A session is one invocation.
type session struct {
	*settings
	given    []given
	operands []string
	restore  snapshot.Changes // for a worker that came through PYTHON_EXEC
	env      snapshot.Env
	job      *job.Job // once it is known

	out            strings.Builder // goes to stdout in one write, so that ranks' output does not mix
	colour         bool
	ranked         bool // messages name the rank
	stdout, stderr io.Writer
}

// Main runs a command line and returns the exit code. A run that succeeds does not return.
func Main(args []string, stdout, stderr io.Writer) int {
	s := &session{env: snapshot.NewEnv(os.Environ()), stdout: stdout, stderr: stderr}
	if value := s.env[job.HelperVariable]; value != "" && len(args) > 0 {
		if err := s.assist(value, args); err != nil {
			return exitFailure
		}
		return 0
	}
	args, s.restore = tell.AsWorker(args, s.env, launch.ParentsProgram)
	line, err := parse(args, &s.out)
	isRun := line.command.isRun()
	s.ranked = isRun
	if file, isFile := stdout.(*os.File); isFile && !isRun {
		s.colour = s.env["NO_COLOR"] == "" && s.env["TERM"] != "dumb" && term.IsTerminal(int(file.Fd()))
	}
	if !line.answered {
		err = s.dispatch(line, err)
	}
	if s.out.Len() > 0 {
		if _, writeErr := io.WriteString(stdout, s.out.String()); writeErr != nil {
			err = writeErr
		}
	}
	var cannotRun *launch.ExecError
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errFindings):
		return exitFindings
	case isRun:
		s.identifyForMessage()
	}
	s.say("", err.Error())
	switch {
	case !errors.As(err, &cannotRun):
		return exitFailure
	case cannotRun.NotFound():
		return exitNotFound
	}
	return exitCannotRun
}

// assist is the main function of the helpers, which have nowhere to write.
func (s *session) assist(value string, args []string) error {
	name, err := helper.Become(value, args)
	switch name {
	case mps.Watcher:
		return mps.Watch(args[0], os.Stdin)
	case follow.Watcher:
		return follow.Watch(s.env, args)
	}
	return err
}

// dispatch runs the command. Only --soft and --disable get past a failure to read the options.
func (s *session) dispatch(line *commandLine, unparsed error) error {
	c := line.command
	values, soft, misfit := forSoft(line.withVariables(s.env))
	settings, err := interpret(slices.Clone(values))
	s.given, s.settings, s.operands = values, settings, line.operands
	if formats := append([]string{"text"}, c.formats...); err == nil && !slices.Contains(formats, cmp.Or(s.format, "text")) {
		err = fmt.Errorf("--format: %.40q is not one of %s", s.format, strings.Join(formats, ", "))
	}
	if soft {
		s.soften()
	}
	runs := c.isRun() && !s.dryRun && len(s.operands) > 0
	switch err = cmp.Or(misfit, err); {
	case runs && soft:
		return s.runSoftly(cmp.Or(unparsed, err))
	case unparsed != nil:
		return unparsed
	case c.operands == "" && len(line.operands) > 0:
		return fmt.Errorf("%s takes no argument such as %.40q; see '%s --help'", c.name, line.operands[0], c.invocation())
	case c.run == nil:
		return writeCompletion(&s.out, line.operands)
	case err != nil && (!runs || !s.disable):
		return err
	}
	return c.run(s)
}

// identifyForMessage finds the rank to name, if nothing has.
func (s *session) identifyForMessage() {
	if s.job == nil {
		s.job, _ = job.Identify(detect.Gather(s.env), job.NoOverride)
	}
}

// say writes one line to stderr, naming the rank if there is one.
func (s *session) say(kind, message string) {
	who := ""
	if s.job != nil && s.ranked {
		if who = hostname() + ": "; s.job.Rank >= 0 {
			who = fmt.Sprintf("%s rank %d: ", hostname(), s.job.Rank)
		}
	}
	_, _ = io.WriteString(s.stderr, render.Clean("rankbind: "+who+kind+message)+"\n")
}

// warn prints warnings if speak is set. Under --strict the first is an error
// for every rank, so that none starts.
func (s *session) warn(speak bool, warnings ...string) error {
	for _, warning := range warnings {
		if s.strict {
			return fmt.Errorf("%s (an error under --strict)", warning)
		}
		if speak && !s.quiet {
			s.say("warning: ", warning)
		}
	}
	return nil
}

func hostname() string {
	host, _ := os.Hostname()
	return host
}
