package leader

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/node/api"
	"skerry/node/protocol"
)

const largeScript = 3900 << 10

// onNode makes a job take one of a node's two CPUs.
func onNode(node string, submission api.Submission) api.Submission {
	submission.Request.SharedShape = &job.Shape{CPUsPerTask: 1, Nodes: []string{node}}
	return submission
}

// receiveHeader acknowledges the message that starts a job whose script has to wait for a turn.
func (r *rig) receiveHeader(node string) {
	r.t.Helper()
	if message := r.receive(node); wire.Size(message) > bulkyBytes || len(message.Jobs[0].Later) != 1 {
		r.t.Fatalf("%s was sent %d bytes out of turn", node, wire.Size(message))
	}
}

func TestBulkyScriptsTakeTurnsWhileSmallJobsFlow(t *testing.T) {
	r := newRig(t, "n1", "n2", "n3", "n4")
	for _, node := range []string{"n1", "n2", "n3"} {
		r.submit(ann, onNode(node, jobWithScript(largeScript, node)))
		r.receiveHeader(node)
	}
	first := r.take("n1")
	if wire.Size(first) < largeScript || len(r.sent) > 0 {
		t.Fatalf("n1 was sent %d bytes, and %d other nodes were sent something", wire.Size(first), len(r.sent))
	}

	r.submit(bob, onNode("n2", batchJob()))
	if small := r.receive("n2"); len(small.Jobs) != 1 || small.Jobs[0].Steps[0].Program == nil {
		t.Fatalf("the small job goes as %+v", small.Jobs)
	}
	r.submit(bob, onNode("n4", jobWithScript(100<<10, 0)))
	r.receiveHeader("n4")

	r.report("n1", protocol.NodeReport{Acked: first.Seq})
	if len(r.sent["n4"]) != 1 || len(r.sent["n3"]) != 0 {
		t.Fatal("the script of 100 kB did not overtake the large ones, or both of those went at once")
	}
	r.receive("n2")
	if last := r.receive("n3"); wire.Size(last) < largeScript {
		t.Errorf("n3 was sent %d bytes", wire.Size(last))
	}
}

func TestALargeMessageIsGivenTimeAndItsRepeatsBackOff(t *testing.T) {
	r := newRig(t, "n1")
	r.submit(ann, jobWithScript(largeScript, 0))
	r.receiveHeader("n1")
	r.take("n1")
	var waits []time.Duration
	for began := r.now; len(waits) < 2; {
		r.tick(time.Second)
		if !r.core.sessions["n1"].responding() {
			t.Fatal("a node that sends its heartbeats is taken for silent")
		}
		r.report("n1", protocol.NodeReport{})
		if len(r.sent) > 0 {
			r.receiveHeader("n1")
			r.take("n1")
			waits = append(waits, r.now.Sub(began))
			began = r.now
		}
	}
	if waits[0] != 4*time.Second || waits[1] != 8*time.Second {
		t.Errorf("the repeats came after %v", waits)
	}
}

func TestASilentNodeDoesNotKeepItsTurn(t *testing.T) {
	r := newRig(t, "n1", "n2")
	for _, node := range []string{"n1", "n2"} {
		r.submit(ann, onNode(node, jobWithScript(largeScript, 0)))
		r.receiveHeader(node)
	}
	for range silentAfter / time.Second {
		r.report("n2", protocol.NodeReport{})
		r.tick(time.Second)
	}
	if bytes := wire.Size(r.take("n2")); bytes < largeScript {
		t.Errorf("n2 was sent %d bytes", bytes)
	}
}

func TestAnArraysTextsGoOnceToANodeThatCachesThem(t *testing.T) {
	for _, caches := range []bool{true, false} {
		r := newRig(t)
		hello := helloOf("n1")
		hello.CachesTexts = caches
		r.sayHello(hello)
		r.settle()
		r.receive("n1")
		array := onNode("n1", jobWithScript(largeScript, 0))
		array.Program.Env = job.Environ("A=" + strings.Repeat("x", 1<<20))
		array.Array, _ = job.ParseArray("1-2")
		r.submit(ann, array)

		var bytes, programs int
		for len(r.sent) > 0 {
			message := r.receive("n1")
			bytes += wire.Size(message)
			for _, assignment := range message.Jobs {
				for _, step := range assignment.Steps {
					if step.Program != nil {
						programs++
					}
				}
			}
		}
		if sentOnce := bytes < largeScript+1<<20+bulkyBytes; programs != 2 || sentOnce != caches {
			t.Errorf("with a cache %t, %d programs took %d bytes", caches, programs, bytes)
		}
	}
}

// joinWithCache is join for a node that has a cache of texts.
func (r *rig) joinWithCache(name string) {
	hello := helloOf(name)
	hello.CachesTexts = true
	r.sayHello(hello)
	r.settle()
	r.receive(name)
}

func TestLongTextsReachANodeInPiecesBetweenWhichOthersPass(t *testing.T) {
	r := newRig(t)
	r.joinWithCache("n1")
	large := onNode("n1", jobWithScript(largeScript, 0))
	large.Program.Env = job.Environ("A=" + strings.Repeat("x", 1<<20))
	largeID := r.submit(ann, large)
	r.receiveHeader("n1")
	smallID := r.submit(bob, onNode("n1", batchJob()))

	cache := protocol.NewTextCache()
	startedBy := map[job.ID]int{}
	for count := 1; len(r.sent) > 0; count++ {
		if count == 5 {
			r.take("n1") // This piece is lost.
			r.tick(protocol.ResendAfter)
		}
		message := r.receive("n1")
		if size := wire.Size(message); size > protocol.TextPieceBytes+bulkyBytes {
			t.Fatalf("a message has %d bytes", size)
		}
		if message.Piece != nil {
			cache.AddPiece(*message.Piece)
		}
		for _, assignment := range message.Jobs {
			if len(assignment.Steps) == 0 || assignment.Steps[0].Program == nil {
				continue
			}
			startedBy[assignment.Run.Job] = count
			script, _ := cache.Find(assignment.Steps[0].ScriptDigest)
			env, _ := cache.Find(assignment.Steps[0].EnvDigest)
			if assignment.Run.Job == largeID && (script != large.Program.Script || env != string(large.Program.Env)) {
				t.Errorf("the node has %d bytes of the script and %d of the environment", len(script), len(env))
			}
		}
	}
	if startedBy[smallID] != 2 || startedBy[largeID] < 40 {
		t.Errorf("the small job came in message %d, and the large one in %d", startedBy[smallID], startedBy[largeID])
	}
}

func TestOnlyAFewPiecesAreOnTheLinkAtOnce(t *testing.T) {
	r := newRig(t)
	nodes := []string{"n1", "n2", "n3", "n4"}
	for _, node := range nodes {
		r.joinWithCache(node)
	}
	for _, node := range nodes {
		r.submit(ann, onNode(node, jobWithScript(largeScript, 0)))
		r.receiveHeader(node)
	}
	pieces := 0
	for len(r.sent) > 0 {
		if bytes := wire.Size(r.sent); bytes > bulkWindow+protocol.TextPieceBytes {
			t.Fatalf("%d bytes are on their way to %d nodes", bytes, len(r.sent))
		}
		if r.receive(slices.Min(slices.Collect(maps.Keys(r.sent)))).Piece != nil {
			pieces++
		}
	}
	if want := len(nodes) * (largeScript/protocol.TextPieceBytes + 1); pieces != want {
		t.Errorf("there were %d pieces, want %d", pieces, want)
	}
}
