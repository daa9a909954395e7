package consensus

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"skerry/internal/testdisk"
	"skerry/node/consensus/localraft"
)

// outage is three voters on disks that lose power, and all that they have promised.
type outage struct {
	*lab
	random   *rand.Rand
	disks    map[*node]*testdisk.Disk
	majority []*node // Those that start first after the next cut, unless chance decides.

	mu      sync.Mutex
	written int
	placed  map[int]string // The entry that was acknowledged or applied at each place of the list, from 1.
}

// Whatever was acknowledged, or applied on any replica, must keep its place for good, and no entry may have two.
func TestPowerCutsLoseNoAcknowledgedEntry(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	for seed := range uint64(powerCuts / cutsPerCluster) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			o := newOutage(t, seed)
			for range cutsPerCluster {
				o.cutUnderLoad()
			}
			each(o.nodes, o.powerOn)
			o.awaitCommit()
			each(o.nodes, func(n *node) {
				o.await("every entry", func() bool { return len(n.list.all()) >= len(o.placed) })
				o.record(n.list.all())
			})
			t.Logf("%d cuts, and %d entries kept of %d written", cutsPerCluster, len(o.placed), o.written)
		})
	}
}

func newOutage(t *testing.T, seed uint64) *outage {
	o := &outage{random: rand.New(rand.NewPCG(seed, 0)), disks: map[*node]*testdisk.Disk{}, placed: map[int]string{}}
	// The disks are made first, so that they are unmounted after the nodes have stopped.
	disks := []*testdisk.Disk{testdisk.Mount(t, 3*seed), testdisk.Mount(t, 3*seed+1), testdisk.Mount(t, 3*seed+2)}
	o.lab = newLab(t, len(disks))
	for i, n := range o.nodes {
		o.disks[n] = disks[i]
		n.config.Log = slog.New(slog.DiscardHandler)
		o.powerOn(n)
	}
	o.awaitVoters("n1 n2 n3")
	return o
}

// powerOn gives disks unequal speeds, so that any one of them may be the last to sync an entry.
func (o *outage) powerOn(n *node) {
	if n.Member != nil {
		return
	}
	latency := []time.Duration{0, 4 * time.Millisecond, 50 * time.Millisecond}[o.random.IntN(3)]
	n.config.Dir = filepath.Join(o.disks[n].PowerOn(latency), "state")
	n.start()
	if err := n.currentDamage(); err != nil {
		o.t.Fatalf("%s took a power cut for damage: %v", n.config.Name, err)
	}
}

func (o *outage) record(list []string) {
	for i, entry := range list {
		o.place(i+1, entry)
	}
	if distinct := slices.Compact(slices.Sorted(slices.Values(list))); len(distinct) < len(list) {
		o.t.Errorf("%d entries were applied twice", len(list)-len(distinct))
	}
	if o.t.Failed() {
		o.t.FailNow()
	}
}

func (o *outage) place(at int, entry string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if before, taken := o.placed[at]; taken && before != entry && !o.t.Failed() {
		o.t.Errorf("%s was lost: %s has its place, %d", before, entry, at)
	}
	o.placed[at] = entry
}

// commit reports whether the entry was acknowledged.
func (o *outage) commit(term *Term, size int) bool {
	o.mu.Lock()
	o.written++
	entry := fmt.Sprint("entry-", o.written)
	o.mu.Unlock()
	at, err := term.Propose([]byte(entry + strings.Repeat(" ", size))).Wait()
	if err == nil {
		o.place(at.(int), entry)
	}
	return err == nil
}

func (o *outage) awaitCommit() (leader *node, term *Term) {
	o.await("a commit", func() bool {
		leader, _ = o.roles()
		term = leader.currentTerm()
		return term != nil && o.commit(term, 0)
	})
	return leader, term
}

// cutUnderLoad starts with a bare majority if it can, since the node left off may be the only one with an entry.
func (o *outage) cutUnderLoad() {
	first := o.majority
	if first == nil {
		order := o.random.Perm(len(o.nodes))
		first = []*node{o.nodes[order[0]], o.nodes[order[1]]}
	}
	each(first, o.powerOn)
	leader, term := o.awaitCommit()

	// In half of the rounds the third stays off, and then starts with the leader alone. The entries are
	// then on no running disk but the leader's, so they are lost unless the leader synced them.
	o.majority = nil
	off := slices.IndexFunc(o.nodes, func(n *node) bool { return n.Member == nil })
	if off >= 0 && o.random.IntN(2) == 0 {
		o.majority = []*node{leader, o.nodes[off]}
	} else {
		each(o.nodes, o.powerOn)
		leader, term = o.awaitCommit()
	}

	var load sync.WaitGroup
	for range 4 {
		sizes := rand.New(rand.NewPCG(o.random.Uint64(), 0))
		load.Go(func() {
			for o.commit(term, sizes.IntN(1<<sizes.IntN(19))) {
			}
		})
	}
	for _, n := range o.up() {
		if r := n.currentReplica(); r != nil && o.random.IntN(3) == 0 {
			delay := time.Duration(o.random.Int64N(int64(150 * time.Millisecond)))
			load.Go(func() {
				time.Sleep(delay)
				config := r.raft.ReloadableConfig()
				config.TrailingLogs = 4 // So that files are removed, and snapshots are sent.
				_ = r.raft.ReloadConfig(config)
				_ = localraft.Await(r.raft.Context(), r.raft.Snapshot()) // The cut may come first.
			})
		}
	}
	time.Sleep(time.Duration(o.random.Int64N(int64(200 * time.Millisecond)))) // The cut comes at any moment.

	// Mostly all lose power, and otherwise the leader and perhaps one more.
	victims := o.up()
	if o.majority == nil && o.random.IntN(4) == 0 {
		victims = slices.Compact([]*node{leader, o.nodes[o.random.IntN(len(o.nodes))]})
	}
	each(victims, func(n *node) { o.disks[n].Cut() })
	var applied [][]string
	each(victims, func(n *node) {
		applied = append(applied, n.list.all())
		n.crash()
	})
	load.Wait()
	for _, list := range applied {
		o.record(list)
	}
}
