package leader

import (
	"testing"
	"time"

	"skerry/internal/wire"
	"skerry/node/api"
	"skerry/node/config"
	"skerry/node/protocol"
	"skerry/node/state"
)

type unheard struct{ Responder }

func (unheard) Respond(Answer) {}

func TestAReloadBlamesOnlyFilesReadAfterIt(t *testing.T) {
	now := time.Now()
	w := &instantLog{}
	s := state.New()
	old := &config.Default().Settings
	edited := &config.Default().Settings
	edited.MaxExtension += time.Hour
	l := NewCore(now, Identity{Name: "n1", Epoch: 1, Format: api.Format, Settings: old}, s, w, 0)
	w.settle(now, l)
	beat := func(name string, file *config.Settings) {
		hello := &protocol.Hello{Joined: state.Joined{Name: name, Journal: name, Format: api.Format}}
		l.Report(now, &protocol.NodeReport{Node: name, Session: name, Hello: hello, Heartbeat: &protocol.Heartbeat{Clock: now, Digest: file.Digest()}})
		w.settle(now, l)
	}
	require := func(name string, differs bool, when string) {
		t.Helper()
		if got := l.describeNode(now, s.Node(name), s.Settings.Digest()).FileDiffers; got != differs {
			t.Errorf("%s, the file of %s is said to differ: %v", when, name, got)
		}
	}
	beat("n1", old)
	beat("n2", old)
	l.Call(now, &protocol.Call{Request: api.Request{Op: string(protocol.Configure), ID: "reload", Body: wire.Marshal(edited)}, Root: true}, unheard{})
	w.settle(now, l)
	if s.Settings.Digest() != edited.Digest() {
		t.Fatal("the reload changed nothing")
	}
	require("n1", false, "right after the reload")

	now = now.Add(protocol.ReadFileEvery)
	beat("n1", old)
	require("n1", false, "before it has looked again")

	now = now.Add(protocol.HeartbeatEvery)
	require("n1", false, "while its heartbeat is late")
	beat("n1", edited)
	beat("n2", old)
	require("n1", false, "once it has looked")
	require("n2", true, "once it has looked")
}
