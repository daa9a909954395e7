package config

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"skerry/job"
)

// UnclearPeriod is a keep_history that its writer may have meant otherwise, such as 1 or "6m". Earlier releases
// took it, so it does not keep a daemon from starting. It is never put in force.
type UnclearPeriod struct {
	Fault  Error
	ReadAs time.Duration // By those releases.
}

func (u *UnclearPeriod) Error() string { return u.Fault.Error() }

func (u *UnclearPeriod) Unwrap() error { return &u.Fault }

// readRetention returns zero, which is for ever, with a value that is unclear.
func readRetention(top *table) (time.Duration, *UnclearPeriod) {
	const key = "keep_history"
	keep := top.span(key)
	text := strings.ToLower(or(top.text(key), ""))
	// A period is clear if it starts with days, hours or seconds, or has all of D-HH:MM:SS.
	if keep == 0 || regexp.MustCompile(`^[0-9.]+[dhs]|^\d+-\d+:\d+:\d+$`).MatchString(text) {
		return keep, nil
	}
	message := fmt.Sprintf(`%s: %q would delete the record of each job %s after its end; `+
		`write days or hours, as in "180d" or "12h"`, key, text, job.FormatDuration(keep))
	return 0, &UnclearPeriod{Fault: Error{Line: top.doc.lines[key], Message: message}, ReadAs: keep}
}
