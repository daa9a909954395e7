package sched

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"skerry/job"
	"skerry/topology"
)

func timeText(limit time.Duration) string {
	if limit == never {
		return "unlimited time"
	}
	return job.FormatDuration(limit)
}

func momentText(t time.Time) string { return t.Format("2006-01-02 15:04:05 MST") }

func islandText(name string) string {
	if name == "" {
		return "the island of unlisted nodes"
	}
	return "island " + name
}

// jobsText lists the first few of some jobs, as squeue names them: "jobs 3, 4_1 and 7 more".
// The id of an array's last element also stands for the whole array, so it is not safe to show.
func (s *Snapshot) jobsText(ids []job.ID) string {
	const shown = 6
	var words []string
	for _, id := range ids[:min(len(ids), shown)] {
		word := fmt.Sprint(id)
		if at := findJob(s.Running, id); at >= 0 {
			word = s.Running[at].Label()
		} else if at := s.pending(id); at >= 0 {
			word = s.Pending[at].Label()
		}
		words = append(words, word)
	}
	slices.SortFunc(words, topology.CompareNames)
	if len(ids) == 1 {
		return "job " + words[0]
	}
	if len(ids) > shown {
		words = append(words, fmt.Sprintf("%d more", len(ids)-shown))
	}
	return "jobs " + joinWords(words, "and")
}

// refText names a record in a command, without naming the rest of an element's array.
func refText(j *job.Job) string {
	if j.Array.Shared() {
		return fmt.Sprint(j.Array.ID)
	}
	return j.Label()
}

func joinWords(words []string, conjunction string) string {
	if len(words) < 2 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:len(words)-1], ", ") + " " + conjunction + " " + words[len(words)-1]
}

func switchesText(n int) string {
	if n == 1 {
		return "1 leaf switch"
	}
	return fmt.Sprintf("%d leaf switches", n)
}

func amountText(a job.Amount) string {
	parts := []string{job.Counted(a.CPUs, "CPU")}
	if a.GPUs > 0 {
		parts = append(parts, job.Counted(a.GPUs, "GPU"))
	}
	if a.Memory > 0 {
		parts = append(parts, a.Memory.String()+" of memory")
	}
	return joinWords(parts, "and")
}
