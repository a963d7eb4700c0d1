// Package node reads a machine: this one, a copy of its sysfs, hwloc's XML, a
// saved file or a preset.
package node

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"rankbind/bind"
)

// maxFileSize limits a topology file.
const maxFileSize = 64 << 20

var errTooLarge = fmt.Errorf("the file is %w of 64 MiB", bind.ErrCeiling)

// Needs say what to read beyond the cores and the GPUs. Every rank pays for
// every file, so a launch asks only for what it uses.
type Needs struct {
	Adapters bool
	Paths    bool // of the GPUs, through the PCIe bridges
	HBM      bool
	Handles  bool

	// Mask is CPUs that the kernel lets this process use. They count even where
	// sysfs does not list them, as under lxcfs.
	Mask bind.Set
}

// Everything is for the commands that describe a node.
var Everything = Needs{Adapters: true, Paths: true, HBM: true}

// Load reads the node that --topology names; with no name, this one.
func Load(source string, needs Needs) (*bind.Node, error) {
	node, err := load(source, needs)
	if err == nil {
		err = node.Finish()
	}
	if err == nil {
		markAssistantCores(node)
		markDisplayCards(node)
	}
	var pathErr *fs.PathError
	if errors.As(err, &pathErr) {
		err = pathErr.Err
	}
	switch {
	case err == nil:
		return node, nil
	case source == "":
		return nil, fmt.Errorf("cannot read this node: %w; name one with --topology", err)
	}
	return nil, fmt.Errorf("--topology %s: %w", source, err)
}

func load(source string, needs Needs) (*bind.Node, error) {
	if source == "" {
		host, _ := os.Hostname()
		return readTree("/", host, needs)
	}
	if node := preset(source); node != nil {
		return node, nil
	}
	file, err := os.Open(source)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("no such file or preset; the presets are %s", strings.Join(Presets(), ", "))
	} else if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // only read
	info, err := file.Stat()
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		return readTree(source, filepath.Base(source), needs)
	case info.Size() > maxFileSize:
		return nil, errTooLarge
	}
	// One buffer of the full size, since growing one would hold several at once.
	// Its pages cost nothing until they are filled.
	size := int64(maxFileSize)
	if info.Mode().IsRegular() {
		size = min(size, 2*info.Size())
	}
	text := make([]byte, size+1)
	n, err := io.ReadFull(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), text)
	if err == nil {
		return nil, errTooLarge
	} else if !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, err
	}
	return parse(text[:n], filepath.Base(source))
}

func parse(text []byte, name string) (*bind.Node, error) {
	switch start := bytes.TrimSpace(text); {
	case bytes.HasPrefix(start, []byte("<")):
		return parseXML(text, name)
	case bytes.HasPrefix(start, []byte("{")):
		return parseSaved(text)
	case len(start) == 0:
		return nil, errors.New("the file is empty; " + howToSave)
	}
	return nil, errors.New("not hwloc XML or a saved topology; " + howToSave + ", or unpack an archive and name its directory")
}

const howToSave = "make one with 'lstopo --of xml > node.xml' or 'rankbind topo --format json > node.json'"
