package cli

import (
	"strings"

	"rankbind/bind"
	"rankbind/detect/node"
	"rankbind/internal/render"
)

const (
	tagline = "give each MPI rank its own GPU and the cores next to it"

	aboutValues = "Options that shape the map are also variables: --cores-per-rank is RANKBIND_CORES_PER_RANK, " +
		"and the flag wins. A LIST looks like 0-7,16,32-63:8."
)

func aboutPresets() string { return "The presets are " + strings.Join(node.Presets(), ", ") + "." }

// spelling is how the help writes an option: "-c, --cores-per-rank N|max".
func (o *option) spelling() string {
	text := strings.TrimSpace("--" + o.name + " " + o.value)
	if o.short != "" {
		return "-" + o.short + ", " + text
	}
	return text
}

func byGroup(options []*option) [][]*option {
	return bind.GroupBy(options, func(o *option) string { return o.group })
}

func writeHelp(w *strings.Builder, c *command) {
	const column = 30
	entry := func(term, text string) {
		if term = "  " + term; len(term) > column-2 {
			w.WriteString(term + "\n")
			term = ""
		}
		render.Paragraph(w, term+strings.Repeat(" ", column-len(term)), text)
	}
	if !c.isRun() {
		w.WriteString("Usage: " + c.synopsis() + "\n\n" + c.summary + "\n")
	} else {
		w.WriteString("rankbind: " + tagline + "\n\nUsage: LAUNCHER " + c.synopsis() + "\n       rankbind COMMAND [--help]\n\nCommands\n")
		for _, other := range commands[1:] {
			entry(strings.TrimSpace(other.name+" "+other.operands), other.summary)
		}
	}
	w.WriteString("\nExamples\n  " + strings.Join(c.examples, "\n  ") + "\n")
	for _, group := range byGroup(c.options()) {
		w.WriteString("\n" + group[0].group + "\n")
		for _, o := range group {
			entry(o.spelling(), o.usage)
		}
	}
	if c.isRun() {
		entry("-h, --help, --version", "Print this help, or the version.")
	}
	if len(c.options()) > 0 {
		w.WriteByte('\n')
		render.Paragraph(w, "", aboutValues+" "+aboutPresets())
	}
}
