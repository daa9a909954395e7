package interactive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"skerry/job"
	"skerry/node/api"
)

const (
	// blockedNoticeDelay is how long a step may wait before the user is told which other steps are in its way.
	blockedNoticeDelay = time.Second
	// immediateReplyTimeout is how much longer than --immediate srun waits for the leader to say that there is no room.
	immediateReplyTimeout = 5 * time.Second
)

// describeStep adds to the requested step what only a look at srun's terminal, input and parent can tell.
func (c *jobClient) describeStep(options *SrunOptions) api.NewStep {
	newStep := api.NewStep{Request: options.Step, Program: options.Program}
	stepOptions := &newStep.Request.Options
	stepOptions.InputRank = options.InputRank
	stepOptions.OutputRank = options.OutputRank
	stepOptions.ErrorRank = options.ErrorRank
	if options.PTY {
		stepOptions.Terminal = terminalSize()
		if stepOptions.Terminal == nil {
			c.printError(errors.New("Not using a pseudo-terminal, disregarding --pty option: " +
				"the standard input is no terminal"))
		}
	}
	if stepOptions.Files.Stdin == "" && isDevNull(os.Stdin) {
		stepOptions.Files.Stdin = os.DevNull // This spares each task a pipe.
	}
	newStep.Request.Launcher, newStep.Command = findLauncher(options)
	if newStep.Request.Launcher != nil {
		stepOptions.NoMPI = true // mpirun serves its ranks itself.
	}
	return newStep
}

func isDevNull(file *os.File) bool {
	info, errFile := file.Stat()
	null, errNull := os.Stat(os.DevNull)
	return errFile == nil && errNull == nil && os.SameFile(info, null)
}

// createStep has the leader add the step to the job j or, if that is nil, to the job that the options name.
func (c *jobClient) createStep(
	ctx context.Context, options *SrunOptions, j *job.Job, newStep api.NewStep,
) (created api.CreatedStep, err error) {
	if j == nil {
		j, err = c.findJob(ctx, options)
		if err != nil {
			return created, fmt.Errorf("Unable to confirm allocation for job %s: %w", options.Job, err)
		}
	}
	newStep.Job = j.ID
	if options.MultiProg != nil {
		tasks := cmp.Or(options.Tasks, defaultTaskCount(j, &options.Step.Shape))
		newStep.Program.RankArgv, err = options.MultiProg(tasks)
		if err != nil {
			return created, err
		}
	}
	if options.Broadcast != nil {
		copied, err := options.Broadcast(ctx, j)
		if err != nil {
			return created, fmt.Errorf("--bcast: %w", err)
		}
		newStep.Program.Argv = append([]string{copied}, newStep.Program.Argv[1:]...)
	}
	created, err = c.requestStep(ctx, newStep)
	if err != nil {
		return created, fmt.Errorf("Unable to create step for job %d: %w", j.ID, err)
	}
	return created, nil
}

// findJob looks up the job that the options name. For the enclosing job it usually makes no call, and returns a job
// that has only its id.
func (c *jobClient) findJob(ctx context.Context, options *SrunOptions) (*job.Job, error) {
	ref := options.Job
	namesElement := len(ref.Indexes) > 0
	isEnclosing := ref.String() == cmp.Or(os.Getenv("SLURM_JOB_ID"), os.Getenv("SLURM_JOBID"))
	c.daemon.RetryForever = isEnclosing // Any other job may not exist, and so is not worth waiting for yet.
	if isEnclosing && options.MultiProg == nil && options.Broadcast == nil && !namesElement {
		return &job.Job{ID: ref.ID}, nil
	}
	filter := api.JobFilter{Refs: []job.Ref{{ID: ref.ID, Indexes: ref.Indexes}}}
	list, err := api.Jobs.Do(ctx, c.daemon, filter)
	if err != nil {
		return nil, err
	}
	c.daemon.RetryForever = true
	for _, j := range list.Jobs {
		if j.ID == ref.ID && !namesElement { // An array's id is also that of one element.
			return j, nil
		}
	}
	switch len(list.Jobs) {
	case 0:
		return nil, errors.New("Invalid job id specified")
	case 1:
		return list.Jobs[0], nil
	}
	return nil, fmt.Errorf("it names %d elements of an array; pick one", len(list.Jobs))
}

// defaultTaskCount is how many tasks the leader will give a step of this shape, which has no count of its own.
func defaultTaskCount(j *job.Job, stepShape *job.Shape) int {
	nodes := cmp.Or(stepShape.MaxNodes, stepShape.MinNodes, len(j.Allocation))
	tasksPerNode := cmp.Or(stepShape.TasksPerNode, j.Request.Shape().TasksPerNode)
	switch {
	case tasksPerNode > 0:
		return tasksPerNode * nodes
	case j.Request.Shape().Tasks > 0:
		return j.Allocation.Total().Tasks
	}
	tasks := 0
	for i := range min(nodes, len(j.Allocation)) {
		tasks += j.DefaultStepTasks(&j.Allocation[i], stepShape.CPUsPerTask)
	}
	return tasks
}

// requestStep first waits briefly for room. After that it says which steps are in the way and waits for ever, or with
// --immediate gives up.
func (c *jobClient) requestStep(ctx context.Context, newStep api.NewStep) (api.CreatedStep, error) {
	newStep.Timeout = cmp.Or(c.Immediate, blockedNoticeDelay)
	if c.Immediate > 0 {
		tooLate := errors.New("the cluster did not answer in the time that --immediate allows")
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, c.Immediate+immediateReplyTimeout, tooLate)
		defer cancel()
	}
	created, err := api.CreateStep.Do(ctx, c.daemon, newStep)
	if err != nil || created.Step != nil {
		return created, err
	}
	busy := busyMessage(newStep.Job, created.BlockedBy)
	if c.Immediate > 0 {
		return created, errors.New(busy)
	}
	c.inform("Job %d step creation temporarily disabled, retrying (%s); "+
		"use --overlap or --exact to run beside other steps", newStep.Job, busy)
	newStep.Timeout = 0
	created, err = api.CreateStep.Do(ctx, c.daemon, newStep)
	if err == nil {
		c.inform("Step created for job %d", newStep.Job)
	}
	return created, err
}

// busyMessage is Slurm's phrase for a step that has no room, with the first few of the steps that are in its way.
func busyMessage(id job.ID, blockers []job.StepID) string {
	const (
		busy     = "Requested nodes are busy"
		maxNamed = 5
	)
	var names []string
	for _, step := range blockers[:min(len(blockers), maxNamed)] {
		names = append(names, fmt.Sprintf("%d.%s", id, step))
	}
	named := strings.Join(names, ", ")
	switch {
	case len(blockers) == 0:
		return busy
	case len(blockers) == 1:
		return busy + " with step " + named
	case len(blockers) > maxNamed:
		return fmt.Sprintf("%s with steps %s and %d more", busy, named, len(blockers)-maxNamed)
	}
	return busy + " with steps " + named
}
