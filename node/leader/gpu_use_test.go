package leader

import (
	"slices"
	"strings"
	"testing"
	"time"

	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/api"
	"skerry/node/config"
	"skerry/node/protocol"
	"skerry/node/state"
	"skerry/topology"
)

// rigWithGPUs is founded with a file, and has the nodes n1 and n2 with two cards each.
func rigWithGPUs(t *testing.T, text string) *rig {
	file, err := config.Parse("file", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	r := &rig{t: t, now: time.Now(), state: state.New(), file: &file.Settings}
	r.elect()
	r.join("n1")
	r.joinWithGPUs()
	return r
}

func (r *rig) joinWithGPUs() {
	for _, name := range []string{"n1", "n2"} {
		hello := helloOf(name)
		hello.Machine = helloWithGPUs("a", "b").Machine
		r.sayHello(hello)
	}
	r.settle()
}

// heartbeatOfGPUs gives the statuses of a node's cards, in their order.
func (r *rig) heartbeatOfGPUs(node string, statuses ...contract.GPUStatus) {
	for i := range statuses {
		statuses[i].Card = topology.IdentifyGPU(r.state.Node(node).Hardware.GPUs, i)
	}
	r.report(node, protocol.NodeReport{Heartbeat: &protocol.Heartbeat{Clock: r.now, GPUs: statuses}})
}

func TestAFoundingKeepsTheSettingsThatFormat1Lacks(t *testing.T) {
	r := rigWithGPUs(t, "[licenses]\nmatlab = 2")
	if got := r.state.Settings.Policy.Resources.Of("license/matlab"); got != 2 {
		t.Errorf("the cluster has %d licences", got)
	}
}

func TestACardThatStopsAnsweringIsDrainedAlone(t *testing.T) {
	r := rigWithGPUs(t, "")
	r.heartbeatOfGPUs("n1", contract.GPUStatus{Unread: "no answer"}, contract.GPUStatus{Fault: "GPU is lost"})
	r.heartbeatOfGPUs("n1", contract.GPUStatus{Read: true}, contract.GPUStatus{Read: true})
	node := start(r, ann, api.Cluster, api.None{}).result().Nodes[0]
	if !slices.Equal(node.OffGPUs, []int{1}) || !strings.Contains(node.GPUDrains[1].Reason, "GPU is lost") {
		t.Errorf("the GPUs %v are drained: %v", node.OffGPUs, node.GPUDrains)
	}
	if node.Drain != nil || node.Sick != nil {
		t.Errorf("the node is out of service: %+v", node)
	}
}

func TestAJobIsWarnedAndThenEndedOnlyWhileAllItsGPUsAreIdle(t *testing.T) {
	r := rigWithGPUs(t, "[partitions.main]\ngpu_idle_limit = \"1h\"")
	submission := gpuJob()
	submission.Request.SharedShape = &job.Shape{MinNodes: 2, MaxNodes: 2, GPUsPerNode: 1, CPUsPerTask: 1}
	id := r.submit(ann, submission)
	// after lets time pass, and has each node say for how long its card has been idle.
	after := func(minutes, first, second time.Duration) *job.Job {
		r.now = r.now.Add(minutes * time.Minute)
		idle := func(minutes time.Duration) contract.GPUStatus {
			run := contract.RunOnGPU{Run: job.Run{Job: id}, Idle: minutes * time.Minute}
			return contract.GPUStatus{Read: true, Runs: []contract.RunOnGPU{run}}
		}
		r.heartbeatOfGPUs("n2", idle(second))
		r.heartbeatOfGPUs("n1", idle(first))
		return r.state.Job(id)
	}
	if j := after(90, 90, 29); j.IdleWarning != nil {
		t.Fatalf("a job that used one card lately has %+v", j.IdleWarning)
	}
	if j := after(1, 91, 30); j.IdleWarning == nil {
		t.Fatal("the job was not warned halfway")
	}
	if j := after(1, 92, 0); j.IdleWarning != nil {
		t.Fatal("the warning outlasts a use")
	}
	// The limit has passed by the time that the leader hears, and the job still gets its warning first.
	warning := after(70, 162, 70).IdleWarning
	r.elect()
	r.joinWithGPUs()
	if j := after(29, 191, 99); j.State != job.Running || warning == nil || *j.IdleWarning != *warning {
		t.Fatalf("after an election the job is %s, with %+v in place of %+v", j.State, j.IdleWarning, warning)
	}
	if j := after(1, 192, 100); j.State != job.Completing || j.Cause.Kind != job.ByIdleGPUs {
		t.Errorf("the job is %s, for %+v", j.State, j.Cause)
	}
}
