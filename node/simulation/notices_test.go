package simulation

import (
	"time"

	"skerry/job"
	"skerry/node/state"
)

// sendNotices stands for package notify, which sends all that waits and then commits that.
func (t *term) sendNotices(now time.Time) {
	for _, queue := range t.state.Outbox().Queues() {
		update := &state.OutboxUpdate{Queue: queue.ID}
		for _, notice := range queue.Waiting {
			t.users.told[notice.Run] = true
			update.Sent = append(update.Sent, notice.Number)
		}
		t.core.UpdateOutbox(now, update, func(bool) {})
	}
}

// noteDueNotices remembers the ends that owners must be told of, whichever leader hears of them.
func (l *log) noteDueNotices(changes []state.Change) {
	for _, c := range changes {
		j := c.New
		isEnd := j != nil && j.State.Ended() && c.Old != nil && !c.Old.State.Ended()
		if isEnd && j.Array == nil && len(j.Request.MailTypes) > 0 && l.state.KeepsNotices() {
			l.users.toTell = append(l.users.toTell, j.Run())
			l.note("notice due", j.ID)
		}
	}
}

func (s *sim) checkNoticesWereSent() {
	s.run(2 * noticesEvery)
	for _, run := range s.users.toTell {
		if !s.users.told[run] {
			s.fatalf("the owner of %v was never told of its end", run)
		}
	}
	if left := s.log.state.Outbox().Queues(); len(left) > 0 {
		s.fatalf("%d queues of notices are left", len(left))
	}
}

// noticesEvery is long enough for many a leader to be deposed before it has sent what is due.
const noticesEvery = 10 * time.Second

// mailTypesFor has the jobs of one of the users ask for mail.
func mailTypesFor(user job.User) []string {
	if user.UID%3 != 0 {
		return nil
	}
	return []string{"END"}
}
