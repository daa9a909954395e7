package interactive

import (
	"cmp"
	"errors"
	"time"

	"skerry/internal/wake"
	"skerry/job"
	"skerry/launch/stepio/mux"
	"skerry/node/api"
)

// srun hears of a step's end from its nodes, and keeps trying to reach one that does not answer. Only the leader can
// tell it that a node never will. This file asks the leader, and decides when to give up on a node.

const (
	// leaderWatchDelay spares the leader the short steps, whose nodes say all there is to say.
	leaderWatchDelay = time.Second
	// lostNodePollInterval is the pause between questions to the leader, and between looks at the nodes that are left.
	lostNodePollInterval = 500 * time.Millisecond
	// outputTimeout is how long srun tries to fetch the last output of a node that has reported to the leader.
	outputTimeout = time.Minute
)

// leaderWatch is what srun has heard from the leader.
type leaderWatch struct {
	started bool
	// endedStep is the leader's copy of the step once that has ended. It stays nil if the job's run has left the queue.
	endedStep *job.Step
}

// resultOf is what a node reported to the leader, or nil if that is not known.
func (w *leaderWatch) resultOf(node int) *job.StepResult {
	if w.endedStep == nil {
		return nil
	}
	return w.endedStep.Allocs[node].Result
}

// watchLeader starts the goroutine that waits for the step to end at the leader, unless that runs already.
func (s *stepClient) watchLeader() {
	if !s.leader.started {
		s.leader.started = true
		go s.waitForEndAtLeader()
	}
}

// waitForEndAtLeader runs in its own goroutine, which ends with s.ctx.
func (s *stepClient) waitForEndAtLeader() {
	for s.ctx.Err() == nil {
		step, err := api.AwaitStep.Do(s.ctx, s.quietDaemon(), s.stepRef())
		hasEnded := err == nil && step.State != job.Running
		if hasEnded || api.Is(err, api.UnknownJob) {
			s.post(func() {
				s.leader.endedStep = step
				s.checkRemainingNodes()
			})
			return
		}
		wake.After(s.ctx, lostNodePollInterval)
	}
}

// handleRefusal deals with a node that turned srun away. Most refusals pass, as when the node's daemon is shutting
// down, and the streams then connect again.
func (s *stepClient) handleRefusal(node int, refusal error) {
	s.nodes[node].refusal = refusal
	name := s.step.Allocs[node].Node
	isPermanent := errors.Is(refusal, mux.ErrProtocol) || api.Is(refusal, api.Denied)
	result := s.leader.resultOf(node)
	switch {
	case isPermanent:
		s.killStep(&job.Cause{Kind: job.ByBadLaunch, Node: name, Detail: refusal.Error(), Exit: &job.Exit{Code: 1}})
		s.giveUpOnNode(node, job.StepResult{})
	case result != nil:
		if !isNodeLost(result) { // For a node that is lost, the result's cause says it better.
			s.print("error: %s: %v", name, refusal)
		}
		s.giveUpOnNode(node, *result)
	}
	s.watchLeader()
}

// checkRemainingNodes gives up on the nodes that can add nothing to a step that has ended at the leader.
// It repeats itself for as long as the loop runs.
func (s *stepClient) checkRemainingNodes() {
	for node := range s.nodes {
		if !s.nodes[node].done {
			s.checkRemainingNode(node)
		}
	}
	s.after(lostNodePollInterval, s.checkRemainingNodes)
}

func (s *stepClient) checkRemainingNode(node int) {
	progress := &s.nodes[node]
	name := s.step.Allocs[node].Node
	result := s.leader.resultOf(node)
	endedWithoutNode := s.leader.endedStep != nil && result == nil
	nodeHasForgottenStep := result == nil && progress.refusal != nil
	switch {
	case endedWithoutNode:
		cause := cmp.Or(s.leader.endedStep.Cause, &job.Cause{Kind: job.ByNodeSilence, Node: name})
		s.giveUpOnNode(node, job.StepResult{Exit: job.Exit{Code: 1}, Cause: cause})
	case s.streams.Connected(node): // Its output is still on the way.
		progress.unreachableSince = time.Time{}
	case result != nil && (isNodeLost(result) || hasGivenUpOnSrun(result)):
		s.giveUpOnNode(node, *result)
	case progress.unreachableSince.IsZero():
		progress.unreachableSince = time.Now()
	case nodeHasForgottenStep || time.Since(progress.unreachableSince) > outputTimeout:
		s.print("error: %s: the step has ended, but the last of its output could not be fetched", name)
		s.worstExit = s.worstExit.Worse(job.Exit{Code: 1})
		s.giveUpOnNode(node, *cmp.Or(result, &job.StepResult{}))
	}
}

// isNodeLost reports whether the leader made up a result, because the node itself was gone.
func isNodeLost(result *job.StepResult) bool {
	return result.Cause != nil && (result.Cause.Kind == job.ByNodeLoss || result.Cause.Kind == job.ByNodeSilence)
}

// hasGivenUpOnSrun reports whether a node takes srun for dead, and so has closed its streams for good. That happens
// to a living srun when the leader loses the node that srun runs on.
func hasGivenUpOnSrun(result *job.StepResult) bool {
	return result.Cause != nil && result.Cause.Kind == job.ByOwnerDeath
}

// giveUpOnNode stops trying to reach a node, and takes the given result for its own.
func (s *stepClient) giveUpOnNode(node int, result job.StepResult) {
	s.streams.Abandon(node)
	if result.Cause != nil {
		s.printCause(result.Cause)
		result.Exit = asFailure(result.Exit)
	}
	s.handleNodeResult(node, result)
}
