package stepio

// This file is sattach's end of a step. It has a connection to each of the step's nodes, and makes it again whenever it
// breaks. Input that is on its way at that moment may be lost, but output is not.

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"skerry/internal/wake"
	"skerry/internal/wire"
	"skerry/job"
)

// watchRetryPause is the pause before another attempt to reach a node.
const watchRetryPause = 200 * time.Millisecond

// WatchConfig says which step to watch, how to reach its nodes, and where sattach's own streams are.
type WatchConfig struct {
	Step *job.Step
	// Dial connects to [Server.Watch] on a node, and IsPassing tells the errors after which to try again.
	Dial      func(ctx context.Context, node string) (net.Conn, error)
	IsPassing func(error) bool
	// Result asks the leader how the step has ended on the node with this index. It returns nil if that is not known.
	Result func(ctx context.Context, node int) *job.StepResult

	Stdin          io.Reader
	Stdout, Stderr *os.File
	// Each of these keeps one stream to a single task. Nil means every task.
	InputRank, OutputRank, ErrorRank *int
	Label                            bool
	// Raw says that sattach's terminal is in raw mode.
	Raw bool
}

// watcher has a goroutine for each node, and one for its input. Any of them may be stuck on sattach's own streams, so
// they are left to end with the process.
type watcher struct {
	WatchConfig
	printers [3]*printer
	notices  *noticeQueue
	nodes    []*watchedNode
	stop     context.CancelCauseFunc
}

// watchedNode is the watcher's state for one node.
type watchedNode struct {
	index int
	alloc *job.StepAlloc
	// seen is the number of the last event that has come.
	seen uint64
	// input hands a chunk of input to the node's connection, while there is one.
	input chan []byte
	// done is closed when the node has no more to send. The exit is set by then.
	done chan struct{}
	exit job.Exit
}

// Watch shows a step's output and passes input to its tasks, until they have all ended. It returns their worst exit.
func Watch(ctx context.Context, config WatchConfig) (job.Exit, error) {
	w := &watcher{WatchConfig: config}
	ctx, w.stop = context.WithCancelCause(ctx)
	defer w.stop(nil)
	w.makePrinters()
	for i := range config.Step.Allocs {
		n := &watchedNode{index: i, alloc: &config.Step.Allocs[i], input: make(chan []byte), done: make(chan struct{})}
		w.nodes = append(w.nodes, n)
	}
	finished := make(chan job.Exit, 1)
	go func() { finished <- w.watchNodes(ctx) }()
	go w.broadcastInput()
	select {
	case exit := <-finished:
		return exit, context.Cause(ctx)
	case <-ctx.Done():
		return job.Exit{}, context.Cause(ctx)
	}
}

func (w *watcher) makePrinters() {
	shown := *w.Step
	shown.Options.Label = w.Label
	printerFor := func(file *os.File) *printer {
		writers := shown.Tasks()
		if shown.Options.Terminal != nil {
			writers = 1
		}
		return newPrinter(&shown, writers, maxBufferedOutput, func(text []byte) {
			if _, err := file.Write(text); err != nil {
				w.stop(err)
			}
		})
	}
	w.printers[stdout] = printerFor(w.Stdout)
	w.printers[stderr] = w.printers[stdout]
	if !isSameFile(w.Stdout, w.Stderr) {
		w.printers[stderr] = printerFor(w.Stderr)
	}
	w.notices = newNoticeQueue(w.printers[stderr], w.Raw)
}

func (w *watcher) watchNodes(ctx context.Context) (worst job.Exit) {
	var watching sync.WaitGroup
	for _, n := range w.nodes {
		watching.Go(func() {
			defer close(n.done)
			if err := w.watchNode(ctx, n); err != nil {
				w.stop(fmt.Errorf("%s: %w", n.alloc.Node, err))
			}
		})
	}
	watching.Wait()
	for _, n := range w.nodes {
		worst = worst.Worse(n.exit)
	}
	w.printers[stdout].close()
	w.notices.close()
	return worst
}

// watchNode returns when the step has ended on a node.
func (w *watcher) watchNode(ctx context.Context, n *watchedNode) error {
	for ctx.Err() == nil {
		conn, errDial := w.Dial(ctx, n.alloc.Node)
		if errDial == nil {
			hasEnded, err := w.receive(ctx, n, conn)
			if hasEnded || err != nil {
				return err
			}
		} else if result := w.Result(ctx, n.index); result != nil {
			w.notices.add(fmt.Sprintf("sattach: Node %s: no tasks running", n.alloc.Node))
			n.exit = result.Exit
			return nil
		} else if !w.IsPassing(errDial) {
			return errDial
		}
		wake.After(ctx, watchRetryPause)
	}
	return nil
}

// receive uses one connection for as long as it lasts. A connection that merely breaks is no error.
func (w *watcher) receive(ctx context.Context, n *watchedNode, conn net.Conn) (hasEnded bool, err error) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	if wire.Write(conn, watchInput{After: n.seen}) != nil {
		return false, nil
	}
	go w.sendInput(ctx, n, conn)
	for {
		var event watchEvent
		if wire.Read(conn, maxWatchMessage, &event) != nil {
			return false, nil
		}
		if event.IsFull {
			return false, fmt.Errorf("the step has %d sattaches, which is the limit; end one of them", maxWatchers)
		}
		w.show(n, event)
		if event.Result != nil {
			n.exit = event.Result.Exit
			return true, nil
		}
	}
}

func (w *watcher) show(n *watchedNode, event watchEvent) {
	if n.seen > 0 && event.Number > n.seen+1 {
		w.notices.add(fmt.Sprintf("sattach: warning: some output of %s came too fast, and is not shown", n.alloc.Node))
	}
	n.seen = event.Number
	isWanted := func(only *int) bool { return only == nil || *only == event.Rank }
	switch {
	case event.Stream == stdout && isWanted(w.OutputRank), event.Stream == stderr && isWanted(w.ErrorRank):
		w.printers[event.Stream].print(source{rank: event.Rank, stream: event.Stream}, event.Data)
	case event.Exit == nil:
	case event.Exit.Signal != 0:
		w.notices.add(fmt.Sprintf("sattach: error: task %d killed by signal %d", event.Rank, event.Exit.Signal))
	case event.Exit.Code != 0:
		w.notices.add(fmt.Sprintf("sattach: error: task %d exited with exit code %d", event.Rank, event.Exit.Code))
	}
}

func (w *watcher) sendInput(ctx context.Context, n *watchedNode, conn net.Conn) {
	for {
		select {
		case <-ctx.Done():
			return
		case data := <-n.input:
			if wire.Write(conn, watchInput{Data: data, Rank: w.InputRank}) != nil {
				return
			}
		}
	}
}

// broadcastInput sends sattach's input to every node with a task that is to get it, at the pace of the slowest.
func (w *watcher) broadcastInput() {
	buffer := make([]byte, maxInputChunk)
	for {
		size, err := w.Stdin.Read(buffer)
		data := slices.Clone(buffer[:size])
		for _, n := range w.nodes {
			if size == 0 || w.InputRank != nil && !slices.Contains(n.alloc.Ranks, *w.InputRank) {
				continue
			}
			select {
			case n.input <- data:
			case <-n.done:
			}
		}
		if err != nil {
			return
		}
	}
}
