package claims

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"

	"rankbind/bind"
	"rankbind/detect/job"
	"rankbind/detect/proc"
)

// A Planner plans a launch around what others hold. It returns nil to wait.
type Planner func(held []bind.Claim) *Record

// ErrBusy means that the planner chose to wait, or could not be asked safely.
var ErrBusy = errors.New("the node is busy")

// lockPatience bounds the wait for a holder of the lock that has been stopped.
const lockPatience = time.Second

// Settle returns the launch's one plan: the one that a sibling published, or
// else the planner's, which it publishes. With exclusive, it never plans
// without the lock. After any error but ErrBusy the launch has no claim.
func (s *Store) Settle(j *job.Job, launch job.Launch, exclusive bool, planner Planner) (*Record, error) {
	name, locked := s.name(launch), false
	defer unix.Flock(s.fd, unix.LOCK_UN) //nolint:errcheck // closing would release it too
	for start, pause := time.Now(), 50*time.Microsecond; ; pause = min(2*pause, 10*time.Millisecond) {
		if record, err := s.read(name, j.Self.ID); !errors.Is(err, unix.ENOENT) {
			return record, err
		}
		if locked {
			break
		}
		err := unix.Flock(s.fd, unix.LOCK_EX|unix.LOCK_NB)
		if locked = err == nil; locked {
			continue
		}
		if !errors.Is(err, unix.EWOULDBLOCK) {
			return nil, err
		}
		if time.Since(start) > lockPatience {
			break
		}
		time.Sleep(pause)
	}
	if exclusive && !locked {
		return nil, ErrBusy
	}
	record := planner(s.scan(j, locked))
	if record == nil {
		return nil, ErrBusy
	}
	record.members = []proc.ID{j.Self.ID}
	if err := s.publish(name, record, j.Self.ID); !errors.Is(err, unix.EEXIST) {
		return record, err
	}
	return s.read(name, j.Self.ID)
}
