// Package stepio serves the standard streams of one srun step on one node.
//
// The supervisor makes a [Step] with [Open] when it hears of the step. For each
// local task in turn it calls Task and then Started or Failed, and later Exited
// for each that started. A step that is stopped early leaves its remaining tasks
// out, and one that the node cannot start has no tasks at all. When no process
// of the step remains it calls Finish, reports the result, and calls Drain.
//
// Methods may be called from any goroutine. Only Task and Drain may block.
package stepio

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"sync"

	"skerry/job"
)

// Config is what a step's streams are made for.
type Config struct {
	Job     *job.Job // Without its steps.
	Step    *job.Step
	Cluster string
	Node    string // Step.On(Node).Ranks are the local tasks, in the order of their local ids.
	// Scratch is the job's $SLURM_TMPDIR. It belongs to the user, exists by the
	// first call of Task, and is removed when the run ends, which may be during Drain.
	Scratch string
	// AsUser runs f on a thread that has the user's ids, groups and umask.
	// Goroutines that f starts do not have them. It blocks for as long as f does.
	AsUser func(f func() error) error
	// OpenFile opens an absolute path as the user, making missing directories
	// if flag has O_CREATE. It blocks while the user's file system does.
	OpenFile func(path string, flag int) (*os.File, error)
	Log      *slog.Logger
}

// Task is what one task starts with.
type Task struct {
	// The files must be in blocking mode and may be one and the same. The Step
	// owns them: the supervisor has done with them once it calls Started or Failed.
	Stdin, Stdout, Stderr *os.File
	Env                   []string // NAME=VALUE, set after every other variable.
	Terminal              bool     // Stdin becomes the task's controlling terminal.
}

// Request is something that the supervisor should do to the step on this node. One field is set.
type Request struct {
	// Signal goes to the process group of each task. KILL, STOP and CONT reach every process of the step.
	Signal int
	// Stop ends the step, with TERM and then KILL, and becomes the cause in its result.
	Stop *job.Cause
	// Kill is Stop with no TERM and no wait. It also hurries a step that is already stopping.
	Kill *job.Cause
}

// Step is the streams of a step's tasks on this node.
type Step struct {
	config   Config
	requests chan Request

	mu      sync.Mutex
	files   map[int][]*os.File // By local id, until the task has them.
	written map[string]bool    // Paths that an earlier task has emptied.
}

// Open makes a step's streams. It does no I/O, so that srun can attach, and be
// told what went wrong, however far the launch gets.
func Open(c Config) *Step {
	return &Step{config: c, requests: make(chan Request), files: map[int][]*os.File{}, written: map[string]bool{}}
}

// Task prepares the task with this local id. An error ends the step as
// job.ByBadLaunch, with its text as the detail.
//
// It may hang on the user's file system. If the step is stopped meanwhile, the
// supervisor goes on to Finish and Drain without it, and calls Failed should it return a Task.
func (s *Step) Task(local int) (Task, error) {
	c := &s.config
	options := &c.Step.Options
	at := job.Place{Step: c.Step.ID, Node: c.Node, Rank: c.Step.On(c.Node).Ranks[local]}
	for c.Step.Shares[at.NodeID].Node != c.Node {
		at.NodeID++
	}
	names := []string{options.Files.Stdin, options.Files.Stdout, options.Files.Stderr}
	if names[2] == "" {
		names[2] = names[1]
	}
	var files []*os.File
	for fd, name := range names {
		path, flag := os.DevNull, os.O_RDONLY
		if name != "" {
			path = job.ExpandPath(options.WorkDir, name, c.Job, at)
		}
		if fd > 0 {
			flag = os.O_WRONLY | os.O_CREATE | os.O_APPEND
			if !options.Files.Append && !s.written[path] {
				flag |= os.O_TRUNC
			}
			s.written[path] = true
		}
		f, err := c.OpenFile(path, flag)
		if err != nil {
			return Task{}, errors.Join(err, closeAll(files))
		}
		files = append(files, f)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.files[local] = files
	return Task{Stdin: files[0], Stdout: files[1], Stderr: files[2]}, nil
}

// Started says that a task is running its program.
func (s *Step) Started(local, pid int) { s.release(local) }

// Failed says that a task which Task prepared will not run. Exit is what it
// counts as, such as 2 for a program that was not found. The reason follows as a Notice.
func (s *Step) Failed(local int, exit job.Exit) { s.release(local) }

// Exited says that a task has ended. Its children may still hold its streams, until Finish.
func (s *Step) Exited(local int, exit job.Exit) {}

// Notice adds a line, given without its newline, to what the user sees on stderr.
// None comes after Finish.
func (s *Step) Notice(line string) {
	s.config.Log.Info("step notice", "job", s.config.Job.ID, "step", s.config.Step.ID, "text", line)
}

// Attach hands over a connection from srun, whose owner has been checked. It may
// come at any time from Open on, even after Drain, and again after a connection broke.
// The Step closes it.
func (s *Step) Attach(conn net.Conn) {
	if err := conn.Close(); err != nil {
		s.config.Log.Warn("closing an attachment", "error", err)
	}
}

// Requests is read from Open until shortly before Finish, so a sender must also
// watch for Finish. It is never closed.
func (s *Step) Requests() <-chan Request { return s.requests }

// Finish says that no process of the step remains, and how it ended on this node.
func (s *Step) Finish(result job.StepResult) {}

// Drain returns once the output has been delivered and everything is closed.
// Nothing waits for it but the supervisor's own exit, so it may take as long as a
// live srun reads; it must give up by itself on one that is gone or never came.
// The context ends only when the node is shut down.
func (s *Step) Drain(ctx context.Context) {}

func (s *Step) release(local int) {
	s.mu.Lock()
	files := s.files[local]
	delete(s.files, local)
	s.mu.Unlock()
	go func() { // A close can wait for the user's file system.
		if err := closeAll(files); err != nil {
			s.config.Log.Warn("closing a task's files", "error", err)
		}
	}()
}

func closeAll(files []*os.File) (err error) {
	for _, f := range files {
		err = errors.Join(err, f.Close())
	}
	return err
}
