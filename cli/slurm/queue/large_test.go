package queue

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"

	"skerry/cli/slurm/slurmtest"
	"skerry/job"
)

func TestElementsSortAsIfEachWereAJob(t *testing.T) {
	arrays := startDaemon(t)
	elements := startDaemon(t)
	for i, indexes := range []string{"0-12,95-104,200", "3-60:3", "7"} {
		shared := slurmtest.WaitingArray(t, job.ID(100+i), indexes)
		shared.Request.Files.Stdout = "out-%b-%2a"
		shared.Request.Files.Stderr = "err-%a"
		shared.Request.Partitions = []string{"gpu", "cpu"}
		arrays.Jobs = append(arrays.Jobs, shared)
		elements.Jobs = append(elements.Jobs, slurmtest.Elements(shared)...)
	}
	for _, order := range []string{"P,t,-p", "i", "-i", "K", "-K,P", "P,-K", "StdOut", "-StdOut,-i", "j,-StdErr"} {
		for _, flags := range []string{"-r", "-r -P"} {
			line := fmt.Sprintf("squeue %s -t all -O 'JobArrayID:#,Partition,StdOut:.#' -S '%s'", flags, order)
			got := arrays.Run(t, line, "")
			slurmtest.Contains(t, line, got.Stdout, "101_57")
			slurmtest.Equal(t, line, got, elements.Run(t, line, ""))
		}
	}
}

// closedPipe fails as a pipe does whose reader has gone.
type closedPipe struct{}

func (closedPipe) Write([]byte) (int, error) { return 0, errors.New("broken pipe") }

func TestElementsAreMadeOnlyAsTheyAreWritten(t *testing.T) {
	d := startDaemon(t)
	d.Jobs = []*job.Job{slurmtest.WaitingArray(t, 1, "1-1000000"), slurmtest.WaitingArray(t, 2, "1-1000000")}
	for _, line := range []string{"squeue -r", "squeue -r -S -K", "squeue -r -S StdOut"} {
		inv := d.Invocation(t, line, "")
		inv.Stdout = bufio.NewWriter(closedPipe{})
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		slurmtest.Equal(t, line, Squeue().Main(inv), 1)
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 4<<20 {
			t.Errorf("%s allocated %d bytes", line, allocated)
		}
	}
}

func TestScatteredIndexesAreCutUnlessAskedFor(t *testing.T) {
	var ranges []string
	for i := range job.MaxIndexRanges {
		ranges = append(ranges, fmt.Sprintf("%d-%d", 4*i, 4*i+1))
	}
	whole := strings.Join(ranges, ",")
	d := startDaemon(t)
	d.Jobs = []*job.Job{slurmtest.WaitingArray(t, 1, whole)}
	if got := d.Run(t, "squeue -h -o %K", "").Stdout; len(got) > 1025 || !strings.HasSuffix(got, ",...\n") {
		t.Errorf("printed %d bytes by default", len(got))
	}
	slurmtest.Equal(t, "cut", d.Run(t, "SLURM_BITSTR_LEN=16 squeue -h -o %i", "").Stdout, "1_[0-1,4-5,8-9,...]\n")
	if d.Run(t, "SLURM_BITSTR_LEN=0 squeue -h -o %K", "").Stdout != whole+"\n" {
		t.Error("the whole set was not printed")
	}
}

func TestHugeFormatsAndListsAreRefused(t *testing.T) {
	t.Chdir(t.TempDir())
	slurmtest.WriteFile(t, "hosts", "n1*600000\n")
	d := startDaemon(t)
	for line, want := range map[string]string{
		"squeue -o " + strings.Repeat("%65536j", 10_000): "over the limit of 16384",
		"squeue -o " + strings.Repeat("%65536j", 17):     "over the limit of 1048576",
		"sinfo -O " + strings.Repeat("Nodes,", 1001):     "over 1000 columns",
		"squeue -w ./hosts -w ./hosts":                   "over 1048576 items",
	} {
		d.MustRefuse(t, line, want)
	}
}

func BenchmarkSqueueOfElements(b *testing.B) {
	d := startDaemon(b)
	d.Jobs = []*job.Job{slurmtest.WaitingArray(b, 1, "1-1000000"), slurmtest.WaitingArray(b, 2, "1-1000000")}
	for b.Loop() {
		inv := d.Invocation(b, "squeue -r", "")
		inv.Stdout = bufio.NewWriter(io.Discard)
		slurmtest.Equal(b, "status", Squeue().Main(inv), 0)
	}
}
