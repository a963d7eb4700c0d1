package cli

import (
	"errors"
	"fmt"
	"strings"

	"rankbind/detect/node"
	"rankbind/internal/render"
)

// completions returns the words that can follow an option.
func (o *option) completions() string {
	words, _ := o.words()
	switch o.name {
	case "topology":
		words = node.Presets()
	case "format":
		words = append([]string{"text"}, findCommand("plan").formats...)
	}
	return strings.Join(words, " ")
}

func (o *option) takesFile() bool { return o.value == "SOURCE" || o.value == "FILE" }

func writeCompletion(w *strings.Builder, operands []string) error {
	switch strings.Join(operands, " ") {
	case "bash":
		writeBash(w)
	case "zsh":
		writeZsh(w)
	case "fish":
		writeFish(w)
	default:
		return errors.New("completion takes one of bash, zsh, fish")
	}
	return nil
}

func writeBash(w *strings.Builder) {
	var values, flags, names strings.Builder
	for i := range options {
		if o := &options[i]; o.value != "" {
			pattern := strings.TrimSuffix("--"+o.name+"|-"+o.short, "|-")
			fmt.Fprintf(&values, "    %s) words=%q ;;\n", pattern, o.completions())
		}
	}
	for i := range commands {
		c := &commands[(i+1)%len(commands)] // the run comes last, and matches anything
		words := "--help"
		for _, o := range c.options() {
			words += " --" + o.name
		}
		pattern := "*"
		if !c.isRun() {
			pattern = `*" ` + c.name + ` "*`
			names.WriteString(c.name + " ")
		}
		fmt.Fprintf(&flags, "        %s) words=%q ;;\n", pattern, words)
	}
	fmt.Fprintf(w, `_rankbind() {
  local word=${COMP_WORDS[COMP_CWORD]} words=
  case ${COMP_WORDS[COMP_CWORD - 1]} in
%s    *)
      if [[ $word == -* ]]; then
        case " ${COMP_WORDS[*]:0:COMP_CWORD} " in
%s        esac
      elif ((COMP_CWORD == 1)); then
        words=%q
      fi
      ;;
  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}
complete -o default -F _rankbind rankbind
`, values.String(), flags.String(), names.String())
}

func writeZsh(w *strings.Builder) {
	w.WriteString("#compdef rankbind\n_arguments -S")
	for i := range options {
		o := &options[i]
		spec := "--" + o.name + "[" + o.usage + "]"
		if o.takesFile() {
			spec += ":" + o.name + ":{compadd " + o.completions() + "; _files}"
		} else if o.value != "" {
			spec += ":" + o.name + ":(" + o.completions() + ")"
		}
		w.WriteString(" \\\n  " + render.Quote(spec))
	}
	w.WriteString(" \\\n  '1:command or program:{compadd")
	for _, c := range commands[1:] {
		w.WriteString(" " + c.name)
	}
	w.WriteString("; _files}' \\\n  '*:argument:_files'\n")
}

func writeFish(w *strings.Builder) {
	for _, c := range commands[1:] {
		w.WriteString(render.Quote("complete", "-c", "rankbind", "-n", "__fish_use_subcommand", "-a", c.name, "-d", c.summary) + "\n")
	}
	for i := range options {
		o := &options[i]
		words := []string{"complete", "-c", "rankbind", "-l", o.name, "-d", o.usage}
		if o.short != "" {
			words = append(words, "-s", o.short)
		}
		if o.value != "" {
			words = append(words, "-r", "-a", o.completions())
		}
		if o.value != "" && !o.takesFile() {
			words = append(words, "-f")
		}
		w.WriteString(render.Quote(words...) + "\n")
	}
}
