// Package state is the directory in which one user's ranks and launches on a
// node find each other, and the shell that locks, reads, writes and sleeps for
// package meet. There is no daemon. Whatever a process leaves counts only while
// it lives, so nothing has to clean up, and no descriptor has to survive exec.
package state

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"rankbind/bind/job"
	"rankbind/bind/meet"
	"rankbind/bind/snapshot"
	"rankbind/detect/files"
)

// DirVariable moves the state directory.
const DirVariable = "RANKBIND_STATE_DIR"

// A Store is the open state directory, which only the user can write to.
type Store struct {
	Path      string
	fd        int
	prefix    string // of the entries whose pids mean something here
	job       *job.Job
	ancestors []snapshot.ID // once they have been read
}

// Open opens the user's state directory, making it first if create is set.
func Open(j *job.Job, create bool) (*Store, error) { return open(j, j.Env[DirVariable], create) }

func open(j *job.Job, path string, create bool) (*Store, error) {
	const flags = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC
	path = cmp.Or(path, "/dev/shm/rankbind-"+strconv.Itoa(os.Geteuid())+"-"+j.Namespace)
	path = filepath.Clean(path) // a trailing slash would follow a link
	fd, err := unix.Open(path, flags, 0)
	if errors.Is(err, unix.ENOENT) && create {
		_ = os.MkdirAll(path, 0o700)
		fd, err = unix.Open(path, flags, 0)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	s := &Store{Path: path, fd: fd, prefix: meet.Digest(j.Host+" "+j.Namespace) + "-", job: j}
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil || int(stat.Uid) != os.Geteuid() || stat.Mode&0o022 != 0 {
		s.Close()
		return nil, fmt.Errorf("%s is another user's, or others may write to it", path)
	}
	return s, nil
}

// Close releases the directory.
func (s *Store) Close() { _ = unix.Close(s.fd) }

// entries returns the rest of the names that start with this node's prefix and then another.
func (s *Store) entries(prefix string) (found []string) {
	for _, name := range files.Wrap(s.fd).Names(".") {
		if rest, has := strings.CutPrefix(name, s.prefix+prefix); has {
			found = append(found, rest)
		}
	}
	return found
}

func (s *Store) open(path string, flags int) (int, error) {
	return unix.Openat(s.fd, path, flags|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0o600)
}

// write puts a text between its digest and a line end. A file is never cut
// short, so it needs no new space on a full disk, and no flush on a real one.
func (s *Store) write(path, text string) error {
	fd, err := s.open(path, unix.O_WRONLY|unix.O_CREAT)
	if errors.Is(err, unix.ENOENT) && unix.Mkdirat(s.fd, filepath.Dir(path), 0o700) == nil {
		fd, err = s.open(path, unix.O_WRONLY|unix.O_CREAT)
	}
	if err != nil {
		return err
	}
	defer files.Wrap(fd).Close()
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil || stat.Nlink > 1 {
		return cmp.Or[error](err, unix.EMLINK) // it is some other file too
	}
	text = meet.Digest(text) + " " + text + lineEnd
	n, err := unix.Pwrite(fd, []byte(text), 0)
	if err == nil && n < len(text) {
		return unix.ENOSPC
	}
	return err
}

const lineEnd = "\x00\x1e\n"

// read returns what write put there; "" if it is missing, damaged or being written.
func (s *Store) read(path string) string {
	fd, err := s.open(path, unix.O_RDONLY)
	if err != nil {
		return ""
	}
	defer files.Wrap(fd).Close()
	all, _ := files.ReadAll(fd)
	line, _, _ := strings.Cut(all, lineEnd)
	if digest, text, _ := strings.Cut(line, " "); digest == meet.Digest(text) {
		return text
	}
	return ""
}

// remove removes a file, or a folder of files.
func (s *Store) remove(path string) error {
	if err := unix.Unlinkat(s.fd, path, 0); err == nil || errors.Is(err, unix.ENOENT) {
		return nil
	}
	for _, name := range files.Wrap(s.fd).Names(path) {
		_ = unix.Unlinkat(s.fd, path+"/"+name, 0)
	}
	return unix.Unlinkat(s.fd, path, unix.AT_REMOVEDIR)
}

// pipe opens a named pipe at both ends, making it first if need be.
func (s *Store) pipe(path string) (int, error) {
	_ = unix.Mkfifo(filepath.Join(s.Path, path), 0o600)
	fd, err := s.open(path, unix.O_RDWR)
	var stat unix.Stat_t
	if err == nil && (unix.Fstat(fd, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFIFO) {
		_ = unix.Close(fd)
		return -1, unix.EINVAL
	}
	return fd, err
}
