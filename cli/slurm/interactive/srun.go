package interactive

import (
	"context"
	"fmt"
	"os"
	"os/exec"

	"golang.org/x/sys/unix"

	"skerry/job"
	"skerry/node/api"
	"skerry/topology"
)

// stepOutcome is how a step ended.
type stepOutcome struct {
	exit job.Exit
	// signal is the one that srun got and that ended the step, or zero.
	signal unix.Signal
}

// Srun runs a step, and returns srun's exit status.
func Srun(options SrunOptions) int {
	c := newJobClient("srun", options.CommonOptions)
	if options.NewJob != nil {
		return c.runStepInNewJob(&options)
	}
	outcome, err := c.runStep(&options, nil)
	if err != nil {
		return c.fail(err)
	}
	return outcome.exit.Status()
}

// runStepInNewJob gets a job for the step, and ends that job in the same way as the step ended.
func (c *jobClient) runStepInNewJob(options *SrunOptions) int {
	own, err := c.allocate(*options.NewJob, "Unable to allocate resources")
	if err != nil {
		return c.fail(err)
	}
	outcome, err := c.runStep(options, own.Job)
	if err != nil {
		status := c.fail(err)
		outcome = stepOutcome{exit: job.Exit{Code: status}, signal: interruptingSignal(err)}
	}
	if outcome.signal != 0 {
		c.cancelJob(own.ID, interruption(outcome.signal))
	} else {
		c.releaseJob(own.ID, outcome.exit)
	}
	return outcome.exit.Status()
}

// runStep creates the step and sees it to its end, between srun's prolog and epilog. It runs in own, which is the job
// that srun submitted, or if that is nil in the job that the options name. An error means that no step ran.
func (c *jobClient) runStep(options *SrunOptions, own *job.Job) (stepOutcome, error) {
	newStep := c.describeStep(options)
	if err := runLocalProgram("--prolog", options.Prolog, options.Program.Argv); err != nil {
		return stepOutcome{}, err
	}
	var created api.CreatedStep
	err := c.interruptibly(func(ctx context.Context) (err error) {
		created, err = c.createStep(ctx, options, own, newStep)
		return err
	})
	if err != nil {
		return stepOutcome{}, err
	}
	j := created.Job
	step := created.Step
	if c.Verbose {
		c.inform("launching StepId=%d.%s: %d tasks on %s", j.ID, step.ID, step.Tasks(), topology.Compress(step.Nodes()))
	}
	outcome := c.followStep(options, j, step, ownStreams{stdin: standardInput(), stdout: os.Stdout, stderr: os.Stderr})
	if err := runLocalProgram("--epilog", options.Epilog, options.Program.Argv); err != nil {
		c.printError(err) // The step's own status stands.
	}
	return outcome, nil
}

// runLocalProgram runs the program of --prolog or --epilog, if there is one.
func runLocalProgram(optionName, program string, args []string) error {
	if program == "" {
		return nil
	}
	cmd := exec.Command(program, args...)
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s %s failed: %w", optionName, program, err)
	}
	return nil
}
