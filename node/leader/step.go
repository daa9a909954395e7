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
)

// exitGrace lets --immediate outwait a step that has exited and whose report is still on its way.
const exitGrace = 300 * time.Millisecond

func (l *Core) createStep(now time.Time, c *call, n *api.NewStep) {
	created := func(a state.Answer) {
		if j := l.state.Job(a.Job); j != nil && j.Step(a.Step) != nil {
			c.reply(api.CreatedStep{Job: withoutSteps(j), Step: j.Step(a.Step)})
		} else {
			c.fail(invalid("job %d has ended", a.Job))
		}
	}
	if l.repeated(now, c, created) {
		return
	}
	if err := checkStep(n); err != nil {
		c.fail(err)
		return
	}
	if n.Timeout > 0 {
		n.Timeout = max(n.Timeout, exitGrace)
	}
	needs := needsOf(n.Request)
	l.hold(now, c, n.Job, n.Timeout, func(now time.Time, last bool) bool {
		j := l.state.Job(n.Job)
		if err := stepRefusal(j, n.Job, c.by); err != nil {
			c.fail(err)
			return true
		}
		if l.stepping[j.ID] || j.State == job.Suspended || !last && l.blocked == (stepTrial{j, l.state.Cluster(), needs}) {
			return false
		}
		if full := l.world.LowOnRoom(); full != nil { // A loop of steps would use up the room that is kept for cancels.
			if last {
				c.fail(invalid("%v", full))
			}
			return last
		}
		step, blockedBy, err := sched.PlanStep(l.state.Cluster(), j, n.Request)
		switch {
		case err != nil:
			c.fail(invalid("%v", err))
		case step != nil:
			l.commitStep(now, c, &state.NewStep{Run: j.Run(), Step: describeStep(*step, n, c), Program: l.withOrigin(n.Program, c)}, created)
		case last:
			c.reply(api.CreatedStep{Job: withoutSteps(j), BlockedBy: blockedBy})
		default:
			l.blocked = stepTrial{j, l.state.Cluster(), needs}
			return false
		}
		return true
	})
}

// withOrigin tells a step's tasks where their srun is. Recipes for distributed training meet there.
func (l *Core) withOrigin(p job.Program, c *call) job.Program {
	host := "127.0.0.1" // In a cluster of one.
	if n := l.state.Node(c.Process.Node); n != nil {
		if addr, err := netip.ParseAddrPort(n.Address); err == nil {
			host = addr.Addr().String()
		}
	}
	p.Env = p.Env.With("SLURM_LAUNCH_NODE_IPADDR", host).With("SLURM_SRUN_COMM_HOST", host)
	return p
}

// stepTrial is what the plan of a step depends on. Every change to a job makes a new record.
type stepTrial struct {
	job     *job.Job
	cluster *sched.Cluster
	needs   string
}

func needsOf(r job.StepRequest) string {
	r.Name, r.Options = "", job.StepOptions{Terminal: r.Options.Terminal}
	return string(wire.Marshal(r))
}

// commitStep keeps the job's other steps back until this one is in the state that they are planned on.
func (l *Core) commitStep(now time.Time, c *call, n *state.NewStep, created func(state.Answer)) {
	if size := wire.Size(n); size > maxStepBytes {
		c.fail(invalid("the step's layout, arguments and environment take %d bytes, over the limit of %d; use fewer tasks", size, maxStepBytes))
		return
	}
	id := n.Run.Job
	l.stepping[id] = true
	l.commit(now, state.Entry{Call: c.key(), By: c.by, StepCreated: n}, func(now time.Time, effects *state.Effects) {
		delete(l.stepping, id)
		if effects == nil || effects.Answer.Error != nil {
			c.again() // Planned anew, it gets the real reason.
		} else {
			created(effects.Answer)
		}
		l.wake(now, id)
	})
}

func stepRefusal(j *job.Job, id job.ID, by state.Caller) *api.Error {
	switch {
	case j == nil:
		return state.UnknownJob(job.Ref{ID: id})
	case !by.Owns(j):
		return state.Denied(j)
	case j.State != job.Running && j.State != job.Suspended && j.State != job.Pending && j.Cause != nil:
		return invalid("job %s is %s, and steps need a running job. %s", j.Label(), j.State, j.Cause.Sentence(j))
	case j.State != job.Running && j.State != job.Suspended:
		return invalid("job %s is %s, and steps need a running job", j.Label(), j.State)
	case len(j.Steps) >= job.MaxSteps:
		return invalid("job %s has had %d steps, which is the limit; split the work into more jobs", j.Label(), job.MaxSteps)
	}
	return nil
}

// describeStep adds to a layout what the record says about the step.
func describeStep(step job.Step, n *api.NewStep, c *call) job.Step {
	step.Name = n.Request.Name
	step.Options = n.Request.Options
	step.Owner = &c.Process
	command := n.Program.Argv
	if asked := n.Request.Launcher; asked != nil {
		step.Launcher = &job.Launcher{Program: asked.Program, Ranks: asked.Ranks, Local: asked.Local, Gone: c.Parent == nil}
		if c.Parent != nil {
			step.Launcher.Process = *c.Parent
		}
		if asked.Program != "" {
			step.Name = path.Base(asked.Program)
		}
		if len(n.Command) > 0 {
			command = n.Command
		}
	} else {
		step.Invocation = cut(n.Request.Invocation)
	}
	room := job.MaxText
	for _, word := range command {
		room -= len(word) + 1
		if room < 0 {
			step.Command = append(step.Command, "...")
			break
		}
		step.Command = append(step.Command, word)
	}
	return step
}

// maxStepBytes bounds a step with its program. With a full budget before it, a message still fits the hub.
const maxStepBytes = bus.MaxPayload - 2*protocol.MessageBudget
