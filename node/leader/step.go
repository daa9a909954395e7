package leader

import (
	"net/netip"
	"path"
	"time"

	"skerry/bus"
	"skerry/internal/wire"
	"skerry/job"
	"skerry/node/api"
	"skerry/node/protocol"
	"skerry/node/state"
	"skerry/sched"
	"skerry/sched/step"
)

const (
	// minStepTimeout lets --immediate outwait a step that has exited and whose report is still on its way.
	minStepTimeout = 300 * time.Millisecond
	// maxStepBytes bounds a step with its program. With a full budget before it, a message still fits the hub.
	maxStepBytes = bus.MaxPayload - 2*protocol.MessageBudget
)

// stepCall is an srun's call for a new step, which may have to wait for the job's other steps to make way.
type stepCall struct {
	*activeCall
	step *api.NewStep
	// needs is the part of the request that the step's layout depends on, encoded.
	needs string
}

// stepInputs is all that a step's layout depends on. The pointers will do, since every change makes a new value.
type stepInputs struct {
	job     *job.Job
	cluster *sched.Cluster
	needs   string
}

func (c *Core) createStep(now time.Time, active *activeCall, asked *api.NewStep) {
	if c.staging.takeOver(active) {
		return
	}
	if c.answerIfRepeated(now, active, func(answer state.Answer) { c.replyWithStep(active, answer) }) {
		return
	}
	if err := checkStep(asked); err != nil {
		active.fail(err)
		return
	}
	timeout := asked.Timeout
	if timeout > 0 {
		timeout = max(timeout, minStepTimeout)
	}
	call := stepCall{activeCall: active, step: asked, needs: needsOf(asked.Request)}
	c.polls.add(now, active, asked.Job, timeout, func(now time.Time, timedOut bool) bool {
		return c.tryStep(now, call, timedOut)
	})
}

func needsOf(request job.StepRequest) string {
	request.Name = ""
	request.Options = job.StepOptions{Terminal: request.Options.Terminal}
	return string(wire.Marshal(request))
}

// tryStep proposes or refuses a step, or reports false if it must wait.
func (c *Core) tryStep(now time.Time, call stepCall, timedOut bool) bool {
	j := c.state.Job(call.step.Job)
	if err := checkJobTakesSteps(j, call.step.Job, call.by); err != nil {
		call.fail(err)
		return true
	}
	if c.creatingStep[j.ID] || j.State == job.Suspended {
		return false
	}
	inputs := stepInputs{job: j, cluster: c.state.Cluster(), needs: call.needs}
	if inputs == c.lastBlocked && !timedOut {
		return false
	}
	// A loop of steps would use up the space that is kept for cancels.
	if err := c.driver.CheckDiskSpace(); err != nil {
		if timedOut {
			call.fail(invalid("%v", err))
		}
		return timedOut
	}
	planned, blockedBy, err := step.Plan(inputs.cluster, j, call.step.Request)
	switch {
	case err != nil:
		call.fail(invalid("%s", job.PhrasedText(err)))
	case planned != nil:
		c.proposeStep(now, call, j, planned)
	case timedOut:
		call.reply(api.CreatedStep{Job: withoutSteps(j), BlockedBy: blockedBy})
	default:
		c.lastBlocked = inputs
		return false
	}
	return true
}

// checkJobTakesSteps accepts a nil job, which is one that the state does not have.
func checkJobTakesSteps(j *job.Job, id job.ID, by state.Caller) *api.Error {
	if j == nil {
		return state.UnknownJob(job.Ref{ID: id})
	}
	if !by.Owns(j) {
		return state.Denied(j)
	}
	if j.State != job.Running && j.State != job.Suspended {
		err := invalid("job %s is %s, and steps need a running job", j.Label(), j.State)
		if j.State != job.Pending && j.Cause != nil {
			err.Message += ". " + j.Cause.Sentence(j)
		}
		return err
	}
	if len(j.Steps) >= job.MaxSteps {
		return invalid("job %s has had %d steps, which is the limit; split the work into more jobs",
			j.Label(), job.MaxSteps)
	}
	return nil
}

// proposeStep keeps the job's other steps back until this one is in the state that they are planned on.
func (c *Core) proposeStep(now time.Time, call stepCall, j *job.Job, planned *job.Step) {
	created := &state.NewStep{Run: j.Run(), Step: describeStep(*planned, call), Program: c.programOf(call)}
	if err := c.checkStepRuntime(&created.Step); err != nil {
		c.refuseUnlessNewsIsDue(call.activeCall, err)
		return
	}
	encodedBytes := wire.Size(created)
	if encodedBytes > maxStepBytes {
		call.fail(invalid("the step's layout, arguments and environment take %d bytes, over the limit of %d; "+
			"use fewer tasks", encodedBytes, maxStepBytes))
		return
	}
	size := state.QueueSize{Bytes: state.StepBytes(&created.Step) + c.state.ProgramBytes(j.User.UID, &created.Program)}
	if err := c.checkRoom(j.User, size, forAcceptedJobs); err != nil {
		call.fail(err)
		return
	}
	if !c.hasRoomDespiteProposals(j.User, size, forAcceptedJobs) {
		call.askAgain() // By then it is known how much of what is on its way was shared.
		return
	}
	if c.needsStaging(encodedBytes) {
		then := func(now time.Time) { c.proposeStagedStep(now, call, created, j.User, size) }
		if c.stage(now, call.activeCall, state.Entry{StepCreated: created}, then) {
			c.creatingStep[j.ID] = true
		}
		return
	}
	c.creatingStep[j.ID] = true
	entry := state.Entry{Call: call.key(), By: call.by, StepCreated: created}
	c.propose(now, entry, func(now time.Time, effects *state.Effects) { c.finishStep(now, call, effects) })
	c.queueBounds.noteProposal(c.turns.proposed, j.User.UID, size)
}

// proposeStagedStep looks for room again, since others may have taken it. Apply checks that the layout still fits.
func (c *Core) proposeStagedStep(
	now time.Time, call stepCall, created *state.NewStep, owner job.User, size state.QueueSize,
) {
	if !c.hasRoomDespiteProposals(owner, size, forAcceptedJobs) {
		c.unstage(now, call.activeCall)
		c.finishStep(now, call, nil)
		return
	}
	then := func(now time.Time, effects *state.Effects) { c.finishStep(now, call, effects) }
	c.proposeStaged(now, call.activeCall, state.Entry{StepCreated: created}, then)
	c.queueBounds.noteProposal(c.turns.proposed, owner.UID, size)
}

// finishStep replies to a call, and lets the job's other steps go on. Without effects the caller is asked again.
func (c *Core) finishStep(now time.Time, call stepCall, effects *state.Effects) {
	delete(c.creatingStep, call.step.Job)
	if effects == nil || effects.Answer.Error != nil {
		call.askAgain() // The state has moved on. Planned anew, the step either fits or gets the real reason.
	} else {
		c.replyWithStep(call.activeCall, effects.Answer)
	}
	c.polls.retry(now, call.step.Job)
}

func (c *Core) replyWithStep(call *activeCall, answer state.Answer) {
	j := c.state.Job(answer.Job)
	if j == nil || j.Step(answer.Step) == nil {
		call.fail(invalid("job %d has ended", answer.Job))
		return
	}
	call.reply(api.CreatedStep{Job: withoutSteps(j), Step: j.Step(answer.Step)})
}

// programOf adds the address of the step's srun to its environment. Recipes for distributed training meet there.
func (c *Core) programOf(call stepCall) job.Program {
	host := "127.0.0.1" // A cluster of one has no address.
	if n := c.state.Node(call.Process.Node); n != nil {
		if address, err := netip.ParseAddrPort(n.Address); err == nil {
			host = address.Addr().String()
		}
	}
	program := call.step.Program
	program.Env = program.Env.With("SLURM_LAUNCH_NODE_IPADDR", host).With("SLURM_SRUN_COMM_HOST", host)
	return program
}

// describeStep adds to a planned step its name, options, owner and command.
// The step of an mpirun is described as the user's program, and not as the helper that it really starts.
func describeStep(planned job.Step, call stepCall) job.Step {
	request := &call.step.Request
	planned.Name = request.Name
	planned.Options = request.Options
	planned.Owner = &call.Process
	planned.Command = truncateCommand(call.step.Program.Argv)
	mpirun := request.Launcher
	if mpirun == nil {
		planned.Invocation = truncate(truncate(request.Invocation).WithoutExportedValues())
		return planned
	}
	planned.Launcher = &job.Launcher{Program: mpirun.Program, Ranks: mpirun.Ranks, Local: mpirun.Local}
	if call.Parent != nil {
		planned.Launcher.Process = *call.Parent
	} else {
		planned.Launcher.Gone = true
	}
	if mpirun.Program != "" {
		planned.Name = path.Base(mpirun.Program)
	}
	if len(call.step.Command) > 0 {
		planned.Command = truncateCommand(call.step.Command)
	}
	return planned
}

// truncateCommand keeps the words that fit in job.MaxText bytes, and puts "..." in place of the rest.
func truncateCommand(words []string) []string {
	var kept []string
	size := 0
	for _, word := range words {
		size += len(word) + 1
		if size > job.MaxText {
			return append(kept, "...")
		}
		kept = append(kept, word)
	}
	return kept
}
