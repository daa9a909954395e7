package interactive

// This file warns an attached terminal before its job ends. It goes by what the leader says now, so it follows a limit
// that has been changed, and a terminal that attaches late is warned at once.

import (
	"context"
	"fmt"
	"time"

	"skerry/internal/wake"
	"skerry/job"
	"skerry/node/api"
)

const (
	// These say how long before its time limit a shell is warned, unless that limit is short.
	firstWarning = 10 * time.Minute
	lastWarning  = time.Minute
	// limitPollInterval is how soon a change of the limit is noticed.
	limitPollInterval = 20 * time.Second
)

// warnings remembers what a terminal has been told.
type warnings struct {
	// limit is the time limit that it was last warned of, and mark is which of that limit's warnings it got.
	limit, mark time.Duration
	idle        job.IdleWarning
}

// warnOfEnd runs until ctx ends.
func (c *jobClient) warnOfEnd(ctx context.Context, j *job.Job, show func(text string)) {
	var told warnings
	for {
		pause := limitPollInterval
		list, err := api.Jobs.Do(ctx, c.quietDaemon(), api.JobFilter{Refs: []job.Ref{{ID: j.ID}}})
		if err == nil && len(list.Jobs) == 1 && list.Jobs[0].State == job.Running {
			var due []string
			due, pause = told.update(list.Jobs[0], list.Now)
			for _, text := range due {
				show("skerry: " + text)
			}
		}
		if !wake.After(ctx, pause) {
			return
		}
	}
}

// update returns the warnings that are due, and how soon to look again.
func (w *warnings) update(j *job.Job, now time.Time) (due []string, pause time.Duration) {
	pause = limitPollInterval
	if j.IdleWarning != nil && *j.IdleWarning != w.idle {
		w.idle = *j.IdleWarning
		due = append(due, w.idle.Sentence(j))
	}
	if j.TimeLimit == 0 {
		return due, pause
	}
	left := j.TimeLimit - j.Elapsed(now)
	var reached time.Duration
	for _, mark := range []time.Duration{min(firstWarning, j.TimeLimit/2), min(lastWarning, j.TimeLimit/4)} {
		if left > mark {
			pause = min(pause, left-mark)
		} else {
			reached = mark
		}
	}
	if reached > 0 && left > 0 && (j.TimeLimit != w.limit || reached != w.mark) {
		w.limit = j.TimeLimit
		w.mark = reached
		const warning = "job %d ends in %s, at its time limit; try: scontrol update JobId=%[1]d TimeLimit=+60"
		due = append(due, fmt.Sprintf(warning, j.ID, job.FormatDuration(left.Round(time.Second))))
	}
	return due, pause
}
