package report

// This file words what a reload does to jobs, and lists the versions of the settings.

import (
	"cmp"
	"fmt"
	"strings"

	"skerry/job"
	"skerry/node/api"
	"skerry/sched"
)

// These bound the lines about jobs that a reload affects, and the jobs that each line names.
const (
	maxAffectedLines = 30
	maxAffectedNamed = 20
)

// affectedGroup is one owner's jobs that are affected in the same way.
type affectedGroup struct {
	owner   string
	waits   bool
	refusal string
}

// affectedJobs counts some jobs, and names the first of them.
type affectedJobs struct {
	labels  []string
	unnamed int
}

func (a *affectedJobs) add(j *job.Job) {
	if len(a.labels) < maxAffectedNamed {
		a.labels = append(a.labels, labelOf(j))
	} else {
		a.unnamed += j.Elements()
	}
}

func (a *affectedJobs) String() string {
	switch {
	case len(a.labels) == 1:
		return "job " + a.labels[0]
	case a.unnamed > 0:
		return fmt.Sprintf("jobs %s and %d more", strings.Join(a.labels, ", "), a.unnamed)
	}
	return "jobs " + job.JoinWords(a.labels, "and")
}

// AffectedJobs returns warnings of the waiting jobs that a reload strands, and notes on the other jobs that it affects.
// Those that wait must come first in the list, so that they are the last to be left out.
func AffectedJobs(affected []sched.AffectedJob, unjudged int) (warnings, notes []string) {
	var groups []affectedGroup
	jobsOf := map[affectedGroup]*affectedJobs{}
	var freed, otherWaiting, otherRunning affectedJobs
	for _, a := range affected {
		if a.Refusal == nil {
			freed.add(a.Job)
			continue
		}
		group := affectedGroup{owner: a.Job.User.Name, waits: a.Job.State == job.Pending, refusal: a.Refusal.Error()}
		if jobsOf[group] == nil && len(groups) < maxAffectedLines {
			groups = append(groups, group)
			jobsOf[group] = new(affectedJobs)
		}
		others := &otherRunning
		if group.waits {
			others = &otherWaiting
		}
		cmp.Or(jobsOf[group], others).add(a.Job)
	}
	const stranded = "can never start"
	const runsOn = "will run on, but could not start again"
	for _, group := range groups {
		subject := fmt.Sprintf("%s of %s", jobsOf[group], group.owner)
		if group.waits {
			warnings = append(warnings, fmt.Sprintf("%s %s: %s", subject, stranded, group.refusal))
		} else {
			notes = append(notes, fmt.Sprintf("%s %s: %s", subject, runsOn, group.refusal))
		}
	}
	if otherWaiting.labels != nil {
		warnings = append(warnings, fmt.Sprintf("%s %s either", &otherWaiting, stranded))
	}
	if unjudged > 0 {
		warnings = append(warnings, fmt.Sprintf("the queue is too long to check %s; after the reload, "+
			"`skerry status` tells of any that can never start", job.Counted(unjudged, "more job")))
	}
	if otherRunning.labels != nil {
		notes = append(notes, fmt.Sprintf("%s %s", &otherRunning, runsOn))
	}
	if freed.labels != nil {
		notes = append(notes, fmt.Sprintf("%s can now start", &freed))
	}
	return warnings, notes
}

// ConfigFile returns a version of the settings as a config file.
func ConfigFile(versions api.ConfigVersions) string {
	title := "These are the settings in force."
	if v := versions.Picked; v.Number > 0 {
		title = fmt.Sprintf("This is version %d of the settings, which %s put in force at %s.",
			v.Number, authorOf(v), formatTime(v.At))
	}
	return "# " + job.Printable(title) + "\n" +
		"# It lacks secret, peers, port, network and [web], and each value that is marked as hidden.\n" +
		versions.Settings.Text()
}

// ConfigList returns a table of the versions that are kept.
func ConfigList(versions api.ConfigVersions) string {
	if len(versions.Kept) == 0 {
		return "No versions are kept until every node runs this release; `skerry status` names those that do not.\n"
	}
	lines := [][]string{{"VERSION", "TIME", "USER"}}
	for _, v := range versions.Kept {
		lines = append(lines, []string{fmt.Sprint(v.Number), formatTime(v.At), job.Printable(authorOf(v))})
	}
	var text strings.Builder
	writeTable(&text, lines)
	return text.String()
}

func authorOf(version api.ConfigVersion) string { return cmp.Or(version.By, "skerry") }
