package leader

import (
	"strings"
	"testing"
	"time"

	"skerry/internal/wire"
	"skerry/node/api"
	"skerry/node/config"
	"skerry/node/protocol"
	"skerry/node/state"
)

func TestANewFormatWaitsForEveryNode(t *testing.T) {
	r := newRig(t)
	greet := func(name string, format int) {
		r.now = r.now.Add(sweepEvery)
		hello := helloOf(name)
		hello.Format = format
		r.sayHello(hello)
	}
	require := func(format int, when string) {
		t.Helper()
		r.settle()
		r.tick(sweepEvery)
		if r.state.Format != format {
			t.Fatalf("the format is %d %s", r.state.Format, when)
		}
	}
	greet("n2", 1)
	greet("n1", 2)
	require(1, "with an old node")
	r.now = r.now.Add(time.Hour)
	require(1, "with an old node that is off")

	// An old node's hello is in the log just ahead of the upgrade.
	greet("n2", 2)
	greet("n3", 1)
	require(1, "after an old node has joined")
	greet("n3", 2)
	require(2, "once every node reads 2")

	clear(r.sent)
	greet("n3", 1)
	if refusal := r.take("n3").Refused; !strings.Contains(refusal, "upgrade skerry") {
		t.Errorf("a node that went back is told %q", refusal)
	}
}

func TestANewClustersFirstJobsMeetItsWholeFile(t *testing.T) {
	file, err := config.Parse("the file", []byte("first_job_id = 500\n[partitions.main]\nusers = 'ann'"))
	if err != nil {
		t.Fatal(err)
	}
	r := &rig{t: t, now: time.Now(), state: state.New(), file: &file.Settings}
	r.elect()
	refused := start(r, bob, api.Submit, batchJob())
	taken := start(r, ann, api.Submit, batchJob())
	r.sayHello(helloOf("n1"))
	refused.expectRefusal("partition main")
	if id := taken.result().ID; id != 500 {
		t.Errorf("the first job is %d", id)
	}
}

func TestACallThatComesJustAsTheFormatRisesMeetsTheWholeFile(t *testing.T) {
	file, err := config.Parse("the file", []byte("[partitions.main]\nusers = 'ann'"))
	if err != nil {
		t.Fatal(err)
	}
	r := &rig{t: t, now: time.Now(), state: state.New(), file: &file.Settings}
	r.elect()
	var call *testCall[api.Submitted]
	r.beforeCoreHears = func(entry *state.Entry) {
		if entry.Upgraded != 0 {
			call = start(r, bob, api.Submit, batchJob())
		}
	}
	r.sayHello(helloOf("n1"))
	r.settle()
	call.expectRefusal("partition main")
}

func TestTheNextLeaderPutsTheFoundersWholeFileInForce(t *testing.T) {
	for _, format := range []int{1, 2} {
		file := settingsFrom(t, "[[nodes]]\nworkstation = true")
		r := &rig{t: t, now: time.Now(), state: state.New(), file: wire.InFormat(&file, 1)}
		r.elect()
		if format == 2 {
			r.join("n1")
		}
		r.file = &file
		r.elect()
		r.join("n1")
		if r.state.Settings.Digest() != file.Digest() {
			t.Errorf("after an election in format %d, the settings are %+v", format, r.state.Settings)
		}

		start(r, root, protocol.Configure, *wire.InFormat(&file, 1)).result()
		r.elect()
		r.join("n1")
		if r.state.Node("n1").Settings.Workstation {
			t.Error("a stale file has undone a reload")
		}
	}
}
