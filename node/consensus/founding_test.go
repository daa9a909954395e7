package consensus

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"skerry/gossip"
	"skerry/node/consensus/autopilot"
)

func TestFoundersStartInAnyOrder(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	for _, order := range [][]int{{0, 1, 2, 3}, {3, 2, 1, 0}, {1, 3, 0, 2}} {
		t.Run(fmt.Sprint(order), func(t *testing.T) {
			l := newLab(t, 4).withTimeout(endlessTimeout)
			for _, i := range order {
				l.nodes[i].start()
			}
			l.nodes[3].add("first")
			if leader, _ := l.roles(); autopilot.CountVoters(leader.currentReplica().servers(nil)) != 3 {
				t.Error("an entry was taken before there were three voters")
			}
			l.awaitVoters("n1 n2 n3")
			if l.nodes[3].list.opened.Load() != 0 || l.nodes[3].dir.HasReplica() {
				t.Error("a node that is no replica opened the state")
			}
			if peer, ok := l.nodes[1].Lookup("n4"); !ok || peer.ID != l.nodes[3].ID() {
				t.Errorf("n4 is %+v", peer)
			}
		})
	}
}

func TestAbsentFounderIsNamedAndAwaited(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	l := newLab(t, 4)
	absent := l.nodes[2]
	each([]*node{l.nodes[0], l.nodes[1], l.nodes[3]}, (*node).start)
	each(l.up(), func(n *node) { n.awaitWords("waiting for " + absent.config.Listen) })
	l.nodes[0].staysUnserved()
	absent.start()
	l.nodes[3].add("first")
}

func TestWipedFirstFounderFoundsNothing(t *testing.T) {
	skipIfShort(t)
	l := running(t, 3, "n1 n2 n3", quickTimeout)
	cluster := l.nodes[0].Status().Cluster
	each(l.nodes[:2], (*node).wipe)
	l.nodes[2].crash()
	each(l.nodes[:2], (*node).start)
	l.nodes[0].staysUnserved()
	l.nodes[2].start()
	l.nodes[0].awaitWords(cluster)
	l.nodes[0].staysUnserved()
}

func TestOneListedPeerFoundsOnlyWhenTold(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	l := newLab(t, 2)
	each(l.nodes, func(n *node) {
		n.config.Peers = n.config.Peers[:1]
		n.start()
	})
	first := l.nodes[0]
	first.awaitWords("skerry init")
	first.staysUnserved()
	first.stop()
	must(t, Found(first.config.Dir))
	first.start()
	l.nodes[1].add("first")
	l.nodes[1].awaitAcked()
	l.awaitVoters("n1")
	l.nodes[1].stop()
	wantError(t, Found(l.nodes[1].config.Dir), "already belongs")
}

func TestClusterOfOneGrowsToFive(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	l := newLab(t, 5)
	first := l.nodes[0]
	shared := first.config
	first.config.Secret = nil
	first.config.Peers = nil
	alone := first.config
	first.start()
	first.add("alone")
	must(t, Found(first.config.Dir))
	first.stop()

	first.config = shared
	each(l.nodes[:3], (*node).start)
	l.awaitVoters("n1 n2 n3")
	each(l.nodes[3:], (*node).start)
	l.awaitVoters("n1 n2 n3 n4 n5")
	each(l.nodes, (*node).awaitAcked)

	first.stop()
	first.config = alone
	wantError(t, first.tryStart(), "belongs to a cluster")
}

func TestAFounderThatMayNotVoteHandsOver(t *testing.T) {
	t.Parallel()
	l := newLab(t, 4)
	l.nodes[0].config.Voter = false
	each(l.nodes, (*node).start)
	l.awaitVoters("n2 n3 n4")
	l.nodes[0].add("first")
	l.await("n1 to drop its replica", func() bool { return !l.nodes[0].dir.HasReplica() })
}

func TestNodesThatDoNotBelongStayOut(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	l := newLab(t, 6).withTimeout(endlessTimeout)
	each(l.nodes[:3], (*node).start)
	l.awaitVoters("n1 n2 n3")
	wrongSecret := l.nodes[3]
	otherCluster := l.nodes[4]
	sameName := l.nodes[5]

	wrongSecret.config.Secret = []byte("wrong")
	wrongSecret.start()
	wrongSecret.awaitWords("different secret")
	if status := wrongSecret.Status(); status.Cluster != "" || len(status.Members) != 1 {
		t.Errorf("it learned %+v", status)
	}

	must(t, Found(otherCluster.config.Dir))
	otherCluster.start()
	otherCluster.awaitWords("different cluster")

	sameName.config.Name = "n2"
	err := sameName.tryStart()
	if err == nil {
		err = <-sameName.Failed()
	}
	if !errors.Is(err, gossip.ErrNameTaken) {
		t.Errorf("got %v", err)
	}
	if status := l.nodes[0].Status(); len(status.Members) != 3 || status.Members[1].ID != l.nodes[1].ID() {
		t.Errorf("the cluster is now %+v", status)
	}
}

func TestDirectoryIsLockedAndVersioned(t *testing.T) {
	n := newLab(t, 1).nodes[0]
	n.start()
	_, err := Start(n.config)
	wantError(t, err, "another skerry")
	n.stop()
	future := []byte(`{"format": 99, "id": ["of another type"]}`)
	must(t, os.WriteFile(filepath.Join(n.config.Dir, "node.json"), future, 0o600))
	wantError(t, n.tryStart(), "format 99")
}
