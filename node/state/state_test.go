package state

import (
	"bytes"
	"strings"
	"testing"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/node/schema"
)

func TestARepeatedCallChangesNothing(t *testing.T) {
	r := newRig(t)
	e := Entry{Call: "a", Submitted: &Submission{}}
	first := r.applyEntry(e)
	second := r.applyEntry(e)
	if first.Job != 1 || second.Job != 1 {
		t.Errorf("the answers were %v and %v", first, second)
	}
	r.requireJobs("1 READY")
}

func TestNothingIsBookedTwice(t *testing.T) {
	r := newRig(t)
	r.submit()
	r.submit()
	r.startJob("1", "n1")
	r.nextCPU = 0
	r.startJob("2", "n1")
	r.requireJobs("1 RUNNING, 2 READY")
}

func TestOneFailureCancelsAChain(t *testing.T) {
	r := newRig(t)
	r.submit()
	r.submit("after=afterok:1")
	r.submit("after=afterok:2")
	r.submit("after=afternotok:3")
	r.submit("after=afterok:1?afterany:2")
	r.runToEnd("1", 3)
	r.requireJobs("1 FAILED, 2 CANCELLED, 3 CANCELLED, 4 READY, 5 READY")
}

func TestAftercorrPairsElementsAlsoForgottenOnes(t *testing.T) {
	r := newRig(t)
	r.submit("array=1-4")
	r.runToEnd("1_1", 0)
	r.runToEnd("1_2", 1)
	r.applyEntry(Entry{Forgotten: []job.ID{2, 3}})
	r.submit("array=1-5", "after=aftercorr:1")
	r.requireJobs("1_[3-4] READY, 4_[3-5] WAITS, 4_1 READY, 4_2 CANCELLED")
	r.runToEnd("1_3", 0)
	r.runToEnd("1_4", 0)
	// Element 5 has no counterpart, so it goes by the whole array, which has failed.
	r.requireJobs("1_4 COMPLETED, 4_[5] CANCELLED, 4_1 READY, 4_2 CANCELLED, 1_3 COMPLETED, 4_3 READY, 4_4 READY")
}

func TestSingletonsGoInTurn(t *testing.T) {
	r := newRig(t)
	r.submit("array=1-2")
	r.submit("after=singleton")
	r.submit("after=singleton")
	r.runToEnd("1_1", 0)
	r.requireJobs("1_[2] READY, 2 WAITS, 3 WAITS, 1_1 COMPLETED")
	r.runToEnd("1_2", 0)
	r.requireJobs("1_2 COMPLETED, 2 READY, 3 WAITS, 1_1 COMPLETED")
}

func TestPartsOfAnArrayAreCancelledAndHeld(t *testing.T) {
	r := newRig(t)
	r.submit("array=1-100000")
	r.applyEntry(Entry{By: owner, Cancelled: new(r.filter("1_[3-99999]"))})
	r.applyEntry(Entry{By: owner, Controlled: &schema.JobControl{Filter: r.filter("1_2"), Verb: schema.Hold}})
	r.requireJobs("1_[1,100000] READY, 1_[3-99999] CANCELLED, 1_2 HELD")
}

func TestOnlyOwnersAndAdminsChangeAJob(t *testing.T) {
	r := newRig(t)
	r.submit()
	a := r.applyEntry(Entry{By: stranger, Cancelled: new(r.filter("1"))})
	if len(a.Changed.Failures) != 1 || a.Changed.Failures[0].Code != schema.Denied {
		t.Errorf("got %+v", a)
	}
	r.applyEntry(Entry{By: stranger, Cancelled: &schema.JobFilter{}})
	r.applyEntry(Entry{By: admin, Controlled: &schema.JobControl{Filter: r.filter("1"), Verb: schema.Hold}})
	r.applyEntry(Entry{By: owner, Controlled: &schema.JobControl{Filter: r.filter("1"), Verb: schema.Unhold}})
	r.requireJobs("1 HELD")
}

func TestAJobOnASilentNodeStaysBookedUntilTheNodeReports(t *testing.T) {
	r := newRig(t)
	r.submit()
	r.submit("requeue=leased")
	r.startJob("1", "n1")
	r.startJob("2", "n1")
	r.applyEntry(Entry{NodeLost: "n1"})
	r.requireJobs("1 NODE_FAIL, 2 READY")
	if len(r.Booked()) != 1 {
		t.Fatal("the silent node's alloc must stay booked")
	}
	r.joinNode("n1", "disk")
	r.reportEvents("1", scriptExited(3), runEnded("", ""))
	r.requireJobs("1 FAILED, 2 READY")
	if len(r.Booked()) != 0 || r.Job(1).Exit.Code != 3 {
		t.Fatalf("the late report gave %+v", r.Job(1))
	}
}

func TestARerunWaitsForEveryNode(t *testing.T) {
	r := newRig(t)
	r.submit()
	r.submit("requeue=never")
	r.startJob("1", "n1", "n2")
	r.startJob("2", "n2")
	r.joinNode("n2", "new disk")
	r.requireJobs("1 COMPLETING, 2 NODE_FAIL")
	r.reportEvents("1", runEnded(job.ByNodeLoss, "n2"))
	r.requireJobs("1 READY, 2 NODE_FAIL")
}

func TestLaunchesThatKeepFailingDrainTheNode(t *testing.T) {
	r := newRig(t)
	r.submit("requeue=never")
	for range maxFaults {
		if r.Node("n1").Drain != nil {
			t.Fatal("drained too soon")
		}
		r.startJob("1", "n1")
		r.reportEvents("1", runEnded(job.ByNodeFault, "n1"))
	}
	r.joinNode("n1", "disk")
	r.requireJobs("1 READY")
	if r.Node("n1").Drain == nil {
		t.Error("not drained")
	}
}

func TestRecoverySkipsIDsAndHoldsWhatMayHaveRun(t *testing.T) {
	r := newRig(t)
	r.submit()
	r.applyEntry(Entry{Began: &Began{Epoch: 2}})
	r.joinNode("n1", "disk", job.Run{Job: 1})
	r.submit()
	r.requireJobs("1 HELD, 100002 READY")
}

func TestANewerFormatIsRefused(t *testing.T) {
	_, errEntry := Decode(wire.Marshal(Entry{Format: schema.Format + 1}))
	r := newRig(t)
	r.Format = schema.Format + 1
	var snapshot bytes.Buffer
	if err := r.Snapshot()(&snapshot); err != nil {
		t.Fatal(err)
	}
	_, errSnapshot := Restore(&snapshot)
	for _, err := range []error{errEntry, errSnapshot} {
		if err == nil || !strings.Contains(err.Error(), "upgrade skerry") {
			t.Errorf("got %v", err)
		}
	}
}
