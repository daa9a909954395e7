package stepio

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"sync"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/launch/pmi"
	"skerry/launch/stepio/mux"
)

// ClientConfig says which step a Client is for, how to reach its nodes, and where srun's own streams are.
type ClientConfig struct {
	Job  *job.Job
	Step *job.Step
	// Dial connects, through the daemons, to [Server.Attach] on a node. It is called again whenever it fails or its
	// connection breaks.
	Dial func(ctx context.Context, node string) (net.Conn, error)
	// DialDirect connects without the daemons, which costs more to open and less to use. It may fail.
	DialDirect     func(ctx context.Context, node string) (net.Conn, error)
	Stdin          io.Reader
	Stdout, Stderr *os.File
}

// Update is news from one node of the step. Exactly one field besides Node is set.
type Update struct {
	// Node is the index of the node in the step's allocs.
	Node int
	Exit *TaskExit
	// RankFailure says that an MPI program has lost a rank that it cannot do without. The caller should Kill the step.
	RankFailure *job.Cause
	// Result is the node's last update, and comes after all of its output.
	Result *job.StepResult
	// ConnectErr says why the node could not be reached or understood. The client keeps trying until Abandon.
	ConnectErr error
}

// Client is srun's end of a step. Its methods may be called from any goroutine.
//
// For each node it has a goroutine that keeps a connection (client_dial.go), one that takes control messages, and one
// for each output stream. One more reads srun's input. Close waits only for those of the first kind, because the others
// may be stuck on srun's own streams.
type Client struct {
	config  ClientConfig
	nodes   []*remoteNode
	console *console
	updates chan Update
	mpi     clientMPI
	// ctx ends with Close.
	ctx     context.Context
	cancel  context.CancelFunc
	dialers sync.WaitGroup
}

// remoteNode is the client's state for one node of the step.
type remoteNode struct {
	index int
	alloc *job.StepAlloc
	mux   *mux.Mux
	// dialCtx ends when the node is abandoned, or the client is closed.
	dialCtx    context.Context
	cancelDial context.CancelFunc
	volume     outputVolume
}

// Connect starts to carry a step's streams. An error is about one of the files that the step names for them.
// The client works even then, so that the caller can use it to end the step.
func Connect(config ClientConfig) (*Client, error) {
	c := &Client{config: config, updates: make(chan Update)}
	c.mpi.coordinator = pmi.NewCoordinator(config.Step.Allocs)
	c.ctx, c.cancel = context.WithCancel(context.Background())
	for i := range config.Step.Allocs {
		n := &remoteNode{index: i, alloc: &config.Step.Allocs[i], mux: newMux(config.Step)}
		n.dialCtx, n.cancelDial = context.WithCancel(c.ctx)
		n.volume.becameBulk = make(chan struct{}, 1)
		c.nodes = append(c.nodes, n)
	}
	var err error
	c.console, err = openConsole(config, func(stream int) { c.broadcast(clientMessage{BrokenPipe: stream}) })

	for _, n := range c.nodes {
		c.dialers.Go(func() { c.keepConnected(n) })
		go c.receiveFrom(n)
	}
	if c.console.input != nil {
		go c.broadcastInput() // A read from a terminal cannot be interrupted, so this may last until srun exits.
	}
	return c, err
}

// Updates returns a channel that the caller must read until every node has given its Result or has been abandoned.
func (c *Client) Updates() <-chan Update { return c.updates }

func (c *Client) emit(update Update) {
	select {
	case c.updates <- update:
	case <-c.ctx.Done():
	}
}

// receiveFrom handles all that a node sends. It gives the node's result only once the output has been printed too.
func (c *Client) receiveFrom(n *remoteNode) {
	var printing sync.WaitGroup
	for _, stream := range outputStreams {
		printing.Go(func() { c.receiveOutput(n, stream) })
	}
	var result *job.StepResult
	n.mux.Receive(controlChannel, func(_ int32, data []byte) (more bool) {
		result = c.handleControl(n, data)
		return result == nil
	})
	printing.Wait()
	c.Abandon(n.index) // Closing the mux tells the node that all has arrived.
	if result != nil {
		c.emit(Update{Node: n.index, Result: result})
	}
}

func (c *Client) receiveOutput(n *remoteNode, stream int) {
	n.mux.Receive(channelOf(stream), func(tag int32, chunk []byte) (more bool) {
		n.volume.add(len(chunk))
		if tag == endTag {
			return false
		}
		c.console.printers[stream].print(source{rank: int(tag), stream: stream}, chunk)
		return true
	})
}

// handleControl acts on one control message from a node. If that is the node's result, it returns the result.
func (c *Client) handleControl(n *remoteNode, data []byte) *job.StepResult {
	var message serverMessage
	err := wire.Unmarshal(data, &message)
	switch {
	case err != nil:
		c.PrintOnce(fmt.Sprintf("srun: error: %s sent a report that cannot be read: %v", n.alloc.Node, err))
	case message.MPI != nil:
		c.handleMPI(n.index, *message.MPI)
	case message.Exit != nil:
		c.reportExitToCoordinator(message.Exit)
		c.emit(Update{Node: n.index, Exit: message.Exit})
	case message.Notice != "":
		if message.OutputLost {
			c.console.outputLost.Store(true)
		}
		c.PrintOnce(message.Notice)
	}
	return message.Result
}

// broadcastInput sends srun's input to every node with a task that takes it, at the pace of the slowest.
func (c *Client) broadcastInput() {
	route := c.console.routes[stdin]
	readers := slices.DeleteFunc(slices.Clone(c.nodes), func(n *remoteNode) bool {
		return !slices.ContainsFunc(n.alloc.Ranks, route.includes)
	})
	buffer := make([]byte, maxInputChunk)
	for len(readers) > 0 {
		size, err := c.console.input.Read(buffer)
		if size > 0 {
			readers = sendInput(readers, buffer[:size])
		}
		if errors.Is(err, io.EOF) || errors.Is(err, os.ErrClosed) {
			break
		}
		if err != nil {
			c.PrintOnce(fmt.Sprintf("srun: error: the tasks' input ends early: %v", err))
			break
		}
	}
	for _, n := range readers {
		n.mux.Post(stdinChannel, endTag, nil)
	}
}

// sendInput sends a chunk to each of the nodes, and returns those that have not finished.
func sendInput(nodes []*remoteNode, chunk []byte) []*remoteNode {
	var remaining []*remoteNode
	for _, n := range nodes {
		if err := n.mux.Send(stdinChannel, 0, chunk); err == nil {
			remaining = append(remaining, n)
		}
	}
	return remaining
}

// broadcast queues a control message for every node, and never blocks.
func (c *Client) broadcast(message clientMessage) {
	data := wire.Marshal(message)
	for _, n := range c.nodes {
		n.mux.Post(controlChannel, 0, data)
	}
}

// Signal sends a signal to every task.
func (c *Client) Signal(number int) { c.broadcast(clientMessage{Signal: number}) }

// Stop ends the step with TERM and then KILL. A cause other than a task or a bad launch counts as the user's cancel.
func (c *Client) Stop(cause *job.Cause) { c.broadcast(clientMessage{Stop: cause}) }

// Kill is Stop with no TERM and no wait.
func (c *Client) Kill(cause *job.Cause) { c.broadcast(clientMessage{Kill: cause}) }

// Resize changes the size of the step's terminal.
func (c *Client) Resize(size job.Terminal) { c.broadcast(clientMessage{Resize: &size}) }

// Print prints a line on srun's stderr, between the lines of the tasks. It never blocks.
func (c *Client) Print(line string) { c.console.notices.add(line) }

// PrintOnce is Print, unless the same line has been printed before, as when every node reports the same thing.
func (c *Client) PrintOnce(line string) { c.console.notices.addOnce(line) }

// Connected reports whether there is a connection just now to the node with this index.
func (c *Client) Connected(node int) bool { return c.nodes[node].mux.Connected() }

// Abandon stops waiting for the node with this index.
func (c *Client) Abandon(node int) {
	c.nodes[node].mux.Close()
	c.nodes[node].cancelDial()
}

// Close disconnects from the nodes, and prints what is left unless ctx ends first.
// It reports whether all output could be written.
func (c *Client) Close(ctx context.Context) (complete bool) {
	for _, n := range c.nodes {
		n.mux.Close()
	}
	c.cancel()
	c.dialers.Wait()
	return c.console.close(ctx)
}
