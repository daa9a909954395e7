package simulate

import (
	"fmt"
	"io"
	"slices"
)

// slowdownBound keeps jobs of a few seconds from ruling the mean slowdown.
const slowdownBound = 10

// measures is how well a policy served a log.
type measures struct {
	Policy     string `json:"policy"`
	Processors int    `json:"processors"`
	Jobs       int    `json:"jobs"`
	Dropped    int    `json:"dropped"`

	MeanWait float64 `json:"mean_wait_minutes"`
	Slowdown float64 `json:"mean_bounded_slowdown"`
	P99Wait  float64 `json:"p99_wait_hours"`
	MaxWait  float64 `json:"max_wait_hours"`
	WideJobs int     `json:"wide_jobs"` // Those that need half the machine or more.
	WideWait float64 `json:"wide_mean_wait_hours"`
}

func measure(t *trace, policy string, starts []int64) measures {
	m := measures{Policy: policy, Processors: t.processors, Jobs: len(t.jobs), Dropped: t.dropped}
	hours := make([]float64, m.Jobs)
	for i, r := range t.jobs {
		wait := float64(starts[i] - r.submit)
		hours[i] = wait / 3600
		m.MeanWait += wait / 60
		m.Slowdown += max(1, (wait+float64(r.run))/float64(max(r.run, slowdownBound)))
		if 2*r.size >= t.processors {
			m.WideJobs++
			m.WideWait += hours[i]
		}
	}
	m.MeanWait /= float64(m.Jobs)
	m.Slowdown /= float64(m.Jobs)
	m.WideWait /= float64(max(1, m.WideJobs))
	slices.Sort(hours)
	m.P99Wait, m.MaxWait = hours[(99*m.Jobs+99)/100-1], hours[m.Jobs-1]
	return m
}

func (m measures) print(w io.Writer) error {
	_, err := fmt.Fprintf(w, `policy                 %s
jobs                   %d on %d processors (%d dropped)
mean wait              %.1f min
mean bounded slowdown  %.1f
p99 wait               %.1f h
max wait               %.1f h
wide jobs' mean wait   %.1f h (%d jobs)
`, m.Policy, m.Jobs, m.Processors, m.Dropped, m.MeanWait, m.Slowdown, m.P99Wait, m.MaxWait, m.WideWait, m.WideJobs)
	return err
}
