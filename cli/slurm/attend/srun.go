package attend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/topology"
)

// stepTimeout is how long a step may wait before the user is told for which others.
const stepTimeout = time.Second

// Srun runs a step, and returns srun's exit status.
func Srun(o SrunOrder) int {
	a := newAttendant("srun", o.Manner)
	if o.New == nil {
		end, err := a.runStep(&o, nil)
		if err != nil {
			return a.fail(err)
		}
		return end.exit.Status()
	}
	own, err := a.allocate(*o.New, "Unable to allocate resources")
	if err != nil {
		return a.fail(err)
	}
	end, err := a.runStep(&o, own.Job)
	status := end.exit.Status()
	if err != nil {
		status = a.fail(err)
		end = ending{exit: job.Exit{Code: status}}
		end.signal, _ = errors.AsType[interruption](err)
	}
	if end.signal != 0 {
		a.cancel(own.ID, end.signal)
	} else {
		a.release(own.ID, end.exit)
	}
	return status
}

// ending is how a step ended.
type ending struct {
	exit   job.Exit
	signal interruption // The signal to srun that ended it, or zero.
}

// runStep runs the step in srun's own job, if it has one.
func (a *attendant) runStep(o *SrunOrder, own *job.Job) (ending, error) {
	request := a.describeStep(o)
	if err := runHook("--prolog", o.Prolog, o.Program.Argv); err != nil {
		return ending{}, err
	}
	var created api.CreatedStep
	err := a.interruptibly(func(ctx context.Context) (err error) {
		j := own
		if j == nil {
			j, err = a.findJob(ctx, o)
			if err != nil {
				return fmt.Errorf("Unable to confirm allocation for job %s: %w", o.Job, err)
			}
		}
		request.Job = j.ID
		if o.MultiProg != nil {
			request.Program.RankArgv, err = o.MultiProg(cmp.Or(o.Tasks, expectedTasks(j, &o.Step.Shape)))
			if err != nil {
				return err
			}
		}
		created, err = a.createStep(ctx, request)
		if err != nil {
			return fmt.Errorf("Unable to create step for job %d: %w", j.ID, err)
		}
		return nil
	})
	if err != nil {
		return ending{}, err
	}
	if a.Verbose > 0 {
		a.inform("launching StepId=%d.%s: %d tasks on %s", created.Job.ID, created.Step.ID, created.Step.Tasks(), topology.Compress(created.Step.Nodes()))
	}
	end := a.follow(o, created.Job, created.Step)
	if err := runHook("--epilog", o.Epilog, o.Program.Argv); err != nil {
		a.fail(err) // The step's own status stands.
	}
	return end, nil
}

// describeStep adds to the order what takes a look at srun's surroundings.
func (a *attendant) describeStep(o *SrunOrder) api.NewStep {
	n := api.NewStep{Request: o.Step, Program: o.Program}
	options := &n.Request.Options
	options.InputRank = o.InputRank
	options.OutputRank = o.OutputRank
	options.ErrorRank = o.ErrorRank
	if o.PTY {
		options.Terminal = terminalSize()
		if options.Terminal == nil {
			a.fail(errors.New("Not using a pseudo-terminal, disregarding --pty option: the standard input is no terminal"))
		}
	}
	if options.Files.Stdin == "" && isNull(os.Stdin) {
		options.Files.Stdin = os.DevNull // This spares each task a pipe.
	}
	n.Request.Launcher, n.Command = findLauncher(o)
	if n.Request.Launcher != nil {
		options.NoMPI = true // mpirun serves its ranks itself.
	}
	return n
}

func isNull(f *os.File) bool {
	info, errFile := f.Stat()
	null, errNull := os.Stat(os.DevNull)
	return errFile == nil && errNull == nil && os.SameFile(info, null)
}

// findJob resolves the job that the order names. Of the enclosing job, the id is usually all that is needed.
func (a *attendant) findJob(ctx context.Context, o *SrunOrder) (*job.Job, error) {
	enclosing := o.Job.String() == cmp.Or(os.Getenv("SLURM_JOB_ID"), os.Getenv("SLURM_JOBID"))
	a.client.RetryForever = enclosing
	if enclosing && o.MultiProg == nil && len(o.Job.Indexes) == 0 {
		return &job.Job{ID: o.Job.ID}, nil
	}
	list, err := api.Jobs.Do(ctx, a.client, api.JobFilter{Refs: []job.Ref{{ID: o.Job.ID, Indexes: o.Job.Indexes}}})
	if err != nil {
		return nil, err
	}
	a.client.RetryForever = true
	switch at := slices.IndexFunc(list.Jobs, func(j *job.Job) bool { return j.ID == o.Job.ID }); {
	case at >= 0 && len(o.Job.Indexes) == 0:
		return list.Jobs[at], nil
	case len(list.Jobs) == 1:
		return list.Jobs[0], nil
	case len(list.Jobs) == 0:
		return nil, errors.New("Invalid job id specified")
	}
	return nil, fmt.Errorf("it names %d elements of an array; pick one", len(list.Jobs))
}

// expectedTasks is the size of a step that gives no count of its own.
func expectedTasks(j *job.Job, shape *job.Shape) int {
	nodes := cmp.Or(shape.MaxNodes, shape.MinNodes, len(j.Allocation))
	switch perNode := cmp.Or(shape.TasksPerNode, j.Request.Shape.TasksPerNode); {
	case perNode > 0:
		return perNode * nodes
	case j.Request.Shape.Tasks == 0 && nodes < len(j.Allocation):
		return nodes
	}
	return j.Allocation.Total().Tasks
}

func (a *attendant) createStep(ctx context.Context, n api.NewStep) (api.CreatedStep, error) {
	n.Timeout = cmp.Or(a.Immediate, stepTimeout)
	if a.Immediate > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, a.Immediate+5*time.Second, errors.New("the cluster did not answer in the time that --immediate allows"))
		defer cancel()
	}
	created, err := api.CreateStep.Do(ctx, a.client, n)
	if err != nil || created.Step != nil {
		return created, err
	}
	busy := "Requested nodes are busy" + nameSteps(n.Job, created.BlockedBy)
	if a.Immediate > 0 {
		return created, errors.New(busy)
	}
	a.inform("Job %d step creation temporarily disabled, retrying (%s); use --overlap or --exact to run beside other steps", n.Job, busy)
	n.Timeout = 0
	created, err = api.CreateStep.Do(ctx, a.client, n)
	if err == nil {
		a.inform("Step created for job %d", n.Job)
	}
	return created, err
}

func nameSteps(id job.ID, steps []job.StepID) string {
	const most = 5
	var names []string
	for _, step := range steps[:min(len(steps), most)] {
		names = append(names, fmt.Sprintf("%d.%s", id, step))
	}
	switch {
	case len(steps) == 0:
		return ""
	case len(steps) == 1:
		return " with step " + names[0]
	case len(steps) > most:
		return fmt.Sprintf(" with steps %s and %d more", strings.Join(names, ", "), len(steps)-most)
	}
	return " with steps " + strings.Join(names, ", ")
}

func runHook(flag, program string, args []string) error {
	if program == "" {
		return nil
	}
	cmd := exec.Command(program, args...)
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s %s failed: %w", flag, program, err)
	}
	return nil
}
