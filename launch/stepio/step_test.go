package stepio

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"skerry/job"
)

// testStep joins a Client to the Server of a step on one node. The test plays the supervisor and the tasks.
type testStep struct {
	t           *testing.T
	dir         string
	server      *Server
	client      *Client
	directDials atomic.Int64
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startStep sends both of srun's output streams to the file "srun" in the step's directory.
func startStep(t *testing.T, tasks int, options job.StepOptions, input string) *testStep {
	s := &testStep{t: t, dir: t.TempDir()}
	j := &job.Job{ID: 1, User: job.User{Name: "ann", UID: uint32(os.Getuid())}}
	j.Request.WorkDir = s.dir
	options.NoMPI = true
	step := &job.Step{Allocs: []job.StepAlloc{{Node: "n1"}}, Options: options}
	for rank := range tasks {
		step.Allocs[0].Ranks = append(step.Allocs[0].Ranks, rank)
	}
	s.server = NewServer(ServerConfig{
		Job:      j,
		Step:     step,
		Node:     "n1",
		AsUser:   func(f func() error) error { return f() },
		OpenFile: func(path string, flag int) (*os.File, error) { return os.OpenFile(path, flag, 0o600) },
		Log:      slog.New(slog.DiscardHandler),
	})
	connect := func() net.Conn {
		near, far := net.Pipe()
		s.server.Attach(far)
		return near
	}
	output, err := os.Create(filepath.Join(s.dir, "srun"))
	must(t, err)
	t.Cleanup(func() { must(t, output.Close()) })
	s.client, err = Connect(ClientConfig{
		Job:  j,
		Step: step,
		Dial: func(context.Context, string) (net.Conn, error) { return connect(), nil },
		DialDirect: func(context.Context, string) (net.Conn, error) {
			s.directDials.Add(1)
			return connect(), nil
		},
		Stdin:  strings.NewReader(input),
		Stdout: output,
		Stderr: output,
	})
	must(t, err)
	return s
}

// runTasks starts a shell script as each task, and waits for them all.
func (s *testStep) runTasks(script string) {
	var tasks sync.WaitGroup
	for localID := range s.server.ranks {
		setup, err := s.server.PrepareTask(localID)
		must(s.t, err)
		files := []*os.File{setup.Stdin, setup.Stdout, setup.Stderr}
		process, err := os.StartProcess("/bin/sh", []string{"sh", "-c", script}, &os.ProcAttr{Files: files})
		must(s.t, err)
		s.server.TaskStarted(localID)
		tasks.Go(func() {
			state, _ := process.Wait()
			s.server.TaskExited(localID, job.Exit{Code: state.ExitCode()})
		})
	}
	tasks.Wait()
}

// finish ends the step, and returns the exits that srun has heard of.
func (s *testStep) finish() []TaskExit {
	s.server.Finish(job.StepResult{})
	var draining sync.WaitGroup
	draining.Go(func() { s.server.Drain(s.t.Context()) })
	var exits []TaskExit
	for update := range s.client.Updates() {
		if update.Result != nil {
			break
		}
		must(s.t, update.ConnectErr)
		exits = append(exits, *update.Exit)
	}
	if !s.client.Close(s.t.Context()) {
		s.t.Error("output was lost")
	}
	draining.Wait()
	return exits
}

func (s *testStep) read(name string) string {
	text, err := os.ReadFile(filepath.Join(s.dir, name))
	must(s.t, err)
	return string(text)
}

func TestEachStreamLeadsWhereTheOptionsSay(t *testing.T) {
	labelled := []string{"0: err\n", "0: in\n", "1: err\n", "1: in\n"}
	for name, c := range map[string]struct {
		options job.StepOptions
		file    string
		want    []string
	}{
		"to srun":           {job.StepOptions{Label: true}, "srun", labelled},
		"to a file of srun": {job.StepOptions{Label: true, Files: job.Files{Stdout: "out"}}, "out", labelled},
		"to a node's file":  {job.StepOptions{Label: true, Files: job.Files{Stdout: "%N"}}, "n1", labelled},
		"to a task's file":  {job.StepOptions{Files: job.Files{Stdout: "%t"}}, "1", []string{"err\n", "in\n"}},
		"from one rank": {
			job.StepOptions{Label: true, OutputRank: new(1), ErrorRank: new(0)},
			"srun",
			[]string{"0: err\n", "1: in\n"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := startStep(t, 2, c.options, "in\n")
			s.runTasks("cat; echo err >&2; exit 3")
			if exits := s.finish(); len(exits) != 2 || exits[0].Exit.Code != 3 {
				t.Errorf("the exits are %v", exits)
			}
			if got := slices.Sorted(strings.Lines(s.read(c.file))); !slices.Equal(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestBulkOutputChangesToADirectConnectionAndLosesNothing(t *testing.T) {
	const size = 3 * bulkOutput
	s := startStep(t, 1, job.StepOptions{}, "")
	s.runTasks(fmt.Sprint("head -c ", size, " /dev/zero"))
	s.finish()
	if got := len(s.read("srun")); got != size || s.directDials.Load() != 1 {
		t.Errorf("%d of %d bytes came, with %d direct connections", got, size, s.directDials.Load())
	}
}

func TestATerminalHasTheSizeOfSruns(t *testing.T) {
	s := startStep(t, 1, job.StepOptions{Terminal: &job.Terminal{Rows: 11, Columns: 22}}, "")
	s.runTasks("stty size")
	s.finish()
	if got := s.read("srun"); got != "11 22\r\n" {
		t.Errorf("got %q", got)
	}
}

func TestSrunCannotBlameANodeOrAnotherUser(t *testing.T) {
	s := startStep(t, 1, job.StepOptions{}, "")
	s.client.Stop(&job.Cause{Kind: job.ByOwnerDeath, Node: "n9", By: "root", Detail: strings.Repeat("x", 5000)})
	cause := (<-s.server.Requests()).Stop
	if cause.Kind != job.ByCancel || cause.By != "ann" || cause.Node != "" || len(cause.Detail) != maxCauseDetail {
		t.Errorf("the cause is %+v", cause)
	}
	s.finish()
}
