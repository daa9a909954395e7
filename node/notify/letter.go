package notify

// This file decides which changes to jobs call for a mail.

import (
	"slices"

	"skerry/job"
	"skerry/node/report"
	"skerry/node/state"
)

// maxEndedArrays bounds the arrays whose end is remembered. Each needs remembering only while the changes of one
// entry are noted.
const maxEndedArrays = 1000

// letter is a mail that is due, and whose text has yet to be written.
type letter struct {
	event      report.MailEvent
	job        *job.Job
	wholeArray bool // The mail is about the whole array that the job is an element of.
	cluster    string
}

// mailsForWholeArray reports whether a job is of an array that sends one mail for all its elements, as is the default.
func mailsForWholeArray(j *job.Job) bool {
	return j.Array != nil && !slices.Contains(j.Request.MailTypes, "ARRAY_TASKS")
}

// changeFilter picks the changes that a job's owner has asked to hear of.
type changeFilter struct {
	// endedArrays lists the arrays whose end has had its letter. One scancel ends many elements at once, and the
	// change of each of them finds the array over.
	endedArrays []job.ID
}

// letterFor returns the letter for a change, and whether it is due. The state is that after the change's entry.
func (f *changeFilter) letterFor(change state.Change, current *state.State) (l letter, due bool) {
	j := change.New
	if len(j.Request.MailTypes) == 0 {
		return letter{}, false
	}
	l = letter{event: report.MailEventOf(change.Old, j), job: j, wholeArray: mailsForWholeArray(j)}
	if l.wholeArray && l.event != "" {
		l.job = f.recordForArray(l.event, j, current)
	}
	return l, l.job != nil && l.event.Wanted(l.job)
}

// recordForArray returns the record that stands for an array in the mail about an event of one of its elements.
// It returns nil if that event is no news of the array as a whole.
func (f *changeFilter) recordForArray(event report.MailEvent, element *job.Job, current *state.State) *job.Job {
	array := element.Array
	if event == report.MailEnded {
		worst, _ := current.EndedArray(array.ID) // It is nil until every element has ended.
		if worst == nil || slices.Contains(f.endedArrays, array.ID) {
			return nil
		}
		excess := max(0, len(f.endedArrays)-maxEndedArrays)
		f.endedArrays = append(f.endedArrays[excess:], array.ID)
		return worst
	}
	isFirstStart := event == report.MailBegan && array.Index == array.Min && element.Attempt == 0
	if isFirstStart {
		return element
	}
	// An element has started or was requeued, so the array will end again even if it has ended before.
	f.endedArrays = slices.DeleteFunc(f.endedArrays, func(id job.ID) bool { return id == array.ID })
	return nil
}
