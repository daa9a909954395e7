package leader

import (
	"testing"
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/config"
	"skerry/node/protocol"
)

func TestAReloadBlamesOnlyFilesReadAfterIt(t *testing.T) {
	r := newRig(t, "n1", "n2")
	old := &config.Default().Settings
	edited := &config.Default().Settings
	edited.MaxExtension += time.Hour
	beat := func(name string, file *config.Settings) {
		r.report(name, protocol.NodeReport{Heartbeat: &protocol.Heartbeat{Clock: r.now, Digest: file.Digest()}})
	}
	require := func(name string, differs bool, when string) {
		t.Helper()
		got := r.core.describeNode(r.now, r.state.Node(name), r.state.Settings.Digest()).FileDiffers
		if got != differs {
			t.Errorf("%s, the file of %s is said to differ: %v", when, name, got)
		}
	}
	beat("n1", old)
	beat("n2", old)
	start(r, root, protocol.Configure, *edited).result()
	if r.state.Settings.Digest() != edited.Digest() {
		t.Fatal("the reload changed nothing")
	}
	require("n1", false, "right after the reload")

	r.now = r.now.Add(protocol.ReadFileEvery)
	beat("n1", old)
	require("n1", false, "before it has looked again")

	r.now = r.now.Add(protocol.HeartbeatEvery)
	require("n1", false, "while its heartbeat is late")
	beat("n1", edited)
	beat("n2", old)
	require("n1", false, "once it has looked")
	require("n2", true, "once it has looked")
}

func TestOnlyAdminsChangeTheCluster(t *testing.T) {
	r := newRig(t, "n1")
	const words = "Access/permission denied"
	start(r, ann, protocol.Configure, config.Default().Settings).expectRefusal(words)
	start(r, ann, api.UpdateNodes, api.NodeUpdate{Names: []string{"n1"}, Verb: api.ResumeNode}).expectRefusal(words)
	start(r, ann, api.Reserve, api.ReservationChange{}).expectRefusal(words)
	start(r, ann, api.Control, api.JobControl{Verb: api.Suspend}).expectRefusal(words)
}

func TestOnlyASilentNodeCanBeDeleted(t *testing.T) {
	r := newRig(t, "n1", "n2")
	deletion := api.NodeUpdate{Names: []string{"n2"}, Verb: api.DeleteNode}
	start(r, root, api.UpdateNodes, deletion).expectRefusal("would only join again")
	r.tick(silentAfter)
	start(r, root, api.UpdateNodes, deletion).result()
	if r.state.Node("n2") != nil {
		t.Error("n2 is still there")
	}
}

func TestTwoReservationsAtOnceCannotTakeOneNode(t *testing.T) {
	r := newRig(t, "n1")
	reservation := job.Reservation{Users: []string{"ann"}, Start: r.now, End: r.now.Add(time.Hour)}
	change := api.ReservationChange{Reservation: reservation, NodeCount: 1}
	first := start(r, root, api.Reserve, change)
	second := start(r, root, api.Reserve, change)
	if name := first.result(); name != "ann_1" {
		t.Errorf("the first is called %q", name)
	}
	second.expectRefusal("node")
}
