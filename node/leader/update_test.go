package leader

import (
	"math"
	"strings"
	"testing"
	"time"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/node/api"
	"skerry/node/protocol"
	"skerry/node/state"
)

// slowCall is a call whose work without the lock is done only when the test says so.
type slowCall struct {
	*testCall[api.Changed]
	work func() func(time.Time)
}

func (c *slowCall) WithoutLock(work func() func(time.Time)) { c.work = work }

// WithHistory drops its work, as it may when the caller's other reads fill the gate. No turn may depend on it.
func (c *slowCall) WithHistory(func(History) func(time.Time)) {}

// oneHourJob asks for some CPUs, with a time limit of an hour.
func oneHourJob(cpus int) api.Submission {
	submission := batchJob()
	submission.Request.TimeLimit = time.Hour
	submission.Request.EditShape().CPUsPerTask = cpus
	return submission
}

func TestAnUpdateKeepsItsTurnWhileItIsCheckedWithoutTheLock(t *testing.T) {
	r := newRig(t, "n1")
	r.state.Settings.MaxExtension = time.Hour
	id := r.submit(ann, oneHourJob(2))
	message := r.take("n1")

	extension := api.JobUpdate{Filter: api.JobFilter{Refs: []job.Ref{{ID: id}}}, AddTime: time.Minute}
	update := &slowCall{testCall: &testCall[api.Changed]{rig: r}}
	request := api.Request{Op: string(api.Update), ID: r.newID(), Body: wire.Marshal(extension)}
	r.core.Call(r.now, &protocol.Call{Request: request, User: ann}, update)
	later := start(r, bob, api.Submit, batchJob())
	r.report("n1", protocol.NodeReport{Acked: message.Seq})
	if r.core.sessions["n1"].outbox.inFlight != nil || later.reply != nil {
		t.Fatal("a node's report was held up, or a later decision was not")
	}
	update.work()(r.now)
	later.result()
	if update.result().Count != 1 || r.state.Job(id).TimeLimit != time.Hour+time.Minute {
		t.Errorf("the limit is %v", r.state.Job(id).TimeLimit)
	}
}

func TestManyExtensionsPassOrFailTogether(t *testing.T) {
	for _, delays := range []bool{false, true} {
		r := newRig(t, "n1")
		r.state.Settings.MaxExtension = time.Hour
		r.submit(ann, oneHourJob(1))
		r.submit(ann, oneHourJob(1))
		if delays {
			r.submit(bob, oneHourJob(2))
		}
		held := r.state.Job(r.submit(bob, heldJob(0, 0)))
		check := r.core.newUpdateCheck(r.now, state.Caller{UID: ann.UID}, &api.JobUpdate{AddTime: time.Minute})
		for len(check.snapshot.Pending) < maxExtensionWork {
			check.snapshot.Pending = append(check.snapshot.Pending, held)
		}
		passed := check.run()
		if !delays && len(passed) != 2 {
			t.Errorf("harmless extensions are refused: %v", check.refused)
		}
		if delays && (len(passed) > 0 || !strings.Contains(check.refused[0].Message, "none of the 2 jobs")) {
			t.Errorf("%d extensions pass that delay a job, with %v", len(passed), check.refused)
		}
	}
}

func TestTheTimeLimitOfARunningJobIsBounded(t *testing.T) {
	r := newRig(t, "n1")
	id := r.submit(ann, oneHourJob(2))
	update := func(change api.JobUpdate) *testCall[api.Changed] {
		change.Filter.Refs = []job.Ref{{ID: id}}
		return start(r, root, api.Update, change)
	}
	update(api.JobUpdate{TimeLimit: new(maxDuration + time.Minute)}).expectRefusal("100 years")
	update(api.JobUpdate{AddTime: math.MaxInt64}).expectRefusal("100 years")
	failures := update(api.JobUpdate{AddTime: maxDuration}).result().Failures
	if len(failures) != 1 || !strings.Contains(failures[0].Message, "100 years") {
		t.Errorf("a sum past the bound got %v", failures)
	}
	update(api.JobUpdate{AddTime: maxDuration - time.Hour}).result()
	if limit := r.state.Job(id).TimeLimit; limit != maxDuration {
		t.Errorf("the limit is %v", limit)
	}
}
