package cli

import (
	"fmt"
	"slices"
	"strings"

	urfave "github.com/urfave/cli/v2"
)

// A commandLine is the arguments, sorted but not yet interpreted.
type commandLine struct {
	command       *command
	flags         []given
	operands      []string // for a run, the program and its arguments
	help, version bool
}

// parse sorts the arguments. A run's options end at the program, and after
// "--" even "plan" is one; a command's options may come anywhere.
func parse(args []string) (*commandLine, error) {
	line := &commandLine{command: &commands[0]}
	for len(args) > 0 {
		switch named, isRun := findCommand(args[0]), line.command.isRun(); {
		case strings.HasPrefix(args[0], "-") && args[0] != "-":
			rest, err := line.readFlags(args)
			if err != nil {
				return line, err
			}
			if args[len(args)-len(rest)-1] == "--" {
				line.operands, rest = append(line.operands, rest...), nil
			}
			args = rest
		case isRun && named != nil:
			line.command, args = named, args[1:]
		case isRun:
			line.operands, args = args, nil
		default:
			line.operands, args = append(line.operands, args[0]), args[1:]
		}
	}
	for _, flag := range line.flags {
		if c := line.command; !c.takes(flag.option) {
			return line, fmt.Errorf("%s does not apply to %s; see '%s --help'", flag.source, c.noun(), c.invocation())
		}
	}
	return line, nil
}

// readFlags reads the options at the front of args, and returns what follows them.
func (line *commandLine) readFlags(args []string) (rest []string, err error) {
	urfave.HelpFlag = nil // or the library would answer --help itself
	app := &urfave.App{
		HideHelp: true,
		Flags: []urfave.Flag{
			&urfave.BoolFlag{Name: "help", Aliases: []string{"h"}},
			&urfave.BoolFlag{Name: "version"},
		},
		OnUsageError: func(_ *urfave.Context, err error, _ bool) error { return err },
		Action: func(c *urfave.Context) error {
			rest, line.help, line.version = c.Args().Slice(), line.help || c.Bool("help"), line.version || c.Bool("version")
			return nil
		},
	}
	// The library is slow to set a flag up, so it gets only those that may be here.
	var all []urfave.Flag
	for i := range options {
		o := &options[i]
		for _, name := range []string{o.name, o.short} {
			flag := &urfave.GenericFlag{Name: name, Value: recorder{line, o}}
			if name != "" && slices.ContainsFunc(args, func(arg string) bool { return strings.Contains(arg, "-"+name) }) {
				app.Flags = append(app.Flags, flag)
			}
			if name == o.name {
				all = append(all, flag)
			}
		}
	}
	if err = app.Run(append([]string{"rankbind"}, args...)); err == nil {
		return rest, nil
	}
	name, unknown := strings.CutPrefix(err.Error(), "flag provided but not defined: -")
	if !unknown {
		return nil, fmt.Errorf("%w; see 'rankbind --help'", err)
	}
	// srun's users write -n4.
	if at := slices.Index(args, "-"+name); at >= 0 && len(name) > 1 && strings.Contains("cgn", name[:1]) && strings.Trim(name[1:], "0123456789") == "" {
		return line.readFlags(slices.Concat(args[:at], []string{"-" + name[:1] + "=" + name[1:]}, args[at+1:]))
	}
	if guess := urfave.SuggestFlag(all, name, false); len(name) > 2 && len(guess) > 2 {
		return nil, fmt.Errorf("unknown option --%.40s; did you mean %s?", name, guess)
	}
	return nil, fmt.Errorf("unknown option -%.40s; see 'rankbind --help'", name)
}

// A recorder is a flag.Value that keeps its option's last value as text.
type recorder struct {
	line   *commandLine
	option *option
}

func (r recorder) String() string   { return "" }
func (r recorder) IsBoolFlag() bool { return r.option.value == "" }

func (r recorder) Set(value string) error {
	r.line.flags = append(slices.DeleteFunc(r.line.flags, r.option.isIn), given{r.option, value, "--" + r.option.name})
	return nil
}
