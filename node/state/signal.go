package state

// A signal stays in the state until each node of its job has delivered it, so that it survives a change of leader.

import (
	"fmt"
	"maps"
	"slices"

	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/schema"
)

// maxSignals bounds the signals of one run that some node has yet to deliver. More are refused.
const maxSignals = 1000

// runSignals is what has been sent to a job's current run. It is replaced, and never changed in place.
type runSignals struct {
	// Last is the serial of the latest signal.
	Last int `json:"last"`
	// Waiting is the signals that some node has yet to deliver.
	Waiting []contract.Signal `json:"waiting,omitzero"`
	// Delivered is, by node, the serial of the latest signal that it has delivered.
	Delivered map[string]int `json:"delivered,omitzero"`
}

// Delivery is a node's word that it has delivered a run's signals up to a serial.
type Delivery struct {
	Run    job.Run `json:"run"`
	Serial int     `json:"serial"`
}

// SignalFor says whom a request's signal is for in one job, or why the job cannot get it.
func SignalFor(c *schema.Cancellation, j *job.Job, step *job.StepID) (contract.Signal, *schema.Error) {
	switch {
	case j.State == job.Pending && len(c.Filter.Refs) > 0 && j.Array == nil:
		return contract.Signal{}, invalid("job %s has not started, so there is nothing to signal", j.Label())
	case step == nil:
		return contract.Signal{Number: c.Signal, Steps: !c.Batch || c.Full, Script: c.Batch || c.Full}, nil
	case j.Step(*step) == nil:
		return contract.Signal{}, unknownStep(j, *step)
	}
	return contract.Signal{Number: c.Signal, Step: step}, nil
}

// messageFor makes the signal that carries the text of `scontrol notify`, or says why nobody would see that.
func messageFor(c *schema.Cancellation, j *job.Job, by Caller) (contract.Signal, *schema.Error) {
	waitsInArray := j.State == job.Pending && j.Array != nil // The message is for the elements that run.
	hasSrun := false
	for step := range j.OpenSteps() {
		hasSrun = hasSrun || step.ID >= 0
	}
	switch {
	case waitsInArray:
	case !j.State.Active():
		return contract.Signal{}, invalid("job %s is %s, and only a running job can be shown a message",
			j.Label(), j.State)
	case !j.Request.Batch && !hasSrun:
		return contract.Signal{}, invalid("job %s runs neither a script nor a step that could show a message",
			j.Label())
	}
	return contract.Signal{Message: "message from " + by.Name + ": " + c.Message}, nil
}

func (s *State) signal(c *schema.Cancellation, by Caller) schema.Changed {
	audit := newJobAudit(by, "signal", fmt.Sprint("signal ", c.Signal))
	if c.Message != "" {
		audit = newJobAudit(by, "signal", "a message") // Its text is only for the job's owner.
	}
	return s.eachAudited(&c.Filter, audit, func(j *job.Job, step *job.StepID) *schema.Error {
		signal, err := SignalFor(c, j, step)
		if c.Message != "" {
			signal, err = messageFor(c, j, by)
		}
		if err != nil || !j.State.Active() {
			return err
		}
		sent := s.signals[j.ID]
		if len(sent.Waiting) >= maxSignals {
			return invalid("%d signals are waiting for the nodes of job %s; see `skerry status`", maxSignals, j.Label())
		}
		sent.Last++
		signal.Serial = sent.Last
		sent.Waiting = append(slices.Clip(sent.Waiting), signal)
		s.signals[j.ID] = sent
		s.put(copyJob(j)) // The change has the leader tell the job's nodes.
		return nil
	})
}

// SignalsFor lists, in order, the signals of a job that a node has yet to deliver.
func (s *State) SignalsFor(id job.ID, node string) []contract.Signal {
	sent := s.signals[id]
	for i, signal := range sent.Waiting {
		if signal.Serial > sent.Delivered[node] {
			return sent.Waiting[i:]
		}
	}
	return nil
}

// noteDelivery drops the signals that every node of the run has now delivered.
func (s *State) noteDelivery(node string, d Delivery) {
	j := s.findRun(d.Run)
	sent := s.signals[d.Run.Job]
	if j == nil || d.Serial <= sent.Delivered[node] || d.Serial > sent.Last {
		return
	}
	delivered := map[string]int{}
	maps.Copy(delivered, sent.Delivered)
	delivered[node] = d.Serial
	everywhere := sent.Last
	for _, alloc := range j.Allocation {
		if !alloc.Released {
			everywhere = min(everywhere, delivered[alloc.Node])
		}
	}
	done := func(signal contract.Signal) bool { return signal.Serial <= everywhere }
	sent.Waiting = slices.DeleteFunc(slices.Clone(sent.Waiting), done)
	sent.Delivered = delivered
	s.signals[j.ID] = sent
}
