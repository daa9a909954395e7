package state

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"skerry/internal/testfields"
	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/config"
	"skerry/node/schema"
	"skerry/topology"
)

// auditOf returns the records that some entries add, in order.
func (r *rig) auditOf(apply func()) (added []*schema.AuditRecord) {
	last := r.LastAudit
	apply()
	for _, log := range r.AuditLogs() {
		for _, record := range log.Records {
			if record.Number > last {
				added = append(added, record)
			}
		}
	}
	slices.SortFunc(added, func(a, b *schema.AuditRecord) int { return int(a.Number) - int(b.Number) })
	return added
}

// requireAudit checks the records that an entry adds, each as its fields that are set, with " | " between records.
func (r *rig) requireAudit(e Entry, want string) {
	r.t.Helper()
	r.requireAuditOf(func() { r.applyEntry(e) }, want)
}

func (r *rig) requireAuditOf(apply func(), want string) {
	r.t.Helper()
	var got []string
	for _, record := range r.auditOf(apply) {
		words := []string{string(record.Kind), record.Action, record.Name, record.Nodes, record.Reason}
		if record.By != nil {
			words = append(words, "by", record.By.Name)
		}
		if record.Owner != nil {
			words = append(words, fmt.Sprint(record.JobCount, " of ", record.Owner.Name, " ", record.Jobs))
		}
		got = append(got, strings.Join(strings.Fields(strings.Join(append(words, record.Details...), " ")), " "))
	}
	if strings.Join(got, " | ") != want {
		r.t.Errorf("got  %s\nwant %s", strings.Join(got, " | "), want)
	}
}

func (r *rig) submitAs(user Caller) {
	j := job.Job{User: job.User{UID: user.UID, Name: user.Name}, Request: job.Request{Batch: true}}
	r.applyEntry(Entry{Submitted: &Submission{Job: j, Program: &job.Program{Script: "#!/bin/sh"}}})
}

func drainEntry(reason string, nodes ...string) Entry {
	update := schema.NodeUpdate{Names: nodes, Verb: schema.DrainNode, Reason: reason}
	return Entry{By: admin, NodesChanged: &NodeChange{NodeUpdate: update}}
}

func TestOnlyWhatIsDoneToOthersJobsIsAudited(t *testing.T) {
	r := newRig(t)
	r.submit()
	r.submit("array=1-100")
	r.submitAs(stranger)
	r.submitAs(admin)
	r.startJob("1", "n1")
	control := func(by Caller, verb schema.Verb, ref string) Entry {
		return Entry{By: by, Controlled: &schema.JobControl{Filter: r.filter(ref), Verb: verb}}
	}
	r.requireAudit(control(owner, schema.Hold, "2"), "")
	r.requireAudit(control(stranger, schema.Unhold, "2"), "")
	r.requireAudit(control(admin, schema.Hold, "4"), "")
	r.requireAudit(control(admin, schema.Suspend, "2"), "") // It is refused.
	r.requireAudit(control(admin, schema.Requeue, "3"), "") // It changes nothing.
	r.requireAudit(control(admin, schema.Unhold, "2"), "job release by root 100 of ann [2_[1-100]]")
	r.requireAudit(control(admin, schema.Suspend, "1"), "job suspend by root 1 of ann [1]")
	r.requireAudit(control(admin, schema.Resume, "1"), "job resume by root 1 of ann [1]")

	signal := &schema.Cancellation{Filter: r.filter("1"), Signal: 10}
	r.requireAudit(Entry{By: admin, Signalled: signal}, "job signal by root 1 of ann [1] signal 10")
	change := schema.JobUpdate{MailUser: new("https://chat.example/secret"), Nice: new(5)}
	update := &Update{Change: change, Targets: []Target{TargetOf(r.Job(3))}}
	r.requireAudit(Entry{By: stranger, Updated: update}, "")
	r.requireAudit(Entry{By: admin, Updated: update}, "job update by root 1 of bob [3] mail_user nice=5")

	cancel := Entry{Call: "once", By: admin, Cancelled: new(r.filter("2_[3-5]"))}
	r.requireAudit(cancel, "job cancel by root 3 of ann [2_[3-5]]")
	r.requireAudit(cancel, "")
	r.requireAudit(Entry{By: admin, Cancelled: &schema.JobFilter{}},
		"job cancel by root 98 of ann [2_[1-2,6-100] 1] | job cancel by root 1 of bob [3]")
	r.requireAudit(Entry{By: admin, Cancelled: new(r.filter("3"))}, "") // It has ended.
}

func TestAnUpdateGivesOnlyValuesThatAreKnownToBePublic(t *testing.T) {
	const private = "private"
	testfields.Rule[schema.JobUpdate]{
		Change: testfields.SetText(private),
		Holds: func(_, after *schema.JobUpdate) bool {
			return !strings.Contains(strings.Join(updateDetails(after), " "), private)
		},
		Exceptions: []string{"Account", "Partitions", "Reservation"},
		Decide:     "list it here if every user may read it",
	}.Check(t)
	change := &schema.JobUpdate{TimeLimit: new(job.Unlimited), AddTime: -time.Hour, Priority: new(int64(0))}
	if got := fmt.Sprint(updateDetails(change)); got != "[time_limit=unlimited add_time=-1:00:00 priority=0]" {
		t.Error(got)
	}
}

func TestNodesComingAndGoingAreAudited(t *testing.T) {
	r := newRig(t)
	r.requireAuditOf(func() { r.joinNode("n1", "disk") }, "") // So it does after each election.
	r.requireAuditOf(func() { r.joinNode("n3", "disk") }, "member join n3")
	r.requireAudit(Entry{NodeLost: "n3"}, "member lost n3 it was silent for 5:00")
	r.requireAudit(Entry{NodeLost: "n3"}, "")
	r.requireAuditOf(func() { r.joinNode("n3", "disk") }, "member return n3")
	r.requireAuditOf(func() { r.joinNode("n3", "new") }, "member return n3 it came back without its data")

	r.requireAudit(drainEntry("new fan", "n2", "n1", "n2"), "node drain n[1-2] new fan by root")
	r.requireAudit(drainEntry("typo", "n1", "n9"), "")
	deletion := &NodeChange{NodeUpdate: schema.NodeUpdate{Names: []string{"n3"}, Verb: schema.DeleteNode}}
	r.requireAudit(Entry{By: admin, NodesChanged: deletion}, "node delete n3 by root")

	r.requireAudit(Entry{Health: &Health{Node: "n1", Sickness: "hot"}}, "health fail n1 hot")
	r.requireAudit(Entry{Health: &Health{Node: "n1", Sickness: "hotter"}}, "")
	r.requireAudit(Entry{Health: &Health{Node: "n1"}}, "health pass n1")
}

func TestDrainsBySkerryAreAudited(t *testing.T) {
	r := newRig(t)
	r.submit()
	r.startJob("1", "n1")
	ended := contract.Event{Ended: &contract.RunResult{Drain: "the epilog said no"}}
	r.requireAuditOf(func() { r.reportEvents("1", ended) }, "node drain n1 the epilog said no")

	joined := r.Node("n2").Joined
	joined.Machine.GPUs = []topology.GPU{{Path: "/dev/nvidia0"}, {Path: "/dev/nvidia1"}}
	r.applyEntry(Entry{NodeJoined: &joined})
	drain := drainEntry("it stopped answering", "n2")
	drain.By = Caller{}
	drain.NodesChanged.GPUs = []int{1}
	r.requireAudit(drain, "node drain n2 it stopped answering GPU 1")
}

func TestReservationsAreAudited(t *testing.T) {
	r := newRig(t)
	class := job.Reservation{Name: "class", Nodes: []string{"n1", "n2"}, Users: []string{"ann", "bob"}}
	set := Entry{By: admin, Reserved: &Reservation{Reservation: class}}
	deletion := &Reservation{Reservation: job.Reservation{Name: "class"}, Delete: true}
	r.requireAudit(set, "reservation create class n[1-2] by root users ann,bob")
	r.requireAudit(set, "reservation update class n[1-2] by root users ann,bob")
	r.requireAudit(Entry{By: admin, Reserved: deletion}, "reservation delete class n[1-2] by root users ann,bob")
	r.requireAudit(Entry{Reserved: deletion}, "")
	r.applyEntry(set)
	r.requireAudit(Entry{Reserved: deletion}, "reservation end class n[1-2] users ann,bob")
}

func TestAReloadIsAuditedWithoutItsSecrets(t *testing.T) {
	r := newRig(t)
	reload := func(password string, killWait time.Duration) Entry {
		settings := config.Default().Settings
		settings.MailCommand = []string{"mail", password}
		settings.KillWait = killWait
		return Entry{By: admin, Configured: &settings}
	}
	r.requireAudit(reload("one", 30*time.Second), "settings reload by root + mail_command = [(hidden)]")
	r.requireAudit(reload("two", 10*time.Second),
		"settings reload by root ~ kill_wait = 0:10 (was 0:30) ~ mail_command = [(hidden)] (has changed)")
	r.requireAudit(reload("two", 10*time.Second), "")

	// A cluster of one takes up its file as it starts.
	r.applyEntry(Entry{Began: &Began{Epoch: 1, Alone: true}})
	began := &Began{Epoch: 1, Alone: true, Settings: reload("two", time.Minute).Configured}
	r.requireAudit(Entry{Began: began}, "settings reload ~ kill_wait = 1:00 (was 0:10)")
}

func TestTheAuditBeginsWithFormat2(t *testing.T) {
	r := &rig{State: New(), t: t, format: 1}
	r.requireAuditOf(func() {
		r.applyEntry(Entry{Began: &Began{Epoch: 1, Settings: &config.Default().Settings}})
		r.joinNode("n1", "disk")
		r.joinNode("n2", "disk")
		r.applyEntry(drainEntry("early", "n1"))
	}, "")
	r.requireAudit(Entry{Upgraded: 2}, "cluster upgrade n[1-2] the log is now of format 2")
}

func TestARecoveryMakesOneAuditRecord(t *testing.T) {
	r := newRig(t)
	r.submit()
	hold := &schema.JobControl{Filter: r.filter("1"), Verb: schema.UserHold}
	r.requireAudit(Entry{By: Caller{Admin: true}, Controlled: hold, Recovered: true}, "")
	r.requireAudit(Entry{Began: &Began{Epoch: 2}},
		"cluster recover the last changes before this may be lost, and unfinished jobs were held")
	r.requireAudit(Entry{Began: &Began{Epoch: 2}}, "")
}

func TestAFloodPushesOutOnlyItsOwnKind(t *testing.T) {
	r := newRig(t)
	r.applyEntry(drainEntry("last month", "n1"))
	r.submit()
	hold := Entry{By: admin, Controlled: &schema.JobControl{Filter: r.filter("1"), Verb: schema.Hold}}
	flood := func() {
		for range 2500 {
			r.applyEntry(hold)
			r.applyEntry(Entry{NodeLost: "n2"})
			r.joinNode("n2", "disk")
		}
	}
	flood()
	writeEarlier := r.Snapshot()
	want := snapshotOf(t, r.State)
	restored, err := Restore(bytes.NewReader(want))
	if err != nil {
		t.Fatal(err)
	}
	replica := &rig{State: restored, t: t, format: r.format, now: r.now}
	for range 100 {
		r.applyEntry(hold)
		replica.applyEntry(hold)
	}
	requireSameRecords(t, snapshotOf(t, restored), snapshotOf(t, r.State))
	var earlier bytes.Buffer
	if err := writeEarlier(&earlier); err != nil {
		t.Fatal(err)
	}
	requireSameRecords(t, earlier.Bytes(), want)

	for _, log := range r.AuditLogs() {
		flooded := log.Kind == schema.AuditJob || log.Kind == schema.AuditMember
		isFull := log.bytes > maxAuditBytes*9/10 && len(log.Records) > 1500
		if log.bytes > maxAuditBytes || isFull != flooded || log.DroppedUntil.IsZero() == flooded {
			t.Errorf("%s has %d records in %d bytes, after %v", log.Kind, len(log.Records), log.bytes, log.DroppedUntil)
		}
	}
	if kept := r.auditLogs[schema.AuditNode].Records; len(kept) != 1 || kept[0].Reason != "last month" {
		t.Errorf("the drains are %v", kept)
	}
}

func TestEveryTextOfAnAuditRecordIsBounded(t *testing.T) {
	r := newRig(t)
	long := "first " + strings.Repeat("€", 50_000) + " last"
	huge := schema.AuditRecord{
		Kind:    schema.AuditNode,
		Action:  long,
		By:      auditUser(1, long),
		Name:    long,
		Reason:  long,
		Details: slices.Repeat([]string{long}, 100),
	}
	record := r.auditOf(func() { r.audit(huge, long) })[0]
	lastDetail := record.Details[len(record.Details)-1]
	if size := auditSize(record); size > maxAuditDetails+3<<10 || lastDetail != "and 61 more" {
		t.Errorf("it has %d bytes, and the details end with %q", size, lastDetail)
	}
	keepsEnds := strings.HasPrefix(record.Reason, "first ") && strings.HasSuffix(record.Reason, " last")
	if !keepsEnds || !utf8.ValidString(record.Reason) {
		t.Errorf("the reason is %q", record.Reason)
	}

	for range 30 {
		r.submit()
	}
	r.requireAudit(Entry{By: admin, Cancelled: &schema.JobFilter{}},
		"job cancel by root 30 of ann [1 2 3 4 5 6 7 8 9 10 ...]")
}

func TestAuditRecordsNameEveryNodeOfAScatteredList(t *testing.T) {
	r := newRig(t)
	var want, got []string
	for i := range 2000 {
		want = append(want, fmt.Sprint("node", 2*i))
	}
	for _, record := range r.auditOf(func() { r.audit(schema.AuditRecord{Kind: schema.AuditNode}, want...) }) {
		names, err := topology.Expand(record.Nodes)
		if err != nil || len(record.Nodes) > maxAuditHostList {
			t.Fatal(err, record.Nodes)
		}
		got = append(got, names...)
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %d names, want %d", len(got), len(want))
	}
}
