// Gendoc prints the man page ("man") or docs/options.md ("markdown"), so that
// the binary that every rank starts carries neither.
package main

import (
	"fmt"
	"os"

	"rankbind/internal/cli"
)

func main() {
	switch os.Args[len(os.Args)-1] {
	case "man":
		fmt.Print(cli.Man())
	case "markdown":
		fmt.Print(cli.Markdown())
	default:
		fmt.Fprintln(os.Stderr, "usage: gendoc man|markdown")
		os.Exit(2)
	}
}
