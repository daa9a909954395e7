package localraft

import (
	"errors"
	"testing"
	"time"

	"github.com/hashicorp/raft"
)

// commitEntries proposes them all at once, and returns the index of the first.
func commitEntries(t *testing.T, in *Instance, count, size int) uint64 {
	must(t, in.Barrier(0).Error())
	first := in.LastIndex() + 1
	proposer := in.NewProposer(t.Context(), in.CurrentTerm())
	go proposer.Run()
	defer proposer.Close()
	entry := make([]byte, size)
	var last Future
	for range count {
		last = proposer.Propose(entry)
	}
	_, err := last.Wait()
	must(t, err)
	return first
}

func TestRaftHoldsStubsAndARequestIsBoundedInBytes(t *testing.T) {
	const size = maxBytesPerAppend / 4
	in := soleLeader(t)
	first := commitEntries(t, in, 10, size)
	logs := logStore{Log: in.config.Storage.Log, instance: in}
	request := raft.AppendEntriesRequest{PrevLogEntry: first - 1, LeaderCommitIndex: in.LastIndex()}
	for index := first; index <= in.LastIndex(); index++ {
		entry := new(raft.Log)
		must(t, logs.GetLog(index, entry))
		if !isStub(entry) || entry.Term != in.CurrentTerm() {
			t.Fatalf("raft got %d bytes of term %d", len(entry.Data), entry.Term)
		}
		request.Entries = append(request.Entries, entry)
	}

	total, err := in.fillRequest(&request)
	must(t, err)
	if total != maxBytesPerAppend || len(request.Entries) != 4 || len(request.Entries[3].Data) != size {
		t.Errorf("the request has %d bytes in %d entries", total, len(request.Entries))
	}
	if request.LeaderCommitIndex != first+3 {
		t.Errorf("the request ends at %d, and commits up to %d", first+3, request.LeaderCommitIndex)
	}
}

func TestAStubIsNotFilledFromAnotherTerm(t *testing.T) {
	in := soleLeader(t)
	stub := raft.Log{Index: commitEntries(t, in, 1, 1), Term: in.CurrentTerm() - 1}
	if err := in.readStub(&stub); !errors.Is(err, raft.ErrLogNotFound) {
		t.Errorf("got %v", err)
	}
}

func TestRaftGetsABoundedPartOfABurst(t *testing.T) {
	p := soleLeader(t).NewProposer(t.Context(), 1)
	defer p.Close()
	entry := make([]byte, maxBytesInRaft/2)
	for range 5 {
		p.Propose(entry)
	}
	first := len(p.takeBatch())
	second := len(p.takeBatch())
	if first != 2 || second != 0 {
		t.Fatalf("raft got %d entries, and then %d", first, second)
	}
	p.complete(1, nil)
	if next := len(p.takeBatch()); next != 1 {
		t.Fatalf("raft got %d entries in place of one", next)
	}
}

func TestLargeEntriesDoNotStayInTheLog(t *testing.T) {
	if testing.Short() {
		t.Skip("it writes much")
	}
	const size = 4 << 20
	in := soleLeader(t)
	first := commitEntries(t, in, trailingBytes/size+8, size)
	if err := in.Snapshot().Error(); !errors.Is(err, raft.ErrNothingNewToSnapshot) {
		must(t, err)
	}
	if oldest, _ := in.config.Storage.Log.FirstIndex(); oldest <= first {
		t.Errorf("the log still begins at %d", oldest)
	}
}

func TestASnapshotIsDueWhenAReplayWouldBeSlow(t *testing.T) {
	in := &Instance{snapshotDue: make(chan struct{}, 1), lull: newStoppedTimer()}
	entriesUntilDue := func() int {
		count := 0
		for len(in.snapshotDue) == 0 {
			in.countApplied(&raft.Log{}, 300*time.Millisecond)
			count++
		}
		<-in.snapshotDue
		return count
	}
	if count := entriesUntilDue(); count != 2 {
		t.Errorf("the first snapshot is due after %d entries", count)
	}
	in.snapshotTime.Store(int64(time.Second))
	if count := entriesUntilDue(); count != 14 {
		t.Errorf("after a slow snapshot, the next is due after %d entries", count)
	}
}

func TestASnapshotIsTakenInALull(t *testing.T) {
	in := soleLeader(t)
	commitEntries(t, in, 1, 1)
	in.countApplied(&raft.Log{}, 2*applyTimeInLull)
	for in.snapshotTime.Load() == 0 {
		time.Sleep(10 * time.Millisecond)
	}
	if taken, err := in.config.Storage.Snapshots.List(); len(taken) != 1 {
		t.Errorf("there are %d snapshots: %v", len(taken), err)
	}
}
