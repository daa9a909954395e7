package stepio

// This file has a server's life, in the order of the supervisor's calls. The package's comment lists those.

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"

	"skerry/job"
	"skerry/launch/stepio/mux"
)

const (
	// absenceTimeout is how long the output of a finished step waits for an srun that is not connected.
	absenceTimeout = 5 * time.Minute
	// shutdownTimeout is how long srun gets, when the node shuts down, to hear why its step has ended.
	shutdownTimeout = 200 * time.Millisecond
	// flushTimeout is how long Drain waits for a hung file system once srun has gone.
	flushTimeout = time.Second
)

// ServerConfig says which step a Server is for, and how it may act as the step's user.
type ServerConfig struct {
	Job  *job.Job // It need not have its steps.
	Step *job.Step
	// Node is the name of this node. The position of a rank in the node's alloc is that task's local id.
	Node string
	// Scratch is the job's $SLURM_TMPDIR. It belongs to the user, exists by the first call of PrepareTask, and is
	// removed when the run ends, which may be during Drain.
	Scratch string
	// AsUser runs f on a thread that has the user's ids, groups and umask. Goroutines that f starts do not have them.
	// It blocks for as long as f does.
	AsUser func(f func() error) error
	// OpenFile opens an absolute path as the user, and makes missing directories if flag has O_CREATE.
	// It blocks for as long as the user's file system does.
	OpenFile func(path string, flag int) (*os.File, error)
	Log      *slog.Logger
}

// TaskSetup is what one task starts with.
type TaskSetup struct {
	// The files are in blocking mode, and may be one and the same. The Server owns them, and closes them once the
	// supervisor has called TaskStarted or TaskFailed.
	Stdin, Stdout, Stderr *os.File
	// Env has variables as NAME=VALUE, which must override all others.
	Env []string
	// Terminal says that Stdin must become the task's controlling terminal.
	Terminal bool
}

// Server is one node's end of a step. Its methods may be called from any goroutine.
//
// It has a goroutine for srun's control messages, one for srun's input, one for each connection, and one for each
// output stream of a task. They all end during Drain.
type Server struct {
	config ServerConfig
	// nodeIndex is the index of this node in the step's allocs.
	nodeIndex int
	// ranks has the rank of each local task, by local id.
	ranks    []int
	routes   [3]route
	srun     *mux.Mux
	requests chan Request
	// allStarted is closed when every local task has started.
	allStarted chan struct{}
	// finished is closed by Finish.
	finished chan struct{}
	mpi      serverMPI
	history  history
	// copiers counts the goroutines that copy the tasks' output.
	copiers sync.WaitGroup
	// checkOutputsOnce returns an error if an output file on this node is also an input file.
	checkOutputsOnce func() error

	// mu guards all that follows. It is never held during a call that waits for srun or for a file system.
	mu sync.Mutex
	// tasks has the files of each local task, by local id.
	tasks        []taskFiles
	startedTasks int
	// mergedFiles has, by path, the files on this node that output reaches through a printer.
	mergedFiles map[string]*mergedFile
	// terminal is the master side of rank 0's terminal, once that exists.
	terminal     *os.File
	terminalSize *job.Terminal
	// brokenPipe says, by stream, that srun's output has lost its reader.
	brokenPipe [3]bool
	// result is set by Finish. From then on no file is added, so Drain reads the lists of files without the lock.
	result *job.StepResult
}

// NewServer does no I/O, so that srun can connect, and be told what went wrong, however far the launch gets.
func NewServer(config ServerConfig) *Server {
	allocs := config.Step.Allocs
	nodeIndex := slices.IndexFunc(allocs, func(alloc job.StepAlloc) bool { return alloc.Node == config.Node })
	ranks := allocs[nodeIndex].Ranks
	s := &Server{
		config:       config,
		nodeIndex:    nodeIndex,
		ranks:        ranks,
		routes:       routesOf(config.Job, config.Step),
		srun:         newMux(config.Step),
		requests:     make(chan Request),
		allStarted:   make(chan struct{}),
		finished:     make(chan struct{}),
		tasks:        make([]taskFiles, len(ranks)),
		mergedFiles:  map[string]*mergedFile{},
		terminalSize: config.Step.Options.Terminal,
	}
	s.checkOutputsOnce = sync.OnceValue(func() error { return config.AsUser(s.checkOutputsAreNotInputs) })
	s.mpi.stopping = make(chan struct{})

	go s.srun.Receive(controlChannel, s.handleControl)
	if !s.routes[stdin].onNode {
		go s.srun.Receive(stdinChannel, s.handleInput)
	}
	return s
}

// PrepareTask opens the streams of the task with this local id. After an error the supervisor must end the step as
// job.ByBadLaunch, with the error's text as the detail.
//
// It may hang on the user's file system. If the step is stopped meanwhile, the supervisor goes on to Finish and Drain
// without it, and calls TaskFailed if it returns without an error after all.
func (s *Server) PrepareTask(localID int) (TaskSetup, error) {
	pmiServer, err := s.pmiServer()
	if err != nil {
		return TaskSetup{}, err
	}
	rank := s.ranks[localID]
	open := s.openStreams
	if s.config.Step.Options.Terminal != nil && rank == 0 {
		open = s.openTerminal
	}
	setup, err := open(localID)
	if err != nil {
		s.closeTaskEnds(localID)
		return TaskSetup{}, err
	}
	if pmiServer != nil {
		setup.Env = pmiServer.Env(rank)
	}
	return setup, nil
}

// TaskStarted says that a task is running its program.
func (s *Server) TaskStarted(localID int) {
	s.closeTaskEnds(localID)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.startedTasks++
	if s.startedTasks == len(s.ranks) {
		close(s.allStarted)
	}
}

// TaskFailed says that a task which has been prepared will not run. The supervisor explains that with a Notice.
func (s *Server) TaskFailed(localID int) { s.closeTaskEnds(localID) }

// TaskExited says that a task has ended. Its children may still use its streams, until Finish.
// For an MPI rank that has failed it takes up to a second, in which a Request to end the step comes.
func (s *Server) TaskExited(localID int, exit job.Exit) {
	rank := s.ranks[localID]
	s.closeInput(localID)
	s.history.add(watchEvent{Rank: rank, Exit: &exit})
	s.send(serverMessage{Exit: &TaskExit{Rank: rank, Exit: exit}})
	s.reportExitToPMI(rank, exit)
}

// Notice has srun print a line, given without its newline, on its stderr. It must not be called after Finish.
func (s *Server) Notice(line string) { s.send(serverMessage{Notice: line}) }

// Finish says that no process of the step remains, and how the step ended on this node.
func (s *Server) Finish(result job.StepResult) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.result = &result
	close(s.finished)
	for _, task := range s.tasks {
		for _, output := range task.outputs {
			limitWaitForOutput(output)
		}
	}
}

// Drain returns once the output has been delivered and everything is closed. Nothing waits for it but the supervisor's
// own exit, so it takes as long as a live srun needs. It gives up by itself on one that is gone or never came.
// The context must end only when the node is shut down.
func (s *Server) Drain(ctx context.Context) {
	for localID := range s.tasks {
		s.closeInput(localID)
	}
	if cause := s.result.Cause; cause != nil && cause.Kind == job.ByOwnerDeath { // srun is known to be dead.
		s.srun.Close()
	}
	flushed := make(chan struct{})
	go func() {
		defer close(flushed)
		s.flushAndSendResult()
	}()
	s.awaitSrun(ctx)
	s.srun.Close()
	select {
	case <-flushed:
	case <-time.After(flushTimeout):
	}
	s.history.awaitWatchers()
}

// flushAndSendResult waits for the last output, and then ends each channel. Once the mux is closed, only a hung file
// system can make it wait.
func (s *Server) flushAndSendResult() {
	s.closePMIServer()
	s.copiers.Wait()
	s.closeMergedFiles()
	s.history.add(watchEvent{Result: &job.StepResult{Exit: s.result.Exit}})
	s.srun.Post(stdoutChannel, endTag, nil)
	s.srun.Post(stderrChannel, endTag, nil)
	s.send(serverMessage{Result: s.result})
}

// awaitSrun returns when srun has closed the mux, as it does once it has the result, or has been away for too long.
func (s *Server) awaitSrun(ctx context.Context) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	lastConnected := time.Now()
	for time.Since(lastConnected) < absenceTimeout {
		select {
		case <-s.srun.Done():
			return
		case <-ctx.Done():
			select {
			case <-s.srun.Done():
			case <-time.After(shutdownTimeout):
			}
			return
		case <-ticker.C:
			if s.srun.Connected() {
				lastConnected = time.Now()
			}
		}
	}
	s.logFailure("dropping the rest of the output", errors.New("srun has been away for too long"))
}

// logFailure does nothing for nil.
func (s *Server) logFailure(doing string, err error) {
	if err != nil {
		s.config.Log.Warn(doing, "job", s.config.Job.ID, "step", s.config.Step.ID, "error", err)
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
