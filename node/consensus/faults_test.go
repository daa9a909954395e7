package consensus

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"skerry/internal/testneed"
	"skerry/node/consensus/autopilot"
)

func TestFailoverAndLostMajority(t *testing.T) {
	skipIfShort(t)
	l := running(t, 4, "n1 n2 n3", quickTimeout)
	bystander := l.nodes[3]
	var leader *node
	var term *Term
	l.await("a term that a majority confirms", func() bool {
		leader, _ = l.roles()
		term = leader.currentTerm()
		return term != nil && term.confirm() == nil
	})
	leader.crash()
	bystander.add("after")
	_, err := term.Propose([]byte("late")).Wait()
	if !errors.Is(err, ErrUnknown) || term.confirm() == nil || term.Context().Err() == nil {
		t.Errorf("the old term lives on: %v", err)
	}

	second, _ := l.roles()
	second.crash()
	missing := []string{leader.config.Name, second.config.Name}
	slices.Sort(missing)
	bystander.awaitWords("missing: " + strings.Join(missing, ", "))
	leader.start()
	bystander.add("again")
	leader.awaitAcked()
}

func TestCommitsKeepTheirOrderAndSurviveACrashOfAll(t *testing.T) {
	l := running(t, 3, "n1 n2 n3", endlessTimeout)
	leader, _ := l.roles()
	term := leader.currentTerm()
	var futures []Future
	for i := range 2000 {
		futures = append(futures, term.Propose(fmt.Append(nil, i)))
	}
	previous := 0
	for i, future := range futures {
		result, err := future.Wait()
		must(t, err)
		if previous > 0 && result != previous+1 {
			t.Fatalf("entry %d was applied as number %v, after %d", i, result, previous)
		}
		previous = result.(int)
		l.acked = append(l.acked, fmt.Sprint(i))
	}
	each(l.nodes, (*node).crash)
	each(l.withTimeout(quickTimeout).nodes, (*node).start)
	each(l.nodes, (*node).awaitAcked)
}

func TestDeadVoterIsReplacedFromASnapshot(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	l := newLab(t, 4)
	each(l.nodes, func(n *node) { n.config.Grace = time.Second })
	each(l.nodes[:3], (*node).start)
	l.nodes[0].add("first")
	l.nodes[0].add(strings.Repeat("x", 1<<20))
	each(l.nodes[:3], func(n *node) {
		n.awaitAcked()
		r := n.currentReplica()
		config := r.raft.ReloadableConfig()
		config.TrailingLogs = 0
		must(t, errors.Join(r.raft.ReloadConfig(config), r.raft.Snapshot().Error()))
	})
	dead := l.nodes[1]
	standby := l.nodes[3]
	standby.start()
	standby.list.behind.Store(true)
	dead.crash()
	standby.awaitAcked()
	l.nodes[0].add("second")
	standby.awaitAcked()
	l.awaitVoters("n1 n2 n3")
	standby.list.behind.Store(false)
	l.awaitVoters("n1 n3 n4")

	dead.start()
	l.await("n2 to drop its replica", func() bool { return !dead.dir.HasReplica() && len(dead.list.all()) == 0 })
	dead.add("third")
}

// The stale voter and the wiped one are a majority by count, and neither has the last entries.
func TestWipedVoterDoesNotPassForItsOldSelf(t *testing.T) {
	skipIfShort(t)
	for name, wiped := range map[string]string{"disk": "", "replica": "raft"} {
		t.Run(name, func(t *testing.T) {
			l := running(t, 3, "n1 n2 n3", quickTimeout)
			leader, others := l.roles()
			others[0].crash()
			leader.add("held by two")
			each(l.nodes, (*node).crash)
			must(t, os.RemoveAll(filepath.Join(others[1].config.Dir, wiped)))
			each(others, (*node).start)
			others[0].staysUnserved()
			leader.start()
			each(l.nodes, (*node).awaitAcked)
			l.awaitVoters("n1 n2 n3")
		})
	}
}

func TestSoleVoterWaitsForASecondCopy(t *testing.T) {
	l := running(t, 2, "n1", endlessTimeout)
	first := l.nodes[0]
	second := l.nodes[1]
	for i := range 20 {
		first.add(fmt.Sprint(i))
		held := second.currentReplica().files.Log.SyncedIndex()
		written := first.currentReplica().raft.LastIndex()
		if held < written {
			t.Fatalf("entry %d was acknowledged while the replica had only %d", written, held)
		}
	}
}

func TestEitherOfTwoNodesGoesOnAlone(t *testing.T) {
	skipIfShort(t)
	l := running(t, 2, "n1", quickTimeout)
	first := l.nodes[0]
	second := l.nodes[1]
	second.crash()
	first.add("without the replica")
	// The stop comes before raft has noticed that the other is back.
	l.await("n2 to count as unresponsive", func() bool {
		return slices.ContainsFunc(first.currentReplica().servers(nil), func(s autopilot.Server) bool {
			return s.Unresponsive
		})
	})
	second.start()
	first.stop()
	second.add("without the first voter")
	first.start()
	first.awaitAcked()
	l.awaitVoters("n2")
}

func TestCleanStopNeedsNoElectionTimeout(t *testing.T) {
	l := running(t, 3, "n1 n2 n3", endlessTimeout)
	leader, others := l.roles()
	leader.stop()
	others[0].add("after")
}

func TestRemove(t *testing.T) {
	skipIfShort(t)
	l := running(t, 3, "n1 n2 n3", endlessTimeout)
	leader, others := l.roles()
	name := others[0].config.Name
	wantError(t, leader.Remove(name), "still running")
	others[0].stop()
	if err := others[1].Remove(name); !errors.Is(err, ErrNotLeader) {
		t.Errorf("got %v", err)
	}
	must(t, leader.Remove(name))
	l.awaitVoters(leader.config.Name)
	leader.add("after the change")
	each(l.nodes, (*node).crash)
	l.withTimeout(quickTimeout)
	leader.start()
	leader.add("alone")
}

// flip changes one bit of the text in the node's files that match.
func (n *node) flip(pattern, text string) {
	paths, err := filepath.Glob(filepath.Join(n.config.Dir, "raft", pattern))
	must(n.lab.t, err)
	data, err := os.ReadFile(paths[0])
	must(n.lab.t, err)
	data[bytes.Index(data, []byte(text))] ^= 1
	must(n.lab.t, os.WriteFile(paths[0], data, 0o600))
}

func TestDamagedReplicaRejoins(t *testing.T) {
	for name, pattern := range map[string]string{"entry": "*.log", "snapshot": "snapshots/*/state.bin"} {
		t.Run(name, func(t *testing.T) {
			l := running(t, 3, "n1 n2 n3", quickTimeout)
			n := l.nodes[1]
			n.awaitAcked()
			must(t, n.currentReplica().raft.Snapshot().Error())
			id := n.ID()
			replica := n.currentReplica().raft.ID()
			n.crash()
			n.flip(pattern, "first")
			n.start()
			n.awaitAcked()
			_, err := os.Stat(n.dir.ReplicaPath() + ".aside")
			if err != nil || n.ID() != id || n.currentReplica().raft.ID() == replica {
				t.Errorf("want the same node, a new replica and the old one kept: %v", err)
			}
			l.awaitVoters("n1 n2 n3")
		})
	}
}

func TestDamagedOnlyCopyWaitsForRecover(t *testing.T) {
	t.Parallel()
	n := newLab(t, 1).nodes[0]
	n.config.Secret = nil
	n.start()
	n.add("sound")
	n.add("rotten")
	n.stop()
	n.flip("*.log", "rotten")
	wantError(t, n.tryStart(), "skerry recover")
	done, err := Recover(n.config.Dir, nil)
	must(t, err)
	n.start()
	n.add("later")
	if got := n.list.all(); done.Damage == nil || !slices.Equal(got, []string{"sound", "later"}) {
		t.Errorf("got %q after %+v", got, done)
	}
}

func TestRecoverFencesOldVoters(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	l := newLab(t, 4)
	survivor := l.nodes[2]
	bystander := l.nodes[3]
	bystander.config.Voter = false
	each(l.nodes, (*node).start)
	bystander.add("in the snapshot")
	survivor.awaitAcked()
	must(t, survivor.currentReplica().raft.Snapshot().Error())
	bystander.add("in the log")
	survivor.awaitAcked()
	survivor.crash()
	bystander.add("lost")
	l.acked = l.acked[:2]
	each(l.nodes[:2], (*node).crash)

	_, err := Recover(survivor.config.Dir, nil)
	must(t, err)
	survivor.start()
	bystander.add("recovered")
	each(l.nodes[:2], (*node).start)
	l.nodes[0].awaitAcked()
	l.await("three voters", func() bool { return len(survivor.Status().Voters) == 3 })
	first := l.nodes[0]
	if slices.Contains(first.list.all(), "lost") || first.list.diverged.Load() != 1 || first.Status().Epoch <= 1 {
		t.Errorf("n1 holds %q in %+v", first.list.all(), first.Status())
	}
}

func TestRecoverFromABackupOnABlankDisk(t *testing.T) {
	skipIfShort(t)
	l := running(t, 4, "n1 n2 n3", quickTimeout)
	leader, _ := l.roles()
	leader.awaitAcked()
	var saved bytes.Buffer
	must(t, leader.list.Snapshot()(&saved))
	backup := &Backup{Snapshot: &saved, Cluster: leader.Status().Cluster}
	each(l.nodes[:3], (*node).wipe)
	_, err := Recover(l.nodes[0].config.Dir, backup)
	must(t, err)
	l.nodes[0].start()
	l.nodes[3].add("recovered")
	each(l.up(), (*node).awaitAcked)
}

func TestFullDisk(t *testing.T) {
	testneed.Root(t)
	t.Parallel()
	n := newLab(t, 1).nodes[0]
	n.config.Secret = nil
	must(t, os.Mkdir(n.config.Dir, 0o700))
	if err := syscall.Mount("tmpfs", n.config.Dir, "tmpfs", 0, "size=4m"); err != nil {
		testneed.Lacks(t, "the right to mount a tmpfs")
	}
	t.Cleanup(func() { must(t, syscall.Unmount(n.config.Dir, syscall.MNT_DETACH)) })
	n.start()
	n.add("before")
	filler := filepath.Join(n.config.Dir, "filler")
	if err := os.WriteFile(filler, make([]byte, 4<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("the disk did not fill: %v", err)
	}
	large := strings.Repeat("x", 1<<20)
	if n.tryAdd(large, 4*n.config.Timeout) == nil {
		t.Fatal("an entry that cannot fit was acknowledged")
	}
	n.crash()
	n.start()
	must(t, os.Remove(filler))
	n.add(large)
	n.crash()
	n.start()
	n.awaitAcked()
}

func TestALargeEntryReachesEveryVoter(t *testing.T) {
	l := running(t, 3, "n1 n2 n3", defaultTimeout)
	must(t, l.nodes[0].tryAdd("large"+strings.Repeat(" ", 7<<20), testLimit))
	l.acked = []string{"first", "large"} // The FSM drops the spaces.
	each(l.nodes, (*node).awaitAcked)
}
