package cli

import (
	"fmt"
	"strings"
)

const aboutExitCodes = "A run exits as its program does. rankbind's own errors exit 125, a program that cannot be run 126, " +
	"and one that is not found 127. check exits 1 when it has findings."

func allOptions() []*option {
	all := make([]*option, len(options))
	for i := range options {
		all[i] = &options[i]
	}
	return all
}

// description is an option's usage, with the commands that take it if few do.
func (o *option) description() string {
	if !o.only {
		return o.usage
	}
	return o.usage + " For " + strings.Join(strings.Fields(strings.Replace(o.commands, "run", "--dry-run", 1)), ", ") + "."
}

// Markdown is docs/options.md.
func Markdown() string {
	var w strings.Builder
	row := func(cells ...string) {
		for _, cell := range cells {
			w.WriteString("| " + strings.ReplaceAll(cell, "|", `\|`) + " ")
		}
		w.WriteString("|\n")
	}
	w.WriteString("# Commands and options\n\n<!-- Made from the tables in internal/cli by 'make docs'. -->\n\n")
	row("Command", "What it does")
	row("---", "---")
	for i := range commands {
		row("`"+commands[i].synopsis()+"`", commands[i].summary)
	}
	w.WriteString("\nA run's options end at the program. After `--`, even `plan` is a program.\n\n" + aboutExitCodes + "\n\n" + aboutValues +
		" Spaces, a trailing comma and any letter case are fine. In a map, a colon always separates ranks, so there are no strides; " +
		"PALS's `list:` prefix and lists to spare are allowed. A switch's variable takes 1 or 0 (or yes, no, on, off, true, false), " +
		"and an empty variable is unset. A flag also overrides a variable that it conflicts with.\n\n" + aboutPresets() + "\n")
	for _, group := range byGroup(allOptions()) {
		w.WriteString("\n## " + group[0].group + "\n\n")
		row("Option", "Meaning")
		row("---", "---")
		for _, o := range group {
			row("`"+o.spelling()+"`", o.description())
		}
	}
	w.WriteString("\n## Options that conflict\n\n")
	row("Options", "Refused when")
	row("---", "---")
	for _, c := range conflicts {
		row("`--"+c.a+"`, `--"+c.b+"`", c.why)
	}
	return w.String()
}

// Man is the man page, in roff.
func Man() string {
	var w strings.Builder
	roff := strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`)
	entry := func(term, text string) {
		fmt.Fprintf(&w, ".TP\n\\fB%s\\fR\n\\&%s\n", roff.Replace(term), roff.Replace(text))
	}
	fmt.Fprintf(&w, ".TH RANKBIND 1 \"\" \"rankbind %s\"\n.nh\n.ad l\n.SH NAME\nrankbind \\- %s\n.SH SYNOPSIS\n", Version, tagline)
	for i := range commands {
		entry(commands[i].synopsis(), commands[i].summary)
	}
	w.WriteString(".SH DESCRIPTION\nPut rankbind between the launcher and the program. Each rank finds its place on the node, " +
		"computes the same map as its siblings, binds itself and becomes the program.\n.SH OPTIONS\n" + roff.Replace(aboutValues+" "+aboutPresets()) + "\n")
	for _, group := range byGroup(allOptions()) {
		w.WriteString(".SS " + group[0].group + "\n")
		for _, o := range group {
			entry(o.spelling(), o.description())
		}
	}
	w.WriteString(".SH EXIT STATUS\n" + roff.Replace(aboutExitCodes) + "\n.SH EXAMPLES\n.nf\n")
	for _, c := range commands {
		w.WriteString(roff.Replace(strings.Join(c.examples, "\n")) + "\n")
	}
	w.WriteString(".fi\n.SH SEE ALSO\nThe manual in share/doc/rankbind, under the same prefix as this page.\n")
	return w.String()
}
