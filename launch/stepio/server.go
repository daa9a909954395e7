// Package stepio joins the tasks of a step to their srun: standard streams,
// signals, exits and MPI's start-up. A [Step] is the end on each node, and a
// [Session] is srun's, through which passes all that goes between nodes. Either
// outlasts a broken connection, and loses and repeats nothing.
//
// The supervisor makes a Step with [Open] when it hears of the step. For each
// local task in turn it calls Task and then Started or Failed, and later Exited
// for each that started. A step that is stopped early leaves its remaining tasks
// out, and one that the node cannot start has no tasks at all. When no process
// of the step remains it calls Finish, reports the result, and calls Drain.
//
// Methods may be called from any goroutine. Only Task, Exited and Drain may block.
package stepio

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/launch/stepio/link"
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
	// Signal goes to each task, and INT to its process group. KILL, STOP and CONT reach every process of the step.
	Signal int
	// Stop ends the step, with TERM and then KILL, and becomes the cause in its result.
	Stop *job.Cause
	// Kill is Stop with no TERM and no wait. It also hurries a step that is already stopping.
	Kill *job.Cause
}

// absenceTimeout is how long the output of a finished step waits for an srun that is not connected.
const absenceTimeout = 5 * time.Minute

// Step is the streams of a step's tasks on this node.
type Step struct {
	config     Config
	node       int // Its place among the step's shares.
	ranks      []int
	routes     [3]route
	link       *link.Link
	requests   chan Request
	launched   chan struct{} // Closed when every task has started.
	finished   chan struct{}
	mpi        nodeMPI
	pumps      sync.WaitGroup
	sinks      map[string]*sink // By path. Task fills it under mu.
	checkFiles func() error     // It looks once, before the first output is opened.

	mu       sync.Mutex
	tasks    []taskFiles // By local id.
	started  int
	terminal *os.File // The master side.
	size     *job.Terminal
	unread   [3]bool
	result   *job.StepResult
}

// Open makes a step's streams. It does no I/O, so that srun can attach, and be
// told what went wrong, however far the launch gets.
func Open(c Config) *Step {
	s := &Step{
		config: c, link: newLink(c.Step), sinks: map[string]*sink{}, size: c.Step.Options.Terminal,
		requests: make(chan Request), launched: make(chan struct{}), finished: make(chan struct{}),
	}
	s.checkFiles = sync.OnceValue(func() error { return c.AsUser(s.refuseOverwrite) })
	s.mpi.judged = make(chan struct{})
	s.mpi.judge = sync.OnceFunc(func() { close(s.mpi.judged) })
	s.node = slices.IndexFunc(c.Step.Allocs, func(share job.StepAlloc) bool { return share.Node == c.Node })
	s.ranks = c.Step.Allocs[s.node].Ranks
	s.tasks = make([]taskFiles, len(s.ranks))
	for stream := range s.routes {
		s.routes[stream] = routeOf(c.Job, c.Step, stream)
	}
	// Both end when Drain closes the link.
	go s.link.Receive(controlLane, s.obey)
	if !s.routes[stdin].onNode {
		go s.link.Receive(inputLane, s.feed)
	}
	return s
}

// Task prepares the task with this local id. An error ends the step as
// job.ByBadLaunch, with its text as the detail.
//
// It may hang on the user's file system. If the step is stopped meanwhile, the
// supervisor goes on to Finish and Drain without it, and calls Failed should it return a Task.
func (s *Step) Task(local int) (task Task, err error) {
	server, err := s.pmiServer()
	if err != nil {
		return task, err
	}
	if s.config.Step.Options.Terminal != nil && s.ranks[local] == 0 {
		task, err = s.openTerminal(local)
	} else {
		task, err = s.openStreams(local)
	}
	if err != nil {
		s.release(local)
	} else if server != nil {
		task.Env = server.Env(s.ranks[local])
	}
	return task, err
}

// Started says that a task is running its program.
func (s *Step) Started(local int) {
	s.release(local)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.started++
	if s.started == len(s.ranks) {
		close(s.launched)
	}
}

// Failed says that a task which Task prepared will not run. The reason follows as a Notice.
func (s *Step) Failed(local int) { s.release(local) }

// Exited says that a task has ended. Its children may still hold its streams, until Finish.
// For a failed MPI rank it takes up to a second, in which a Request to end the step comes.
func (s *Step) Exited(local int, exit job.Exit) {
	s.closeInput(local)
	s.report(report{Exit: &TaskExit{Rank: s.ranks[local], Exit: exit}})
	s.exitMPI(s.ranks[local], exit)
}

// Notice adds a line, given without its newline, to what the user sees on stderr.
// None comes after Finish.
func (s *Step) Notice(line string) { s.report(report{Notice: line}) }

func (s *Step) report(r report) { s.link.Post(controlLane, 0, wire.Marshal(r)) }

// Attach hands over a connection from srun, whose owner has been checked. It may
// come at any time from Open on, even after Drain, and again after a connection broke.
// The Step closes it.
func (s *Step) Attach(conn net.Conn) {
	go func() { // It ends with the link, at the latest.
		if err := s.link.Serve(conn); errors.Is(err, link.ErrProtocol) {
			s.warn("serving srun", err)
		}
	}()
}

// Requests is read from Open until shortly before Finish, so a sender must also
// watch for Finish. It is never closed.
func (s *Step) Requests() <-chan Request { return s.requests }

func (s *Step) request(r Request) {
	select {
	case s.requests <- r:
	case <-s.finished:
	}
}

func (s *Step) obey(_ int32, data []byte) bool {
	var o order
	switch err := wire.Unmarshal(data, &o); {
	case err != nil:
		s.warn("reading an order from srun", err)
	case o.Kill != nil:
		s.request(Request{Kill: s.vet(o.Kill)})
	case o.MPI != nil:
		if server, _ := s.pmiServer(); server != nil {
			server.Deliver(*o.MPI)
		}
	case o.Stop != nil:
		s.request(Request{Stop: s.vet(o.Stop)})
	case o.Signal > 0:
		s.request(Request{Signal: o.Signal})
	case o.Resize != nil:
		s.resize(*o.Resize)
	case o.Unread == stdout || o.Unread == stderr:
		s.mu.Lock()
		defer s.mu.Unlock()
		s.unread[o.Unread] = true
	}
	return true
}

// vet keeps to what srun may say, as it runs as the user: it cannot blame a node, or another person.
func (s *Step) vet(c *job.Cause) *job.Cause {
	const longest = 1000
	vetted := &job.Cause{Kind: c.Kind, Step: &s.config.Step.ID, Detail: c.Detail[:min(len(c.Detail), longest)], Exit: c.Exit}
	if s.config.Step.On(c.Node) != nil {
		vetted.Node = c.Node
	}
	if user := &s.config.Job.User; c.Kind != job.ByTask && c.Kind != job.ByBadLaunch {
		vetted.Kind = job.ByCancel
		vetted.By = user.Name
		vetted.ByUID = user.UID
	}
	return vetted
}

// Finish says that no process of the step remains, and how it ended on this node.
func (s *Step) Finish(result job.StepResult) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.result = &result
	close(s.finished)
	for local := range s.tasks {
		for _, f := range s.tasks[local].outputs {
			hurry(f)
		}
	}
}

// Drain returns once the output has been delivered and everything is closed.
// Nothing waits for it but the supervisor's own exit, so it may take as long as a
// live srun reads; it gives up by itself on one that is gone or never came.
// The context ends only when the node is shut down.
func (s *Step) Drain(ctx context.Context) {
	defer s.link.Close()
	for local := range s.tasks {
		s.closeInput(local)
	}
	if c := s.result.Cause; c != nil && c.Kind == job.ByOwnerDeath {
		s.link.Close()
	}
	flushed := make(chan struct{})
	go func() { // Only a hung file system keeps it after the link is closed.
		s.closeMPI()
		s.pumps.Wait()
		s.closeSinks()
		s.link.Post(outputLane, endTag, nil)
		s.link.Post(errorLane, endTag, nil)
		s.report(report{Result: s.result})
		close(flushed)
	}()
	s.awaitSrun(ctx)
	s.link.Close()
	select {
	case <-flushed:
	case <-time.After(time.Second):
	}
}

// awaitSrun returns when srun has closed the link, or has been away for too long.
func (s *Step) awaitSrun(ctx context.Context) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for seen := time.Now(); time.Since(seen) < absenceTimeout; {
		select {
		case <-s.link.Done():
			return
		case <-ticker.C:
		case <-ctx.Done():
			select { // A moment for srun to hear why its step has ended.
			case <-s.link.Done():
			case <-time.After(time.Second / 5):
			}
			return
		}
		if s.link.Connected() {
			seen = time.Now()
		}
	}
	s.warn("dropping the rest of the output", errors.New("srun has been away for too long"))
}

func (s *Step) warn(doing string, err error) {
	if err != nil {
		s.config.Log.Warn(doing, "job", s.config.Job.ID, "step", s.config.Step.ID, "error", err)
	}
}
