//go:build long

package bench

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"skerry/integration/lab"
)

// A measure runs on n1 of an idle cluster of four, and uses only Slurm's commands.
type measure struct {
	name, unit string
	take       func() float64
}

func measures() []measure {
	return []measure{
		{"submit", "ms", func() float64 { return medianMillis(func() { sbatch("--hold", "--wrap", "true") }, nil) }},
		{"start", "ms", func() float64 {
			await := openStartPipe()
			return medianMillis(func() { sbatch("--wrap", announceStart); await(1) }, awaitEmptyQueue)
		}},
		{"srun", "ms", func() float64 { return medianMillis(func() { run("srun", "-N4", "true") }, awaitEmptyQueue) }},
		{"step", "ms", func() float64 {
			await := openStartPipe()
			id := sbatch("-N4", "--wrap", announceStart+"; sleep 300")
			await(1)
			return medianMillis(func() { run("srun", "--jobid", id, "-N4", "true") }, nil)
		}},
		{"jobs", "per-s", func() float64 {
			announce := func(int) []string { return []string{"--wrap", announceStart} }
			return jobsPerSecond(func(n int) { sbatchMany(n, announce) })
		}},
		{"array", "per-s", func() float64 {
			return jobsPerSecond(func(n int) { sbatch(fmt.Sprint("--array=1-", n), "--wrap", announceStart) })
		}},
		{"output", "MB-per-s", func() float64 {
			const script = "test $(srun -w n2 head -c 200000000 /dev/zero | wc -c) = 200000000"
			return 200 * 1000 / medianMillis(func() { run("sh", "-c", script) }, nil)
		}},
		{"squeue", "ms", func() float64 {
			const depth = 5000
			sbatchMany(depth, func(i int) []string {
				return strings.Fields(fmt.Sprintf("--hold -Jrun%d -c%d -t%d --wrap true", i, 1+i%7, 1+i%97))
			})
			if strings.Count(run("squeue"), "\n") != depth {
				panic("squeue does not list every job")
			}
			return medianMillis(func() { run("squeue") }, nil)
		}},
	}
}

// BenchmarkCommands takes each measure of both systems in turn, so that they meet the same noise.
func BenchmarkCommands(b *testing.B) {
	skerry := lab.Start(b, lab.Options{})
	slurm := startSlurm(b)
	skerry.AwaitLeader("n1", 3)
	for _, m := range measures() {
		b.Run(m.name, func(b *testing.B) {
			ours := figureFrom(b, skerry.Host("n1"), m.name)
			report(b, map[string]float64{"skerry-" + m.unit: ours})
			if slurm == nil {
				return
			}
			theirs := figureFrom(b, slurm, m.name)
			ratio := ours / theirs
			if m.unit == "ms" {
				ratio = 1 / ratio
			}
			report(b, map[string]float64{"slurm-" + m.unit: theirs, "times-faster": ratio})
		})
	}
}

func takeMeasure(name string) float64 {
	check(os.Chdir(must(os.MkdirTemp(".", name))))
	all := measures()
	figure := all[slices.IndexFunc(all, func(m measure) bool { return m.name == name })].take()
	run("scancel", "-u", strconv.Itoa(os.Getuid()))
	awaitEmptyQueue()
	return figure
}

func sbatch(args ...string) string {
	return run(append([]string{"sbatch", "--parsable", "-o", os.DevNull, "-t", "5"}, args...)...)
}

func sbatchMany(count int, argsOf func(i int) []string) {
	const submitters = 4
	var all sync.WaitGroup
	for first := range submitters {
		all.Go(func() {
			for i := first; i < count; i += submitters {
				sbatch(argsOf(i)...)
			}
		})
	}
	all.Wait()
}

func awaitEmptyQueue() {
	for run("squeue", "-h", "-o", "%i") != "" {
		time.Sleep(50 * time.Millisecond)
	}
}

// announceStart is the line by which a job tells that it runs.
const announceStart = "echo >started"

// openStartPipe makes the pipe to which announceStart writes, and returns a function that waits for so many starts.
func openStartPipe() (await func(starts int)) {
	check(syscall.Mkfifo("started", 0o600))
	pipe := must(os.OpenFile("started", os.O_RDWR, 0))
	return func(starts int) {
		check(pipe.SetReadDeadline(time.Now().Add(10 * time.Minute)))
		must(io.CopyN(io.Discard, pipe, int64(starts)))
	}
}

// jobsPerSecond doubles the batch until it takes long enough to time, and counts until the last job has ended.
func jobsPerSecond(launch func(count int)) float64 {
	await := openStartPipe()
	for count := 64; ; count *= 2 {
		began := time.Now()
		launch(count)
		await(count)
		awaitEmptyQueue()
		if took := time.Since(began); took > measuring/2 || count == 4096 {
			return float64(count) / took.Seconds()
		}
	}
}
