package leader

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/protocol"
	"skerry/node/state"
)

// requireAudit checks the action, the nodes and the reason of each record that a user is given.
func (r *rig) requireAudit(user job.User, filter api.AuditFilter, want string) {
	r.t.Helper()
	var got []string
	for _, record := range start(r, user, api.Audit, filter).result().Records {
		got = append(got, strings.TrimSpace(fmt.Sprint(record.Action, " ", record.Nodes, " ", record.Reason)))
	}
	if strings.Join(got, ", ") != want {
		r.t.Errorf("got  %s\nwant %s", strings.Join(got, ", "), want)
	}
}

// fromNow returns the filter for what happens after this call.
func (r *rig) fromNow() api.AuditFilter {
	r.now = r.now.Add(time.Millisecond)
	return api.AuditFilter{Since: r.now}
}

func TestEachLeaderIsAuditedOnce(t *testing.T) {
	r := newRig(t, "n1", "n2")
	r.elect()
	r.join("n1")
	r.join("n2")
	r.requireAudit(ann, api.AuditFilter{}, "upgrade n1, elect n1, join n2, elect n1")
}

func TestNothingIsAuditedInFormat1(t *testing.T) {
	r := newRig(t)
	old := helloOf("n2")
	old.Format = 1
	r.sayHello(old)
	r.join("n1")
	r.report("n1", protocol.NodeReport{Heartbeat: &protocol.Heartbeat{Clock: r.now, Sick: "hot"}})
	if list := start(r, root, api.Audit, api.AuditFilter{}).result(); list.Recording || len(list.Records) > 0 {
		t.Errorf("got %+v", list)
	}
}

func TestOnlyAdminsSeeWhatAHealthCommandSaid(t *testing.T) {
	r := newRig(t, "n1")
	since := r.fromNow()
	beat := func(heartbeat protocol.Heartbeat) {
		heartbeat.Clock = r.now
		r.report("n1", protocol.NodeReport{Heartbeat: &heartbeat})
	}
	const says = ", says the health command"
	beat(protocol.Heartbeat{Sick: "password 1" + says})
	beat(protocol.Heartbeat{Sick: "password 2" + says})
	beat(protocol.Heartbeat{Unchecked: true}) // Its daemon has restarted, and does not know yet.
	r.requireAudit(root, since, "fail n1 password 1"+says)
	beat(protocol.Heartbeat{})
	beat(protocol.Heartbeat{Sick: strings.Repeat("password ", 1000) + says})
	typed := api.NodeUpdate{Names: []string{"n1"}, Verb: api.DrainNode, Reason: "the prolog needs work"}
	start(r, root, api.UpdateNodes, typed).result()
	r.requireAudit(ann, since,
		"fail n1 the health command failed, pass n1, fail n1 the health command failed, drain n1 the prolog needs work")
}

func TestAuditRecordsAreFiltered(t *testing.T) {
	r := newRig(t, "n1", "N2", "n3")
	id := r.submit(ann, batchJob())
	first := r.fromNow()
	drain := api.NodeUpdate{Names: []string{"n1", "N2"}, Verb: api.DrainNode, Reason: "fan"}
	start(r, root, api.UpdateNodes, drain).result()
	second := r.fromNow()
	start(r, root, api.Cancel, api.Cancellation{Filter: api.JobFilter{Refs: []job.Ref{{ID: id}}}}).result()

	r.requireAudit(bob, second, "cancel")
	r.requireAudit(bob, api.AuditFilter{Since: first.Since, Until: first.Since}, "drain N2,n1 fan")
	r.requireAudit(bob, api.AuditFilter{Users: []string{"ann"}}, "cancel")
	r.requireAudit(bob, api.AuditFilter{Users: []string{"bob", "1001"}}, "cancel")
	r.requireAudit(bob, api.AuditFilter{Users: []string{"0"}}, "drain N2,n1 fan, cancel")
	r.requireAudit(bob, api.AuditFilter{Nodes: []string{"n2", "n7"}}, "join N2, drain N2,n1 fan")
	r.requireAudit(bob, api.AuditFilter{Nodes: []string{"n3"}, Users: []string{"root"}}, "")
}

func TestAListSaysWhenItsPeriodHasLostRecords(t *testing.T) {
	dropped := time.Now()
	logs := []state.AuditLog{{Kind: "job", DroppedUntil: dropped}, {Kind: "node"}}
	for since, want := range map[time.Time]int{{}: 1, dropped: 1, dropped.Add(time.Second): 0} {
		if got := pickAuditRecords(logs, &api.AuditFilter{Since: since}).DroppedUntil; len(got) != want {
			t.Errorf("since %v, got %v", since, got)
		}
	}
}
