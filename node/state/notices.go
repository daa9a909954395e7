package state

// This file decides which changes to jobs their owners are told of, by mail or through a webhook. Apply makes the
// notice together with the change, so no change of leader can fall between the two.

import (
	"fmt"
	"slices"
	"time"

	"skerry/job"
)

// maxNoticeLabel bounds the label of elements that are too scattered to list.
const maxNoticeLabel = 200

// Notice is a message that is due to a job's owner. It names the job, and its text is written when it is sent.
// Like a job, it is never changed in place.
type Notice struct {
	// Number is given by the outbox, and rises with each notice.
	Number uint64        `json:"number"`
	At     time.Time     `json:"at"`
	Event  job.MailEvent `json:"event,omitzero"`
	// User has only the owner's uid and name, and Address is the job's --mail-user.
	User    job.User `json:"user"`
	Address string   `json:"address,omitzero"`

	Run   job.Run `json:"run"`
	Label string  `json:"label"`
	// Name and State are the job's, for the case that history has dropped it by then.
	Name  string    `json:"name,omitzero"`
	State job.State `json:"state,omitzero"`
	// Array and Index place an element. WholeArray says that the notice is about all of that array.
	Array      job.ID `json:"array,omitzero"`
	Index      int    `json:"index,omitzero"`
	WholeArray bool   `json:"whole_array,omitzero"`

	// Problem is the text of a notice for the admins, which has no user, address or job.
	Problem string `json:"problem,omitzero"`

	// Skipped is set on a notice that stands for so many for which there was no room. FirstSkipped is the label of the
	// first, and the other fields are those of the last.
	Skipped      int    `json:"skipped,omitzero"`
	FirstSkipped string `json:"first_skipped,omitzero"`
	// Failure says why it has not been sent, in words that any user may read.
	Failure string `json:"failure,omitzero"`
}

// NewNotice returns the notice of an event of a job, without a number.
func NewNotice(event job.MailEvent, j *job.Job, now time.Time) Notice {
	notice := Notice{
		At:      now,
		Event:   event,
		User:    job.User{UID: j.User.UID, Name: j.User.Name},
		Address: j.Request.MailUser,
		Run:     j.Run(),
		Label:   j.Label(),
		Name:    j.Request.Name,
		State:   j.State,
	}
	if j.Array == nil {
		return notice
	}
	notice.Array = j.Array.ID
	notice.Index = j.Array.Index
	notice.WholeArray = j.MailsForWholeArray()
	if notice.WholeArray || len(notice.Label) > maxNoticeLabel {
		notice.Label = fmt.Sprint(j.Array.ID)
	}
	return notice
}

// IsAbout reports whether the notice concerns a job that the reference names.
func (n *Notice) IsAbout(ref job.Ref) bool {
	if len(ref.Indexes) == 0 {
		return n.Run.Job == ref.ID || n.Array == ref.ID
	}
	return n.Array == ref.ID && (n.WholeArray || ref.Indexes.Has(n.Index))
}

// KeepsNotices reports whether the log's format has an outbox.
func (s *State) KeepsNotices() bool { return s.Format >= 2 }

// Outbox returns the notices that wait. Only Apply may change it.
func (s *State) Outbox() *Outbox { return &s.outbox }

// makeNotices runs at the end of an entry, when it is known whether that has ended a whole array.
func (s *State) makeNotices() {
	var endedArrays []job.ID // One scancel ends many elements, and the change of each finds the array over.
	for i := range s.effects.Changes {
		change := &s.effects.Changes[i]
		j := change.New
		if j == nil || len(j.Request.MailTypes) == 0 {
			continue
		}
		event := job.MailEventOf(change.Old, j)
		if j.MailsForWholeArray() {
			if slices.Contains(endedArrays, j.Array.ID) {
				continue
			}
			j = s.recordForArray(event, j)
			if j != nil && event == job.MailEnded {
				endedArrays = append(endedArrays, change.New.Array.ID)
			}
		}
		if j == nil || !event.Wanted(j) {
			continue
		}
		change.Notice = new(NewNotice(event, j, s.now))
		change.NoticeKept = s.KeepsNotices()
		if change.NoticeKept {
			s.outbox.add(*change.Notice)
		}
	}
}

// recordForArray returns the record that stands for an array in the notice of an event of one of its elements.
// It returns nil if that event is no news of the array as a whole.
func (s *State) recordForArray(event job.MailEvent, element *job.Job) *job.Job {
	array := element.Array
	switch {
	case event == job.MailEnded:
		worst, _ := s.EndedArray(array.ID) // It is nil until every element has ended.
		return worst
	case event == job.MailBegan && element.Attempt == 0:
		// A rerun of some elements has the Min of the whole array, which it may lack.
		if elements, _ := s.ElementsOf(array.ID); len(elements) > 0 && array.Index == elements.First() {
			return element
		}
	}
	return nil
}
