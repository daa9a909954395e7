package stepio

import (
	"cmp"
	"os"

	"skerry/job"
	"skerry/launch/pmi"
	"skerry/launch/stepio/link"
)

// The lanes between srun and a node. Those of the streams have the number of their descriptor plus one.
const (
	// controlLane carries orders to the node and reports from it.
	controlLane = iota
	inputLane
	outputLane
	errorLane
)

// The standard streams.
const (
	stdin = iota
	stdout
	stderr
)

func laneOf(stream int) int { return inputLane + stream }

// Output is tagged with its task's rank, and an empty message ends that task's. endTag ends a whole lane.
const endTag = -1

const (
	maxChunk   = 256 << 10
	inputChunk = 64 << 10 // What a pipe holds, so that a task which is not reading yet keeps no other from it.
	maxControl = pmi.MaxExchange + 1<<20
)

// newLink shares srun's memory for each stream among the step's nodes.
func newLink(step *job.Step) *link.Link {
	output := link.Limits{Window: min(2<<20, max(64<<10, 32<<20/len(step.Allocs))), Message: maxChunk}
	input := link.Limits{Window: output.Window / 2, Message: inputChunk}
	return link.New(link.Limits{Window: 1 << 20, Message: maxControl}, input, output, output)
}

// order goes from srun to a node. One field is set.
type order struct {
	Signal int           `json:"signal,omitzero"`
	Stop   *job.Cause    `json:"stop,omitzero"`
	Kill   *job.Cause    `json:"kill,omitzero"`
	Resize *job.Terminal `json:"resize,omitzero"`
	MPI    *pmi.Message  `json:"mpi,omitzero"`
	// Unread is a stream whose reader has gone, so that its writers should get SIGPIPE.
	Unread int `json:"unread,omitzero"`
}

// report goes from a node to srun. One field is set.
type report struct {
	Exit   *TaskExit       `json:"exit,omitzero"`
	Notice string          `json:"notice,omitzero"`
	Lost   bool            `json:"lost,omitzero"` // With a Notice of output that could not be written.
	MPI    *pmi.Message    `json:"mpi,omitzero"`
	Result *job.StepResult `json:"result,omitzero"` // The last.
}

// TaskExit is the end of one task.
type TaskExit struct {
	Rank int      `json:"rank,omitzero"`
	Exit job.Exit `json:"exit,omitzero"`
}

// route is where one standard stream of a step leads. Both ends work it out from the step.
type route struct {
	pattern string // Empty for srun's own stream.
	// onNode says that nodes open the file, since its name depends on the node or the task.
	// Any other is opened once, by srun, so it needs no shared file system and no two nodes write to it.
	onNode  bool
	perTask bool
	discard bool // It leads to /dev/null.
	rank    *int // The only task that has the stream.
}

func routeOf(j *job.Job, step *job.Step, stream int) route {
	o := &step.Options
	if o.Terminal != nil {
		return route{rank: new(0)}
	}
	r := route{
		pattern: [...]string{o.Files.Stdin, o.Files.Stdout, o.Files.Stderr}[stream],
		rank:    [...]*int{o.InputRank, o.OutputRank, o.ErrorRank}[stream],
	}
	if stream == stderr && r.rank == nil {
		r.pattern = cmp.Or(r.pattern, o.Files.Stdout)
	}
	if r.pattern != "" {
		path := r.path(j, step, job.Place{})
		r.perTask = path != r.path(j, step, job.Place{Rank: 1})
		r.discard = path == os.DevNull
		r.onNode = r.perTask || r.discard || path != r.path(j, step, job.Place{Node: "other", NodeID: 1})
	}
	return r
}

func (r route) path(j *job.Job, step *job.Step, at job.Place) string {
	at.Step = step.ID
	return job.ExpandPath(cmp.Or(step.Options.WorkDir, j.Request.WorkDir), r.pattern, j, at)
}

func (r route) serves(rank int) bool { return r.rank == nil || *r.rank == rank }

func (r route) opensOnNode() bool { return r.onNode && !r.discard }

// inputsOf finds the input files of all of a step's tasks, as this machine sees them.
func inputsOf(j *job.Job, step *job.Step) (inputs Inputs) {
	r := routeOf(j, step, stdin)
	if r.pattern == "" || r.discard {
		return nil
	}
	var last string
	for node, share := range step.Allocs {
		for _, rank := range share.Ranks {
			path := r.path(j, step, job.Place{Node: share.Node, NodeID: node, Rank: rank})
			if path != last && r.serves(rank) {
				inputs.Add(path)
				last = path
			}
		}
	}
	return inputs
}

func openFlag(j *job.Job, step *job.Step, stream int) int {
	if stream == stdin {
		return os.O_RDONLY
	}
	if j.EmptiesOutput(step.Options.Files, routeOf(j, step, stream).pattern) {
		return os.O_WRONLY | os.O_CREATE | os.O_APPEND | os.O_TRUNC
	}
	return os.O_WRONLY | os.O_CREATE | os.O_APPEND
}
