package cli

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"

	urfave "github.com/urfave/cli/v2"
)

// A commandLine is the arguments, sorted but not yet interpreted.
type commandLine struct {
	command  *command
	answered bool // it asked for the help or the version, which has been written
	flags    []given
	operands []string // for a run, the program and its arguments
}

// parse sorts the arguments, or answers --help or --version on w. The library
// stops at the first operand, which is where the options before a program end. Other commands'
// options may also follow its name and its operands, so there it is asked again.
func parse(args []string, w io.Writer) (*commandLine, error) {
	line := &commandLine{command: &commands[0]}
	rest, ended, err := line.readOptions(args, w)
	if err == nil && len(rest) > 0 && !ended && findCommand(rest[0]) != nil && !slices.Contains(args[:len(args)-len(rest)], "--soft") {
		line.command = findCommand(rest[0])
		for rest, ended, err = line.readOptions(rest[1:], w); len(rest) > 0 && !ended && !line.command.plans; {
			line.operands = append(line.operands, rest[0])
			rest, ended, err = line.readOptions(rest[1:], w)
		}
	}
	line.operands = append(line.operands, rest...)
	if end := slices.Index(args, "--"); err != nil && end > 0 && line.command.isRun() && slices.Contains(args[:end], "--soft") {
		line.operands, line.flags = args[end+1:], []given{{findOption("soft"), "true", "--soft"}}
	}
	for _, given := range line.flags {
		if err == nil && !line.answered && !line.command.takes(given.option) {
			err = fmt.Errorf("--%s does not apply to %s; see '%s --help'", given.option.name, line.command.noun(), line.command.invocation())
		}
	}
	return line, err
}

// readOptions records the options at the front of args. It returns the rest, and whether "--" ended them.
func (line *commandLine) readOptions(args []string, w io.Writer) (rest []string, ended bool, err error) {
	if len(args) == 0 || !strings.HasPrefix(args[0], "-") {
		return args, false, nil
	}
	app := &urfave.App{Name: "rankbind", HideHelp: true, Writer: w, Flags: []urfave.Flag{&recorder{line, args}},
		ExitErrHandler: func(*urfave.Context, error) {},
		OnUsageError:   func(_ *urfave.Context, err error, _ bool) error { return err },
		Action: func(parsed *urfave.Context) error {
			if line.answered = parsed.Bool(versionFlag); line.answered {
				_, err := io.WriteString(w, "rankbind "+Version+"\n")
				return err
			}
			rest = parsed.Args().Slice()
			return nil
		}}
	switch err := app.Run(append([]string{app.Name}, args...)); {
	case errors.Is(err, flag.ErrHelp):
		line.answered = true
		return nil, false, writeHelp(w, line.command)
	case err != nil:
		return nil, false, line.command.explain(err)
	}
	return rest, len(rest) < len(args) && args[len(args)-len(rest)-1] == "--", nil
}

// explain makes one line of what the library could not parse.
func (c *command) explain(err error) error {
	name, unknown := strings.CutPrefix(err.Error(), "flag provided but not defined: -")
	if !unknown {
		return fmt.Errorf("%w; see '%s --help'", err, c.invocation())
	}
	if guess := urfave.SuggestFlag(App().Flags, name, false); len(name) > 2 && len(guess) > 2 {
		return fmt.Errorf("unknown option --%.40s; did you mean %s?", name, guess)
	}
	return fmt.Errorf("unknown option -%.40s; see '%s --help'", name, c.invocation())
}

// A recorder is all the options as one flag of the library's, which keeps each
// one's last value as text. As flags of their own, an option's two names could
// not be given together.
type recorder struct {
	line *commandLine
	args []string
}

func (r *recorder) String() string  { return "" }
func (r *recorder) Names() []string { return []string{versionFlag} }
func (r *recorder) IsSet() bool     { return false }

func (r *recorder) Apply(set *flag.FlagSet) error {
	set.Bool(versionFlag, false, "")
	for i := range options {
		o, define := &options[i], set.Func
		if o.value == "" {
			define = set.BoolFunc
		}
		record := r.line.recording(o)
		if define(o.name, "", record); o.short == "" {
			continue
		}
		define(o.short, "", record)
		// srun's way of writing -n4.
		for _, arg := range r.args {
			if number, joined := strings.CutPrefix(arg, "-"+o.short); joined && o.value != "" && strings.Trim(number, "0123456789") == "" && set.Lookup(arg[1:]) == nil {
				set.BoolFunc(arg[1:], "", func(string) error { return record(number) })
			}
		}
	}
	return nil
}

func findOption(name string) *option {
	return &options[slices.IndexFunc(options[:], func(o option) bool { return o.name == name })]
}

func (line *commandLine) recording(o *option) func(string) error {
	return func(value string) error {
		line.flags = append(slices.DeleteFunc(line.flags, o.isIn), given{o, value, "--" + o.name})
		return nil
	}
}
