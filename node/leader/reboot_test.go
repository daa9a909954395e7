package leader

import (
	"slices"
	"strings"
	"testing"
	"time"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/node/api"
	"skerry/node/config"
	"skerry/node/consensus"
	"skerry/node/protocol"
	"skerry/node/state"
)

// rebootRig is a cluster whose nodes have a reboot_command, and send a heartbeat in each second unless they are off.
type rebootRig struct {
	*rig
	off map[string]bool
}

func newRebootRig(t *testing.T, votes consensus.Votes, nodes ...string) rebootRig {
	r := rebootRig{rig: newRig(t, nodes...), off: map[string]bool{}}
	r.votes = votes
	settings := config.Default().Settings
	settings.Nodes = []config.NodeTable{{RebootCommand: new("reboot")}}
	start(r.rig, root, protocol.Configure, settings).result()
	return r
}

func (r rebootRig) pass(seconds int) {
	for range seconds {
		r.now = r.now.Add(time.Second)
		for _, name := range r.state.NodeNames() {
			if !r.off[name] {
				seq := r.core.sessions[name].outbox.seq
				r.report(name, protocol.NodeReport{Acked: seq, Heartbeat: &protocol.Heartbeat{Clock: r.now}})
			}
		}
		r.tick(0)
	}
}

func (r rebootRig) request(update api.NodeUpdate, names ...string) {
	r.t.Helper()
	update.Verb = api.RebootNode
	update.Names = names
	start(r.rig, root, api.UpdateNodes, update).result()
	r.pass(1)
}

func (r rebootRig) helloFrom(name, boot string) {
	hello := helloOf(name)
	hello.Boot = boot
	r.off[name] = false
	r.sayHello(hello)
	r.settle()
	r.pass(1)
}

func (r rebootRig) requireIssued(want ...string) {
	r.t.Helper()
	var issued []string
	for _, n := range r.state.Nodes() {
		if n.Reboot.IsIssued() {
			issued = append(issued, n.Name)
		}
	}
	if !slices.Equal(issued, want) {
		r.t.Fatalf("reboots are issued to %v, want %v", issued, want)
	}
}

func (r rebootRig) requireObstacle(name, words string) {
	r.t.Helper()
	if got := r.core.describeNode(r.now, r.state.Node(name), "").RebootObstacle; !strings.Contains(got, words) {
		r.t.Fatalf("the obstacle of %s is %q, want %q", name, got, words)
	}
}

func TestVotersRebootOneAtATimeAndTheLeaderResignsLast(t *testing.T) {
	r := newRebootRig(t, consensus.Votes{Voters: []string{"n1", "n2", "n3"}}, "n1", "n2", "n3", "n4")
	r.request(api.NodeUpdate{}, "n1", "n2", "n3", "n4")
	r.requireIssued("n2", "n4")
	r.helloFrom("n2", "first") // Only its daemon has restarted.
	r.requireIssued("n2", "n4")
	r.helloFrom("n2", "second")
	r.requireIssued("n3", "n4")
	if r.reboots.Resign || !slices.Contains(r.reboots.Nodes, "n3") {
		t.Errorf("while n3 reboots, consensus expects %+v", r.reboots)
	}
	r.helloFrom("n3", "second")
	r.pass(1)
	r.requireIssued("n4")
	if !r.reboots.Resign || r.state.Node("n1").Unavailable() == "" || r.state.Node("n3").Unavailable() != "" {
		t.Errorf("in the end, consensus expects %+v, and n1 has %+v", r.reboots, r.state.Node("n1").Reboot)
	}
}

func TestNoVoterRebootsWhileAnotherIsDown(t *testing.T) {
	r := newRebootRig(t, consensus.Votes{Voters: []string{"n1", "n2", "n3"}}, "n1", "n2", "n3")
	r.off["n3"] = true // It still seems to answer.
	r.request(api.NodeUpdate{ASAP: true}, "n1", "n2")
	r.pass(10)
	r.requireIssued()
	r.requireObstacle("n2", "no majority")
	if r.reboots.Resign {
		t.Error("the leader resigns")
	}
	r.votes.Stalled = []string{"n3"}
	r.helloFrom("n3", "second")
	r.requireIssued()
	r.votes.Stalled = nil
	r.pass(1)
	r.requireIssued("n2")
}

func TestASoleVoterRebootsOnlyIfItCanPassItsVoteOrIsAlone(t *testing.T) {
	sole := consensus.Votes{Voters: []string{"n1"}}
	r := newRebootRig(t, sole, "n1", "n2")
	r.request(api.NodeUpdate{ASAP: true}, "n1")
	r.requireObstacle("n1", "could take its vote")
	r.votes.Copies = []string{"n2"}
	r.pass(1)
	r.requireIssued()
	if !r.reboots.Resign {
		t.Error("the leader does not resign")
	}

	alone := newRebootRig(t, sole, "n1")
	alone.request(api.NodeUpdate{}, "n1")
	alone.requireIssued("n1")
}

func TestOnlyAnASAPRebootKeepsJobsOffABusyNode(t *testing.T) {
	r := newRebootRig(t, consensus.Votes{Voters: []string{"n1"}}, "n1", "n2")
	small := batchJob()
	small.Request.SharedShape = &job.Shape{Nodes: []string{"n2"}}
	r.submit(ann, small)
	r.request(api.NodeUpdate{ASAP: true}, "n2")
	id := r.submit(ann, small)
	if got := r.state.Job(id).State; got != job.Pending {
		t.Errorf("with ASAP, the job is %s", got)
	}
	r.request(api.NodeUpdate{}, "n2")
	if got := r.state.Job(id).State; got != job.Running {
		t.Errorf("without ASAP, the job is %s", got)
	}
	r.requireIssued()
}

func TestAnSrunHoldsUpAnASAPRebootOnlyOnceItsJobRuns(t *testing.T) {
	r := newRebootRig(t, consensus.Votes{Voters: []string{"n1"}}, "n1", "n2", "n3")
	srunOn := func(node string, request job.Request) {
		call := &testCall[api.None]{rig: r.rig}
		body := wire.Marshal(api.Submission{Request: request})
		call.message.Request = api.Request{Op: string(api.Submit), ID: r.newID(), Body: body}
		call.message.User = ann
		call.message.Process = job.Process{Node: node, PID: 100}
		call.send()
		r.settle()
	}
	srunOn("n2", job.Request{Hold: true})
	srunOn("n3", job.Request{SharedShape: &job.Shape{Nodes: []string{"n1"}}})
	r.request(api.NodeUpdate{}, "n2", "n3")
	r.requireIssued()
	r.request(api.NodeUpdate{ASAP: true}, "n2", "n3")
	r.requireIssued("n2")
}

func TestAFailedRebootStaysUntilItIsCancelledOrHappensAfterAll(t *testing.T) {
	r := newRebootRig(t, consensus.Votes{Voters: []string{"n1"}}, "n1", "n2")
	cancel := api.NodeUpdate{Verb: api.CancelReboot, Names: []string{"n2"}}
	fail := func(number uint64) {
		failure := state.RebootFailure{Number: number, How: "exit status 1"}
		r.report("n2", protocol.NodeReport{Heartbeat: &protocol.Heartbeat{Clock: r.now, RebootFailure: failure}})
		r.tick(0)
	}
	start(r.rig, root, api.UpdateNodes, cancel).expectRefusal("no reboot is requested")
	r.request(api.NodeUpdate{}, "n2")
	start(r.rig, root, api.UpdateNodes, cancel).expectRefusal("too late")
	first := r.state.Node("n2").Reboot.Number
	fail(first)
	start(r.rig, root, api.UpdateNodes, cancel).result()

	r.request(api.NodeUpdate{NextState: api.DownNode, Reason: "fan"}, "n2")
	fail(first)
	if reboot := r.state.Node("n2").Reboot; !reboot.IsUnderWay() {
		t.Fatalf("an old failure has ended the new reboot: %+v", reboot)
	}
	fail(r.state.Node("n2").Reboot.Number)
	r.helloFrom("n2", "second")
	if n := r.state.Node("n2"); n.Reboot != nil || n.Unavailable() != "down: fan : reboot complete" {
		t.Errorf("the node has %+v, and is %q", n.Reboot, n.Unavailable())
	}
}

func TestARebootNeedsAnAdminAndACommand(t *testing.T) {
	r := newRig(t, "n1", "n2")
	start(r, root, protocol.Configure, settingsFrom(t, "[[nodes]]\nnames = 'n2'\nreboot_command = 'reboot'")).result()
	update := api.NodeUpdate{Verb: api.RebootNode, Names: []string{"n1", "n2"}}
	start(r, ann, api.UpdateNodes, update).expectRefusal("permission denied")
	start(r, root, api.UpdateNodes, update).expectRefusal("for n1, so no node will reboot; name only n2,")
}
