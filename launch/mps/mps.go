// Package mps runs NVIDIA's MPS daemons. Each has a directory, in which its
// clients sign, and a watcher that ends it and removes the directory when the
// last of them has gone, however that came about.
package mps

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"rankbind/bind/snapshot"
	"rankbind/detect/files"
	"rankbind/detect/proc"
	"rankbind/launch/helper"
)

// LongestDir leaves room for the daemon's sockets in a socket's 108 bytes.
const LongestDir = 80

// A register is the file in a daemon's directory that lists the processes that
// have to do with it. Whoever has it open can read it after the directory has gone.
type register struct {
	file            *os.File
	daemon, watcher snapshot.ID
	clients         []snapshot.ID
}

const registerFile = "register"

// open locks a directory's register, and makes sure that it is still the one there.
func open(dir string, flags int) (*register, error) {
	for {
		if flags&os.O_CREATE != 0 {
			_ = os.MkdirAll(dir, 0o700)
		}
		file, err := os.OpenFile(filepath.Join(dir, registerFile), os.O_RDWR|flags, 0o600)
		if err != nil {
			if flags&os.O_CREATE != 0 && errors.Is(err, os.ErrNotExist) && files.Cwd.Exists(filepath.Dir(dir)) {
				continue // a watcher has just removed it
			}
			return nil, err
		}
		r := &register{file: file}
		if err = r.lock(); err == nil && r.isIn(dir) {
			return r, nil
		}
		if _ = file.Close(); err != nil {
			return nil, err
		}
	}
}

// lock also reads the register, without the clients that have ended.
func (r *register) lock() error {
	if err := unix.Flock(int(r.file.Fd()), unix.LOCK_EX); err != nil {
		return err
	}
	text, err := io.ReadAll(io.NewSectionReader(r.file, 0, 1<<20))
	ids := make([]snapshot.ID, 2)
	for i, word := range strings.Fields(string(text)) {
		if id, _ := snapshot.ParseID(word); i < 2 {
			ids[i] = id
		} else if proc.Alive(id) {
			ids = append(ids, id)
		}
	}
	r.daemon, r.watcher, r.clients = ids[0], ids[1], ids[2:]
	return err
}

func (r *register) save() error {
	text := strings.Trim(fmt.Sprint(slices.Concat([]snapshot.ID{r.daemon, r.watcher}, r.clients)), "[]")
	_, err := r.file.WriteAt([]byte(text), 0)
	return errors.Join(err, r.file.Truncate(int64(len(text))))
}

func (r *register) isIn(dir string) bool {
	own, _ := r.file.Stat()
	there, _ := os.Stat(filepath.Join(dir, registerFile))
	return os.SameFile(own, there)
}

// Join signs a client in a daemon's directory, and returns how many there are
// once a daemon is up. It starts one, with the given environment, unless one
// lives. A client that finds none runs without and says nothing, so every failure is an error.
func Join(dir string, client snapshot.ID, env []string) (clients int, err error) {
	r, err := open(dir, os.O_CREATE)
	if err != nil {
		return 0, err
	}
	defer r.file.Close() //nolint:errcheck // save has checked the writes
	r.clients = append(r.clients, client)
	// The watcher comes first, so that no moment leaves a daemon without one.
	if !proc.Alive(r.watcher) {
		// It gets the file opened anew, since a lock belongs to one opening.
		again, err := os.OpenFile(r.file.Name(), os.O_RDWR, 0)
		if err == nil {
			defer again.Close() //nolint:errcheck // only passed on
			r.watcher, err = helper.Start(Watcher, env, again, dir)
		}
		if err != nil {
			return 0, err
		}
	}
	if err = r.save(); err == nil && !proc.Alive(r.daemon) {
		if r.daemon, err = start(dir, env); err == nil {
			err = r.save()
		}
	}
	return len(r.clients), err
}

// Sweep removes a directory whose watcher was killed with its clients, as Slurm
// does to all of a step's processes.
func Sweep(dir string) {
	text, _ := files.Cwd.Read(filepath.Join(dir, registerFile))
	words := strings.Fields(text)
	lives := func(word string) bool { id, _ := snapshot.ParseID(word); return proc.Alive(id) }
	if len(words) < 2 || slices.ContainsFunc(words[1:], lives) {
		return // without the lock, which is held for as long as a daemon takes to start
	}
	if r, err := open(dir, 0); err == nil {
		defer r.file.Close() //nolint:errcheck // only read
		if !proc.Alive(r.watcher) && len(r.clients) == 0 {
			r.remove(dir)
		}
	}
}

// remove ends a daemon that has not quit, and removes its directory.
func (r *register) remove(dir string) {
	if proc.Alive(r.daemon) {
		_ = unix.Kill(r.daemon.PID, unix.SIGTERM)
	}
	if r.isIn(dir) {
		_ = os.RemoveAll(dir)
	}
}
