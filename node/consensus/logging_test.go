package consensus

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"strings"
	"testing"
	"time"

	"skerry/internal/testlog"
)

// recordLogs sends the logs of all the nodes to one recorder, from their next start.
func (l *lab) recordLogs() *testlog.Recorder {
	recorder := &testlog.Recorder{}
	each(l.nodes, func(n *node) { n.config.Log = recorder.Logger().With("on", n.config.Name) })
	return recorder
}

func wantNoWarnings(t *testing.T, recorder *testlog.Recorder) {
	t.Helper()
	if warnings := recorder.Warnings(); len(warnings) > 0 {
		t.Errorf("the log has:\n%s", strings.Join(warnings, "\n"))
	}
}

func TestAHealthyClusterLogsNoWarningAndNoSecret(t *testing.T) {
	t.Parallel()
	const secret, entry = "the cluster's own secret", "PASSWORD=hunter2"
	l := newLab(t, 4).withTimeout(endlessTimeout)
	recorder := l.recordLogs()
	each(l.nodes, func(n *node) {
		n.config.Secret = []byte(secret)
		n.start()
	})
	l.awaitVoters("n1 n2 n3")
	l.nodes[3].add(entry)
	_, packetKey := l.nodes[0].bus.Packets()

	leader, _ := l.roles()
	must(t, leader.currentReplica().raft.Snapshot().Error())
	leader.stop()
	l.nodes[3].add("after the handover")

	wantNoWarnings(t, recorder)
	for _, library := range []string{"raft", "memberlist", "nats-server", "nats "} {
		recorder.Await(t, "level=DEBUG", "library="+library)
		if chatter := recorder.Lines("level=INFO", "library="+library); len(chatter) > 0 {
			t.Errorf("the log has at info: %q", chatter)
		}
	}
	for _, private := range [][]byte{[]byte(secret), packetKey, []byte(entry)} {
		start := private[:12]
		forms := []string{
			string(start),
			hex.EncodeToString(start),
			base64.StdEncoding.EncodeToString(start),
			strings.Trim(fmt.Sprintf("%d", start), "[]"),
		}
		for _, form := range forms {
			if leaks := recorder.Lines(form); len(leaks) > 0 {
				t.Errorf("the log has a secret: %q", leaks)
			}
		}
	}
}

// Raft's timers must run out here, and none may do so unasked. So the timeout is long, and the test runs alone.
func TestStoppingAndStartingEveryNodeLogsNoWarning(t *testing.T) {
	skipIfShort(t)
	for size, voters := range map[int]string{2: "n1", 3: "n1 n2 n3"} {
		t.Run(fmt.Sprint(size, "nodes"), func(t *testing.T) {
			l := newLab(t, size).withTimeout(time.Second)
			recorder := l.recordLogs()
			each(l.nodes, (*node).start)
			l.awaitVoters(voters)
			l.nodes[0].add("first")

			leader, others := l.roles()
			leader.stop()
			others[0].add("after the handover")
			last, others := l.roles()
			each(others, (*node).stop)
			if size > 2 {
				l.await("the last voter to step down", func() bool { return last.currentTerm() == nil })
			}
			last.stop()

			each(l.nodes, (*node).start)
			l.nodes[0].add("after the restart")
			each(l.nodes, (*node).stop)
			wantNoWarnings(t, recorder)
		})
	}
}

func TestADeadLeaderIsLoggedWithoutAFlood(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	l := newLab(t, 3)
	recorder := l.recordLogs()
	each(l.nodes, (*node).start)
	l.awaitVoters("n1 n2 n3")
	l.nodes[0].add("first")
	leader, _ := l.roles()
	leader.crash()

	recorder.Await(t, "level=WARN", "library=raft", leaderSilentMessage)
	recorder.Await(t, "level=ERROR", "library=raft", "failed to heartbeat to")
	// By now raft has said that about a hundred times. On a busy machine, both survivors may have led.
	if lines := recorder.Lines("level=ERROR", "failed to heartbeat to"); len(lines) > 2 {
		t.Errorf("the log has:\n%s", strings.Join(lines, "\n"))
	}
}
