package interactive

// This file has the one way in which `skerry attach`, `ssh-proxy` and `forward` reach into a job: a step that runs one
// of package injob's commands, and whose standard streams are the connection. Like any step, it has the job's limits
// and is accounted for, and its streams outlast a daemon's restart and an election.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"skerry/job"
	"skerry/node/api"
)

const (
	// hangUpTimeout is how long a step gets to end by itself once its input has. After that it ends with its owner.
	hangUpTimeout = 2 * time.Second
	// explainTimeout bounds the questions to the leader about why a connection has ended.
	explainTimeout = 5 * time.Second
	// jobStopDelay is how long the news that a job has begun to stop may take from its node to the leader.
	jobStopDelay = 2 * time.Second
	// maxStepErrors bounds what is kept of the step's standard error.
	maxStepErrors = 4 << 10
)

// stepConn is a connection to a command that runs inside a job. Its goroutines end with the step.
type stepConn struct {
	io.Reader
	input *io.PipeWriter
	node  string
	// ended is closed when the step is over. The fields below are set by then.
	ended   chan struct{}
	outcome stepOutcome
	errors  []byte
}

// dialJob starts one of package injob's commands on a node of a running job. An empty node is the job's first.
func (c *jobClient) dialJob(j *job.Job, node, command string, env []string) (*stepConn, error) {
	node = cmp.Or(node, j.Allocation[0].Node)
	if j.Allocation.On(node) == nil {
		return nil, fmt.Errorf("job %s does not run on %.63q; `skerry show %[1]s` lists its nodes", j.Label(), node)
	}
	if j.State == job.Suspended {
		c.inform("waiting, because job %s is suspended", j.Label())
	}
	var created api.CreatedStep
	err := c.interruptibly(func(ctx context.Context) (err error) {
		created, err = api.CreateStep.Do(ctx, c.daemon, c.stepBesideOthers(j, node, command, env))
		return err
	})
	if err != nil {
		return nil, err
	}
	return c.connectToStep(created, node)
}

// stepBesideOthers asks for one task that has all of the job's resources on a node, and keeps no other step waiting.
func (c *jobClient) stepBesideOthers(j *job.Job, node, command string, env []string) api.NewStep {
	const usualUmask = 0o022
	return api.NewStep{
		Job: j.ID,
		Request: job.StepRequest{
			Name:       strings.TrimPrefix(command, "in-job-"),
			Shape:      job.Shape{Tasks: 1, MinNodes: 1, MaxNodes: 1, Nodes: []string{node}},
			Exact:      new(false),
			Overlap:    new(true),
			Options:    job.StepOptions{WorkDir: "/", NoMPI: true},
			Invocation: job.CommandLine(c.commandName),
		},
		Program: job.Program{
			Argv:     []string{job.OwnBinary, command},
			Env:      job.JoinEnviron(env).With(job.GPUBindVariable, "none"),
			LoginEnv: true,
			Umask:    usualUmask,
		},
	}
}

func (c *jobClient) connectToStep(created api.CreatedStep, node string) (*stepConn, error) {
	output, stepOutput, errOutput := os.Pipe()
	errorText, stepErrors, errErrors := os.Pipe()
	if err := errors.Join(errOutput, errErrors); err != nil {
		return nil, err
	}
	stepInput, input := io.Pipe()
	conn := &stepConn{Reader: output, input: input, node: node, ended: make(chan struct{})}
	var collecting sync.WaitGroup
	collecting.Go(func() {
		conn.errors, _ = io.ReadAll(io.LimitReader(errorText, maxStepErrors)) // A pipe ends only by being closed.
		_, _ = io.Copy(io.Discard, errorText)
	})
	withoutSignals := *c // The command acts on those itself.
	withoutSignals.signals = nil
	go func() {
		streams := ownStreams{stdin: stepInput, stdout: stepOutput, stderr: stepErrors}
		conn.outcome = withoutSignals.followStep(&SrunOptions{isConnection: true}, created.Job, created.Step, streams)
		_ = errors.Join(stepInput.Close(), stepOutput.Close(), stepErrors.Close()) // They are only pipes.
		collecting.Wait()
		close(conn.ended)
	}()
	return conn, nil
}

func (s *stepConn) Write(data []byte) (int, error) { return s.input.Write(data) }

// Close ends the step's input. Each of package injob's commands then exits.
func (s *stepConn) Close() error { return s.input.Close() }

// hangUp closes the connection, and gives the step a moment to go on record as completed.
func (s *stepConn) hangUp() {
	_ = s.Close() // Closing a pipe in memory cannot fail.
	go func() { _, _ = io.Copy(io.Discard, s) }()
	select {
	case <-s.ended:
	case <-time.After(hangUpTimeout):
	}
}

// failure says why the step has ended, in the words of its own standard error. It must come after hangUp.
func (s *stepConn) failure() string {
	select {
	case <-s.ended:
	default:
		return "it sent something that this release cannot read"
	}
	var lines []string
	for line := range strings.Lines(string(s.errors)) {
		if !strings.HasPrefix(line, "slurmstepd:") { // The line that follows Slurm's says more.
			lines = append(lines, strings.TrimSpace(strings.TrimPrefix(line, "skerry: ")))
		}
	}
	return cmp.Or(strings.Join(lines, " "), fmt.Sprintf("its step exited with status %d", s.outcome.exit.Status()))
}

// stoppedJob returns the job if its run has begun to stop, or does so in a moment. Otherwise it returns nil.
func (c *jobClient) stoppedJob(j *job.Job) *job.Job {
	ctx, cancel := context.WithTimeout(context.Background(), explainTimeout)
	defer cancel()
	list, err := api.Await.Do(ctx, c.quietDaemon(), api.Awaited{Job: j.ID, Until: api.Stopping, Timeout: jobStopDelay})
	if err != nil {
		return nil
	}
	now := list.Jobs[0]
	if now.Run() == j.Run() && (now.State == job.Running || now.State == job.Suspended) {
		return nil
	}
	return now
}

// lostConnection is the error for a connection that has ended while its job runs on.
func lostConnection(j *job.Job, conn *stepConn) error {
	failure := conn.failure()
	if strings.Contains(failure, "there is no command") {
		return oldReleaseError(j, conn.node)
	}
	return fmt.Errorf("the connection to job %s on %s has ended: %s", j.Label(), conn.node, failure)
}

func oldReleaseError(j *job.Job, node string) error {
	return fmt.Errorf("job %s began on %s under an older release of skerry, which lacks this command; "+
		"start a new job on a node that has been upgraded", j.Label(), node)
}

// endSentence says that a job is over, and why.
func endSentence(j *job.Job) string {
	if j.Cause != nil {
		return j.Cause.Sentence(j)
	}
	return fmt.Sprintf("Job %s has ended.", j.Label())
}

// awaitEnd waits until a channel is closed or a signal comes, and returns that signal as an interruption.
func (c *jobClient) awaitEnd(ended <-chan struct{}) error {
	return c.interruptibly(func(ctx context.Context) error {
		select {
		case <-ended:
		case <-ctx.Done():
		}
		return nil
	})
}
