package notify

// This file sends the mail of --mail-type=TIME_LIMIT_50 and its like, which no change to a job announces.
// A mark is such a percentage of a job's time limit.

import (
	"context"
	"time"

	"skerry/internal/wake"
	"skerry/job"
	"skerry/node/report"
	"skerry/node/state"
)

const (
	checkMarksEvery = 2 * time.Second
	// maxMarkAge applies to a run that is seen for the first time. A mark that it passed longer ago than this was
	// passed before this daemon started, and gets no mail now.
	maxMarkAge = 5 * checkMarksEvery
)

// timeMarks remembers the highest mark that each running job has passed.
type timeMarks struct {
	runs   map[job.Run]int
	arrays map[job.ID]int // It has the arrays that send one mail for all their elements.
}

// watchTimeMarks runs on every replica, and not only on the leader, so that a new leader repeats no mail.
func (m *Mailer) watchTimeMarks(ctx context.Context) {
	var marks timeMarks
	for wake.After(ctx, checkMarksEvery) {
		isLeader := m.config.IsLeader()
		now := m.config.Now()
		m.config.ReadState(func(current *state.State) {
			due := marks.advance(current.Booked(), now)
			if !isLeader {
				return
			}
			for _, l := range due {
				m.queueLetter(l, current.Settings.Cluster)
			}
		})
	}
}

// advance returns the letters for the marks that jobs have passed since the last call. It forgets all other jobs.
func (m *timeMarks) advance(booked []*job.Job, now time.Time) (due []letter) {
	next := timeMarks{runs: map[job.Run]int{}, arrays: map[job.ID]int{}}
	for _, j := range booked {
		if len(j.Request.MailTypes) == 0 {
			continue
		}
		mark := report.TimeMark(j, now)
		next.runs[j.Run()] = mark

		lastMark, seenBefore := m.runs[j.Run()]
		if !seenBefore {
			lastMark = report.TimeMark(j, now.Add(-maxMarkAge))
		}
		if mailsForWholeArray(j) {
			// The first element to pass a mark speaks for the array.
			lastMark = max(lastMark, m.arrays[j.Array.ID], next.arrays[j.Array.ID])
			next.arrays[j.Array.ID] = max(lastMark, mark)
		}
		if mark > lastMark && j.State == job.Running {
			due = append(due, letter{event: report.MailTimeUsed(mark), job: j})
		}
	}
	*m = next
	return due
}
