package state

import (
	"path/filepath"

	"rankbind/bind/job"
	"rankbind/bind/meet"
	"rankbind/launch/mps"
)

const mpsPrefix = "mps-"

// MPSDir returns the directory for a daemon.
func MPSDir(j *job.Job, daemon string) (string, error) {
	name := mpsPrefix + meet.Digest(daemon)
	store, err := Open(j, true)
	if err == nil && len(store.Path+store.prefix+name) >= mps.LongestDir {
		store.Close()
		store, err = open(j, "", true)
	}
	if err != nil {
		return "", err
	}
	defer store.Close()
	return filepath.Abs(filepath.Join(store.Path, store.prefix+name))
}

func (s *Store) tidyMPS() {
	for _, name := range s.entries(mpsPrefix) {
		mps.Sweep(filepath.Join(s.Path, s.prefix+mpsPrefix+name))
	}
}
