package consensus

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"skerry/internal/testdisk"
)

const childVariable = "SKERRY_TEST_MEMBER"

// TestMain doubles as a member in a process of its own, which lasts until its input ends.
func TestMain(m *testing.M) {
	testdisk.Serve()
	encoded := os.Getenv(childVariable)
	if encoded == "" {
		os.Exit(m.Run())
	}
	var config Config
	into := struct {
		*Config
		OnReplica, OnDiverged, Log any
	}{Config: &config}
	if err := json.Unmarshal([]byte(encoded), &into); err != nil {
		panic(err)
	}
	config.FSM = &list{}
	member, err := Start(config)
	if err != nil {
		panic(err)
	}
	go serveList(member)
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func (n *node) spawn() *os.Process {
	t := n.lab.t
	encoded, err := json.Marshal(struct {
		Config
		OnReplica, OnDiverged, Log any
	}{Config: n.config})
	must(t, err)
	child := exec.Command(os.Args[0])
	child.Env = append(os.Environ(), childVariable+"="+string(encoded))
	child.Stderr = os.Stderr
	_, err = child.StdinPipe()
	must(t, err)
	must(t, child.Start())
	t.Cleanup(func() {
		_ = child.Process.Kill()
		_ = child.Wait()
	})
	return child.Process
}

// spawnVoters runs three founders in processes, and a fourth node here.
func spawnVoters(t testing.TB, timeout time.Duration) (voters map[string]*os.Process, bystander *node) {
	l := newLab(t, 4).withTimeout(timeout)
	voters = map[string]*os.Process{}
	each(l.nodes[:3], func(n *node) { voters[n.config.Name] = n.spawn() })
	l.nodes[3].start()
	l.nodes[3].add("first")
	return voters, l.nodes[3]
}

// freezeLeader returns how long the next entry took.
func freezeLeader(t testing.TB, voters map[string]*os.Process, bystander *node) time.Duration {
	var leader *os.Process
	bystander.lab.await("a leader", func() bool {
		leader = voters[bystander.Status().Leader]
		return leader != nil
	})
	must(t, leader.Signal(syscall.SIGSTOP))
	_, err := syscall.Wait4(leader.Pid, nil, syscall.WUNTRACED, nil)
	must(t, err)
	frozen := time.Now()
	bystander.add("frozen")
	took := time.Since(frozen)
	must(t, leader.Signal(syscall.SIGCONT))
	return took
}

func TestFrozenLeaderIsLeft(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	voters, bystander := spawnVoters(t, quickTimeout)
	for range 2 {
		before := bystander.Status().Term
		freezeLeader(t, voters, bystander)
		if status := bystander.Status(); status.Term <= before {
			t.Fatalf("still in term %d: %+v", before, status)
		}
	}
}

func BenchmarkFrozenLeader(b *testing.B) {
	voters, bystander := spawnVoters(b, 0)
	var worst time.Duration
	for b.Loop() {
		worst = max(worst, freezeLeader(b, voters, bystander))
	}
	b.ReportMetric(worst.Seconds(), "worst-s")
}

func BenchmarkFounding(b *testing.B) {
	for _, size := range []int{1, 4} {
		b.Run(fmt.Sprint(size, "nodes"), func(b *testing.B) {
			for b.Loop() {
				l := newLab(b, size)
				if size == 1 {
					l.nodes[0].config.Secret = nil
				}
				each(l.withTimeout(0).nodes, (*node).start)
				each(l.nodes, func(n *node) { n.add("first") })
				b.StopTimer()
				each(l.nodes, (*node).crash)
				b.StartTimer()
			}
		})
	}
}

func BenchmarkCommit(b *testing.B) {
	for _, size := range []int{1, 2, 3} {
		for _, window := range []int{1, 512} {
			b.Run(fmt.Sprintf("%dnodes/%dwriters", size, window), func(b *testing.B) {
				l := newLab(b, size)
				if size == 1 {
					l.nodes[0].config.Secret = nil
				}
				each(l.withTimeout(0).nodes, (*node).start)
				l.nodes[0].add("first")
				leader, _ := l.roles()
				term := leader.currentTerm()
				entry := make([]byte, 1<<10)
				var futures []Future
				for b.Loop() {
					futures = append(futures, term.Propose(entry))
					if len(futures) == window {
						_, err := futures[0].Wait()
						must(b, err)
						futures = futures[1:]
					}
				}
			})
		}
	}
}

// BenchmarkLargeCluster times how long 140 processes take to know one another, and then what an idle one costs.
func BenchmarkLargeCluster(b *testing.B) {
	const size, idle = 140, 10 * time.Second
	l := newLab(b, size)
	each(l.nodes, func(n *node) { n.config.Timeout = 0 })
	began := time.Now()
	observer := l.nodes[size-1]
	observer.start()
	each(l.nodes[:size-1], func(n *node) { n.spawn() })
	observer.add("first")
	b.ReportMetric(time.Since(began).Seconds(), "serve-s")
	l.await("every member", func() bool {
		time.Sleep(50 * time.Millisecond)
		return len(observer.Status().Members) == size
	})
	b.ReportMetric(time.Since(began).Seconds(), "form-s")
	used := func() time.Duration {
		time.Sleep(idle)
		var usage syscall.Rusage
		must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	before := used()
	b.ReportMetric(100*float64(used()-before)/float64(idle), "idle-%core")
}
