//go:build long

package integration

import (
	"flag"
	"fmt"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"skerry/integration/lab"
)

var (
	failoverTrials = flag.Int("failover-trials", 10, "how often BenchmarkFailover causes each fault")
	stableFor      = flag.Duration("stable-for", 30*time.Second, "how long each test of a stable leader lasts")
	busyLoops      = flag.Int("busy-loops", 2*runtime.NumCPU(), "how many busy loops compete with a stable leader")
)

// failoverGoal is how soon after a fault nearly every sbatch should have succeeded.
const failoverGoal = 2 * time.Second

// BenchmarkFailover times sbatch from the moment of a fault at the leader. It submits on the two other voters and on a
// node without a vote, and a trial takes as long as the slowest of the three. Run it with -benchtime=1x.
func BenchmarkFailover(b *testing.B) {
	for _, fault := range leaderFaults() {
		b.Run(fault.name, func(b *testing.B) {
			c := lab.Start(b, lab.Options{})
			var times []time.Duration
			for range *failoverTrials {
				leader := awaitWholeCluster(c)
				times = append(times, timeFailover(b, c, leader, fault))
				fault.repair(c, leader)
			}
			reportFailovers(b, times)
		})
	}
}

// awaitWholeCluster returns the leader once every node is served, and the cluster could lose a voter.
func awaitWholeCluster(c *lab.Cluster) string {
	for _, h := range c.Hosts() {
		h.ComesToSay("skerry status", "it can take 1 failure")
	}
	return c.AwaitLeader("n1", 3).Leader
}

// timeFailover injects the fault, and returns how long it then takes until every other host has submitted a job.
func timeFailover(t testing.TB, c *lab.Cluster, leader string, fault leaderFault) time.Duration {
	results := make(chan lab.Result, len(c.Hosts()))
	fault.inject(c, leader)
	began := time.Now()
	for _, h := range c.Hosts() {
		if h.Name != leader {
			go func() { results <- h.Run("sbatch --hold --wrap true") }()
		}
	}
	for range len(c.Hosts()) - 1 {
		if result := <-results; result.Status != 0 {
			t.Fatalf("sbatch with the leader %s: %s", fault.name, result)
		}
	}
	return time.Since(began)
}

func reportFailovers(b *testing.B, times []time.Duration) {
	slices.Sort(times)
	withinGoal, _ := slices.BinarySearch(times, failoverGoal)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(100*float64(withinGoal)/float64(len(times)), "%-within-2s")
	b.ReportMetric(times[len(times)/2].Seconds(), "s-median")
	b.ReportMetric(times[len(times)-1].Seconds(), "s-worst")
}

func TestFailoverBesideTheLastRelease(t *testing.T) {
	c := lab.Start(t, lab.Options{Unstarted: true})
	for _, name := range []string{"n1", "n4"} {
		c.StartDaemonAs([]string{lab.Released(t)}, name)
	}
	c.StartDaemon("n2")
	c.StartDaemon("n3")
	for _, fault := range leaderFaults()[1:] { // The first would start its daemon again with the new release.
		leader := awaitWholeCluster(c)
		t.Logf("%s %s: sbatch took %s", leader, fault.name, timeFailover(t, c, leader, fault))
		fault.repair(c, leader)
	}
}

func TestTheLeaderStaysWhileEveryCoreIsBusy(t *testing.T) {
	c := lab.Start(t, lab.Options{})
	awaitWholeCluster(c)
	for range *busyLoops {
		loop := exec.Command("sh", "-c", "while :; do :; done")
		// Each daemon has a session too, and the kernel may divide the CPUs among sessions first.
		loop.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
		if err := loop.Start(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() {
			_ = loop.Process.Kill()
			_ = loop.Wait() // It reports only the kill.
		})
	}
	requireStableLeader(t, c)
}

// A packet between two hosts crosses the links of both, and so meets 50 ms of delay and 5% loss in all.
func TestTheLeaderStaysOnLossyLinks(t *testing.T) {
	c := lab.Start(t, lab.Options{})
	awaitWholeCluster(c)
	for _, h := range c.Hosts() {
		h.DelayAndDrop(25*time.Millisecond, 0.0254)
	}
	requireStableLeader(t, c)
}

// requireStableLeader submits a job each second, on one host after another, and fails if a term begins meanwhile.
func requireStableLeader(t *testing.T, c *lab.Cluster) {
	termsBefore := countTerms(c)
	hosts := c.Hosts()
	ticks := time.Tick(time.Second)
	jobs := 0
	for began := time.Now(); time.Since(began) < *stableFor; <-ticks {
		hosts[jobs%len(hosts)].Must("sbatch -o /dev/null --wrap true")
		jobs++
	}
	newTerms := countTerms(c) - termsBefore
	outcome := fmt.Sprintf("%d new terms in %s, with %d jobs", newTerms, *stableFor, jobs)
	if termsBefore == 0 || newTerms > 0 {
		t.Fatalf("%s, after %d terms", outcome, termsBefore)
	}
	t.Log(outcome)
}

// countTerms returns how often any daemon has begun to lead.
func countTerms(c *lab.Cluster) int {
	count := 0
	for _, h := range c.Hosts() {
		count += strings.Count(c.Read("log/"+h.Name+".log"), "this node leads")
	}
	return count
}
