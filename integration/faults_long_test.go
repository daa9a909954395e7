//go:build long

package integration

import (
	"testing"
	"time"

	"skerry/integration/lab"
)

func TestFailoverTakesUnderFiveSeconds(t *testing.T) {
	c := lab.Start(t, lab.Options{})
	for _, fault := range leaderFaults() {
		var slowest time.Duration
		for range 5 {
			c.Host("n1").ComesToSay("skerry status", "it can take 1 failure")
			leader := c.AwaitLeader("n1", 3).Leader
			_, took := submitDuringFault(t, c, leader, fault)
			slowest = max(slowest, took)
			fault.repair(c, leader)
			c.AwaitIdle()
		}
		t.Logf("leader %s: the slowest sbatch took %s", fault.name, slowest)
		if slowest > 5*time.Second {
			t.Fail()
		}
	}
}
