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

	"rankbind/detect/job"
	"rankbind/detect/proc"
	"rankbind/internal/render"
	"rankbind/launch"
)

// Version is the release.
const Version = "0.1.0"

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
	operands []string
	env      proc.Env
	job      *job.Job // once it is known

	out    strings.Builder // goes to stdout in one write, so that ranks' output does not mix
	colour bool
	stderr io.Writer
}

// Main runs a command line and returns the exit code. A run that succeeds does not return.
func Main(args []string, stdout, stderr io.Writer) int {
	s := &session{env: proc.NewEnv(os.Environ()), stderr: stderr}
	line, err := parse(args)
	isRun := line.command.isRun()
	if file, isFile := stdout.(*os.File); isFile && !isRun {
		s.colour = s.env["NO_COLOR"] == "" && s.env["TERM"] != "dumb" && term.IsTerminal(int(file.Fd()))
	}
	if err == nil {
		err = s.dispatch(line)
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
	case isRun && s.job == nil:
		s.job, _ = job.Identify(proc.Self(), s.env, job.NoOverride)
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

func (s *session) dispatch(line *commandLine) error {
	c := line.command
	switch {
	case line.help:
		writeHelp(&s.out, c)
		return nil
	case line.version:
		s.out.WriteString("rankbind " + Version + "\n")
		return nil
	case c.operands == "" && len(line.operands) > 0:
		return fmt.Errorf("%s takes no argument such as %.40q; see '%s --help'", c.name, line.operands[0], c.invocation())
	case c.run == nil:
		return writeCompletion(&s.out, line.operands)
	}
	var err error
	// --disable is the way out of a bad site default, too.
	if s.settings, err = interpret(line.withVariables(s.env)); err != nil && (!s.disable || !c.isRun() || s.dryRun) {
		return err
	}
	if formats := append([]string{"text"}, c.formats...); !slices.Contains(formats, cmp.Or(s.format, "text")) {
		return fmt.Errorf("--format: %.40q is not one of %s", s.format, strings.Join(formats, ", "))
	}
	s.operands = line.operands
	return c.run(s)
}

// say writes one line to stderr, naming the rank if there is one.
func (s *session) say(kind, message string) {
	who := ""
	if s.job != nil {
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
