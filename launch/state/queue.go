package state

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"rankbind/bind/meet"
)

// Each line of the queue is a folder with a numbered ticket for each waiting
// launch. Beside each is a pipe that its owner holds open, so the pipe hangs up
// when the owner starts, gives up or dies. Nobody has to list the folder, so the
// cost of a hand-over does not grow with it.
const (
	linePrefix = "queue"
	spanFile   = "/span"
	pipeSuffix = "-pipe"
)

func (s *Store) linePath(line string) string { return s.prefix + linePrefix + line }

func (s *Store) ticketPath(at meet.Place) string {
	return s.linePath(at.Line) + "/" + strconv.Itoa(at.Number)
}

// Lines lists the queue's.
func (s *Store) Lines() []string { return s.entries(linePrefix) }

// Span returns the lowest ticket of a line that may be held, and the next to give out.
func (s *Store) Span(line string) (first, next int) {
	_, _ = fmt.Sscan(s.read(s.linePath(line)+spanFile), &first, &next)
	return max(first, 1), max(next, 1)
}

// Ticket returns one whose owner is still waiting, or nil.
func (s *Store) Ticket(at meet.Place) *meet.Ticket {
	if !s.held(at) {
		return nil
	}
	return load[*meet.Ticket](s, s.ticketPath(at))
}

// Waiting returns the launches in the queue, each line first to last.
func (s *Store) Waiting() (tickets []*meet.Ticket) {
	for _, line := range s.Lines() {
		tickets = slices.AppendSeq(tickets, meet.InLine(s, line))
	}
	return tickets
}

// watch opens a ticket's pipe, if its owner still holds it.
func (s *Store) watch(at meet.Place) (fd int, held bool) {
	fd, err := s.open(s.ticketPath(at)+pipeSuffix, unix.O_RDONLY)
	if err != nil {
		return -1, false
	}
	if _, err := unix.Read(fd, make([]byte, 1)); !errors.Is(err, unix.EAGAIN) {
		_ = unix.Close(fd)
		return -1, false
	}
	return fd, true
}

func (s *Store) held(at meet.Place) bool {
	fd, held := s.watch(at)
	if held {
		_ = unix.Close(fd)
	}
	return held
}

// take adds a ticket at the end of its line, and returns the pipe to hold.
func (s *Store) take(t *meet.Ticket) (pipe int, err error) {
	first, _ := s.Span(t.Line)
	if err := errors.Join(s.write(s.linePath(t.Line)+spanFile, fmt.Sprint(first, t.Number+1)), s.save(s.ticketPath(t.Place), t)); err != nil {
		return -1, err
	}
	return s.pipe(s.ticketPath(t.Place) + pipeSuffix)
}

// tidyQueue drops the dead tickets at the front of each line, and the lines that are empty.
func (s *Store) tidyQueue() {
	for _, line := range s.Lines() {
		before, next := s.Span(line)
		at := meet.Place{Line: line, Number: before}
		for ; at.Number < next && !s.held(at); at.Number++ {
			_, _ = s.remove(s.ticketPath(at)), s.remove(s.ticketPath(at)+pipeSuffix)
		}
		if at.Number >= next {
			_ = s.remove(s.linePath(line))
		} else if at.Number > before {
			_ = s.write(s.linePath(line)+spanFile, fmt.Sprint(at.Number, next))
		}
	}
}
