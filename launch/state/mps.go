package state

import (
	"fmt"
	"path/filepath"

	"rankbind/bind"
	"rankbind/bind/job"
	"rankbind/bind/meet"
	"rankbind/launch/mps"
)

const mpsPrefix = "mps-"

// MPSDir names the directory for the daemon that serves some GPUs to a launch.
func MPSDir(j *job.Job, gpus []bind.GPU) (string, error) {
	launch, _ := j.Launch()
	name := mpsPrefix + meet.Digest(fmt.Sprint(launch, bind.Keys(gpus)))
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
