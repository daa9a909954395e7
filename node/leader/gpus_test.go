package leader

import (
	"slices"
	"testing"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/config"
	"skerry/node/protocol"
	"skerry/sched"
	"skerry/topology"
)

// helloWithGPUs describes n1 with cards at these PCI addresses.
func helloWithGPUs(addresses ...string) *protocol.Hello {
	hello := helloOf("n1")
	for _, address := range addresses {
		hello.Machine.GPUs = append(hello.Machine.GPUs, topology.GPU{Path: "/dev/" + address, Address: address})
	}
	return hello
}

func gpuJob() api.Submission {
	submission := batchJob()
	submission.Request.SharedShape = &job.Shape{GPUs: 1, CPUsPerTask: 1}
	return submission
}

func TestADrainAndABookingFollowTheirCardsWhenAnotherVanishes(t *testing.T) {
	r := newRig(t, "n1")
	r.sayHello(helloWithGPUs("a", "b", "c", "d"))
	change := func(verb api.NodeVerb, gpus ...int) {
		start(r, root, api.UpdateNodes, api.NodeUpdate{Names: []string{"n1"}, Verb: verb, GPUs: gpus}).result()
	}
	change(api.DrainNode, 0, 1)
	first := r.submit(ann, gpuJob())
	change(api.ResumeNode, 0)

	r.sayHello(helloWithGPUs("b", "c", "d"))
	r.settle()
	change(api.ResumeNode)
	node := start(r, ann, api.Cluster, api.None{}).result().Nodes[0]
	if !slices.Equal(node.OffGPUs, []int{0}) || !slices.Equal(node.UsedGPUs, []int{1}) || len(node.GPUDrains) != 1 {
		t.Errorf("the GPUs %v are drained, and %v in use", node.OffGPUs, node.UsedGPUs)
	}
	second := r.submit(ann, gpuJob())
	for id, want := range map[job.ID]string{first: "c", second: "d"} {
		alloc := r.state.Job(id).Allocation[0]
		if alloc.GPUs[0] != 2 || alloc.Pools[0].Device.Address != want {
			t.Errorf("job %d has %+v, want card %s as its number 2", id, alloc, want)
		}
	}
}

func TestANodeDescribesItsGPUsAgainAfterTheUpgrade(t *testing.T) {
	r := newRig(t)
	asksForHello := func() bool {
		clear(r.sent)
		r.tick(TickEvery)
		return slices.ContainsFunc(r.sent["n1"], func(m *protocol.Assignments) bool { return m.Greet })
	}
	r.sayHello(helloWithGPUs("a"))
	r.settle()
	if r.state.Node("n1").Machine.GPUs[0].Address != "" || !asksForHello() {
		t.Fatal("a hello of format 1 must lose the address, and be asked for again")
	}
	r.sayHello(helloWithGPUs("a"))
	r.settle()
	if r.state.Node("n1").Machine.GPUs[0].Address != "a" || asksForHello() {
		t.Error("the second hello must be the last")
	}
}

func TestBadResourcesAreRefused(t *testing.T) {
	r := newRig(t, "n1")
	submission := batchJob()
	submission.Request.EditShape().Resources = job.Quantities{{Resource: job.CPU, Amount: 1}}
	start(r, ann, api.Submit, submission).expectRefusal("not a counted resource")

	settings := config.Default().Settings
	settings.Policy.Resources = job.Quantities{{Resource: "license/matlab", Amount: -1}}
	start(r, root, protocol.Configure, settings).expectRefusal("out of range")
}

func TestALimitOnResourcesWaitsForFormat2(t *testing.T) {
	r := newRig(t)
	old := helloOf("n1")
	old.Format = 1
	r.sayHello(old)
	settings := config.Default().Settings
	limits := sched.Limits{Resources: job.Quantities{{Resource: "gres/fpga", Amount: 1}}}
	settings.Policy.UserLimits = map[string]sched.Limits{"ann": limits}
	start(r, root, protocol.Configure, settings).expectRefusal("needs the newer skerry")
}
