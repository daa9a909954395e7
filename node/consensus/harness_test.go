package consensus

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const (
	testLimit = 60 * time.Second
	// quickTimeout makes elections quick. On a busy machine it also starts them unasked,
	// and makes live nodes seem unresponsive.
	quickTimeout = 200 * time.Millisecond
	// endlessTimeout outlasts a test, so the lead stays put and nobody seems unresponsive.
	// But nothing fails over either.
	endlessTimeout = 10 * testLimit
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// skipIfShort is for the tests that wait for many timeouts.
func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("it is slow")
	}
}

// list is an FSM that keeps its entries.
type list struct {
	mu       sync.Mutex
	entries  []string
	behind   atomic.Bool
	opened   atomic.Int32
	diverged atomic.Int32
}

func (l *list) Ready() bool { return !l.behind.Load() }

func (l *list) Unused() bool { return len(l.all()) == 0 }

func (*list) Uses([]byte) bool { return true }

func (*list) Problems(string) []string { return nil }

// Apply drops the spaces with which a test makes an entry large.
func (l *list) Apply(_ uint64, entry []byte) any {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = append(l.entries, string(bytes.TrimRight(entry, " ")))
	return len(l.entries)
}

func (l *list) all() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.entries)
}

func (l *list) Snapshot() func(io.Writer) error {
	entries := l.all()
	return func(w io.Writer) error { return json.NewEncoder(w).Encode(entries) }
}

func (l *list) Restore(r io.Reader) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = nil
	return json.NewDecoder(r).Decode(&l.entries)
}

// serveList commits the entries that are sent to "add".
func serveList(m *Member) {
	for {
		select {
		case <-m.ctx.Done():
			return
		case term := <-m.Terms():
			_ = term.Hub.Serve("add", func(entry []byte, reply func([]byte)) {
				future := term.Propose(entry)
				go func() {
					if _, err := future.Wait(); err == nil {
						reply(nil)
					}
				}()
			})
		}
	}
}

// lab is a set of nodes, each with a loopback address that no other test has.
type lab struct {
	t     testing.TB
	nodes []*node
	acked []string
}

type node struct {
	*Member // It is nil while the node is down.
	lab     *lab
	config  Config
	list    *list
}

// testOutput drops what a slow goroutine logs after its test, which would otherwise panic.
type testOutput struct {
	mu sync.Mutex
	to io.Writer
}

func (o *testOutput) Write(line []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.to.Write(line)
}

func (o *testOutput) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.to = io.Discard
}

var labs atomic.Int32

func newLab(t testing.TB, size int) *lab {
	l := &lab{t: t}
	dir := t.TempDir()
	number := labs.Add(1)
	output := &testOutput{to: t.Output()}
	t.Cleanup(output.close)
	var addrs []string
	pid := os.Getpid()
	for i := range size {
		addrs = append(addrs, fmt.Sprintf("127.%d.%d.%d:%d", 1+pid%250, number%250, i+1, 10000+pid%20000))
	}
	for i, addr := range addrs {
		name := fmt.Sprintf("n%d", i+1)
		log := slog.New(slog.DiscardHandler)
		if _, ok := t.(*testing.T); ok {
			log = slog.New(slog.NewTextHandler(output, nil)).With("on", name)
		}
		l.nodes = append(l.nodes, &node{lab: l, config: Config{
			Dir:     filepath.Join(dir, name),
			Name:    name,
			Secret:  []byte("secret"),
			Listen:  addr,
			Peers:   addrs[:min(size, 3)],
			Voter:   true,
			Version: "1.0",
			Timeout: quickTimeout,
			Grace:   time.Hour,
			Log:     log,
		}})
	}
	t.Cleanup(func() { each(l.nodes, (*node).crash) })
	return l
}

// withTimeout sets the timeout with which the nodes start from now on.
func (l *lab) withTimeout(timeout time.Duration) *lab {
	each(l.nodes, func(n *node) { n.config.Timeout = timeout })
	return l
}

// running is a lab that has formed, with these voters, and has acknowledged an entry.
func running(t *testing.T, size int, voters string, timeout time.Duration) *lab {
	t.Parallel()
	l := newLab(t, size).withTimeout(timeout)
	founders := min(size, maxFounders)
	each(l.nodes[:founders], (*node).start)
	l.awaitVoters(voters) // Or a later node could take the place of a slow founder.
	each(l.nodes[founders:], (*node).start)
	l.awaitVoters(voters)
	l.nodes[0].add("first")
	return l
}

func each(nodes []*node, do func(*node)) {
	for _, n := range nodes {
		do(n)
	}
}

func (n *node) tryStart() (err error) {
	fsm := &list{}
	n.list = fsm
	n.config.FSM = fsm
	n.config.OnReplica = func() error {
		fsm.opened.Add(1)
		return nil
	}
	n.config.OnDiverged = func() error {
		fsm.diverged.Add(1)
		return nil
	}
	n.Member, err = Start(n.config)
	if err == nil {
		go serveList(n.Member)
	}
	return err
}

func (n *node) start() { must(n.lab.t, n.tryStart()) }

// crash stops the node with no word to the others.
func (n *node) crash() {
	if n.Member != nil {
		n.bus.Close()
		n.shutDown()
		n.Member = nil
	}
}

func (n *node) stop() {
	n.Close()
	n.Member = nil
}

func (n *node) wipe() {
	n.crash()
	must(n.lab.t, os.RemoveAll(n.config.Dir))
}

func (n *node) tryAdd(entry string, limit time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	for {
		if err := n.Client().Wait(ctx); err != nil {
			return fmt.Errorf("%w: %+v", err, n.Status())
		}
		if _, err := n.Client().Request(ctx, "add", []byte(entry)); err == nil {
			n.lab.acked = append(n.lab.acked, entry)
			return nil
		} else if ctx.Err() != nil {
			return fmt.Errorf("%w: %+v", err, n.Status())
		}
	}
}

func (n *node) add(entry string) {
	n.lab.t.Helper()
	must(n.lab.t, n.tryAdd(entry, testLimit))
}

// staysUnserved gives the node several election timeouts in which to go wrong.
func (n *node) staysUnserved() {
	n.lab.t.Helper()
	if n.tryAdd("refused", 8*n.config.Timeout) == nil {
		n.lab.t.Fatalf("%s was served: %+v", n.config.Name, n.Status())
	}
}

func (l *lab) up() []*node {
	return slices.DeleteFunc(slices.Clone(l.nodes), func(n *node) bool { return n.Member == nil })
}

func (l *lab) await(what string, done func() bool) {
	l.t.Helper()
	for deadline := time.Now().Add(testLimit); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			each(l.up(), func(n *node) { l.t.Logf("%s: %+v", n.config.Name, n.Status()) })
			l.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (l *lab) awaitVoters(names string) {
	l.t.Helper()
	l.await("the voters "+names, func() bool {
		return !slices.ContainsFunc(l.up(), func(n *node) bool {
			status := n.Status()
			stored := slices.Equal(n.dir.Identity().Replicas, n.currentInfo().Replicas)
			return status.Waiting != "" || strings.Join(status.Voters, " ") != names || !stored
		})
	})
}

func (n *node) awaitWords(words string) {
	n.lab.t.Helper()
	n.lab.await(words, func() bool { return strings.Contains(fmt.Sprint(n.Status()), words) })
}

// awaitAcked waits until the node has applied all that was acknowledged.
func (n *node) awaitAcked() {
	n.lab.t.Helper()
	n.lab.await(n.config.Name+" to hold every entry", func() bool {
		held := map[string]bool{}
		for _, entry := range n.list.all() {
			held[entry] = true
		}
		return !slices.ContainsFunc(n.lab.acked, func(entry string) bool { return !held[entry] })
	})
}

// roles waits for a leader, and gives the other live nodes too. Only with endlessTimeout does it still lead afterwards.
func (l *lab) roles() (leader *node, others []*node) {
	l.t.Helper()
	l.await("a leader", func() bool {
		others = l.up()
		i := slices.IndexFunc(others, func(n *node) bool { return n.currentTerm() != nil })
		if i >= 0 {
			leader = others[i]
			others = slices.Delete(others, i, i+1)
		}
		return i >= 0
	})
	return leader, others
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %v, want an error with %q", err, words)
	}
}
