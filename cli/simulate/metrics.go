package simulate

import (
	"fmt"
	"io"
	"slices"
)

const (
	secondsPerMinute = 60
	secondsPerHour   = 3600
)

// minSlowdownSeconds is the least run time that a slowdown is divided by, so that jobs of a second or two do not
// rule the mean. Published figures of bounded slowdown use the same value.
const minSlowdownSeconds = 10

// metrics says how well a policy served a trace. It is the output of the command.
type metrics struct {
	Policy     string `json:"policy"`
	Processors int    `json:"processors"`
	Jobs       int    `json:"jobs"`
	// Dropped counts the jobs of the trace that could not be replayed.
	Dropped int `json:"dropped"`

	MeanWaitMinutes float64 `json:"mean_wait_minutes"`
	// Slowdown is the mean over the jobs of boundedSlowdown.
	Slowdown     float64 `json:"mean_bounded_slowdown"`
	P99WaitHours float64 `json:"p99_wait_hours"`
	MaxWaitHours float64 `json:"max_wait_hours"`
	// WideJobs counts the jobs that need half the machine or more, which backfilling is apt to starve.
	WideJobs          int     `json:"wide_jobs"`
	WideMeanWaitHours float64 `json:"wide_mean_wait_hours"`
}

// measure sums up a replay, in which job i of the trace started at starts[i]. The trace must have at least one job.
func measure(t *trace, policy string, starts []int64) metrics {
	var totalWaitMinutes, totalSlowdown, totalWideWaitHours float64
	wideJobs := 0
	waitHours := make([]float64, len(t.jobs))
	for i, j := range t.jobs {
		waitSeconds := float64(starts[i] - j.submitTime)
		waitHours[i] = waitSeconds / secondsPerHour
		totalWaitMinutes += waitSeconds / secondsPerMinute
		totalSlowdown += boundedSlowdown(waitSeconds, float64(j.runTime))
		if 2*j.processors >= t.processors {
			wideJobs++
			totalWideWaitHours += waitHours[i]
		}
	}
	slices.Sort(waitHours)
	return metrics{
		Policy:            policy,
		Processors:        t.processors,
		Jobs:              len(t.jobs),
		Dropped:           t.dropped,
		MeanWaitMinutes:   totalWaitMinutes / float64(len(t.jobs)),
		Slowdown:          totalSlowdown / float64(len(t.jobs)),
		P99WaitHours:      percentile(waitHours, 99),
		MaxWaitHours:      percentile(waitHours, 100),
		WideJobs:          wideJobs,
		WideMeanWaitHours: totalWideWaitHours / float64(max(1, wideJobs)),
	}
}

// boundedSlowdown returns how many times longer a job took from submission to end than it ran. It is at least 1.
func boundedSlowdown(waitSeconds, runSeconds float64) float64 {
	return max(1, (waitSeconds+runSeconds)/max(runSeconds, minSlowdownSeconds))
}

// percentile returns the least of the sorted values that so many percent of them do not exceed.
func percentile(sorted []float64, percent int) float64 {
	covered := (percent*len(sorted) + 99) / 100 // The division rounds up.
	return sorted[covered-1]
}

func (m metrics) writeText(w io.Writer) error {
	const format = `policy                 %s
jobs                   %d on %d processors (%d dropped)
mean wait              %.1f min
mean bounded slowdown  %.1f
p99 wait               %.1f h
max wait               %.1f h
wide jobs' mean wait   %.1f h (%d jobs)
`
	_, err := fmt.Fprintf(w, format,
		m.Policy,
		m.Jobs, m.Processors, m.Dropped,
		m.MeanWaitMinutes,
		m.Slowdown,
		m.P99WaitHours,
		m.MaxWaitHours,
		m.WideMeanWaitHours, m.WideJobs)
	return err
}
