package localraft

// Raft counts entries and never bytes. It reads 512 for each request to a follower, and queues up to 65,536 for the
// FSM, while one entry may have megabytes. So raft gets only a stub of each of the FSM's entries, with its index and
// term. The rest is read where it is needed: as a request is sent, and as the entry is applied.

import (
	"errors"

	"github.com/hashicorp/raft"
)

const (
	// A batch shares one sync and one request to each follower. It ends with the entry that reaches either bound.
	maxEntriesPerAppend = 512
	maxBytesPerAppend   = 1 << 20
)

// GetLog gives raft a stub, or all of an entry that is raft's own. In place of one that cannot be read it gives an
// empty entry. The instance is aborted by then, so that entry is neither sent nor applied.
func (s logStore) GetLog(index uint64, entry *raft.Log) error {
	stub, err := s.Stub(index)
	if errors.Is(err, raft.ErrLogNotFound) {
		stub, err = s.instance.stubFromSnapshot(index)
	}
	if err != nil {
		return err
	}
	*entry = stub
	if stub.Type == raft.LogCommand {
		return nil
	}
	err = s.instance.readStub(entry)
	if err == nil || errors.Is(err, raft.ErrLogNotFound) {
		return err
	}
	*entry = raft.Log{Index: index, Term: stub.Term, Type: raft.LogNoop} // With another term, raft would cut the log.
	return nil
}

// isStub is also true of an entry that has no data, which is then only read again.
func isStub(entry *raft.Log) bool { return entry.Type == raft.LogCommand && entry.Data == nil }

// readStub replaces a stub with its entry. It returns raft.ErrLogNotFound if the log has dropped that entry meanwhile,
// and aborts the instance at any other failure.
func (in *Instance) readStub(stub *raft.Log) error {
	var entry raft.Log
	err := in.config.Storage.Log.GetLog(stub.Index, &entry)
	switch {
	case errors.Is(err, raft.ErrLogNotFound):
		return err
	case err != nil:
		in.Abort(err)
		return err
	case entry.Term != stub.Term:
		return raft.ErrLogNotFound // A later leader has put another entry at that index.
	}
	*stub = entry
	return nil
}

// fillRequest reads the entries of a request, drops those past maxBytesPerAppend, and returns the size of the rest.
// Raft looks at the request afterwards to see how far the follower has come, and sends the others next.
func (in *Instance) fillRequest(request *raft.AppendEntriesRequest) (size int, err error) {
	for i, entry := range request.Entries {
		if size >= maxBytesPerAppend {
			request.Entries = request.Entries[:i]
			break
		}
		if isStub(entry) {
			if err := in.readStub(entry); err != nil {
				return 0, err
			}
		}
		size += len(entry.Data)
	}
	// A follower takes all of its log up to this index for committed, but only what is sent is known to match.
	request.LeaderCommitIndex = min(request.LeaderCommitIndex, lastIndexOf(request))
	return size, nil
}

// lastIndexOf returns how far a follower's log matches the leader's once it has accepted the request.
func lastIndexOf(request *raft.AppendEntriesRequest) uint64 {
	return request.PrevLogEntry + uint64(len(request.Entries))
}
