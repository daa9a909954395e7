package notify

// This file sends the mail of --mail-type=TIME_LIMIT_50 and its like, which no change to a job announces.
// A mark is such a percentage of a job's time limit.

import (
	"context"
	"time"

	"skerry/job"
	"skerry/node/state"
)

// maxMarkAge applies to a run that is seen for the first time. A mark that it passed longer ago than this was passed
// before this daemon started, and gets no mail now.
const maxMarkAge = 5 * checkEvery

// timeMarks remembers the highest mark that each running job has passed.
type timeMarks struct {
	runs   map[job.Run]int
	arrays map[job.ID]int // It has the arrays that send one mail for all their elements.
}

// checkTimeMarks runs on every replica, so that a new leader knows which marks have been told. The others stay
// maxMarkAge behind the leader, and stand still while there is none, since one that dies may miss the last marks.
func (n *Notifier) checkTimeMarks(ctx context.Context, marks *timeMarks) {
	var booked []*job.Job
	box := n.inMemory
	n.config.ReadState(func(current *state.State) {
		booked = current.Booked()
		if current.KeepsNotices() {
			box = n.replicated
		}
	})
	switch {
	case n.config.Leads():
		if due := marks.advance(booked, n.config.Now()); len(due) > 0 {
			box.update(ctx, &state.OutboxUpdate{Added: due})
		}
	case n.config.HasLeader():
		marks.advance(booked, n.config.Now().Add(-maxMarkAge))
	}
}

// advance returns the notices for the marks that jobs have passed since the last call. It forgets all other jobs.
func (m *timeMarks) advance(booked []*job.Job, now time.Time) (due []state.Notice) {
	next := timeMarks{runs: map[job.Run]int{}, arrays: map[job.ID]int{}}
	for _, j := range booked {
		if len(j.Request.MailTypes) == 0 {
			continue
		}
		mark := job.TimeMark(j, now)
		next.runs[j.Run()] = mark

		lastMark, seenBefore := m.runs[j.Run()]
		if !seenBefore {
			lastMark = job.TimeMark(j, now.Add(-maxMarkAge))
		}
		if j.MailsForWholeArray() {
			// The first element to pass a mark speaks for the array.
			lastMark = max(lastMark, m.arrays[j.Array.ID], next.arrays[j.Array.ID])
			next.arrays[j.Array.ID] = max(lastMark, mark)
		}
		if mark > lastMark && j.State == job.Running {
			due = append(due, noticeOfMark(j, mark, now))
		}
	}
	*m = next
	return due
}

// noticeOfMark is about the element that has reached the mark, even where that speaks for its array.
func noticeOfMark(j *job.Job, mark int, now time.Time) state.Notice {
	notice := state.NewNotice(job.MailTimeUsed(mark), j, now)
	notice.WholeArray = false
	return notice
}
