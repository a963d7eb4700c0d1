//go:build linux

package e2e

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// start runs a command line of plain words, and ends it with the benchmark if it is still there.
func (s *sandbox) start(line string, env []string, stdin, output *os.File) *exec.Cmd {
	words := strings.Fields(line)
	command := exec.Command(words[0], words[1:]...)
	command.Dir, command.Env = s.dir, slices.Concat(s.env, env)
	command.Stdin, command.Stdout, command.Stderr = stdin, output, output
	if err := command.Start(); err != nil {
		s.Fatal(err)
	}
	s.Cleanup(func() { _, _ = command.Process.Kill(), command.Wait() })
	return command
}

func (s *sandbox) pipe() (read, write *os.File) {
	read, write, err := os.Pipe()
	if err != nil {
		s.Fatal(err)
	}
	s.Cleanup(func() { _, _ = read.Close(), write.Close() })
	return read, write
}

// BenchmarkMeeting times 64 ranks from the start of the last until all have ended, with the
// others waiting for it. Most of that is their exec and exit, which they pay without a
// meeting too. So the same ranks also run without one, held just before their exec by a
// report to a full pipe.
func BenchmarkMeeting(b *testing.B) {
	s, job := newBench(b), os.Getpid()<<16
	s.write(machines["tiny4"])
	launch := func(meet bool) float64 {
		job++
		reports, output := s.pipe()
		if !meet {
			size, _ := unix.FcntlInt(output.Fd(), unix.F_GETPIPE_SZ, 0)
			_, _ = output.Write(make([]byte, size))
		}
		var ranks []*exec.Cmd
		var start time.Time
		for rank := range 64 {
			env := []string{fmt.Sprint("RANKBIND_LOCAL_RANK=", rank), "RANKBIND_LOCAL_SIZE=64"}
			if meet {
				env = []string{fmt.Sprint("PALS_APID=", job), fmt.Sprint("PALS_LOCAL_RANKID=", rank), "PALS_LOCAL_SIZE=64"}
			}
			if rank == 63 {
				time.Sleep(500 * time.Millisecond)
				start = time.Now()
				go io.Copy(io.Discard, reports) //nolint:errcheck // ends when the pipe is closed
			}
			ranks = append(ranks, s.start(bin+"/rankbind -q --report --topology tree /bin/true", env, nil, output))
		}
		for _, rank := range ranks {
			if err := rank.Wait(); err != nil {
				b.Fatal(err)
			}
		}
		return time.Since(start).Seconds() * 1e3
	}
	var with, without []float64
	for b.Loop() {
		with, without = append(with, launch(true)), append(without, launch(false))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(with), "with-ms")
	b.ReportMetric(median(without), "without-ms")
	b.ReportMetric(median(with)-median(without), "added-ms")
}

// BenchmarkCrowd is the CPU time of a rank among few and among many.
func BenchmarkCrowd(b *testing.B) {
	s, job := newBench(b), os.Getpid()<<16
	s.write(machines["tiny4"])
	each := func(size int) (milliseconds float64) {
		job++
		var ranks []*exec.Cmd
		for rank := range size {
			env := []string{fmt.Sprint("PALS_APID=", job), fmt.Sprint("PALS_LOCAL_RANKID=", rank), fmt.Sprint("PALS_LOCAL_SIZE=", size), fmt.Sprint("CUDA_VISIBLE_DEVICES=", rank%4)}
			ranks = append(ranks, s.start(bin+"/rankbind -q --topology tree /bin/true", env, nil, os.Stderr))
		}
		for _, rank := range ranks {
			if err := rank.Wait(); err != nil {
				b.Fatal(err)
			}
			milliseconds += (rank.ProcessState.UserTime() + rank.ProcessState.SystemTime()).Seconds() * 1e3
		}
		return milliseconds / float64(size)
	}
	var few, many []float64
	for b.Loop() {
		few, many = append(few, each(64)), append(many, each(512))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(few), "64-ms")
	b.ReportMetric(median(many), "512-ms")
	b.ReportMetric(median(many)/median(few), "512/64")
}

// BenchmarkNextCommand runs 200 commands in a row, as a rank and as a process that is alone.
func BenchmarkNextCommand(b *testing.B) {
	need(b, "mpiexec.hydra")
	s := newBench(b)
	s.sh(`echo 'rankbind /bin/true; [ "$PMI_RANK" = 1 ] || for i in $(seq 200); do rankbind /bin/true; done' >loop`)
	s.race(b, contender{"alone", "sh loop"}, contender{"rank", "mpiexec.hydra -n 2 sh loop"})
}

// BenchmarkFarm runs 600 tasks of 50 ms over two cores and GPUs.
func BenchmarkFarm(b *testing.B) {
	need(b, "cores", "parallel")
	s := newBench(b)
	s.write(machines["tiny"])
	s.sh(`echo 'seq 600 | xargs -P2 -I{} sleep 0.05' >xargs
		echo 'seq 600 | xargs -P0 -I{} rankbind --topology tree --claim wait -q -c 1 -g 1 sleep 0.05' >rankbind
		echo "seq 600 | parallel --will-cite -j2 'CUDA_VISIBLE_DEVICES={%} sleep 0.05'" >parallel`)
	s.race(b, contender{"xargs", "sh xargs"}, contender{"rankbind", "sh rankbind"}, contender{"parallel", "sh parallel"})
}

// BenchmarkHandOver times the gap from one task's end to the next one's start, and the waiters' CPU time while none ends.
func BenchmarkHandOver(b *testing.B) {
	for _, waiting := range []int{10, 1000, 3000} {
		b.Run(fmt.Sprint(waiting), func(b *testing.B) {
			s := newBench(b)
			s.sh("echo 'echo; read line' >task")
			gate, opener := s.pipe()
			said, output := s.pipe()
			lines := bufio.NewScanner(said)
			var tasks []*exec.Cmd
			join := func() {
				tasks = append(tasks, s.start(bin+"/rankbind --claim wait sh task", nil, gate, output))
				lines.Scan() // it has started, or says that it waits
			}
			for range waiting + 1 {
				join()
			}
			before := cpuTime(tasks)
			time.Sleep(5 * time.Second)
			idle := (cpuTime(tasks) - before).Seconds() / 5
			var gaps []float64
			for b.Loop() {
				for range 20 {
					start := time.Now()
					_, _ = opener.WriteString("\n")
					lines.Scan()
					gaps = append(gaps, time.Since(start).Seconds()*1e3)
					join()
					time.Sleep(20 * time.Millisecond)
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(gaps), "gap-ms")
			b.ReportMetric(100*idle, "idle-%CPU")
		})
	}
}

func cpuTime(commands []*exec.Cmd) (total time.Duration) {
	for _, command := range commands {
		dir := fmt.Sprintf("/proc/%d/task/", command.Process.Pid)
		threads, _ := os.ReadDir(dir)
		for _, thread := range threads {
			text, _ := os.ReadFile(dir + thread.Name() + "/schedstat")
			ran, _, _ := strings.Cut(string(text), " ")
			nanoseconds, _ := strconv.Atoi(ran)
			total += time.Duration(nanoseconds)
		}
	}
	return total
}

// BenchmarkClaims is a launch beside others that hold claims.
func BenchmarkClaims(b *testing.B) {
	for _, others := range []int{0, 10, 100, 1000} {
		b.Run(fmt.Sprint(others), func(b *testing.B) {
			s := newBench(b)
			s.sh("echo 'echo; read line' >task")
			gate, _ := s.pipe()
			said, output := s.pipe()
			for lines := bufio.NewScanner(said); others > 0; others-- {
				s.start(bin+"/rankbind -q -c 1 sh task", nil, gate, output)
				lines.Scan()
			}
			s.race(b, contender{"launch", bin + "/rankbind -q -c 1 /bin/true"})
		})
	}
}

// BenchmarkMixed queues 84 tasks of four sizes, of one to three seconds each, on
// the emulated node's 16 cores and 4 GPUs, and reports how busy those are kept.
func BenchmarkMixed(b *testing.B) {
	const script = `now='cut -d " " -f 1 /proc/uptime'
		for i in $(seq 84); do
			set -- 1 0 2 1 4 1 2 0 4 1 8 2 2 1; shift $((i * 5 % 7 * 2))
			RANKBIND_TOPOLOGY=/node rankbind --claim wait -q -c $1 -g $2 sh -c "start=\$($now); sleep $((1 + i % 3)); echo $1 $2 \$start \$($now)" &
		done; wait`
	var cores, gpus []float64
	for b.Loop() {
		var coreSeconds, gpuSeconds float64
		var times []float64
		for line := range strings.Lines(guest{topology: fourSockets}.run(newSandbox(b), script)) {
			var c, g, start, end float64
			if _, err := fmt.Sscan(line, &c, &g, &start, &end); err != nil {
				b.Fatal(line)
			}
			coreSeconds, gpuSeconds, times = coreSeconds+c*(end-start), gpuSeconds+g*(end-start), append(times, start, end)
		}
		span := slices.Max(times) - slices.Min(times)
		cores, gpus = append(cores, 100*coreSeconds/16/span), append(gpus, 100*gpuSeconds/4/span)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(cores), "cores-%")
	b.ReportMetric(median(gpus), "GPUs-%")
}
