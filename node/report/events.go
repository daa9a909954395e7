package report

// This file is `skerry events`, which is the users' word for audit records.

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"skerry/job"
	"skerry/node/api"
)

// Events says who did what and when. Its json names are a contract with users' programs.
type Events struct {
	// Recording is false while the log is of format 1, which keeps none.
	Recording bool         `json:"recording"`
	Events    []EventsLine `json:"events"` // The oldest comes first.
	// DroppedUntil has, for each kind that lacks a part of the period, the time of the last event that was dropped.
	DroppedUntil map[api.AuditKind]time.Time `json:"dropped_until,omitempty"`
}

// EventsLine is one audit record.
type EventsLine struct {
	Number uint64        `json:"number"`
	Time   time.Time     `json:"time"`
	Kind   api.AuditKind `json:"kind"`
	Action string        `json:"action"`
	// User is who acted. It is absent when skerry did.
	User string `json:"user,omitzero"`
	// Nodes is a host list.
	Nodes string `json:"nodes,omitzero"`

	Reservation string    `json:"reservation,omitzero"`
	Start       time.Time `json:"start,omitzero"`
	End         time.Time `json:"end,omitzero"`

	// Jobs has the first few of the owner's jobs that were acted on, and JobCount counts them all.
	Owner    string   `json:"owner,omitzero"`
	Jobs     []string `json:"jobs,omitzero"`
	JobCount int      `json:"job_count,omitzero"`

	Reason  string   `json:"reason,omitzero"`
	Details []string `json:"details,omitzero"`
}

// AuditForUsers returns a copy of the list without the output of the admins' commands. A reason that an admin typed is
// meant to be read, so it stays.
func AuditForUsers(list api.AuditList) api.AuditList {
	list.Records = slices.Clone(list.Records)
	for i, record := range list.Records {
		if record.By == nil && record.Reason != "" {
			public := *record
			public.Reason = PublicReason(record.Reason)
			list.Records[i] = &public
		}
	}
	return list
}

// AuditForVisitors keeps only what happened to nodes, and that without the paths of jobs.
func AuditForVisitors(list api.AuditList) api.AuditList {
	public := api.AuditList{Recording: list.Recording}
	for _, record := range AuditForUsers(list).Records {
		if record.Kind != api.AuditNode && record.Kind != api.AuditHealth && record.Kind != api.AuditMember {
			continue
		}
		copied := *record
		if record.By == nil {
			copied.Reason = cutAtPath(record.Reason)
		}
		public.Records = append(public.Records, &copied)
	}
	return public
}

// NewEvents gives all times in the local zone.
func NewEvents(list api.AuditList) Events {
	events := Events{
		Recording:    list.Recording,
		Events:       []EventsLine{}, // JSON shows an empty list for it, where nil would be null.
		DroppedUntil: map[api.AuditKind]time.Time{},
	}
	for kind, until := range list.DroppedUntil {
		events.DroppedUntil[kind] = until.Local()
	}
	for _, r := range list.Records {
		events.Events = append(events.Events, EventsLine{
			Number:      r.Number,
			Time:        r.At.Local(),
			Kind:        r.Kind,
			Action:      r.Action,
			User:        nameOfAuditUser(r.By),
			Nodes:       r.Nodes,
			Reservation: r.Name,
			Start:       r.Start.Local(),
			End:         r.End.Local(),
			Owner:       nameOfAuditUser(r.Owner),
			Jobs:        r.Jobs,
			JobCount:    r.JobCount,
			Reason:      r.Reason,
			Details:     r.Details,
		})
	}
	return events
}

func nameOfAuditUser(user *api.AuditUser) string {
	if user == nil {
		return ""
	}
	return user.Name
}

// Text is a table with a line for each event, and for each change of a reload.
func (e Events) Text(Palette) string {
	if !e.Recording {
		return "No events are recorded while the cluster's log is of format 1. They begin once every node runs this " +
			"release; `skerry status` names those that do not.\n"
	}
	var text strings.Builder
	lines := [][]string{{"TIME", "USER", "EVENT", "DETAILS"}}
	for i := range e.Events {
		lines = append(lines, e.Events[i].tableLines()...)
	}
	if len(e.Events) == 0 {
		text.WriteString("There are no such events.\n")
	} else {
		writeTable(&text, lines)
	}
	for _, kind := range slices.Sorted(maps.Keys(e.DroppedUntil)) {
		const dropped = "The %s events up to %s were dropped, to make room for newer ones.\n"
		fmt.Fprintf(&text, dropped, kind, formatTime(e.DroppedUntil[kind]))
	}
	return text.String()
}

// tableLines repeats the first cells for each change of a reload, so that a line which grep finds says who and when.
func (l *EventsLine) tableLines() [][]string {
	summaries := []string{l.summary()}
	if l.Kind == api.AuditSettings {
		summaries = l.Details
	}
	user := l.User
	if user == "" {
		user = "(skerry)"
	}
	var lines [][]string
	for _, summary := range summaries {
		cells := []string{formatTime(l.Time), user, string(l.Kind) + " " + l.Action, summary}
		for i := range cells {
			cells[i] = job.Printable(cells[i])
		}
		lines = append(lines, cells)
	}
	return lines
}

// summary names what was acted on, and then gives the details and the reason.
func (l *EventsLine) summary() string {
	subject := l.Nodes
	switch {
	case l.Reservation != "":
		subject = fmt.Sprintf("%s on %s, %s to %s",
			l.Reservation, l.Nodes, formatToMinute(l.Start), formatToMinute(l.End))
	case l.JobCount == 1:
		subject = fmt.Sprintf("job %s of %s", strings.Join(l.Jobs, ","), l.Owner)
	case l.JobCount > 1:
		subject = fmt.Sprintf("%d jobs of %s (%s)", l.JobCount, l.Owner, strings.Join(l.Jobs, ","))
	}
	parts := slices.DeleteFunc([]string{subject, strings.Join(l.Details, ", "), l.Reason}, func(part string) bool {
		return part == ""
	})
	if len(parts) == 0 {
		return "-"
	}
	return strings.Join(parts, ": ")
}
