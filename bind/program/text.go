package program

import (
	"iter"
	"path"
	"slices"
	"strconv"
	"strings"
)

// The most that is looked at, whatever the command is.
const (
	ScriptSize  = 256 << 10 // bytes of each script
	mostScripts = 8
	mostLooks   = 48
)

// A File is the start of a regular file that is text; zero for anything else.
type File struct {
	Text       string
	Executable bool
}

// A Reader reads the file that a word names. With search, it looks on PATH.
// Unless wanted is set, it need not open one that is not executable.
type Reader func(word string, search, wanted bool) File

// A text is the command line, or the start of a script.
type text struct {
	name, source string
	python       bool
	doubtful     bool // an argument happens to be its name on PATH, so it may not be run at all
}

// Shells are the names of the programs that run shell scripts.
var Shells = [...]string{"sh", "bash", "dash", "zsh", "ksh", "ksh93", "csh", "tcsh", "fish", "busybox"}

func isPython(word string) bool {
	return slices.Contains([]string{"python", "pypy", "ipython"}, strings.TrimRight(path.Base(word), "0123456789."))
}

func isScript(word string) bool {
	return slices.Contains([]string{".py", ".sh", ".bash"}, path.Ext(word))
}

func separates(c rune) bool { return c <= ' ' || strings.ContainsRune(`;&|()<>"'=,`+"`", c) }

// texts returns the command line, the scripts that it names, and those that they name in turn.
func texts(args []string, read Reader) []text {
	all := []text{{name: "the command", source: strings.Join(args, " \n")}}
	seen := map[string]bool{}
	look := func(word string, search, wanted bool) bool {
		key := path.Clean(word) + strconv.FormatBool(search)
		if len(seen) == mostLooks || len(all) > mostScripts || seen[key] {
			return false
		}
		seen[key] = true
		file := read(word, search, wanted)
		if file.Text == "" || !wanted && !file.Executable {
			return false
		}
		first, _, _ := strings.Cut(file.Text, "\n")
		python := path.Ext(word) == ".py" || strings.HasPrefix(first, "#!") && strings.Contains(first, "python")
		all = append(all, text{name: path.Base(word), source: file.Text, python: python})
		return true
	}
	interpreter, previous := "", ""
	for i, word := range words(args) {
		bare := !strings.Contains(word, "/")
		switch {
		case word == "-c":
			interpreter = "" // what follows is the script itself
		case word[0] == '-' || word[0] == '$':
		case isPython(word) || slices.Contains(Shells[:], path.Base(word)):
			interpreter = word
		case previous == "-m" && isPython(interpreter):
			interpreter, _ = "", look(strings.ReplaceAll(word, ".", "/")+".py", false, true)
		// An interpreter's first file is its script, whatever it is called.
		case (i > 0 || !bare) && look(word, false, isScript(word) || interpreter != ""):
			last := &all[len(all)-1]
			last.python, interpreter = last.python || isPython(interpreter), ""
		case bare && (i == 0 || isScript(word) || path.Ext(word) == "") && look(word, true, false):
			all[len(all)-1].doubtful = i > 0
		}
		previous = word
	}
	for i := 1; i < len(all); i++ {
		if script := all[i]; !script.python && !script.doubtful {
			for _, suffix := range []string{".sh", ".py"} {
				runs := suffix == ".sh" || script.runsPython()
				for h := range script.hits(suffix) {
					if runs && isScript(h.word) {
						look(h.word, false, true)
					}
				}
			}
		}
	}
	return all
}

// words returns the program, and then the words of its first arguments.
func words(args []string) (all []string) {
	for i, arg := range args[:min(len(args), 4*mostLooks)] {
		parts := strings.FieldsFunc(arg, separates)
		if arg != "" && (i == 0 || len(parts) > 1 && isScript(arg)) {
			all = append(all, arg) // a path may have spaces in it
		}
		if i > 0 {
			all = append(all, parts...)
		}
	}
	return all
}

// A hit is a word, and the rest of its line without the comment.
type hit struct{ before, word, after string }

// hits yields the words that contain some text, outside comments and Python's docstrings.
func (t text) hits(part string) iter.Seq[hit] {
	const context = 400 // more would make a long line of hits quadratic
	return func(yield func(hit) bool) {
		rest, quotes := t.source, 0
		for at := strings.Index(rest, part); at >= 0; at = strings.Index(rest, part) {
			start := strings.LastIndexByte(rest[:at], '\n') + 1
			whole, next, _ := strings.Cut(rest[start:], "\n")
			line, docstring := t.uncommented(whole), t.python && (quotes+tripleQuotes(rest[:at]))%2 == 1
			quotes, rest = quotes+tripleQuotes(rest[:start+len(whole)]), next
			for last := 0; !docstring && strings.Contains(line[last:], part); {
				at = last + strings.Index(line[last:], part)
				first := last + strings.LastIndexFunc(line[last:at], separates) + 1
				if last = strings.IndexFunc(line[at:], separates); last < 0 {
					last = len(line) - at
				}
				last += at
				if !yield(hit{line[max(0, first-context):first], line[first:last], line[last:min(len(line), last+context)]}) {
					return
				}
			}
		}
	}
}

func tripleQuotes(source string) int {
	return strings.Count(source, `"""`) + strings.Count(source, "'''")
}

// uncommented cuts a line at a # that starts a word or, in Python, at any.
func (t text) uncommented(line string) string {
	for i := range len(line) {
		if line[i] == '#' && (t.python || i == 0 || line[i-1] <= ' ') {
			return line[:i]
		}
	}
	return line
}

// find returns the first of some names for which a hit passes a test; "" if none does.
func (t text) find(is func(name string, h hit) bool, names ...string) string {
	for _, name := range names {
		for h := range t.hits(name) {
			if is(name, h) {
				return name
			}
		}
	}
	return ""
}

// names returns the first of some programs or options that is a whole word, with or without a directory.
func (t text) names(programs ...string) string {
	return t.find(func(name string, h hit) bool { return path.Base(h.word) == name }, programs...)
}

func (t text) runsPython() bool {
	return t.python || t.find(func(_ string, h hit) bool { return isPython(h.word) || path.Ext(h.word) == ".py" && h.before == "" }, "py") != ""
}

// after returns what follows an option.
func (t text) after(option string) string {
	_, rest, _ := strings.Cut(t.source, option+" ")
	if t.python || t.names(option) == "" {
		return ""
	}
	return strings.TrimSpace(rest[:min(len(rest), 20)])
}
