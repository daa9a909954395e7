package leader

import (
	"testing"

	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/api"
	"skerry/node/protocol"
	"skerry/node/report"
	"skerry/topology"
)

func TestHeldMemoryKeepsAJobWaitingAndOnlyItsChangesStartPasses(t *testing.T) {
	r := newRig(t, "n1")
	heartbeat := func(held job.Bytes, path string) *protocol.Heartbeat {
		files := []contract.HeldFile{{Path: path, User: "bob", Bytes: held}}
		return &protocol.Heartbeat{Clock: r.now, HeldMemory: contract.HeldMemory{Bytes: held, Files: files}}
	}
	describe := func() api.ClusterView { return start(r, ann, api.Cluster, api.None{}).result() }
	r.report("n1", protocol.NodeReport{Heartbeat: heartbeat(600*topology.MiB, "/dev/shm/a")})
	if describe().Nodes[0].HeldMemoryInWay {
		t.Error("it is in the way of no job")
	}
	submission := batchJob()
	submission.Request.EditShape().MemPerNode = 500 * topology.MiB
	id := r.submit(ann, submission)
	view := describe()
	if r.state.Job(id).State != job.Pending || !view.Nodes[0].HeldMemoryInWay {
		t.Fatalf("the job is %s, and the node %+v", r.state.Job(id).State, view.Nodes[0])
	}
	if files := report.ViewForVisitors(view).Nodes[0].HeldMemory.Files; files != nil {
		t.Errorf("visitors see %v", files)
	}

	same := heartbeat(600*topology.MiB, "/dev/shm/b")
	r.core.Report(r.now, &protocol.NodeReport{Node: "n1", Session: r.sessions["n1"], Heartbeat: same})
	if r.core.passDue(r.now) {
		t.Error("the same amount has started a pass")
	}
	r.report("n1", protocol.NodeReport{Heartbeat: heartbeat(400*topology.MiB, "/dev/shm/b")})
	if state := r.state.Job(id).State; state != job.Running {
		t.Errorf("with room for it, the job is %s", state)
	}
}
