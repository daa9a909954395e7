package launch

import (
	"context"
	"log/slog"
	"os"
	"sync"
	"time"

	"skerry/job"
	"skerry/launch/contract"
	"skerry/launch/identity"
	"skerry/launch/journal"
	"skerry/launch/protocol"
	"skerry/launch/scratch"
)

// SupervisorName is the argv[0] under which the binary must call supervisor.Main.
const SupervisorName = protocol.SupervisorName

// Config says where a node keeps its journals, and which node it is.
type Config struct {
	Dir     string // It is made if it is missing, and must be used for nothing else.
	Cluster string
	Node    string
	Log     *slog.Logger // It gets the client's own lines. Nil means the default logger.
	// LogLevel is the least severe level that a supervisor started by this client writes to its own log.
	// One that is already running keeps its level.
	LogLevel slog.Level
	// YieldCPU has the jobs of such a supervisor give way to all else on the machine.
	YieldCPU bool
}

// Client is the daemon's handle on the node's jobs. The methods that send a command and return nothing never block,
// take effect in the order of their calls, and may be repeated. They keep their arguments, which must not be changed
// afterwards.
type Client struct {
	// Nothing in this group changes once Open has returned.
	config    Config
	dir       protocol.Dir
	openDir   *os.File // Sockets are reached through it.
	journals  journal.Store
	journalID *journal.ID
	slots     []*slotClient
	current   *slotClient // It is the one of slots that gets new runs. The others are retired.
	leftovers *scratch.Leftovers

	// Events go through backlog, so that a slow reader of events delays no answer to a question.
	backlog *protocol.Queue[contract.Event]
	events  chan contract.Event

	// Close and Shutdown end ctx, and then wait for the workers.
	ctx       context.Context
	cancel    context.CancelFunc
	workers   sync.WaitGroup
	closeOnce sync.Once

	mu               sync.Mutex // It guards the fields below.
	unenforced       []contract.UnenforcedLimit
	retiredRuns      map[job.Run]*slotClient // It says which retired supervisor has a run.
	containerRuntime string
}

// Events is the news of every run. It is closed by Close and Shutdown.
func (c *Client) Events() <-chan contract.Event { return c.events }

// JournalID is the id of the node's journals. A new id tells the cluster that records of what ran are lost.
// It changes only in Open, which first kills every run that the old one covered.
func (c *Client) JournalID() (string, error) { return c.journalID.String(), nil }

// Unenforced lists what this node cannot enforce.
func (c *Client) Unenforced() []contract.UnenforcedLimit {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.unenforced
}

func (c *Client) setUnenforced(limits []contract.UnenforcedLimit) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unenforced = limits
}

// StartRun sets up the job's alloc on this node. The job has already run for elapsed.
// Once a run has been forgotten, this would start it anew.
func (c *Client) StartRun(j *job.Job, host contract.HostSettings, control contract.RunControl, elapsed time.Duration) {
	c.send(protocol.Command{
		Verb:    protocol.StartRun,
		Run:     j.Run(),
		Job:     j,
		Host:    &host,
		Control: control,
		Moment:  contract.BootClock() - elapsed,
	})
}

// StartStep starts a step's tasks on this node. The end of job.BatchStep ends the run.
// A run's Ended stands for any step that has had no StepEnded, such as one that came too late for it.
func (c *Client) StartStep(run job.Run, step *job.Step, program *job.Program) {
	c.mu.Lock()
	runtime := c.containerRuntime
	c.mu.Unlock()
	c.send(protocol.Command{
		Verb:             protocol.StartStep,
		Run:              run,
		Step:             step,
		Program:          program,
		ContainerRuntime: runtime,
	})
}

// SetContainerRuntime gives the path of the apptainer for later steps. With an empty one, those with an image fail.
func (c *Client) SetContainerRuntime(path string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.containerRuntime = path
}

// SetControl changes a run's time limit, suspends or resumes it, or stops it. A stop cannot be taken back.
func (c *Client) SetControl(run job.Run, control contract.RunControl) {
	c.send(protocol.Command{Verb: protocol.SetControl, Run: run, Control: control})
}

// StopStep ends a step with TERM and then KILL. One that was never started ends at once, and never will start.
func (c *Client) StopStep(run job.Run, step job.StepID, cause *job.Cause) {
	c.send(protocol.Command{Verb: protocol.StopStep, Run: run, StepID: step, Cause: cause})
}

// Signal sends a signal, unless its Serial shows it to be a repeat.
func (c *Client) Signal(run job.Run, signal contract.Signal) {
	c.send(protocol.Command{Verb: protocol.SignalRun, Run: run, Signal: signal})
}

// Renew sets the run's lease to end that long from now. If it does end, the run is killed by job.ByLease.
// Time that the machine spends asleep counts.
func (c *Client) Renew(run job.Run, remaining time.Duration) {
	leaseEnd := max(1, contract.BootClock()+remaining) // Zero would mean that there is no lease.
	c.send(protocol.Command{Verb: protocol.RenewLease, Run: run, Moment: leaseEnd})
}

// ForgetStep drops the result of a step that has ended. The step still cannot start again.
func (c *Client) ForgetStep(run job.Run, step job.StepID) {
	c.send(protocol.Command{Verb: protocol.ForgetStep, Run: run, StepID: step})
}

// Forget drops a run's records. If it still runs, it is killed first, with no events.
func (c *Client) Forget(run job.Run) { c.send(protocol.Command{Verb: protocol.ForgetRun, Run: run}) }

// Live measures a run now.
func (c *Client) Live(ctx context.Context, run job.Run) (contract.LiveUsage, error) {
	answer, err := c.slotOf(run).ask(ctx, protocol.Command{Verb: protocol.AskLive, Run: run})
	return answer.Live, err
}

// Processes lists the processes that a run has now.
func (c *Client) Processes(ctx context.Context, run job.Run) ([]contract.Process, error) {
	answer, err := c.slotOf(run).ask(ctx, protocol.Command{Verb: protocol.AskProcesses, Run: run})
	return answer.Processes, err
}

// Adopt moves a process into the run's job.ExternStep, which ends with the run.
func (c *Client) Adopt(ctx context.Context, run job.Run, pid int) error {
	_, err := c.slotOf(run).ask(ctx, protocol.Command{Verb: protocol.AskAdopt, Run: run, PID: pid})
	return err
}

// OpenAs opens a regular file for reading, with the user's rights alone. It blocks for as long as the file
// system does.
func OpenAs(user job.User, path string) (*os.File, error) { return identity.OpenToRead(user, path) }

// slotOf finds the supervisor that has a run, or would get it.
func (c *Client) slotOf(run job.Run) *slotClient {
	c.mu.Lock()
	defer c.mu.Unlock()
	if retired := c.retiredRuns[run]; retired != nil {
		return retired
	}
	return c.current
}

func (c *Client) send(command protocol.Command) {
	c.slotOf(command.Run).commands.Put(command)
	if command.Verb == protocol.ForgetRun {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.retiredRuns, command.Run)
	}
}

// deliverEvents moves events from the backlog to the daemon until the client closes.
func (c *Client) deliverEvents() {
	defer close(c.events)
	for {
		select {
		case <-c.backlog.Ready():
		case <-c.ctx.Done():
			return
		}
		for _, event := range c.backlog.Take() {
			if event.Ended != nil {
				c.leftovers.RunEnded()
			}
			select {
			case c.events <- event:
			case <-c.ctx.Done():
				return
			}
		}
	}
}

// warn logs an error that the client can go on after. It accepts nil.
func (c *Client) warn(doing string, err error) {
	if err != nil {
		c.config.Log.Warn(doing, "error", err)
	}
}
