// Package render shows nodes and plans: to people as tables and pictures, and
// to programs as JSON and launcher options.
package render

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf8"
)

// Width is the terminal that everything fits.
const Width = 80

// Clean makes text from outside safe on one line of a terminal: control and
// invisible characters become visible escapes.
func Clean(text string) string {
	var clean strings.Builder
	for _, c := range text {
		if unicode.IsPrint(c) {
			clean.WriteRune(c)
		} else {
			clean.WriteString(strings.Trim(strconv.QuoteRune(c), "'"))
		}
	}
	return clean.String()
}

// Quote writes a command so that a shell reads the same words back.
func Quote(args ...string) string {
	words := make([]string, len(args))
	for i, arg := range args {
		const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=./:,@%"
		if words[i] = arg; arg == "" || strings.Trim(arg, plain) != "" {
			words[i] = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

// wrap breaks text into lines of at most width, at spaces or else at commas.
func wrap(text string, width int) []string {
	var lines []string
	for rest := []rune(text); ; {
		if len(rest) <= width {
			return append(lines, string(rest))
		}
		line := string(rest[:width])
		if space := strings.LastIndexByte(string(rest[:width+1]), ' '); space > 0 {
			line = line[:space]
		} else if comma := strings.LastIndexByte(line, ','); comma > 0 {
			line = line[:comma+1]
		}
		lines, rest = append(lines, strings.TrimRight(line, " ")), rest[utf8.RuneCountInString(line):]
		for len(rest) > 0 && rest[0] == ' ' {
			rest = rest[1:]
		}
	}
}

// Paragraph writes cleaned text after a lead, wrapped and indented to match.
func Paragraph(w *strings.Builder, lead, text string) {
	indent := utf8.RuneCountInString(lead)
	for _, line := range wrap(Clean(text), max(Width-indent, 20)) {
		w.WriteString(strings.TrimRight(lead+line, " ") + "\n")
		lead = strings.Repeat(" ", indent)
	}
}

// Table writes aligned rows. The last column wraps, and so do long cells.
func Table(w *strings.Builder, indent string, rows [][]string) {
	const widestCell = 24
	var leads strings.Builder
	var lasts []string
	aligner := tabwriter.NewWriter(&leads, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		last := len(row) - 1
		cells, height := make([][]string, last), 1
		for i := range cells {
			cells[i] = wrap(Clean(row[i]), widestCell)
			height = max(height, len(cells[i]))
		}
		for line := range height {
			var text string
			for _, cell := range cells {
				if line < len(cell) {
					text += cell[line]
				}
				text += "\t"
			}
			_, _ = io.WriteString(aligner, indent+text+"\n")
			lasts = append(lasts, row[last])
			row = make([]string, len(row))
		}
	}
	_ = aligner.Flush()
	for i, lead := range strings.Split(leads.String(), "\n")[:len(lasts)] {
		Paragraph(w, lead, lasts[i])
	}
}

// JSON writes an indented value.
func JSON(w *strings.Builder, value any) { indentedJSON(w, "", value) }

func indentedJSON(w *strings.Builder, margin string, value any) {
	encoder := json.NewEncoder(w)
	encoder.SetIndent(margin, "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(fmt.Sprint("only plain values are encoded: ", err))
	}
}

// List is items as JSON should have them: never null.
func List[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}

// Section writes some paragraphs under a title, or nothing if there are none.
func Section(w *strings.Builder, title, lead string, paragraphs []string) {
	if len(paragraphs) > 0 {
		w.WriteString("\n" + title + "\n")
	}
	for _, text := range paragraphs {
		Paragraph(w, lead, text)
	}
}
