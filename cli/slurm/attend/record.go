package attend

import (
	"cmp"
	"errors"
	"time"

	"skerry/internal/wake"
	"skerry/job"
	"skerry/launch/stepio/link"
	"skerry/node/api"
)

const (
	// recordDelay spares the leader the short steps: their nodes say all there is to say.
	recordDelay = time.Second
	recordPoll  = 500 * time.Millisecond
	// outputTimeout is how long srun tries to fetch the last output of a node that has reported to the leader.
	outputTimeout = time.Minute
)

// recordState is what srun knows from the leader, which tells it of nodes that will never answer.
type recordState struct {
	watching bool
	ended    bool
	step     *job.Step // Nil if the run has left the queue.
}

func (f *follower) watchRecord() {
	if f.record.watching {
		return
	}
	f.record.watching = true
	go func() { // It ends with f.ctx.
		for f.ctx.Err() == nil {
			step, err := api.AwaitStep.Do(f.ctx, f.silentClient(), api.StepOf{Run: f.job.Run(), Step: f.step.ID})
			if api.Is(err, api.UnknownJob) || err == nil && step.State != job.Running {
				f.post(func() {
					f.record.ended = true
					f.record.step = step
					f.review()
				})
				return
			}
			wake.After(f.ctx, recordPoll)
		}
	}()
}

// refused deals with a node that turned srun away. Most refusals pass, as when its daemon is shutting down.
func (f *follower) refused(node int) {
	if err := f.nodes[node].refusal; errors.Is(err, link.ErrProtocol) || api.Is(err, api.Denied) {
		f.end(f.session.Kill, &job.Cause{Kind: job.ByBadLaunch, Node: f.step.Allocs[node].Node, Detail: err.Error(), Exit: &job.Exit{Code: 1}})
		f.giveUp(node, job.StepResult{})
	} else if f.record.ended && f.record.step != nil && f.record.step.Allocs[node].Result != nil {
		result := f.record.step.Allocs[node].Result
		if !lostWithNode(result) { // Its cause says it better.
			f.say("error: %s: %v", f.step.Allocs[node].Node, err)
		}
		f.giveUp(node, *result)
	}
	f.watchRecord()
}

// review gives up on the nodes that can add nothing to a step whose record has ended.
func (f *follower) review() {
	for i := range f.nodes {
		n := &f.nodes[i]
		name := f.step.Allocs[i].Node
		var result *job.StepResult
		if f.record.step != nil {
			result = f.record.step.Allocs[i].Result
		}
		switch {
		case n.done:
		case f.record.step != nil && result == nil:
			f.giveUp(i, job.StepResult{Exit: job.Exit{Code: 1}, Cause: cmp.Or(f.record.step.Cause, &job.Cause{Kind: job.ByNodeSilence, Node: name})})
		case f.session.Connected(i):
			n.absent = time.Time{}
		case result != nil && lostWithNode(result):
			f.giveUp(i, *result)
		case n.absent.IsZero():
			n.absent = time.Now()
		case time.Since(n.absent) > outputTimeout || result == nil && n.refusal != nil:
			f.say("error: %s: the step has ended, but the last of its output could not be fetched", name)
			f.worst = f.worst.Worse(job.Exit{Code: 1})
			f.giveUp(i, *cmp.Or(result, &job.StepResult{}))
		}
	}
	f.after(recordPoll, f.review)
}

func lostWithNode(result *job.StepResult) bool {
	return result.Cause != nil && (result.Cause.Kind == job.ByNodeLoss || result.Cause.Kind == job.ByNodeSilence)
}

func (f *follower) giveUp(node int, result job.StepResult) {
	f.session.Abandon(node)
	if result.Cause != nil {
		f.tell(result.Cause)
		result.Exit = cmp.Or(result.Exit, job.Exit{Code: 1})
	}
	f.nodeDone(node, result)
}
