package node

import (
	"context"
	"slices"
	"time"

	"skerry/internal/wake"
	"skerry/job"
	"skerry/node/replica"
	"skerry/node/report"
	"skerry/node/state"
)

const timeMarksEvery = 2 * time.Second

// timeMarks remembers which share of its time limit each running job has been told of.
type timeMarks struct {
	runs   map[job.Run]int
	arrays map[job.ID]int // Those that send one mail for all their elements.
}

// watchTimeMarks sends the mail of TIME_LIMIT_50 and its like, which no change to a job announces.
// Every replica keeps count, so that a new leader repeats nothing.
func (d *daemon) watchTimeMarks(ctx context.Context, replica *replica.Replica) {
	var marks timeMarks
	for wake.After(ctx, timeMarksEvery) {
		head, _ := d.member.Leader()
		leads := head.ID == d.member.ID()
		now := d.now()
		replica.Locked(func(s *state.State) {
			for _, l := range marks.advance(s.Booked(), now) {
				if leads {
					d.queueLetter(l, s.Settings)
				}
			}
		})
	}
}

// advance returns the mail for the marks that jobs have passed since the last call.
// A mark that is older than maxMarkAge was passed before this daemon started, and is not told.
func (m *timeMarks) advance(booked []*job.Job, now time.Time) (due []letter) {
	const maxMarkAge = 5 * timeMarksEvery
	next := timeMarks{map[job.Run]int{}, map[job.ID]int{}}
	for _, j := range booked {
		if len(j.Request.MailTypes) == 0 {
			continue
		}
		mark := report.TimeMark(j, now)
		told, known := m.runs[j.Run()]
		if !known {
			told = report.TimeMark(j, now.Add(-maxMarkAge))
		}
		next.runs[j.Run()] = mark
		if j.Array != nil && !slices.Contains(j.Request.MailTypes, "ARRAY_TASKS") {
			told = max(told, m.arrays[j.Array.ID], next.arrays[j.Array.ID])
			next.arrays[j.Array.ID] = max(told, mark)
		}
		if mark > told && j.State == job.Running {
			due = append(due, letter{event: report.MailTimeUsed(mark), job: j})
		}
	}
	*m = next
	return due
}
