// Package cmake holds the CMake package, so that the binary alone can install it.
package cmake

import (
	_ "embed"
	"os"
	"path/filepath"
	"strings"
)

//go:embed rankbindConfig.cmake
var config string

//go:embed rankbindConfigVersion.cmake
var configVersion string

// Write puts the package in dir. It names the executable relative to dir, so
// an installation can be moved whole.
func Write(dir, executable, version string) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	from, err := filepath.Abs(dir)
	if err == nil {
		from, err = filepath.EvalSymlinks(from)
	}
	if err != nil {
		return err
	}
	relative, err := filepath.Rel(from, executable)
	if err != nil {
		return err
	}
	quoted := strings.NewReplacer(`\`, `\\`, `"`, `\"`, `$`, `\$`).Replace(relative)
	fill := strings.NewReplacer("@EXECUTABLE@", quoted, "@VERSION@", version)
	if err := os.WriteFile(filepath.Join(dir, "rankbindConfig.cmake"), []byte(fill.Replace(config)), 0o666); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "rankbindConfigVersion.cmake"), []byte(fill.Replace(configVersion)), 0o666)
}
