package protocol

import (
	"fmt"
	"time"

	"skerry/job"
	"skerry/launch/contract"
)

// Format is the version of the supervisor's messages and of its journal. Adding a field does not change it.
const Format = 1

// CheckFormat refuses a format that is newer than this binary's. The error starts with what.
func CheckFormat(what string, found int) error {
	if found <= Format {
		return nil
	}
	return fmt.Errorf("%s has format %d, and this skerry knows only up to %d; run the newer release on this node",
		what, found, Format)
}

// Greeting is the first frame of every connection to a supervisor.
type Greeting struct {
	Format int `json:"format"`
	// Build is the sender's OwnBuild. The first release sends none.
	Build string `json:"build,omitzero"`
	// Attach asks for the streams of a step. Without it, this is the command connection.
	Attach *StepKey `json:"attach,omitzero"`
	// Watch asks for them as sattach, beside their srun. It is only for a supervisor that has answered AskWatch.
	Watch bool `json:"watch,omitzero"`
	// Secret says that the connection to attach is not this one, but a socket whose descriptor follows. The other
	// end of that socket must prove that it knows the secret.
	Secret []byte `json:"secret,omitzero"`
}

// HandOverTimeout bounds the handshake on the socket that follows a greeting with a Secret.
const HandOverTimeout = 5 * time.Second

// StepKey names one step of one run.
type StepKey struct {
	Run  job.Run    `json:"run"`
	Step job.StepID `json:"step"`
}

// Welcome answers the greeting of a command connection. A Message follows for each event that is still on record.
type Welcome struct {
	Format int `json:"format"`
	// Build is the supervisor's OwnBuild. The first release sends none.
	Build      string                     `json:"build,omitzero"`
	PID        int                        `json:"pid"`
	Runs       []contract.RecordedRun     `json:"held,omitzero"`
	Unenforced []contract.UnenforcedLimit `json:"gaps,omitzero"`
	// KeepsScript says that the supervisor keeps a [LastScript]. That of the first release does not.
	KeepsScript bool `json:"keeps_script,omitzero"`
	// RunsContainers says that it knows of containers, and of the tasks' prologs and epilogs. That of the first release
	// would run the tasks without them.
	RunsContainers bool `json:"runs_containers,omitzero"`
}

// Verb says what a Command asks for.
type Verb string

// These verbs get no answer, and are harmless to repeat. Each comment names the fields that count besides Run.
const (
	StartRun   Verb = "start_run"   // It has Job, Host, Control, and the run's start in Moment.
	StartStep  Verb = "start_step"  // It has Step, Program and ContainerRuntime.
	SetControl Verb = "set_terms"   // It has Control.
	StopStep   Verb = "stop_step"   // It has StepID and Cause.
	SignalRun  Verb = "signal"      // It has Signal.
	RenewLease Verb = "renew"       // It has the lease's end in Moment.
	ForgetStep Verb = "forget_step" // It has StepID.
	ForgetRun  Verb = "forget"
	LoseRun    Verb = "lose"
)

// These verbs are questions. Each has a number in Command.Question, and its answer carries the same.
const (
	AskLive     Verb = "live"        // It asks what Run is using now.
	AskStreams  Verb = "has_streams" // It fails unless step StepID of Run can be attached to.
	AskWatch    Verb = "watch"       // It is AskStreams for sattach, which the first release refuses.
	AskAdopt    Verb = "adopt"       // It moves process PID into Run.
	AskHealth   Verb = "health"      // It asks for the supervisor's problems.
	AskBusy     Verb = "busy"        // It asks whether the supervisor will stay when the daemon leaves.
	AskGPUs     Verb = "gpus"        // It passes on the readings in GPUs, and asks whose their processes are.
	AskShutdown Verb = "shutdown"    // It has the supervisor kill its runs and exit.
	// AskProcesses asks for the processes of Run.
	AskProcesses Verb = "processes"
	// AskMemoryKill has a kill for memory made in step StepID of Run. It has EveryProcess.
	AskMemoryKill Verb = "memory_kill"
)

// Command goes from the daemon to the supervisor. Its verb says which fields count.
type Command struct {
	Verb     Verb       `json:"verb"`
	Question uint64     `json:"question,omitzero"`
	Run      job.Run    `json:"run,omitzero"`
	StepID   job.StepID `json:"step_id,omitzero"`

	Job     *job.Job               `json:"job,omitzero"`
	Host    *contract.HostSettings `json:"host,omitzero"`
	Control contract.RunControl    `json:"terms,omitzero"`
	Step    *job.Step              `json:"step,omitzero"`
	Program *job.Program           `json:"program,omitzero"`
	Cause   *job.Cause             `json:"cause,omitzero"`
	Signal  contract.Signal        `json:"signal,omitzero"`
	PID     int                    `json:"pid,omitzero"`
	Moment  time.Duration          `json:"moment,omitzero"` // It is a reading of contract.BootClock.
	GPUs    []contract.GPUReading  `json:"gpus,omitzero"`

	EveryProcess bool `json:"every_process,omitzero"`
	// SameScript says that Program lacks its script, which is the [LastScript].
	SameScript bool `json:"same_script,omitzero"`
	// ContainerRuntime is the path of the node's apptainer, if it has one that works.
	ContainerRuntime string `json:"container_runtime,omitzero"`
}

// Message goes from the supervisor to the daemon. It is either an event or the answer to a question.
type Message struct {
	Event *contract.Event `json:"event,omitzero"`

	Question uint64             `json:"question,omitzero"`
	Error    string             `json:"error,omitzero"`
	Live     contract.LiveUsage `json:"live,omitzero"`
	Busy     bool               `json:"busy,omitzero"`
	Problems []contract.Problem `json:"troubles,omitzero"`
	GPUs     contract.GPUOwners `json:"gpus,omitzero"`

	Processes []contract.Process `json:"processes,omitzero"`
}

// SupervisorLost is the cause of a run whose supervisor died. Whichever side notices that reports it.
func SupervisorLost(node string) *job.Cause {
	return &job.Cause{
		Kind:   job.ByNodeLoss,
		Node:   node,
		Detail: "the node rebooted or its supervisor process was killed",
	}
}
