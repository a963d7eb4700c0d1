// Package claims lets one user's launches on a node see what the others hold.
// Each launch has one file, which the first of its ranks publishes and the
// others read. A claim lasts while the launcher or any of its ranks lives, so
// nothing has to clean up, and no descriptor has to survive exec.
package claims

import (
	"cmp"
	"errors"
	"fmt"
	"hash/fnv"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"rankbind/bind"
	"rankbind/detect/files"
	"rankbind/detect/job"
	"rankbind/detect/proc"
)

// DirVariable moves the state directory.
const DirVariable = "RANKBIND_STATE_DIR"

// A Store is the open state directory. Every access goes through its
// descriptor and follows no link.
type Store struct {
	Path   string
	fd     int
	prefix string // of the files whose pids mean something here
}

// Digest is a short name for a text.
func Digest(text string) string {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(text))
	return strconv.FormatUint(hash.Sum64(), 36)
}

// Open opens the user's state directory, making it first if create is set.
func Open(env proc.Env, create bool) (*Store, error) {
	namespace := strings.Trim(files.Cwd.Link("/proc/self/ns/pid"), "pid:[]")
	host, _ := os.Hostname()
	path := cmp.Or(env[DirVariable], "/dev/shm/rankbind-"+strconv.Itoa(os.Geteuid())+"-"+namespace)
	path = filepath.Clean(path) // a trailing slash would follow a link
	const flags = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC
	fd, err := unix.Open(path, flags, 0)
	if errors.Is(err, unix.ENOENT) && create {
		_ = os.MkdirAll(path, 0o700)
		fd, err = unix.Open(path, flags, 0)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	s := &Store{Path: path, fd: fd, prefix: Digest(host+" "+namespace) + "-"}
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil || int(stat.Uid) != os.Geteuid() || stat.Mode&0o022 != 0 {
		s.Close()
		return nil, fmt.Errorf("%s is another user's, or others may write to it", path)
	}
	return s, nil
}

// Close releases the store.
func (s *Store) Close() { _ = unix.Close(s.fd) }

func (s *Store) name(launch job.Launch) string {
	return s.prefix + launch.Process.String() + "-" + Digest(launch.Job)
}

// read returns a record. A member that is not zero joins it.
func (s *Store) read(name string, member proc.ID) (*Record, error) {
	access := unix.O_RDONLY
	if member.PID > 0 {
		access = unix.O_RDWR | unix.O_APPEND
	}
	fd, err := unix.Openat(s.fd, name, access|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil && !errors.Is(err, unix.ENOENT) && member.PID > 0 {
		return s.read(name, proc.ID{})
	} else if err != nil {
		return nil, err
	}
	defer unix.Close(fd) //nolint:errcheck // nothing is buffered
	text, err := files.ReadAll(fd)
	if err != nil {
		return nil, err
	}
	record, err := parseRecord(text)
	if err == nil && member.PID > 0 && !slices.Contains(record.members, member) {
		_, _ = unix.Write(fd, []byte(member.String()+"\n"))
	}
	return record, err
}

const draftSuffix = "-draft"

// publish makes a record appear whole, unless a sibling's is there already.
func (s *Store) publish(name string, record *Record, self proc.ID) error {
	draft := s.prefix + self.String() + draftSuffix
	text := record.String()
	err := s.create(draft, text)
	if err == nil {
		err = unix.Linkat(s.fd, draft, s.fd, name, 0)
	} else {
		// An empty file fits even a full disk, and makes the siblings do without claims too.
		err = cmp.Or(s.create(name, ""), errDamaged)
	}
	_ = unix.Unlinkat(s.fd, draft, 0)
	return err
}

func (s *Store) create(name, text string) error {
	fd, err := unix.Openat(s.fd, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	n, err := unix.Write(fd, []byte(text))
	if err == nil && n < len(text) {
		err = unix.ENOSPC
	}
	return errors.Join(err, unix.Close(fd))
}

// Held returns the claims of the live launches that count against a job. Those
// of its own ancestors do not: it runs inside them.
func (s *Store) Held(j *job.Job) []bind.Claim { return s.scan(j, false) }

// scan is Held, and with drop also removes what dead launches left.
func (s *Store) scan(j *job.Job, drop bool) []bind.Claim {
	var claims []bind.Claim
	var ours []proc.ID
	for _, name := range files.Wrap(s.fd).Names(".") {
		rest, here := strings.CutPrefix(name, s.prefix)
		text, _, _ := strings.Cut(rest, "-")
		holder, valid := proc.ParseID(text)
		if !here || !valid {
			continue
		}
		record, err := s.read(name, proc.ID{})
		if !holder.Alive() {
			at := -1
			if err == nil {
				at = slices.IndexFunc(record.members, proc.ID.Alive)
			}
			if at < 0 {
				if drop {
					_ = unix.Unlinkat(s.fd, name, 0)
				}
				continue
			}
			holder = record.members[at]
		}
		if ours == nil {
			ours = []proc.ID{j.Self.ID, j.Outer().Launch}
			for ancestor := range j.Self.Ancestors() {
				ours = append(ours, ancestor.ID)
			}
		}
		if err == nil && !strings.HasSuffix(name, draftSuffix) && !slices.Contains(ours, holder) {
			process, _ := proc.Stat(holder.PID)
			claims = append(claims, record.claim(fmt.Sprintf("%s (pid %d)", process.Name, holder.PID)))
		}
	}
	return claims
}
