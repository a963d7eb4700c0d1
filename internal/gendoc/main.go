// Gendoc prints the man page ("man") or docs/options.md ("markdown"), so that
// the binary that every rank starts carries neither.
package main

import (
	"fmt"
	"os"
	"slices"
	"strings"

	urfave "github.com/urfave/cli/v2"

	"rankbind/bind"
	"rankbind/internal/cli"
)

func main() {
	switch os.Args[len(os.Args)-1] {
	case "man":
		fmt.Print(man(cli.App()))
	case "markdown":
		fmt.Print(markdown(cli.App()))
	default:
		fmt.Fprintln(os.Stderr, "usage: gendoc man|markdown")
		os.Exit(2)
	}
}

func man(app *urfave.App) string {
	intro, examples, _ := strings.Cut(app.Description, "Examples:")
	app.Description = "Put rankbind between the launcher and the program. Each rank finds its place on the node, computes the same map " +
		"as its siblings, binds itself and becomes the program.\n\n" + intro + cli.AboutExitCodes +
		"\n\nThe manual is in share/doc/rankbind, under the same prefix as this page.\n\n```" + examples + "\n```"
	for _, command := range append(app.Commands, &urfave.Command{Flags: app.Flags}) {
		for _, flag := range ours(command.Flags) {
			if flag.TakesValue() {
				flag.Usage = "`" + flag.Spelling() + "`. " + flag.Usage
			}
		}
	}
	page, err := app.ToManWithSection(1)
	if err != nil {
		panic(err)
	}
	return page
}

func ours(all []urfave.Flag) []*cli.Flag {
	flags := make([]*cli.Flag, len(all))
	for i, flag := range all {
		flags[i] = flag.(*cli.Flag)
	}
	return flags
}

// markdown gives each option once. The library's own would repeat it for every command.
func markdown(app *urfave.App) string {
	var w strings.Builder
	row := func(a, b string) {
		escape := strings.NewReplacer("|", `\|`).Replace
		w.WriteString("| " + escape(a) + " | " + escape(b) + " |\n")
	}
	table := func(before, a, b string) { w.WriteString(before + "\n\n| " + a + " | " + b + " |\n| --- | --- |\n") }
	table("# Commands and options\n\n<!-- Made from the tables in internal/cli by 'make docs'. -->", "Command", "What it does")
	row("`rankbind [options] [--] PROGRAM [ARGS...]`", "Bind this rank and run the program.")
	for _, command := range app.Commands {
		row("`"+command.UsageText+"`", command.Usage)
	}
	w.WriteString("\nA run's options end at the program. After `--`, even `plan` is a program.\n\n" + cli.AboutExitCodes + "\n\n" + cli.AboutValues +
		" Spaces, a trailing comma and any letter case are fine. In a map, a colon always separates ranks, so there are no strides; " +
		"PALS's `list:` prefix and lists to spare are allowed. A switch's variable takes 1 or 0 (or yes, no, on, off, true, false), " +
		"and an empty variable is unset. A flag also overrides a variable that it conflicts with.\n\n" + cli.AboutPresets() + "\n")
	for _, group := range bind.GroupBy(ours(app.Flags), (*cli.Flag).GetCategory) {
		table("\n## "+group[0].Category, "Option", "Meaning")
		for _, flag := range group {
			row("`"+flag.Spelling()+"`", flag.Usage+onlyFor(app, flag))
		}
	}
	table("\n## Options that conflict", "Options", "Refused when")
	for _, c := range cli.Conflicts() {
		row("`--"+c[0]+"`, `--"+c[1]+"`", c[2])
	}
	return w.String()
}

// onlyFor names the commands that take an option which doctor, and so a run's map, does not.
func onlyFor(app *urfave.App, flag *cli.Flag) string {
	var takers []string
	if !flag.Hidden {
		takers = []string{"--dry-run"}
	}
	for _, command := range app.Commands {
		if slices.ContainsFunc(ours(command.Flags), func(f *cli.Flag) bool { return f.Name == flag.Name }) {
			takers = append(takers, command.Name)
		}
	}
	if slices.Contains(takers, "doctor") {
		return ""
	}
	return " For " + strings.Join(takers, ", ") + "."
}
