package cli

import (
	"flag"
	"io"
	"strings"

	urfave "github.com/urfave/cli/v2"

	"rankbind/detect/node"
	"rankbind/internal/render"
)

// What the help, the man page and docs/options.md all say.
const (
	AboutValues = "Options that shape the map are also variables: --cores-per-rank is RANKBIND_CORES_PER_RANK, " +
		"and the flag wins. A LIST looks like 0-7,16,32-63:8."
	AboutExitCodes = "A run exits as its program does. rankbind's own errors exit 125, a program that cannot be run 126, " +
		"and one that is not found 127. check exits 1 when it has findings."
)

// AboutPresets lists them.
func AboutPresets() string { return "The presets are " + strings.Join(node.Presets(), ", ") + "." }

const versionFlag = "version"

// App describes the whole command line, for the help, the man page and docs/options.md.
func App() *urfave.App {
	run := commands[0].described()
	app := &urfave.App{Name: "rankbind", Usage: "give each MPI rank its own GPU and the cores next to it", Version: Version,
		UsageText: "LAUNCHER " + run.UsageText + "\nrankbind COMMAND [--help]", Description: run.Description, Flags: run.Flags, HideHelpCommand: true}
	for i := range commands[1:] {
		app.Commands = append(app.Commands, commands[i+1].described())
	}
	return app
}

func (c *command) described() *urfave.Command {
	described := &urfave.Command{Name: c.name, Usage: c.summary, UsageText: c.synopsis(), HideHelpCommand: true}
	for i := range options {
		// A command's options may come before its name, so the run has all of them.
		if o := &options[i]; c.isRun() || c.takes(o) {
			described.Flags = append(described.Flags, &Flag{option: o, GenericFlag: urfave.GenericFlag{Name: o.name, Aliases: strings.Fields(o.short),
				Category: o.group, Usage: o.usage, Hidden: !c.takes(o)}})
		}
	}
	var text strings.Builder
	if len(described.Flags) > 0 {
		render.Paragraph(&text, "   ", AboutValues+" "+AboutPresets())
	}
	described.Description = strings.TrimSpace(strings.ReplaceAll(text.String(), "\n   ", "\n") + "\nExamples:\n  " + strings.Join(c.examples, "\n  "))
	return described
}

func writeHelp(w io.Writer, c *command) error {
	urfave.VersionFlag = &urfave.BoolFlag{Name: versionFlag, Usage: "print the version", DisableDefaultText: true}
	app := App()
	if app.Writer = w; c.isRun() {
		return app.Run([]string{app.Name, "--help"})
	}
	// The library sorts a command's flags into groups before it adds its own.
	described := app.Command(c.name)
	described.Flags = append(described.Flags, urfave.HelpFlag)
	return app.Run([]string{app.Name, c.name, "--help"})
}

// A Flag is an option as the library describes it.
type Flag struct {
	urfave.GenericFlag
	option *option
}

// Apply does nothing, since a recorder does the parsing.
func (f *Flag) Apply(*flag.FlagSet) error { return nil }

// TakesValue tells a switch from the rest.
func (f *Flag) TakesValue() bool { return f.option.value != "" }

// Spelling is how the help writes the option: "-c, --cores-per-rank N|max".
func (f *Flag) Spelling() string {
	text := strings.TrimSpace("--" + f.Name + " " + f.option.value)
	if f.option.short != "" {
		return "-" + f.option.short + ", " + text
	}
	return text
}

// String is the option's entry in the help. The library would not fit it to 80 columns.
func (f *Flag) String() string {
	var text strings.Builder
	render.Paragraph(&text, "       ", f.Usage)
	return f.Spelling() + "\n" + strings.TrimSuffix(text.String(), "\n")
}
