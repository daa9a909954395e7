package interactive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"skerry/job"
	"skerry/node/api"
)

const (
	// queuedNoticeDelay is how long a job may wait before the user is told that it is queued.
	queuedNoticeDelay = 300 * time.Millisecond
	// cancelTimeout is short, because the user wants the command to end, and the job ends anyway when its owner exits.
	cancelTimeout = 5 * time.Second
)

var errNodesBusy = errors.New("Unable to allocate resources: Requested nodes are busy")

// ownJob is a job that the command submitted or is to enter.
type ownJob struct {
	*job.Job
	cluster   string
	wasQueued bool // The user was told that the job had to wait.
}

// allocate submits a job and waits for it to start. It leaves no job behind when it fails.
// If the cluster refuses the job, the error starts with refusalPrefix.
func (c *jobClient) allocate(submission api.Submission, refusalPrefix string) (ownJob, error) {
	var id job.ID
	var own ownJob
	err := c.interruptibly(func(ctx context.Context) error {
		submitted, err := api.Submit.Do(ctx, c.daemon, submission)
		if err != nil {
			return fmt.Errorf("%s: %w", refusalPrefix, err)
		}
		id = submitted.ID
		if submitted.Notice != "" {
			c.inform("%s", submitted.Notice)
		}
		c.daemon.RetryForever = true
		if submitted.Started != nil {
			own = ownJob{Job: submitted.Started, cluster: submitted.Cluster}
			return nil
		}
		own, err = c.waitForStart(ctx, id)
		return err
	})
	if err != nil && id != 0 {
		c.cancelJob(id, err)
		if interruptingSignal(err) != 0 {
			c.inform("Job allocation %d has been revoked", id)
		}
	}
	return own, err
}

// waitForStart first waits briefly, so that a job which starts at once prints nothing. After that it says that the job
// is queued and waits for ever, or with --immediate gives up.
func (c *jobClient) waitForStart(ctx context.Context, id job.ID) (ownJob, error) {
	awaited := api.Awaited{Job: id, Until: api.Started, Timeout: cmp.Or(c.Immediate, queuedNoticeDelay)}
	wasQueued := false
	for {
		list, err := api.Await.Do(ctx, c.daemon, awaited)
		if err != nil {
			return ownJob{}, err
		}
		j := list.Jobs[0]
		switch {
		case j.State == job.Running || j.State == job.Suspended:
			if wasQueued {
				c.inform("job %d has been allocated resources", id)
			}
			return ownJob{Job: j, cluster: list.Cluster, wasQueued: wasQueued}, nil
		case j.State != job.Pending:
			return ownJob{}, fmt.Errorf("Job allocation %d has been revoked. %s", id, whyEnded(j))
		case c.Immediate > 0:
			return ownJob{}, errNodesBusy
		case !wasQueued:
			wasQueued = true
			if c.commandName == "salloc" {
				c.inform("Pending job allocation %d", id)
			}
			if j.Hold != "" && c.commandName == "srun" {
				c.inform("Job is in held state, pending scheduler release")
			}
			c.inform("job %d queued and waiting for resources", id)
		}
		awaited.Timeout = 0
	}
}

// whyEnded is a sentence that says why a job is over.
func whyEnded(j *job.Job) string {
	if j.Cause != nil {
		return j.Cause.Sentence(j)
	}
	return fmt.Sprintf("It is %s.", cmp.Or(j.Outcome, j.State))
}

// cancelJob ends the command's own job after the error because, and puts that on the job's record.
func (c *jobClient) cancelJob(id job.ID, because error) {
	ctx, cancel := context.WithTimeout(context.Background(), cancelTimeout)
	defer cancel()
	cancellation := api.Cancellation{
		Filter:    api.JobFilter{Refs: []job.Ref{{ID: id}}},
		Abandoned: c.whyAbandoned(because),
	}
	if _, err := api.Cancel.Do(ctx, c.daemon, cancellation); err != nil {
		c.printError(fmt.Errorf("job %d could not be cancelled: %w", id, err))
	}
}

// whyAbandoned says why the command gives up its job after err, in words that complete "Job 7 was ended because".
// It is empty if the user chose that, with a key such as Ctrl-C.
func (c *jobClient) whyAbandoned(err error) string {
	if errors.Is(err, errNodesBusy) {
		return fmt.Sprintf("there was no room for it in the time that %s --immediate allowed", c.commandName)
	}
	sig := interruptingSignal(err)
	switch sig {
	case 0:
		return fmt.Sprintf("its %s could not go on: %v", c.commandName, err)
	case unix.SIGINT, unix.SIGQUIT:
		return ""
	case unix.SIGHUP:
		return fmt.Sprintf("the terminal of its %s was closed", c.commandName)
	}
	return fmt.Sprintf("its %s got %s", c.commandName, unix.SignalName(sig))
}

// releaseJob ends the command's own job in the normal way, with the given exit.
// It waits for a leader if it must, or the job would go on record as abandoned.
func (c *jobClient) releaseJob(id job.ID, exit job.Exit) {
	err := c.interruptibly(func(ctx context.Context) error {
		_, err := api.Release.Do(ctx, c.daemon, api.Released{Job: id, Exit: exit})
		return err
	})
	if err != nil && !api.Is(err, api.UnknownJob) {
		c.printError(fmt.Errorf("job %d could not be released: %w", id, err))
	}
}
