package stepio

// This file has what srun or sattach and a node send each other.

import (
	"skerry/job"
	"skerry/launch/pmi"
	"skerry/launch/stepio/mux"
)

// These are the channels of the mux. On the last two, the tag of a message is the rank that wrote it, and an empty
// message ends that rank's stream.
const (
	// controlChannel carries a clientMessage to the node, and a serverMessage from it.
	controlChannel = iota
	stdinChannel
	stdoutChannel
	stderrChannel
)

// endTag is the tag of the last message on the channel of a stream.
const endTag = -1

// A stream is known by the number of its descriptor.
const (
	stdin = iota
	stdout
	stderr
)

var outputStreams = []int{stdout, stderr}

func channelOf(stream int) int { return stdinChannel + stream }

// These bound the size of one message.
const (
	maxOutputChunk = 256 << 10
	// maxInputChunk is what fits in a pipe, so a task that is not reading yet keeps no other from the first chunk.
	maxInputChunk = 64 << 10
	// maxControlMessage leaves room for the encoding of the largest MPI message.
	maxControlMessage = pmi.MaxExchange + 1<<20
)

// These set the windows of the channels.
const (
	controlWindow = 1 << 20
	// totalOutputWindow is srun's memory for one output stream, which is divided among the step's nodes.
	totalOutputWindow = 32 << 20
	minOutputWindow   = 64 << 10
	maxOutputWindow   = 2 << 20
)

// newMux makes either end of the mux between srun and one node of a step.
func newMux(step *job.Step) *mux.Mux {
	window := totalOutputWindow / len(step.Allocs)
	window = min(maxOutputWindow, max(minOutputWindow, window))
	control := mux.Limits{Window: controlWindow, Message: maxControlMessage}
	input := mux.Limits{Window: window / 2, Message: maxInputChunk}
	output := mux.Limits{Window: window, Message: maxOutputChunk}
	return mux.New(control, input, output, output)
}

// clientMessage goes from srun to a node. Exactly one field is set.
type clientMessage struct {
	// Signal, Stop and Kill become a [Request].
	Signal int        `json:"signal,omitzero"`
	Stop   *job.Cause `json:"stop,omitzero"`
	Kill   *job.Cause `json:"kill,omitzero"`
	// Resize is the new size of srun's terminal.
	Resize *job.Terminal `json:"resize,omitzero"`
	MPI    *pmi.Message  `json:"mpi,omitzero"`
	// BrokenPipe is an output stream whose reader has gone, so that the tasks that write to it should get SIGPIPE.
	BrokenPipe int `json:"unread,omitzero"`
}

// serverMessage goes from a node to srun. Exactly one field is set, apart from OutputLost.
type serverMessage struct {
	Exit *TaskExit `json:"exit,omitzero"`
	// Notice is a line for srun to print on its stderr.
	Notice string `json:"notice,omitzero"`
	// OutputLost comes with a Notice about output that could not be written.
	OutputLost bool         `json:"lost,omitzero"`
	MPI        *pmi.Message `json:"mpi,omitzero"`
	// Result says how the step ended on the node, and is the node's last message.
	Result *job.StepResult `json:"result,omitzero"`
}

// TaskExit is the end of one task.
type TaskExit struct {
	Rank int      `json:"rank,omitzero"`
	Exit job.Exit `json:"exit,omitzero"`
}

// maxWatchMessage bounds a frame between sattach and a node. Those are frames of package wire, and use no mux.
const maxWatchMessage = 2 * maxOutputChunk

// watchInput goes from sattach to a node. The first has only After, and the others lack it.
type watchInput struct {
	// After is the number of the last event that sattach has had from this node.
	After uint64 `json:"after,omitzero"`
	Data  []byte `json:"data,omitzero"`
	// Rank is the one task that is to get Data. Nil means every task.
	Rank *int `json:"rank,omitzero"`
}

// watchEvent goes from a node to sattach. It has one of Stream, Exit, Result and IsFull.
type watchEvent struct {
	// Number counts the step's events on the node from 1.
	Number uint64 `json:"number,omitzero"`
	Rank   int    `json:"rank,omitzero"`
	// Stream says that the task has written Data there. Without Data, that stream has ended.
	Stream int       `json:"stream,omitzero"`
	Data   []byte    `json:"data,omitzero"`
	Exit   *job.Exit `json:"exit,omitzero"`
	// Result is in the node's last event, and has only the exit.
	Result *job.StepResult `json:"result,omitzero"`
	// IsFull refuses a watcher of a step that has too many.
	IsFull bool `json:"full,omitzero"`
}
