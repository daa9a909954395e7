package state

import (
	"testing"

	"skerry/job"
	"skerry/node/config"
)

func (r *rig) setFirstJobID(id job.ID) {
	settings := config.Default().Settings
	settings.FirstJobID = id
	r.applyEntry(Entry{Configured: &settings})
}

func TestIDsStartAtFirstJobIDAndNeverGoBack(t *testing.T) {
	r := newRig(t)
	r.setFirstJobID(500)
	if r.LastJob != 0 {
		t.Error("a cluster that has had no job counts as used")
	}
	r.restore()
	r.submit()
	r.submit()
	r.setFirstJobID(100)
	r.submit()
	r.setFirstJobID(900)
	r.submit()
	r.requireJobs("500 READY, 501 READY, 502 READY, 900 READY")
}

func TestARecoverySkipsTheIDsAfterFirstJobID(t *testing.T) {
	r := newRig(t)
	r.setFirstJobID(500_000)
	r.applyEntry(Entry{Began: &Began{Epoch: 2, Settings: r.Settings}})
	if got := r.NextJob(); got != 500_000+recoverySkip {
		t.Errorf("the next job is %d", got)
	}
}
