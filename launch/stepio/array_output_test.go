package stepio

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"skerry/job"
)

// arrayFile is a step's output file with a line from before the array was submitted.
type arrayFile struct {
	t         *testing.T
	path      string
	submitted time.Time
}

func newArrayFile(t *testing.T) arrayFile {
	a := arrayFile{t, filepath.Join(t.TempDir(), "result_1.txt"), time.Now().Add(-time.Minute)}
	t.Setenv("SLURM_TMPDIR", t.TempDir())
	if err := os.WriteFile(a.path, []byte("stale\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Chtimes(a.path, time.Time{}, a.submitted.Add(-time.Minute)); err != nil {
		t.Fatal(err)
	}
	return a
}

// step prints a line as an element's srun does.
func (a arrayFile) step(index int, line string) {
	j := &job.Job{ID: job.ID(10 + index), Submitted: a.submitted, Array: &job.Array{ID: 10, Index: index, Count: 50}}
	step := &job.Step{Allocs: []job.StepAlloc{{Ranks: []int{0}}}}
	step.Options.Files.Stdout = a.path
	console, err := openConsole(ClientConfig{Job: j, Step: step, Stdout: os.Stdout, Stderr: os.Stderr}, func(int) {})
	if err != nil {
		a.t.Error(err)
		return
	}
	console.printers[stdout].print(source{0, stdout}, []byte(line+"\n"))
	if !console.close(a.t.Context()) {
		a.t.Error("output was lost")
	}
}

func (a arrayFile) contains(want string) {
	a.t.Helper()
	if text, err := os.ReadFile(a.path); err != nil || string(text) != want {
		a.t.Errorf("the file contains %q (%v), want %q", text, err, want)
	}
}

func TestAnElementEmptiesOnlyWhatIsStaleOrItsOwn(t *testing.T) {
	a := newArrayFile(t)
	a.step(1, "first")
	a.contains("first\n")
	a.step(1, "second")
	a.contains("second\n")
	a.step(2, "other")
	a.step(1, "third")
	a.step(1, "fourth")
	a.contains("second\nother\nthird\nfourth\n")
}

func TestElementsThatStartTogetherLoseNoLine(t *testing.T) {
	a := newArrayFile(t)
	var elements sync.WaitGroup
	for index := range 50 {
		elements.Go(func() { a.step(index, "line") })
	}
	elements.Wait()
	a.contains(strings.Repeat("line\n", 50))
}
