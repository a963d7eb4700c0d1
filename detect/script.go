package detect

import (
	"strings"

	"golang.org/x/sys/unix"

	"rankbind/bind/program"
	"rankbind/detect/files"
)

// Script returns the start of a file if it is text, and executable or wanted anyway.
// It opens only regular files: the program would miss what was read from a pipe.
func Script(path string, wanted bool) (file program.File) {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG || stat.Size == 0 || !wanted && stat.Mode&0o111 == 0 {
		return file
	}
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return file
	}
	defer files.Wrap(fd).Close()
	var start [64]byte
	if n, err := unix.Pread(fd, start[:], 0); err != nil || strings.Contains(string(start[:n]), "\x00") {
		return file
	}
	text := make([]byte, min(stat.Size, program.ScriptSize))
	n, _ := unix.Pread(fd, text, 0)
	return program.File{Text: strings.TrimPrefix(string(text[:max(n, 0)]), "\ufeff"), Executable: stat.Mode&0o111 != 0}
}
