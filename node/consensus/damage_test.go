package consensus

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// stoppedAlone is a cluster of one with a snapshot, and entries both before and after it.
func stoppedAlone(t *testing.T) *node {
	t.Parallel()
	n := newLab(t, 1).nodes[0]
	n.config.Secret = nil
	n.start()
	n.add("early")
	must(t, n.currentReplica().raft.Snapshot().Error())
	n.add("late")
	n.stop()
	return n
}

func (n *node) file(pattern string) string {
	paths, err := filepath.Glob(filepath.Join(n.config.Dir, pattern))
	must(n.lab.t, err)
	return paths[0]
}

func (n *node) remove(pattern string) { must(n.lab.t, os.Remove(n.file(pattern))) }

func TestNoDamageToAReplicaGoesUnnoticed(t *testing.T) {
	zeros := make([]byte, 4096)
	for name, damage := range map[string]func(*node){
		"log removed":      func(n *node) { n.remove("raft/*.log") },
		"log emptied":      func(n *node) { must(n.lab.t, os.Truncate(n.file("raft/*.log"), 0)) },
		"log zeroed":       func(n *node) { must(n.lab.t, os.WriteFile(n.file("raft/*.log"), zeros, 0o600)) },
		"vote removed":     func(n *node) { n.remove("raft/vote") },
		"content removed":  func(n *node) { n.remove("raft/snapshots/*/state.bin") },
		"meta removed":     func(n *node) { n.remove("raft/snapshots/*/meta.json") },
		"voter changed":    func(n *node) { n.flip("snapshots/*/meta.json", "@") },
		"size key changed": func(n *node) { n.flip("snapshots/*/meta.json", "Size") },
	} {
		t.Run(name, func(t *testing.T) {
			n := stoppedAlone(t)
			damage(n)
			wantError(t, n.tryStart(), "is damaged")
		})
	}
}

func TestRecoveryReadsPastDamageThatTheSnapshotCovers(t *testing.T) {
	n := stoppedAlone(t)
	n.flip("*.log", "early")
	_, err := Recover(n.config.Dir, nil)
	must(t, err)
	n.start()
	n.awaitAcked()
}

func TestADamagedIdentityIsMendedOrRefused(t *testing.T) {
	n := stoppedAlone(t)
	path := n.file("node.json")
	sound, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path, sound[:20], 0o600))
	n.start()
	n.awaitAcked()
	n.stop()
	must(t, errors.Join(os.Truncate(path, 20), os.Truncate(path+".spare", 20)))
	wantError(t, n.tryStart(), "restore it")
}

// With one log damaged and one voter off, the third must not be made a leader, nor the damaged log be given up.
func TestADamagedLogIsKeptUntilALeaderDoesWithoutIt(t *testing.T) {
	skipIfShort(t)
	l := running(t, 3, "n1 n2 n3", quickTimeout)
	each(l.nodes, (*node).awaitAcked)
	each(l.nodes, (*node).crash)
	damaged := l.nodes[0]
	damaged.flip("*.log", "first")
	each(l.nodes[:2], (*node).start)
	l.nodes[1].awaitWords("the log is damaged or gone on n1; missing: n3")
	damaged.staysUnserved()
	if aside, _ := filepath.Glob(damaged.dir.ReplicaPath() + ".*"); len(aside) > 0 {
		t.Fatalf("it was given up: %v", aside)
	}
	l.nodes[2].start()
	damaged.awaitAcked()
	l.awaitVoters("n1 n2 n3")
}

func TestALeaderThatIsNotReadyGivesWay(t *testing.T) {
	skipIfShort(t)
	l := running(t, 3, "n1 n2 n3", endlessTimeout)
	leader, others := l.roles()
	others[0].list.behind.Store(true)
	leader.list.behind.Store(true)
	l.await("the ready voter to lead", func() bool { return others[1].currentTerm() != nil })
}

func TestAdviceOnAnotherClusterNeverGivesUpJobs(t *testing.T) {
	unused := clusterSummary{Epoch: 1, Unused: true}
	used := clusterSummary{Epoch: 1}
	recovered := clusterSummary{Epoch: 9}
	for _, c := range []struct {
		own, other clusterSummary
		want       string
	}{
		{unused, used, "stop skerry on here"},
		{used, unused, "stop skerry on there"},
		{recovered, unused, "stop skerry on there"},
		{recovered, used, "first save each"},
		{recovered, clusterSummary{}, "first save each"},
		{used, recovered, "the one with there was recovered"},
	} {
		if got := adviseOnOtherCluster("here", "/state", c.own, "there", c.other); !strings.Contains(got, c.want) {
			t.Errorf("%+v: %s", c, got)
		}
	}
}
