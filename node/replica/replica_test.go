package replica

import (
	"bytes"
	"context"
	"log/slog"
	"net"
	"slices"
	"testing"
	"time"

	"skerry/bus"
	"skerry/internal/wire"
	"skerry/job"
	"skerry/node/api"
	"skerry/node/config"
	"skerry/node/history"
	"skerry/node/state"
)

// testReplica is an open replica to which a test applies entries, as raft would.
type testReplica struct {
	*Replica
	t         *testing.T
	daemon    context.Context // It ends if the replica stops the daemon.
	nextIndex uint64
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openReplica(t *testing.T, dir string) *testReplica {
	daemon, stopDaemon := context.WithCancelCause(t.Context())
	r := New(dir, slog.New(slog.DiscardHandler), stopDaemon)
	must(t, r.Open())
	t.Cleanup(func() { must(t, r.Close()) })
	return &testReplica{Replica: r, t: t, daemon: daemon, nextIndex: 1}
}

// withEndedJobs returns a replica whose jobs 1 to count have ended, and so are rows 1 to count.
func withEndedJobs(t *testing.T, count int) *testReplica {
	r := openReplica(t, t.TempDir())
	r.beginTerm(1)
	for range count {
		r.endJob()
	}
	return r
}

func (r *testReplica) apply(entry state.Entry) *state.Effects {
	entry.Format = 1
	entry.At = time.Unix(1_900_000_000+int64(r.nextIndex), 0)
	effects, _ := r.Apply(r.nextIndex, wire.Marshal(entry)).(*state.Effects)
	r.nextIndex++
	return effects
}

func (r *testReplica) beginTerm(epoch uint64) {
	r.apply(state.Entry{Began: &state.Began{Epoch: epoch, Settings: &config.Default().Settings}})
}

func (r *testReplica) submit() *state.Effects {
	return r.apply(state.Entry{Submitted: &state.Submission{
		Job:     job.Job{User: job.User{UID: 1000, Name: "ann"}, Request: job.Request{Batch: true}},
		Program: &job.Program{Script: "#!/bin/sh"},
	}})
}

// endJob submits a job and cancels it.
func (r *testReplica) endJob() {
	id := r.submit().Answer.Job
	r.apply(state.Entry{
		By:        state.Caller{Name: "root", Admin: true},
		Cancelled: &api.JobFilter{Refs: []job.Ref{{ID: id}}},
	})
}

func (r *testReplica) snapshot() []byte {
	var snapshot bytes.Buffer
	must(r.t, r.Snapshot()(&snapshot))
	return snapshot.Bytes()
}

func (r *testReplica) lastJob() (id job.ID) {
	r.Locked(func(s *state.State) { id = s.LastJob })
	return id
}

func (r *testReplica) wantHistory(want ...job.ID) {
	r.t.Helper()
	jobs, _, err := r.History().Query(&api.HistoryFilter{}, 0)
	must(r.t, err)
	var got []job.ID
	for _, j := range jobs {
		got = append(got, j.ID)
	}
	if !slices.Equal(got, want) {
		r.t.Errorf("history has the jobs %v, want %v", got, want)
	}
}

// ask sends a request for rows as another replica would.
func (r *testReplica) ask(request rowsRequest) rowBatch {
	client, server := net.Pipe()
	defer client.Close()
	go r.serveRows(server, bus.Peer{})
	var batch rowBatch
	must(r.t, wire.Exchange(r.t.Context(), client, request, maxBatchSize, &batch))
	return batch
}

func TestEndedJobsReachHistory(t *testing.T) {
	r := withEndedJobs(t, 0)
	if !r.Unused() {
		t.Error("a state that has had no job is in use")
	}
	r.endJob()
	r.submit()
	r.wantHistory(1)
	if r.Unused() || !r.Ready() {
		t.Errorf("unused: %v, ready: %v", r.Unused(), r.Ready())
	}
}

func TestAnUnreadableEntryStopsTheReplica(t *testing.T) {
	r := withEndedJobs(t, 1)
	r.Apply(r.nextIndex, wire.Marshal(map[string]int{"unknown_event": 1}))
	if r.daemon.Err() == nil {
		t.Error("the daemon goes on")
	}
	if effects := r.submit(); effects != nil || r.lastJob() != 1 {
		t.Error("a later entry was applied")
	}
	if err := r.Snapshot()(new(bytes.Buffer)); err == nil {
		t.Error("a snapshot was written")
	}
}

func TestASnapshotIsNotWrittenUnlessHistoryIs(t *testing.T) {
	r := New(t.TempDir(), slog.New(slog.DiscardHandler), nil)
	must(t, r.Open())
	must(t, r.Close()) // No later flush can succeed.
	unflushable := &testReplica{Replica: r, t: t, nextIndex: 1}
	unflushable.beginTerm(1)
	unflushable.endJob()
	var snapshot bytes.Buffer
	if err := r.Snapshot()(&snapshot); err == nil || snapshot.Len() > 0 {
		t.Errorf("it wrote %d bytes: %v", snapshot.Len(), err)
	}
}

func TestARestoredReplicaIsReadyOnceItHasCopiedTheRows(t *testing.T) {
	whole := withEndedJobs(t, 3)
	restored := openReplica(t, t.TempDir())
	must(t, restored.Restore(bytes.NewReader(whole.snapshot())))
	gap := restored.History().Gap()
	if restored.lastJob() != 3 || restored.Unused() || gap != (history.Range{Last: 3}) {
		t.Fatalf("the last job is %d, and the gap is %v", restored.lastJob(), gap)
	}
	if restored.Ready() || len(restored.Problems("n2")) != 1 {
		t.Errorf("with a gap, ready is %v and the problems are %q", restored.Ready(), restored.Problems("n2"))
	}
	if batch := restored.ask(rowsRequest{Range: gap}); !batch.Lacks {
		t.Errorf("asked for rows that it lacks, it replies %+v", batch)
	}
	if batch := restored.ask(rowsRequest{Range: gap, Surviving: true}); batch.Lacks || batch.Covered != gap {
		t.Errorf("asked for what is left, it replies %+v", batch)
	}

	batch := whole.ask(rowsRequest{Range: gap})
	must(t, restored.History().Fill(batch.Rows, batch.Covered))
	restored.wantHistory(1, 2, 3)
	if !restored.Ready() || len(restored.Problems("n2")) != 0 {
		t.Errorf("with no gap, ready is %v and the problems are %q", restored.Ready(), restored.Problems("n2"))
	}
}

func TestARecoveryDropsTheRowsOfTheEntriesThatItCut(t *testing.T) {
	r := withEndedJobs(t, 1)
	beforeTheCut := r.snapshot()
	r.endJob()
	r.wantHistory(1, 2)

	must(t, r.Restore(bytes.NewReader(beforeTheCut)))
	r.beginTerm(2)
	r.wantHistory(1)
}
