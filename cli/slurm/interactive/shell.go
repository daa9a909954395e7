package interactive

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"skerry/cli/slurm/injob"
	"skerry/cli/slurm/injob/shell"
	"skerry/job"
	"skerry/node/api"
)

// ShellOptions is what one `skerry shell` is to do.
type ShellOptions struct {
	CommonOptions
	// NewJob is the batch job whose script keeps the terminal.
	NewJob api.Submission
	// Detach prints the job's id, and attaches nothing.
	Detach bool
}

// Shell starts a shell as a job and attaches to it. It returns the command's exit status.
func Shell(options ShellOptions) int {
	c := newJobClient(job.ShellCommand, options.CommonOptions)
	if !options.Detach && !term.IsTerminal(unix.Stdin) {
		return c.fail(errors.New("the input is no terminal; " +
			"use `ssh -t` to get one, or --detach to start the shell without one"))
	}
	var id job.ID
	var own ownJob
	err := c.interruptibly(func(ctx context.Context) error {
		// This job does not end with its submitter, so the reply is needed even after a signal, to cancel the job.
		submitted, err := api.Submit.Do(context.WithoutCancel(ctx), c.daemon, options.NewJob)
		if err != nil {
			return fmt.Errorf("Unable to allocate resources: %w", err)
		}
		id = submitted.ID
		c.daemon.RetryForever = true
		if !options.Detach || options.Immediate > 0 {
			own, err = c.waitForStart(ctx, id)
		}
		return err
	})
	if err == nil && options.Detach {
		fmt.Println(id)
		return 0
	}
	if err != nil {
		return c.giveUpShell(id, err)
	}
	conn, first, err := c.dialShell(own.Job)
	if err != nil {
		return c.giveUpShell(id, err)
	}
	c.inform("job %d runs on %s; %s detaches, and `skerry attach %[1]d` returns", id, conn.node, detachKeyName)
	return c.attach(own.Job, conn, first)
}

// giveUpShell leaves behind no job whose shell the user has not seen. The id is zero if none was submitted.
func (c *jobClient) giveUpShell(id job.ID, err error) int {
	if id == 0 {
		return c.fail(err)
	}
	wasInterrupted := interruptingSignal(err) != 0
	if !wasInterrupted && !errors.Is(err, errNodesBusy) {
		if stopped := c.stoppedJob(&job.Job{ID: id}); stopped != nil && stopped.State != job.Pending {
			return c.reportEndOfShell(stopped)
		}
	}
	c.cancelJob(id, err)
	if wasInterrupted {
		c.inform("Job allocation %d has been revoked", id)
	}
	return c.fail(err)
}

// Attach returns to the caller's shell that has this id or name, or without one to the only shell.
// It returns the command's exit status.
func Attach(idOrName string) int {
	c := newJobClient("skerry attach", CommonOptions{})
	own, err := c.enterJob(idOrName, shellJob)
	if err != nil {
		return c.failToEnter(err)
	}
	switch {
	case os.Getenv(shell.Variable) == strconv.FormatInt(int64(own.ID), 10):
		return c.fail(fmt.Errorf("you are in the shell of job %d already", own.ID))
	case !term.IsTerminal(unix.Stdin):
		return c.fail(errors.New("the input is no terminal; use `ssh -t` to get one"))
	}
	conn, first, err := c.dialShell(own.Job)
	if err == nil {
		return c.attach(own.Job, conn, first)
	}
	if interruptingSignal(err) == 0 {
		if stopped := c.stoppedJob(own.Job); stopped != nil {
			return c.reportEndOfShell(stopped)
		}
	}
	return c.fail(err)
}

func (c *jobClient) dialShell(j *job.Job) (conn *stepConn, first shell.Output, err error) {
	conn, err = c.dialJob(j, "", injob.Attach, nil)
	if err == nil {
		first, err = c.greetShell(j, conn)
	}
	return conn, first, err
}

// reportEndOfShell tells of a shell whose job has stopped, and returns the command's exit status.
func (c *jobClient) reportEndOfShell(j *job.Job) int {
	if j.Cause == nil && len(j.Allocation) > 0 && c.runsOldRelease(j.Allocation[0].Node) {
		return c.fail(oldReleaseError(j, j.Allocation[0].Node))
	}
	fmt.Fprintln(os.Stderr, c.message("%s", endSentence(j)))
	if j.Cause == nil {
		return j.Exit.Status()
	}
	return asFailure(j.Exit).Status()
}

// runsOldRelease reports whether a node lacks package injob. Its script has no output in which to say so.
// A leader that is as old gives no node's format.
func (c *jobClient) runsOldRelease(node string) bool {
	const firstFormatWithInJob = 2
	ctx, cancel := context.WithTimeout(context.Background(), explainTimeout)
	defer cancel()
	cluster, _ := api.Cluster.Do(ctx, c.quietDaemon(), api.None{}) // Without it, no node is known to.
	return slices.ContainsFunc(cluster.Nodes, func(n api.Node) bool {
		return n.Name == node && n.Format < firstFormatWithInJob
	})
}
