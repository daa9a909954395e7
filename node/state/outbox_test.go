package state

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"skerry/job"
)

func (r *rig) submitWithMail(array string, types ...string) {
	j := job.Job{User: job.User{UID: owner.UID}, Request: job.Request{Batch: true, MailTypes: types}}
	if array != "" {
		j.Array, _ = job.ParseArray(array)
	}
	r.applyEntry(Entry{Submitted: &Submission{Job: j, Program: &job.Program{Script: "#!/bin/sh"}}})
}

func requireNotices(t *testing.T, s *State, want string) {
	t.Helper()
	var got []string
	for _, notice := range s.Outbox().Queue(QueueID{UID: owner.UID}).Waiting {
		got = append(got, fmt.Sprint(notice.Label, " ", notice.Event, notice.Failure))
	}
	if strings.Join(got, ", ") != want {
		t.Errorf("got  %s\nwant %s", strings.Join(got, ", "), want)
	}
}

func TestNoticesWaitInTheStateUntilTheyAreSent(t *testing.T) {
	r := newRig(t)
	r.submitWithMail("", "FAIL")
	r.submitWithMail("", "BEGIN", "FAIL")
	r.submitWithMail("1-9", "BEGIN", "END")
	r.runToEnd("1", 0)
	r.runToEnd("2", 1)
	r.runToEnd("3_1", 0)
	r.runToEnd("3_2", 0)
	r.applyEntry(Entry{By: owner, Cancelled: new(r.filter("3"))})
	requireNotices(t, r.State, "2 began, 2 ended, 3 began, 3 ended")

	update := &OutboxUpdate{Queue: QueueID{UID: owner.UID}, Sent: []uint64{1, 3}, Failed: []uint64{2}, Failure: "!"}
	r.applyEntry(Entry{Notified: update})
	r.applyEntry(Entry{Notified: update})
	restored, err := Restore(bytes.NewReader(snapshotOf(t, r.State)))
	if err != nil {
		t.Fatal(err)
	}
	requireNotices(t, restored, "2 ended!, 3 ended")
	if restored.outbox.bytes != r.outbox.bytes {
		t.Errorf("the outbox counts %d bytes, and %d once restored", r.outbox.bytes, restored.outbox.bytes)
	}
}

func TestARerunOfSomeElementsTellsOfItsStart(t *testing.T) {
	r := newRig(t)
	j := job.Job{User: job.User{UID: owner.UID}, Request: job.Request{Batch: true, MailTypes: []string{"BEGIN"}}}
	j.Array = &job.Array{Waiting: job.IndexesOf([]int{4, 5}), Part: 2, Count: 9, Min: 1, Max: 9}
	r.applyEntry(Entry{Submitted: &Submission{Job: j, Program: &job.Program{Script: "#!/bin/sh"}}})
	r.runToEnd("1_4", 0)
	r.runToEnd("1_5", 0)
	requireNotices(t, r.State, "1 began")
}

func TestAFloodLosesOnlyItsOwnNoticesAndSaysSo(t *testing.T) {
	const flooders = 8
	const flood = maxMailBytes / noticeBytes * 2
	now := time.Now()
	var outbox Outbox
	for uid := range uint32(flooders) {
		for i := range flood {
			outbox.add(Notice{At: now, User: job.User{UID: uid}, Label: fmt.Sprint(i)})
		}
	}
	outbox.add(Notice{User: job.User{UID: flooders}})
	outbox.add(Notice{Address: "https://chat.example/"})
	for _, id := range []QueueID{{UID: flooders}, {Posts: true}} {
		if len(outbox.Queue(id).Waiting) != 1 {
			t.Errorf("the queue %v has no room", id)
		}
	}
	if outbox.bytes > maxOutboxBytes+flooders*assuredBytes {
		t.Errorf("the outbox has %d bytes", outbox.bytes)
	}

	sent := 0
	var last *Notice
	for len(outbox.Queue(QueueID{}).Waiting) > 0 {
		last = outbox.Queue(QueueID{}).Waiting[0]
		outbox.Update(&OutboxUpdate{Sent: []uint64{last.Number}}, now)
		sent++
	}
	kept := sent - 1
	if last.Skipped != flood-kept || last.FirstSkipped != fmt.Sprint(kept) || outbox.LostMail.Count < last.Skipped {
		t.Errorf("after %d of %d notices comes %+v, and %+v are lost", kept, flood, last, outbox.LostMail)
	}
}
