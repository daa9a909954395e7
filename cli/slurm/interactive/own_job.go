package interactive

// This file finds the job that `skerry attach`, `ssh-proxy` or `forward` is to enter.

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"skerry/job"
	"skerry/node/api"
)

// maxListed is how many jobs an error lists for the user to choose from.
const maxListed = 20

// jobKind narrows the search for a job by its name.
type jobKind int

const (
	anyJob jobKind = iota
	shellJob
)

// choiceError lists the jobs that a name could mean.
type choiceError struct {
	question string
	jobs     []*job.Job
}

func (e *choiceError) Error() string { return e.question }

// enterJob finds the caller's job by its id or its name, and waits for it to start. No name means the only one of its
// kind. It leaves the job alone when it is interrupted.
func (c *jobClient) enterJob(idOrName string, kind jobKind) (own ownJob, err error) {
	err = c.interruptibly(func(ctx context.Context) error {
		own, err = c.findOwnJob(ctx, idOrName, kind)
		if err != nil {
			return err
		}
		c.daemon.RetryForever = true
		if own.State == job.Pending {
			own, err = c.waitForStart(ctx, own.ID)
		}
		return err
	})
	return own, err
}

func (c *jobClient) findOwnJob(ctx context.Context, idOrName string, kind jobKind) (ownJob, error) {
	uid := uint32(os.Getuid())
	filter := api.JobFilter{UIDs: []uint32{uid}, States: []job.State{job.Pending, job.Running, job.Suspended}}
	ref, errRef := job.ParseRef(idOrName)
	isID := errRef == nil && ref.Step == nil
	if isID {
		filter = api.JobFilter{Refs: []job.Ref{ref}}
	} else if idOrName != "" {
		filter.Names = []string{idOrName}
	}
	list, err := api.Jobs.Do(ctx, c.daemon, filter)
	if err != nil {
		return ownJob{}, err
	}
	var j *job.Job
	if isID {
		j, err = pickByID(list.Jobs, ref, uid, kind)
	} else {
		j, err = pickByName(list.Jobs, idOrName, kind)
	}
	return ownJob{Job: j, cluster: list.Cluster}, err
}

// pickByID checks the jobs that an id names. Not even an admin enters another user's job in this way.
func pickByID(jobs []*job.Job, ref job.Ref, uid uint32, kind jobKind) (*job.Job, error) {
	j, err := oneJob(jobs, ref, uid)
	switch {
	case err != nil:
		return nil, err
	case j.State.Ended() || j.State == job.Completing:
		return nil, errors.New(endSentence(j))
	case kind == shellJob && !j.IsShell():
		return nil, fmt.Errorf("job %s is not from `skerry shell`; "+
			"`srun --jobid=%[1]s --pty bash` opens a terminal in it, and sattach joins a step", j.Label())
	}
	return j, nil
}

// oneJob returns the one job of the user's that an id names.
func oneJob(jobs []*job.Job, ref job.Ref, uid uint32) (*job.Job, error) {
	if len(jobs) == 0 {
		return nil, fmt.Errorf("job %s is not in the queue; squeue lists those that are", ref)
	}
	j := jobs[0]
	isOwnID := func(j *job.Job) bool { return j.ID == ref.ID && len(ref.Indexes) == 0 && j.State != job.Pending }
	element := slices.IndexFunc(jobs, isOwnID) // An array's id is also that of one element.
	switch {
	case j.User.UID != uid:
		return nil, fmt.Errorf("Access/permission denied: job %s belongs to %s, and only its owner may enter it",
			ref, j.User.Name)
	case element >= 0:
		return jobs[element], nil
	case len(jobs) > 1 || j.Array.Shared():
		return nil, fmt.Errorf("job %s is an array; name one element that runs, as in %d_%d",
			ref, j.Array.ID, j.Array.ExampleIndex())
	}
	return j, nil
}

// pickByName chooses among the user's unfinished jobs of one name, or among all of them if the name is empty.
func pickByName(jobs []*job.Job, name string, kind jobKind) (*job.Job, error) {
	noun := "job"
	remedy := "`squeue --me` lists yours"
	if kind == shellJob {
		noun = "shell"
		remedy = "`skerry shell` starts one"
		jobs = slices.DeleteFunc(jobs, func(j *job.Job) bool { return !j.IsShell() })
	}
	named := ""
	if name != "" {
		named = fmt.Sprintf(" named %.60q", name)
	}
	switch {
	case len(jobs) == 0:
		return nil, fmt.Errorf("you have no %s%s; %s", noun, named, remedy)
	case len(jobs) > 1 || jobs[0].Array.Shared():
		question := fmt.Sprintf("you have several %ss%s; name one by its id", noun, named)
		return nil, &choiceError{question: question, jobs: jobs}
	}
	return jobs[0], nil
}

// failToEnter is fail, with a list of the jobs to choose from if that is the error.
func (c *jobClient) failToEnter(err error) int {
	status := c.fail(err)
	choice, isChoice := errors.AsType[*choiceError](err)
	if !isChoice {
		return status
	}
	for _, j := range choice.jobs[:min(len(choice.jobs), maxListed)] {
		where := strings.ToLower(string(j.State))
		if len(j.Allocation) > 0 {
			where += " on " + j.Allocation[0].Node
		}
		fmt.Fprintf(os.Stderr, "%8s  %-16s  %s\n", j.Label(), job.Printable(j.Request.Name), where)
	}
	if more := len(choice.jobs) - maxListed; more > 0 {
		fmt.Fprintf(os.Stderr, "and %d more, which `squeue --me` lists\n", more)
	}
	return status
}
