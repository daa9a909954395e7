package interactive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"skerry/job"
	"skerry/launch/stepio"
	"skerry/node/api"
	"skerry/topology"
)

// SattachOptions is what one sattach is to do.
type SattachOptions struct {
	CommonOptions
	Step job.Ref // Its Step is set.
	// Each of these keeps one stream to a single task. Nil means every task.
	InputRank  *int
	OutputRank *int
	ErrorRank  *int
	Label      bool
	// Layout only prints where the step's tasks run.
	Layout bool
	// PTY passes every key but the detach key on to the step's terminal.
	PTY bool
}

// Sattach joins the streams of a running step, beside its srun. It returns sattach's exit status.
func Sattach(options SattachOptions) int {
	c := newJobClient("sattach", options.CommonOptions)
	var exit job.Exit
	err := c.interruptibly(func(ctx context.Context) error {
		j, step, err := c.findRunningStep(ctx, options.Step)
		if err != nil {
			return fmt.Errorf("Could not get job step info: %w", err)
		}
		if options.Layout {
			_, err := fmt.Print(layoutText(step))
			return err
		}
		if err := options.check(step); err != nil {
			return err
		}
		exit, err = c.watchStep(ctx, j, step, &options)
		return err
	})
	if err != nil && !errors.Is(err, errDetached) {
		return c.fail(err)
	}
	return exit.Status()
}

var errStepOver = errors.New("Job/step already completing or completed")

func (c *jobClient) findRunningStep(ctx context.Context, ref job.Ref) (*job.Job, *job.Step, error) {
	unknown := errors.New("Invalid job id specified")
	wholeJob := job.Ref{ID: ref.ID, Indexes: ref.Indexes}
	list, err := api.Jobs.Do(ctx, c.daemon, api.JobFilter{Refs: []job.Ref{wholeJob}, Steps: true})
	if err != nil {
		return nil, nil, err
	}
	if len(list.Jobs) == 0 {
		return nil, nil, unknown
	}
	j, err := oneJob(list.Jobs, wholeJob, uint32(os.Getuid()))
	if err != nil {
		return nil, nil, err
	}
	step := j.Step(*ref.Step)
	switch {
	case j.State.Ended() || step != nil && step.State != job.Running:
		return nil, nil, errStepOver
	case step == nil:
		return nil, nil, unknown
	case step.ID < 0:
		return nil, nil, fmt.Errorf("only a step of srun's has streams; `skerry logs -f %s` follows a script's output",
			j.Label())
	case len(step.Command) > 0 && step.Command[0] == job.OwnBinary:
		return nil, nil, fmt.Errorf("step %s is the connection of `%s`, and has nothing to read", ref, step.Invocation)
	}
	return j, step, nil
}

// layoutText is what Slurm prints for --layout.
func layoutText(step *job.Step) string {
	var text strings.Builder
	fmt.Fprintf(&text, "Job step layout:\n\t%d tasks, %d nodes (%s)\n\n",
		step.Tasks(), len(step.Allocs), topology.Compress(step.Nodes()))
	for i, alloc := range step.Allocs {
		fmt.Fprintf(&text, "\tNode %d (%s), %d task(s): ", i, alloc.Node, len(alloc.Ranks))
		for _, rank := range alloc.Ranks {
			fmt.Fprintf(&text, "%d ", rank)
		}
		text.WriteString("\n")
	}
	return text.String()
}

func (o *SattachOptions) check(step *job.Step) error {
	for _, rank := range []*int{o.InputRank, o.OutputRank, o.ErrorRank} {
		switch {
		case rank == nil:
		case o.PTY:
			return errors.New("--pty is only for task 0, so it takes no filter")
		case *rank >= step.Tasks():
			return fmt.Errorf("task %d is outside the step's %s, which count from 0",
				*rank, job.Counted(step.Tasks(), "task"))
		}
	}
	switch {
	case o.PTY && step.Options.Terminal == nil:
		return errors.New("the step has no terminal, since its srun had no --pty; leave --pty out")
	case o.PTY && !term.IsTerminal(unix.Stdin):
		return errors.New("--pty needs a terminal as the input")
	}
	return nil
}

// watchStep returns the worst exit of the step's tasks once they have all ended.
func (c *jobClient) watchStep(
	ctx context.Context, j *job.Job, step *job.Step, options *SattachOptions,
) (job.Exit, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	input := standardInput()
	if options.PTY {
		c.inform("%s detaches", detachKeyName)
		defer c.makeTerminalRaw()()
		input = untilDetachKey{Reader: input, detach: stop}
	}
	stepOf := api.StepOf{Run: j.Run(), Step: step.ID}
	return stepio.Watch(ctx, stepio.WatchConfig{
		Step: step,
		Dial: func(ctx context.Context, node string) (net.Conn, error) {
			return api.Watch.Open(ctx, c.daemon, api.Attachment{StepOf: stepOf, Node: node})
		},
		IsPassing:  func(err error) bool { return api.Is(err, api.Unreachable) },
		Result:     func(ctx context.Context, node int) *job.StepResult { return c.resultAtLeader(ctx, stepOf, node) },
		Stdin:      input,
		Stdout:     os.Stdout,
		Stderr:     os.Stderr,
		InputRank:  options.InputRank,
		OutputRank: options.OutputRank,
		ErrorRank:  options.ErrorRank,
		Label:      options.Label,
		Raw:        options.PTY,
	})
}

// resultAtLeader returns how a step has ended on one of its nodes, or nil if the leader does not say that it has.
func (c *jobClient) resultAtLeader(ctx context.Context, of api.StepOf, node int) *job.StepResult {
	ctx, cancel := context.WithTimeout(ctx, lostNodePollInterval)
	defer cancel()
	step, err := api.AwaitStep.Do(ctx, c.daemon, of)
	switch {
	case api.Is(err, api.UnknownJob):
		return &job.StepResult{Exit: job.Exit{Code: 1}}
	case err != nil:
		return nil
	case step.State != job.Running && step.Allocs[node].Result == nil:
		return &job.StepResult{Exit: asFailure(step.Exit)}
	}
	return step.Allocs[node].Result
}

// untilDetachKey is a terminal's input, which ends at the detach key.
type untilDetachKey struct {
	io.Reader
	detach context.CancelCauseFunc
}

func (r untilDetachKey) Read(buffer []byte) (int, error) {
	size, err := r.Reader.Read(buffer)
	keys, detaches := cutAtDetachKey(buffer[:size])
	if detaches {
		r.detach(errDetached)
		return len(keys), io.EOF
	}
	return size, err
}
