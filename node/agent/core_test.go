package agent

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/protocol"
	"skerry/node/state"
)

const testLease = 10 * time.Second

// rig is a Core with a driver that only takes notes.
type rig struct {
	t        *testing.T
	core     *Core
	now      time.Duration
	sessions int
	seq      uint64
	calls    []string
	reports  []*protocol.NodeReport
}

// newRig returns a core whose session is open.
func newRig(t *testing.T, recorded ...contract.RecordedRun) *rig {
	r := &rig{t: t, now: time.Hour}
	r.core = NewCore(r, protocol.Hello{Joined: state.Joined{Name: "n1"}}, recorded)
	r.connect()
	return r
}

func (r *rig) connect() {
	r.core.Connected(r.now)
	r.core.Flush(r.now)
	r.send(protocol.Assignments{Settings: &protocol.NodeSettings{Lease: testLease}})
}

func (r *rig) send(message protocol.Assignments) {
	r.seq++
	message.Session = fmt.Sprint(r.sessions)
	message.Seq = r.seq
	r.core.Assign(r.now, &message)
	r.core.Flush(r.now)
}

func (r *rig) assign(assignment protocol.Assignment) {
	r.send(protocol.Assignments{Jobs: []protocol.Assignment{assignment}})
}

func (r *rig) event(event contract.Event) {
	r.core.Event(r.now, event)
	r.core.Flush(r.now)
}

func (r *rig) tick(after time.Duration) {
	r.now += after
	r.core.Tick(r.now)
	r.core.Flush(r.now)
}

// expectCalls checks the calls to the supervisor since the last check.
func (r *rig) expectCalls(want ...string) {
	r.t.Helper()
	if !slices.Equal(r.calls, want) {
		r.t.Fatalf("the supervisor was told %q, want %q", r.calls, want)
	}
	r.calls = nil
}

// expectEvents checks the events that were reported since the last check.
func (r *rig) expectEvents(want ...string) {
	r.t.Helper()
	var got []string
	for _, report := range r.reports {
		for _, event := range report.Events {
			switch {
			case event.StepEnded != nil:
				got = append(got, "step "+event.StepEnded.Step.String())
			case event.Ended != nil:
				got = append(got, "end")
			}
		}
	}
	if !slices.Equal(got, want) {
		r.t.Fatalf("the leader was told %q, want %q", got, want)
	}
	r.reports = nil
}

func (r *rig) lastReport() *protocol.NodeReport { return r.reports[len(r.reports)-1] }

func (r *rig) note(words ...any) {
	r.calls = append(r.calls, strings.TrimSpace(fmt.Sprintln(words...)))
}

func (r *rig) StartRun(j *job.Job, _ contract.HostSettings, _ contract.RunControl, _ time.Duration) {
	r.note("start", j.Run())
}

func (r *rig) SetControl(run job.Run, control contract.RunControl) {
	if control.Stop != nil {
		r.note("stop", run)
		return
	}
	r.note("limit", run, control.TimeLimit)
}

func (r *rig) Watch(_ job.ID, process job.Process) func() {
	r.note("watch", process.PID)
	return func() { r.note("unwatch", process.PID) }
}

func (r *rig) NewSession() string {
	r.sessions++
	return fmt.Sprint(r.sessions)
}

func (r *rig) StartStep(_ job.Run, step *job.Step, _ *job.Program) { r.note("start step", step.ID) }
func (r *rig) StopStep(_ job.Run, step job.StepID, _ *job.Cause)   { r.note("stop step", step) }
func (r *rig) Signal(_ job.Run, signal contract.Signal)            { r.note("signal", signal.Number) }
func (r *rig) Renew(_ job.Run, remaining time.Duration)            { r.note("renew", remaining) }
func (r *rig) ForgetStep(_ job.Run, step job.StepID)               { r.note("forget step", step) }
func (r *rig) Forget(run job.Run)                                  { r.note("forget", run) }
func (r *rig) Send(report *protocol.NodeReport)                    { r.reports = append(r.reports, report) }
func (r *rig) Configure(*protocol.NodeSettings)                    {}
func (r *rig) Reboot(*protocol.RebootOrder)                        {}
func (r *rig) Measure(*protocol.Heartbeat)                         {}

// booked assigns an attempt at job 7 of uid 1000, with these steps.
func booked(attempt int, steps ...job.StepID) protocol.Assignment {
	j := &job.Job{ID: 7, Attempt: attempt, User: job.User{UID: 1000}}
	assignment := protocol.Assignment{Run: j.Run(), Booked: true, Job: j}
	for _, id := range steps {
		step := protocol.StepAssignment{ID: id, Step: &job.Step{ID: id}, Program: &job.Program{}}
		assignment.Steps = append(assignment.Steps, step)
	}
	return assignment
}

var firstRun = job.Run{Job: 7}

func stepEnded(id job.StepID) contract.Event {
	return contract.Event{Run: firstRun, StepEnded: &contract.StepEnd{Step: id}}
}

func runEnded() contract.Event { return contract.Event{Run: firstRun, Ended: &contract.RunResult{}} }

func TestARepeatedAssignmentStartsNothingTwice(t *testing.T) {
	r := newRig(t)
	r.assign(booked(0, job.BatchStep))
	r.expectCalls("start {7 0}", "start step batch")
	r.assign(booked(0, job.BatchStep, 0))
	r.expectCalls("start step 0")
	r.connect()
	r.assign(booked(0, job.BatchStep, 0))
	r.expectCalls()
}

func TestLateAssignmentsAreIgnored(t *testing.T) {
	r := newRig(t)
	r.connect()
	jobs := []protocol.Assignment{booked(0)}
	r.core.Assign(r.now, &protocol.Assignments{Session: "1", Seq: r.seq + 1, Jobs: jobs})
	r.core.Assign(r.now, &protocol.Assignments{Session: "2", Seq: r.seq, Jobs: jobs})
	r.expectCalls()
}

func TestEventsAreRepeatedUntilTheLeaderHasCommittedThem(t *testing.T) {
	r := newRig(t)
	r.assign(booked(0, 0, 1))
	r.expectCalls("start {7 0}", "start step 0", "start step 1")
	r.event(stepEnded(0))
	r.expectEvents("step 0")
	r.tick(protocol.ResendAfter / 2)
	r.expectEvents()
	r.tick(protocol.ResendAfter / 2)
	r.expectEvents("step 0")

	r.assign(booked(0, 1))
	r.expectCalls("forget step 0")
	r.event(stepEnded(1))
	r.event(runEnded())
	r.expectEvents("step 1", "step 1", "end")
	r.connect()
	r.expectEvents("step 1", "end")

	r.assign(protocol.Assignment{Run: firstRun})
	r.expectCalls("forget {7 0}")
	r.tick(protocol.ResendAfter)
	r.expectEvents()
	if r.core.Busy() {
		t.Error("the core is still busy")
	}
}

func TestARunsEndWaitsForStepResultsThatDoNotFit(t *testing.T) {
	r := newRig(t)
	r.assign(booked(0, 0, 1))
	for id := range job.StepID(2) {
		event := stepEnded(id)
		event.StepEnded.Result.Busiest = strings.Repeat("x", protocol.MessageBudget)
		r.core.Event(r.now, event)
	}
	r.event(runEnded())
	r.expectEvents("step 0")
	r.assign(booked(0, 1))
	r.tick(protocol.ResendAfter)
	r.expectEvents("step 1", "end")
}

func TestANewAttemptWaitsUntilTheOldOneHasDied(t *testing.T) {
	r := newRig(t)
	r.assign(booked(0))
	r.assign(booked(1))
	r.expectCalls("start {7 0}", "stop {7 0}")
	if strays := r.lastReport().Heartbeat.Strays; strays != 1 {
		t.Errorf("the heartbeat counts %d strays, want 1", strays)
	}
	r.event(runEnded())
	r.expectCalls("forget {7 0}", "start {7 1}")
	r.expectEvents()
}

func TestARunThatIsStoppedBeforeItArrivesNeverStarts(t *testing.T) {
	r := newRig(t)
	assignment := booked(0, job.BatchStep)
	assignment.Control.Stop = &job.Cause{Kind: job.ByDeadline}
	r.assign(assignment)
	r.expectCalls()
	if got := r.lastReport().NotStarted; !slices.Equal(got, []job.Run{firstRun}) {
		t.Errorf("the report has %v as not started", got)
	}
	r.expectEvents("end")
}

func TestARestartedDaemonGoesOnFromTheSupervisorsRecord(t *testing.T) {
	r := newRig(t, contract.RecordedRun{Run: firstRun, UID: 1000, Steps: []job.StepID{job.BatchStep}})
	if got := r.reports[0].Hello.Holds; !slices.Equal(got, []job.Run{firstRun}) {
		t.Errorf("the hello lists %v", got)
	}
	assignment := booked(0, job.BatchStep)
	assignment.Control.TimeLimit = time.Minute
	r.assign(assignment)
	r.assign(assignment)
	r.expectCalls("limit {7 0} 1m0s")
}

func TestALeaseCountsFromWhenItWasAskedFor(t *testing.T) {
	r := newRig(t)
	assignment := booked(0)
	assignment.Job.Request.Requeue = job.RequeueLeased
	r.assign(assignment)
	askedAt := r.lastReport().Lease

	r.now += testLease * 6 / 10
	r.send(protocol.Assignments{Lease: askedAt})
	r.expectCalls() // Under half of that lease is left.

	askedAt = r.lastReport().Lease
	r.now += time.Second
	r.send(protocol.Assignments{Lease: askedAt})
	r.expectCalls("start {7 0}", "renew 9s")
}

// The steps for a new secret raise node_timeout, and count on this to keep running jobs alive without a leader.
func TestALongerLeaseReachesARunAtOnce(t *testing.T) {
	r := newRig(t)
	assignment := booked(0)
	assignment.Job.Request.Requeue = job.RequeueLeased
	r.assign(assignment)
	r.send(protocol.Assignments{Lease: r.lastReport().Lease})
	r.expectCalls("start {7 0}", "renew 10s")

	r.now += protocol.ResendAfter
	r.send(protocol.Assignments{Settings: &protocol.NodeSettings{Lease: time.Hour}})
	r.send(protocol.Assignments{Lease: r.lastReport().Lease})
	r.expectCalls("renew 1h0m0s")
}

func TestASignalIsPassedOnOnceAndReportedAfterATick(t *testing.T) {
	r := newRig(t)
	assignment := booked(0)
	assignment.Signals = []contract.Signal{{Number: 10, Serial: 1}}
	r.assign(assignment)
	r.assign(assignment)
	r.expectCalls("start {7 0}", "signal 10")
	if got := r.lastReport().Deliveries; got != nil {
		t.Errorf("%v was reported at once", got)
	}
	r.tick(protocol.ResendAfter)
	if got := r.lastReport().Deliveries; !slices.Equal(got, []state.Delivery{{Run: firstRun, Serial: 1}}) {
		t.Errorf("%v was reported", got)
	}

	direct := []protocol.DirectSignal{{Number: 1, Run: firstRun, Signal: contract.Signal{Number: 12}}}
	r.send(protocol.Assignments{Signals: direct})
	r.send(protocol.Assignments{Signals: direct})
	r.expectCalls("signal 12")
}

func TestAWatchedProcessesExitIsRepeatedWhileItIsWanted(t *testing.T) {
	r := newRig(t)
	srun := job.Process{Node: "n1", PID: 99}
	r.assign(protocol.Assignment{Run: firstRun, Watch: []job.Process{srun}})
	r.assign(protocol.Assignment{Run: firstRun, Watch: []job.Process{srun}})
	r.expectCalls("watch 99")
	r.core.ProcessExited(state.ProcessExit{Job: 7, Process: srun})
	for range 2 {
		r.reports = nil
		r.tick(protocol.ResendAfter)
		if got := r.lastReport().ProcessExits; len(got) != 1 {
			t.Fatalf("the report has the exits %v", got)
		}
	}
	r.assign(protocol.Assignment{Run: firstRun})
	r.expectCalls("unwatch 99")
}

func TestAccessTellsAStepThatMayComeFromOneThatWillNot(t *testing.T) {
	r := newRig(t)
	if _, known, pending := r.core.Access(firstRun, 0); known || !pending {
		t.Error("a run that has not arrived should be unknown and pending")
	}
	assignment := booked(0, 1)
	assignment.Created = 2
	r.assign(assignment)
	for step, want := range []bool{false, false, true} {
		if uid, _, pending := r.core.Access(firstRun, job.StepID(step)); uid != 1000 || pending != want {
			t.Errorf("step %d is of uid %d, and pending is %v", step, uid, pending)
		}
	}
	if _, found := r.core.newestRun(1001); found {
		t.Error("another user's login would be moved into the job")
	}
	if id, found := r.core.newestRun(1000); !found || id != firstRun {
		t.Errorf("the owner's login would be moved into %v, %v", id, found)
	}
	r.event(runEnded())
	if _, _, pending := r.core.Access(firstRun, 2); pending {
		t.Error("a step is pending in a run that has ended")
	}
}
