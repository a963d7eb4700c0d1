package driver

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"rankbind/bind"
	"rankbind/bind/snapshot"
)

// Without persistence mode, nvidia-smi takes seconds.
const (
	patience   = 5 * time.Second
	mostOutput = 1 << 20
)

// InDoubt reports a process that has a context on several NVIDIA GPUs.
func (d *Drivers) InDoubt(p *snapshot.Running) bool {
	held := snapshot.Held(p.Uses)
	// nvidia-smi would not tell of a GPU that this process may not open.
	return len(held) > 1 && !slices.ContainsFunc(held, func(u snapshot.Use) bool {
		return d.gpus[u.Handle].Vendor != bind.NVIDIA || d.gpus[u.Handle].Unusable != ""
	})
}

// Weigh asks nvidia-smi how much memory some such processes have on each GPU. In a container its
// pids may be other processes', so an answer that names a GPU which the process has not mapped is dropped.
func (d *Drivers) Weigh(processes []*snapshot.Running) error {
	if len(processes) == 0 {
		return nil
	}
	text, err := output("nvidia-smi", "--query-compute-apps=pid,gpu_bus_id,used_memory", "--format=csv,noheader,nounits")
	if err != nil {
		return fmt.Errorf("nvidia-smi gave no answer (%w)", err)
	}
	answers := map[string][][]string{}
	for line := range strings.Lines(text) {
		if fields := strings.Fields(strings.ReplaceAll(line, ",", " ")); len(fields) >= 3 {
			answers[fields[0]] = append(answers[fields[0]], fields[1:])
		}
	}
	for _, p := range processes {
		if uses := d.weighed(p.Uses, answers[strconv.Itoa(p.Self.PID)]); uses != nil {
			p.Uses = uses
		} else {
			err = errors.New("nvidia-smi's answer does not fit the processes")
		}
	}
	return err
}

// weighed returns the uses with the memory from some rows of address and MiB; nil if they do not fit.
func (d *Drivers) weighed(uses []snapshot.Use, rows [][]string) (weighed []snapshot.Use) {
	for _, row := range rows {
		if weighed == nil {
			weighed = bind.Mapped(uses, func(u snapshot.Use) snapshot.Use { u.Memory = 0; return u })
		}
		// Its domains have eight digits.
		at := slices.IndexFunc(uses, func(u snapshot.Use) bool {
			return u.Works && strings.TrimLeft(d.gpus[u.Handle].PCI, "0") == strings.TrimLeft(strings.ToLower(row[0]), "0")
		})
		miB, err := strconv.ParseUint(row[1], 10, 32)
		if at < 0 || err != nil {
			return nil
		}
		weighed[at].Memory += int64(miB) << 20
	}
	return weighed
}

// output runs a program that may hang, even past a kill, or never stop writing.
func output(program string, args ...string) (string, error) {
	read, write, err := os.Pipe()
	if err != nil {
		return "", err
	}
	defer read.Close() //nolint:errcheck // only read
	command := exec.Command(program, args...)
	command.Stdout, command.SysProcAttr = write, &syscall.SysProcAttr{Setpgid: true}
	if err := errors.Join(command.Start(), write.Close(), read.SetReadDeadline(time.Now().Add(patience))); err != nil {
		return "", err
	}
	text, err := io.ReadAll(io.LimitReader(read, mostOutput))
	_ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL)
	go command.Wait() //nolint:errcheck // its output says enough
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = fmt.Errorf("it was stopped after %v", patience)
	}
	return string(text), err
}
