package sched

import (
	"fmt"
	"strings"
	"time"

	"skerry/job"
)

// count writes a number with its noun: "1 node", "2 nodes".
func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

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

// jobsText lists the first few of some jobs: "jobs 3, 4 and 7 more".
func jobsText(ids []job.ID) string {
	const shown = 6
	var words []string
	for _, id := range ids[:min(len(ids), shown)] {
		words = append(words, fmt.Sprint(id))
	}
	if len(ids) == 1 {
		return "job " + words[0]
	}
	if len(ids) > shown {
		words = append(words, fmt.Sprintf("%d more", len(ids)-shown))
	}
	return "jobs " + joinWords(words, "and")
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
