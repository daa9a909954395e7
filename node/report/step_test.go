package report

import (
	"strings"
	"testing"
	"time"

	"skerry/job"
)

func TestAnMpirunOfUnknownStatusIsMarked(t *testing.T) {
	for launcher, marked := range map[*job.Launcher]bool{nil: false, {Gone: true, Exit: &job.Exit{}}: false, {Gone: true}: true} {
		j := &job.Job{State: job.Completed, Started: time.Unix(1, 0), Allocation: job.Allocation{{Node: "n1"}}, Steps: []*job.Step{{State: job.Completed, Launcher: launcher}}}
		text := NewJob(j, time.Time{}, nil).Text(false)
		if strings.Contains(text, "0:0?") != marked || strings.Contains(text, "Unverified") != marked {
			t.Errorf("with %+v:\n%s", launcher, text)
		}
	}
}
