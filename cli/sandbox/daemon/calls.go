package daemon

// This file has the calls with which the manager makes things fail. Each is safe to repeat.

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"skerry/internal/wake"
	"skerry/internal/wire"
	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/api"
	"skerry/node/socket"
	"skerry/node/state"
)

const callPrefix = "sandbox_"

// These calls do nothing on a node that does not lead.
const (
	// ExpireNode has the leader give up on a node. Its reply says whether that has been committed.
	ExpireNode api.Call[string, bool] = callPrefix + "expire_node"
	// Preempt has the leader stop a run as preempted.
	Preempt api.Call[job.Run, api.None] = callPrefix + "preempt"
)

// ActOnRun is for one of a run's nodes. It first waits for the run to get there.
const ActOnRun api.Call[RunAction, api.None] = callPrefix + "act_on_run"

// RunAction is something to do to a run on one node.
type RunAction struct {
	Verb Verb    `json:"verb"`
	Run  job.Run `json:"run"`
	// Step, if it is set, must have been started on the node first.
	Step *job.StepID   `json:"step,omitzero"`
	Time time.Duration `json:"time,omitzero"`
}

// Verb says what a RunAction does.
type Verb string

const (
	// SetTimeLimit has the supervisor take Time for the run's limit. The job's record keeps its own.
	SetTimeLimit Verb = "set_time_limit"
	// SetGrace makes Time the grace period of a preemption that is to come.
	SetGrace Verb = "set_grace"
	// Lose ends the run as a shutdown of the node would.
	Lose Verb = "lose"
	// KillWorker is a kill for memory in Step, and KillStep is one of all its processes.
	KillWorker Verb = "kill_worker"
	KillStep   Verb = "kill_step"
	// Kill sends the KILL that would follow a TERM after kill_wait. It does not wait for the run.
	Kill Verb = "kill"
)

const (
	// arrivalTimeout is how long a run that the leader has started may take to reach its node.
	arrivalTimeout = 5 * time.Second
	arrivalPause   = 10 * time.Millisecond
)

func (h *handler) answerManager(ctx context.Context, call *socket.Call) {
	if !call.Root {
		call.Refuse(api.Errorf(api.Denied, "only the user who started the sandbox may do that"))
		return
	}
	call.ReleaseSlot()
	switch call.Op {
	case string(ExpireNode):
		Answer(call, func(name string) (bool, error) { return h.Candidate.ExpireNode(name), nil })
	case string(Preempt):
		Answer(call, func(run job.Run) (api.None, error) {
			h.Candidate.Propose(state.Entry{Stopped: &state.Stop{Run: run, Cause: job.Cause{Kind: job.ByPreemption}}})
			return api.None{}, nil
		})
	case string(ActOnRun):
		ctx := call.UntilHangUp(ctx)
		Answer(call, func(action RunAction) (api.None, error) { return api.None{}, h.act(ctx, action) })
	default:
		call.Refuse(fmt.Errorf("there is no call %.40q", call.Op))
	}
}

// Answer responds to a call with what a function makes of its request.
func Answer[Q, R any](call *socket.Call, answer func(Q) (R, error)) {
	var request Q
	if err := wire.Unmarshal(call.Body, &request); err != nil {
		call.Refuse(err)
		return
	}
	reply, err := answer(request)
	call.Respond(wire.Marshal(reply), err)
}

// act repeats an action until the run is ready for it.
func (h *handler) act(ctx context.Context, action RunAction) error {
	if h.Runner == nil {
		return errors.New("the node has crashed")
	}
	if action.Verb == Kill {
		h.Runner.Signal(action.Run, contract.Signal{Number: int(unix.SIGKILL), Steps: true, Script: true})
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, arrivalTimeout)
	defer cancel()
	for {
		err := h.tryAction(ctx, action)
		if err == nil || !wake.After(ctx, arrivalPause) {
			return err
		}
	}
}

func (h *handler) tryAction(ctx context.Context, action RunAction) error {
	live, err := h.Runner.Live(ctx, action.Run)
	if err != nil {
		return err
	}
	if action.Step != nil {
		if _, runs := live.Steps[*action.Step]; !runs {
			return fmt.Errorf("its step %s is not running", action.Step)
		}
	}
	switch {
	case action.Verb == SetTimeLimit:
		h.Runner.SetControl(action.Run, contract.RunControl{TimeLimit: action.Time})
	case action.Verb == SetGrace:
		h.launcher.setGrace(action.Run, action.Time)
	case action.Verb == Lose:
		h.Runner.Lose(action.Run)
	case action.Step != nil:
		return h.Runner.KillForMemory(ctx, action.Run, *action.Step, action.Verb == KillStep)
	}
	return nil
}
