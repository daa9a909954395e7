package config

// This file reads keep_history. It is stricter than the other times, because a misread value deletes history.

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"skerry/job"
)

// UnclearPeriod is a value of keep_history that its writer may have meant otherwise, such as 1 or "6m", which are
// minutes. Earlier releases accepted such values, so one does not keep a daemon from starting, but it is never put
// in force.
type UnclearPeriod struct {
	// Err tells the admin what to write instead.
	Err Error
	// ReadAs is the period for which the earlier releases took the value.
	ReadAs time.Duration
}

func (u *UnclearPeriod) Error() string { return u.Err.Error() }

func (u *UnclearPeriod) Unwrap() error { return &u.Err }

// readKeepHistory returns how long history is kept, where zero means for ever. An unclear value gives zero too.
func readKeepHistory(top *table) (time.Duration, *UnclearPeriod) {
	const key = "keep_history"
	period := top.timeLimit(key)
	text := strings.ToLower(valueOr(top.text(key), ""))
	if period == 0 || isClearPeriod(text) {
		return period, nil
	}
	message := fmt.Sprintf(`%s: %q would delete the record of each job %s after its end; `+
		`write days or hours, as in "180d" or "12h"`, key, text, job.FormatDuration(period))
	return 0, &UnclearPeriod{
		Err:    Error{Line: top.doc.lineOf(top.pathOf(key)), Message: message},
		ReadAs: period,
	}
}

// isClearPeriod reports whether a period starts with days, hours or seconds, or has all the parts of D-HH:MM:SS.
func isClearPeriod(text string) bool {
	// The pattern is compiled here, so that the commands that read no file do not pay for it.
	return regexp.MustCompile(`^[0-9.]+[dhs]|^\d+-\d+:\d+:\d+$`).MatchString(text)
}
