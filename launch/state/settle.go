package state

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"rankbind/bind/job"
	"rankbind/bind/limits"
	"rankbind/bind/meet"
	"rankbind/detect/files"
	"rankbind/detect/proc"
	"rankbind/launch/await"
)

// Terms say how a rank waits.
type Terms struct {
	Timeout time.Duration        // for other launches; 0 for none
	Veto    func([]string) error // as in meet.Visitor
	Say     func(string)
}

// A visit is one rank on its way to its row.
type visit struct {
	*Store
	*meet.Visitor
	terms Terms
	began time.Time
	pipe  int  // of its ticket
	blind bool // it has done without the lock
}

// An unusable state directory costs the meeting and the claims, but never the job.
type unusable struct{ error }

// Settle returns what a rank gets, beside its siblings and the user's other launches.
func Settle(setup *limits.Setup, terms Terms) (limits.Outcome, error) {
	j, mode := setup.Job, setup.Post.Claim
	launch, err := j.Launch()
	switch {
	case setup.Size == 1 && mode == limits.Off:
		return setup.Alone()
	case setup.Purpose == limits.Divide:
		launch, err = job.Launch{}, nil
	case mode == limits.Wait && j.MultiNode:
		return limits.Outcome{}, errors.New("--claim wait could deadlock a launch that spans nodes; use --claim share")
	case mode == limits.Wait && errors.Is(err, job.ErrUnseen):
		// Most likely the launcher was killed, and this rank would run on another's cores.
		return limits.Outcome{}, fmt.Errorf("--claim wait cannot hold a claim, because %w; use --claim share", err)
	}
	var store *Store
	if err == nil {
		store, err = Open(j, true)
	}
	if err == nil {
		defer store.Close()
		v := &visit{Store: store, Visitor: meet.NewVisitor(setup, launch, terms.Veto), terms: terms, began: time.Now()}
		defer v.leave()
		var out limits.Outcome
		if out, err = v.run(); !errors.As(err, new(unusable)) {
			return out, err
		}
	}
	out, aloneErr := setup.Alone()
	if mode == limits.Wait {
		out.Warnings = append(out.Warnings, "--claim wait starts at once, without claims: "+err.Error())
	}
	return out, aloneErr
}

// run takes steps until one is the last.
func (v *visit) run() (limits.Outcome, error) {
	for {
		step, pipes, err := v.step()
		if err == nil && step.Run == nil && step.Refuse == nil {
			if err = v.sleep(step.Wait, pipes); err == nil && step.Wait.Bell {
				step, _ = meet.Given(v.Visitor, v.Seat(v.Record(), v.Rank)) // most who wake find their row
			}
		}
		switch {
		case err != nil:
			return limits.Outcome{}, err
		case step.Refuse != nil:
			return limits.Outcome{}, step.Refuse
		case step.Run != nil:
			if v.blind && v.Setup.Post.Claim != limits.Off {
				step.Run.Warnings = append(step.Run.Warnings, errStalled.Error()+", so this launch may overlap one that starts now")
			}
			return *step.Run, nil
		}
	}
}

// step decides and writes under the lock, and opens the pipes of the wait, so that no event is missed.
func (v *visit) step() (step meet.Step, pipes []int, err error) {
	if !v.blind {
		err = v.takeLock()
		if v.blind = errors.Is(err, errStalled); err != nil && !v.blind {
			return step, nil, err
		}
		defer lock(v.fd).release()
	}
	step, err = meet.Decide(v.Visitor, v.Store), nil
	for i := 0; i < len(step.Writes) && err == nil; i++ {
		if err = v.apply(step.Writes[i]); step.Writes[i].Launch != v.Record() && step.Writes[i].Claim == nil {
			err = nil // another launch's record need not go
		}
	}
	bell := v.path(v.Record()) + bellFile
	if step.Ring || err != nil {
		v.ring(bell)
	}
	if step.Ticket == nil || step.Ticket.Place != v.Held {
		if v.leave(); step.Ticket != nil && err == nil {
			v.pipe, err = v.take(step.Ticket)
			v.Held = step.Ticket.Place
		}
	}
	if slices.ContainsFunc(step.Writes, func(w meet.Write) bool { return w.Claim != nil }) {
		v.tidyQueue()
		v.tidyMPS()
	}
	for _, ticket := range step.Wait.Tickets {
		if pipe, held := v.watch(ticket); held {
			pipes = append(pipes, pipe)
		} else {
			step.Wait.Timeout = 0
		}
	}
	if step.Wait.Bell && err == nil {
		var pipe int
		pipe, err = v.Store.pipe(bell)
		pipes = append(pipes, pipe)
	}
	if err != nil {
		return step, nil, unusable{err}
	}
	if step.Say != "" {
		lock(v.fd).release() // stderr may be slow
		v.terms.Say(step.Say)
	}
	return step, pipes, nil
}

// ring wakes the ranks that are waiting: nobody reads what it writes, so all of them see it.
func (v *visit) ring(bell string) {
	if fd, err := v.open(bell, unix.O_WRONLY); v.remove(bell) == nil && err == nil {
		defer files.Wrap(fd).Close()
		_, _ = unix.Write(fd, []byte{0})
	}
}

// leave gives up the ticket, which wakes those behind it.
func (v *visit) leave() {
	if v.Held.Number > 0 {
		_ = unix.Close(v.pipe)
		v.Held = meet.Place{}
	}
}

// takeLock lets newcomers to the queue come to the lock one at a time, so that a flood of them does not hold up its front.
func (v *visit) takeLock() error {
	if v.Setup.Post.Claim == limits.Wait && v.Held.Number == 0 {
		if lines := v.Lines(); len(lines) > 0 {
			gate, _ := v.open(v.linePath(lines[0]), unix.O_RDONLY)
			defer files.Wrap(gate).Close()
			_ = lock(gate).take(func(bool) error { return errStalled })
		}
	}
	return lock(v.fd).take(v.stalled)
}

// stalled says whether to stop waiting for a lock whose holder does not run.
func (v *visit) stalled(first bool) error {
	switch {
	case v.Setup.Post.Claim != limits.Wait:
		return errStalled
	case v.Launch.Process.PID > 0 && !proc.Alive(v.Launch.Process):
		return meet.ErrOrphan
	case first && v.Held.Number == 0:
		v.terms.Say("waiting for the lock")
	}
	return v.sleep(meet.Wait{For: "the lock"}, nil)
}

// sleep makes a wait, and closes its pipes. One for another launch ends in an error at --claim-timeout.
func (v *visit) sleep(wait meet.Wait, pipes []int) error {
	for _, pipe := range pipes {
		defer files.Wrap(pipe).Close()
	}
	timeout := time.Duration(wait.Timeout) * time.Millisecond
	if left := v.terms.Timeout - time.Since(v.began); v.terms.Timeout > 0 && wait.For != "" {
		if left <= 0 {
			return fmt.Errorf("timed out after %v waiting for %s; raise --claim-timeout, or use --claim share", v.terms.Timeout, wait.For)
		} else if wait.Timeout == meet.Forever || left < timeout {
			timeout = left
		}
	}
	if timeout != 0 {
		await.Any(pipes, wait.Processes, timeout)
	}
	return nil
}
