package logs

// This file is the daemon's part: it starts a reader process for each request, and relays what that writes.

import (
	"context"
	"fmt"
	"io"
	"net"
	"os/exec"
	"sync"
	"time"

	"skerry/internal/wake"
	"skerry/internal/wire"
	"skerry/job"
	"skerry/launch"
	"skerry/node/agent"
	"skerry/node/socket"
)

const (
	// maxReaders bounds the reader processes of one user on this node.
	maxReaders = 32
	// arrivalTimeout is how long a run may take to reach this node. The leader knows of its start a little earlier.
	arrivalTimeout = time.Second
)

// Sender sends the output files of this node's jobs. It is safe for concurrent use.
type Sender struct {
	node   string
	agent  *agent.Agent
	runner *launch.Client

	mu      sync.Mutex
	readers map[uint32]int // It counts each user's reader processes. One that hangs counts until it ends.
}

// NewSender returns the Sender of the named node.
func NewSender(node string, agent *agent.Agent, runner *launch.Client) *Sender {
	return &Sender{node: node, agent: agent, runner: runner, readers: map[uint32]int{}}
}

// Send writes an api.Response and then the file to conn, for the user with callerUID.
// It returns when the file has ended or that user has hung up. The caller of Send closes conn.
func (s *Sender) Send(ctx context.Context, conn net.Conn, callerUID uint32, request *Request) {
	ctx, killReader := context.WithCancel(socket.UntilHangUp(ctx, conn))
	defer killReader()
	if request.Follow {
		s.awaitScript(ctx, request.Run)
	}
	reader, err := s.startReader(ctx, callerUID)
	if err != nil {
		socket.Refuse(conn, err)
		return
	}
	defer s.reap(reader, callerUID)
	go s.feedReader(ctx, reader.input, request) // It ends with ctx.
	_, _ = io.Copy(conn, reader.output)
}

// startReader starts a reader for a user, unless they are at the limit. When ctx ends, the reader is killed and its
// output is closed. The caller must call reap.
func (s *Sender) startReader(ctx context.Context, uid uint32) (*readerProcess, error) {
	if !s.addReader(uid) {
		const tooMany = "you are reading %d files on %s, which is the limit; is their file system hung?"
		return nil, fmt.Errorf(tooMany, maxReaders, s.node)
	}
	reader, err := startProcess(ctx, s.node)
	if err != nil {
		s.removeReader(uid)
		return nil, fmt.Errorf("on %s: %w", s.node, err)
	}
	context.AfterFunc(ctx, func() { _ = reader.output.Close() })
	return reader, nil
}

// reap stops counting a reader once it has ended.
func (s *Sender) reap(reader *readerProcess, uid uint32) {
	go func() { // Nothing waits for this goroutine, since a reader on a hung mount may outlast its kill.
		_ = reader.cmd.Wait()
		s.removeReader(uid)
	}()
}

// readerProcess is a reader that has been started, with its standard input and output.
type readerProcess struct {
	cmd    *exec.Cmd
	input  io.WriteCloser
	output io.ReadCloser
}

// startProcess starts a reader that is killed when ctx ends.
func startProcess(ctx context.Context, node string) (*readerProcess, error) {
	cmd := exec.CommandContext(ctx, "/proc/self/exe", node)
	cmd.Args[0] = ReaderName
	cmd.Env = []string{}
	cmd.Dir = "/"
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err := cmd.StdoutPipe()
	if err != nil {
		_ = input.Close()
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return &readerProcess{cmd: cmd, input: input, output: output}, nil
}

// feedReader gives a reader its request, and closes its input once the file will grow no more.
func (s *Sender) feedReader(ctx context.Context, input io.WriteCloser, request *Request) {
	defer input.Close()
	if err := wire.Write(input, request); err != nil || !request.Follow {
		return
	}
	for ctx.Err() == nil && s.agent.Running(request.Run) {
		wake.After(ctx, pollEvery)
	}
}

// awaitScript waits out a run's prolog, during which the file may still be that of an earlier job.
func (s *Sender) awaitScript(ctx context.Context, run job.Run) {
	deadline := time.Now().Add(arrivalTimeout)
	for ctx.Err() == nil && !s.agent.Running(run) && time.Now().Before(deadline) {
		wake.After(ctx, pollEvery)
	}
	for ctx.Err() == nil && s.agent.Running(run) {
		usage, _ := s.runner.Live(ctx, run) // A run that the supervisor has yet to hear of has no script either.
		if _, started := usage.Steps[job.BatchStep]; started {
			return
		}
		wake.After(ctx, pollEvery)
	}
}

// addReader counts one more reader of a user, unless they are at the limit.
func (s *Sender) addReader(uid uint32) (allowed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.readers[uid] >= maxReaders {
		return false
	}
	s.readers[uid]++
	return true
}

func (s *Sender) removeReader(uid uint32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.readers[uid]--
	if s.readers[uid] == 0 {
		delete(s.readers, uid)
	}
}
