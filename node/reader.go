package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"sync"
	"time"

	"skerry/internal/wake"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/launch"
	"skerry/node/api"
)

// ReaderName is the program name under which the binary must run [Read].
//
// The daemon never opens a user's file itself. A thread that waits for a hung
// mount may be unkillable, and would keep the daemon from ever exiting.
const ReaderName = "skerry-reader"

const (
	followEvery = 100 * time.Millisecond
	// maxReaders is the output files that one user is reading on this node.
	maxReaders = 32
)

// readers counts each user's reading processes. One that hangs counts until it ends.
type readers struct {
	mu    sync.Mutex
	users map[uint32]int
}

func (r *readers) add(uid uint32, n int) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.users[uid]+n > maxReaders {
		return false
	}
	if r.users == nil {
		r.users = map[uint32]int{}
	}
	r.users[uid] += n
	if r.users[uid] == 0 {
		delete(r.users, uid)
	}
	return true
}

// sendLog relays a reader's output, which starts with the response.
func (d *daemon) sendLog(ctx context.Context, conn net.Conn, caller uint32, log *logFile) {
	ctx, hungUp := context.WithCancel(ctx)
	defer hungUp()
	go func() { // It ends with the connection, which the caller closes.
		_, _ = io.CopyN(io.Discard, conn, 1)
		hungUp()
	}()
	if log.Follow {
		d.awaitScript(ctx, log.Run)
	}
	if !d.readers.add(caller, 1) {
		respond(conn, nil, fmt.Errorf("you are reading %d files on %s, which is the limit; is their file system hung?", maxReaders, d.Name))
		return
	}
	cmd := exec.CommandContext(ctx, "/proc/self/exe", d.Name)
	cmd.Args[0] = ReaderName
	cmd.Env = []string{}
	cmd.Dir = "/"
	input, errInput := cmd.StdinPipe()
	output, errOutput := cmd.StdoutPipe()
	err := errors.Join(errInput, errOutput, cmd.Start())
	defer func() {
		go func() { // Nothing waits for it, since the reader may outlast its kill.
			_ = cmd.Wait()
			d.readers.add(caller, -1)
		}()
	}()
	if err != nil {
		respond(conn, nil, fmt.Errorf("on %s: %w", d.Name, err))
		return
	}
	context.AfterFunc(ctx, func() { _ = output.Close() })
	go func() { // It ends with ctx.
		defer input.Close()
		if wire.Write(input, log) == nil && log.Follow {
			d.awaitEnd(ctx, log.Run)
		}
	}()
	_, _ = io.Copy(conn, output)
}

// awaitScript waits out the prolog, during which the file is still that of an earlier job.
// It allows a run a second to arrive, since the leader may know of its start before this node does.
func (d *daemon) awaitScript(ctx context.Context, run job.Run) {
	for grace := time.Now().Add(time.Second); ctx.Err() == nil && !d.agent.Running(run) && time.Now().Before(grace); {
		wake.After(ctx, followEvery)
	}
	for ; ctx.Err() == nil && d.agent.Running(run); wake.After(ctx, followEvery) {
		live, _ := d.runner.Live(ctx, run) // A run that the supervisor has yet to hear of has no script either.
		if _, started := live.Steps[job.BatchStep]; started {
			return
		}
	}
}

func (d *daemon) awaitEnd(ctx context.Context, run job.Run) {
	for ctx.Err() == nil && d.agent.Running(run) {
		wake.After(ctx, followEvery)
	}
}

// Read is the reader's main function. It takes a logFile on its input, and follows the file until that input ends.
func Read(args []string) int {
	var log logFile
	if len(args) != 1 || wire.Read(os.Stdin, api.MaxRequest, &log) != nil {
		fmt.Fprintln(os.Stderr, ReaderName+" is started by `skerry serve`, not by hand")
		return 1
	}
	running, ended := context.WithCancel(context.Background())
	defer ended()
	go func() { // It ends with the process.
		_, _ = io.Copy(io.Discard, os.Stdin)
		ended()
	}()
	file, err := openLog(running, &log)
	if err != nil {
		_ = wire.Write(os.Stdout, api.Response{Error: api.Errorf(api.Invalid, "on %s: %v; the job's --output chose that file", args[0], err)})
		return 1
	}
	for err = wire.Write(os.Stdout, api.Response{}); err == nil; wake.After(running, followEvery) {
		more := log.Follow && running.Err() == nil
		_, err = io.Copy(os.Stdout, file)
		if err == nil && !more {
			return 0
		}
	}
	return 1
}

func openLog(running context.Context, log *logFile) (*os.File, error) {
	file, err := launch.OpenAs(log.Owner, log.Path)
	for errors.Is(err, os.ErrNotExist) && log.Follow && running.Err() == nil { // The script has yet to make it.
		wake.After(running, followEvery)
		file, err = launch.OpenAs(log.Owner, log.Path)
	}
	if err == nil {
		_, err = file.Seek(log.Offset, io.SeekStart)
	}
	return file, err
}
