package leader

// A script of some megabytes takes over a second to reach the voters on a slow link, and every later entry would wait
// behind it. So the bulk of a large submission or step goes through the log in pieces, ahead of the rest of its entry.
// Only one piece is on its way at a time, over all calls, which lets other entries pass between them.

import (
	"slices"
	"time"

	"skerry/internal/wire"
	"skerry/node/state"
)

const (
	// pieceBytes reaches four followers in 20 ms at 100 Mbit/s, which each of an srun's entries may have to wait.
	pieceBytes = 64 << 10
	// maxUnstagedBytes is above the usual large environment, so that a sweep of such jobs still shares its commits.
	maxUnstagedBytes = 128 << 10
	// These bound what is staged or waits to be, of one user and of all. A call past them is asked again.
	maxStagedBytesOfUser = 64 << 20
	maxStagedBytes       = 2 * maxStagedBytesOfUser
	// stagingFormat is the first format that has pieces.
	stagingFormat = 2
)

// staging is the calls whose bulk goes through the log in pieces.
type staging struct {
	// byCall has each call by its key, from before its first piece until it is refused or its last entry is applied.
	byCall map[string]*stagedCall
	// queue is those that have pieces left. The next piece is of the first, and is on its way unless this is empty.
	queue []*stagedCall
}

// stagedCall is one call and its encoded state.Bulk.
type stagedCall struct {
	call    *activeCall
	encoded []byte
	sent    int // This many of its bytes have been applied.
	then    func(now time.Time)
	// withdrawn says that the caller has hung up, and would never hear of a job.
	withdrawn bool
}

// needsStaging takes the size of an entry. A cluster of one has no link to wait for.
func (c *Core) needsStaging(bytes int) bool {
	return bytes > maxUnstagedBytes && c.state.Format >= stagingFormat && !c.self.Alone
}

// takeOver reports whether a call repeats one that is being staged. If so, the first goes on, and its reply goes to
// the repeat, since the sender no longer listens for the first.
func (s *staging) takeOver(repeat *activeCall) bool {
	first := s.byCall[repeat.key()]
	if first != nil {
		first.call.Responder = repeat.Responder
	}
	return first != nil
}

func (s *staging) withdraw(key string) {
	if staged := s.byCall[key]; staged != nil {
		staged.withdrawn = true
	}
}

func (s *staging) hasRoom(uid uint32, bytes int) bool {
	own := bytes
	all := bytes
	for _, staged := range s.byCall {
		all += len(staged.encoded)
		if staged.call.User.UID == uid {
			own += len(staged.encoded)
		}
	}
	return own <= maxStagedBytesOfUser && all <= maxStagedBytes
}

// stage sends an entry's bulk through the log, and later calls then, which must call proposeStaged or unstage.
// If it reports false, it has dealt with the call in another way, and never calls then.
func (c *Core) stage(now time.Time, call *activeCall, entry state.Entry, then func(now time.Time)) bool {
	s := &c.staging
	if s.takeOver(call) {
		return false
	}
	_, bulk := state.SplitBulk(*c.inLogFormat(&entry))
	staged := &stagedCall{call: call, encoded: wire.Marshal(bulk), then: then}
	if !s.hasRoom(call.User.UID, len(staged.encoded)) {
		call.askAgain()
		return false
	}
	s.byCall[call.key()] = staged
	s.queue = append(s.queue, staged)
	if len(s.queue) == 1 {
		c.proposePiece(now)
	}
	return true
}

// proposePiece proposes the next piece of the first call in the queue and, once that is applied, the one after it.
func (c *Core) proposePiece(now time.Time) {
	s := &c.staging
	staged := s.queue[0]
	end := min(staged.sent+pieceBytes, len(staged.encoded))
	piece := &state.Piece{Call: staged.call.key(), Offset: staged.sent, Data: staged.encoded[staged.sent:end]}
	c.propose(now, state.Entry{Staged: piece}, func(now time.Time, effects *state.Effects) {
		staged.sent = end
		// After a lost piece the rest are useless. The call's last entry then fails, and its caller is asked again.
		finished := end == len(staged.encoded) || effects == nil
		if finished {
			s.queue = slices.Delete(s.queue, 0, 1)
		}
		s.moveToBack(staged.call.User.UID)
		if len(s.queue) > 0 {
			c.proposePiece(now)
		}
		if finished {
			staged.then(now)
		}
	})
}

// moveToBack puts a user's calls behind all others, so that users take turns and each one's calls keep their order.
func (s *staging) moveToBack(uid uint32) {
	var own, others []*stagedCall
	for _, staged := range s.queue {
		if staged.call.User.UID == uid {
			own = append(own, staged)
		} else {
			others = append(others, staged)
		}
	}
	s.queue = slices.Concat(others, own)
}

// proposeStaged proposes a call's entry without its bulk. It gets the staged one when it is applied.
func (c *Core) proposeStaged(now time.Time, call *activeCall, entry state.Entry, then OnApplied) {
	entry, _ = state.SplitBulk(entry)
	entry.Call = call.key()
	entry.By = call.by
	entry.StagedBytes = len(c.staging.byCall[call.key()].encoded)
	c.propose(now, entry, func(now time.Time, effects *state.Effects) {
		c.unstage(now, call)
		then(now, effects)
	})
}

// unstage forgets a call, and has the state drop its pieces unless they were used.
func (c *Core) unstage(now time.Time, call *activeCall) {
	delete(c.staging.byCall, call.key())
	if c.state.HasStaged(call.key()) {
		c.propose(now, state.Entry{Unstaged: call.key()}, nil)
	}
}
