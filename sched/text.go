package sched

// This file has the phrases that refusals and explanations have in common.

import (
	"fmt"
	"slices"
	"time"

	"skerry/job"
	"skerry/topology"
)

func timeText(length time.Duration) string {
	if length == never {
		return "unlimited time"
	}
	return job.FormatDuration(length)
}

func momentText(t time.Time) string { return t.Format("2006-01-02 15:04:05 MST") }

func islandText(name string) string {
	if name == "" {
		return "the island of unlisted nodes"
	}
	return "island " + name
}

func switchesText(count int) string {
	if count == 1 {
		return "1 leaf switch"
	}
	return fmt.Sprintf("%d leaf switches", count)
}

// optionFor names the options by which a job asks for a resource.
func optionFor(r job.Resource) string {
	switch {
	case r == job.CPU:
		return "--ntasks or --cpus-per-task"
	case r == job.Memory:
		return "--mem"
	case r == job.GPU:
		return "--gpus or --gres"
	case r == job.GPUMemory:
		return "--gpu-mem"
	case r.OfCluster():
		return "--licenses"
	}
	return "--gres"
}

// offeredText names the resources of a list that there are any of: "the cluster has abaqus and matlab".
func offeredText(offered job.Quantities) string {
	var names []string
	for _, q := range offered {
		if q.Amount > 0 {
			names = append(names, q.Resource.Name())
		}
	}
	if len(names) == 0 {
		return "the cluster has none"
	}
	return "the cluster has " + firstFewText(names, "and")
}

// firstFewText joins some words, and only counts those that would make the list too long to read.
func firstFewText(words []string, conjunction string) string {
	const shown = 12
	if len(words) > shown {
		words = append(words[:shown:shown], fmt.Sprintf("%d more", len(words)-shown))
	}
	return job.JoinWords(words, conjunction)
}

// jobsText lists the first few of some jobs as squeue names them: "jobs 3, 4_1 and 7 more".
// It does not show bare ids, since that of an array's last element also stands for the whole array.
func (s *Snapshot) jobsText(ids []job.ID) string {
	const shown = 6
	var labels []string
	for _, id := range ids[:min(len(ids), shown)] {
		labels = append(labels, s.labelOf(id))
	}
	slices.SortFunc(labels, topology.CompareNames)
	if len(ids) == 1 {
		return "job " + labels[0]
	}
	if len(ids) > shown {
		labels = append(labels, fmt.Sprintf("%d more", len(ids)-shown))
	}
	return "jobs " + job.JoinWords(labels, "and")
}

func (s *Snapshot) labelOf(id job.ID) string {
	if at := findJob(s.Running, id); at >= 0 {
		return s.Running[at].Label()
	}
	if at := findJob(s.Pending, id); at >= 0 {
		return s.Pending[at].Label()
	}
	return fmt.Sprint(id)
}

// refText names a waiting job in a command: an array by its id, and a single element without the rest of its array.
func refText(j *job.Job) string {
	if j.Array.Shared() {
		return fmt.Sprint(j.Array.ID)
	}
	return j.Label()
}

// namedText writes "account vision" or "the accounts vision and robots".
func namedText(noun string, names []string) string {
	if len(names) == 1 {
		return noun + " " + names[0]
	}
	return "the " + noun + "s " + firstFewText(names, "and")
}
