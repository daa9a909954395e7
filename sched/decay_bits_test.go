package sched

import (
	"fmt"
	"hash/fnv"
	"math"
	"testing"
	"time"

	"skerry/job"
)

// Voters with different processors must agree on the ledger. The integration tests also run this on arm64.
func TestChargedGivesTheSameBitsOnEveryProcessor(t *testing.T) {
	cluster := &Cluster{total: job.Amount{CPUs: 96, GPUs: 7, Memory: 751 << 30}}
	now := time.Unix(1_700_000_000, 0)
	var ledger Ledger
	// A later sum may round a wrong bit away, so every ledger on the way counts.
	all := fnv.New64a()
	for i := range 1000 {
		// Runs last from no time to over three half-lives, and some are charged out of order.
		elapsed := time.Duration(i*i) * 2_000_000_011
		now = now.Add(time.Duration(i%17-3) * 3_601_000_000_007)
		alloc := job.NodeAlloc{CPUs: make([]int, 1+i%13), GPUs: make([]int, i%3), Memory: job.Bytes(1+i%211) << 30}
		run := &job.Job{ID: job.ID(i + 1), Allocation: job.Allocation{alloc}, Started: now.Add(-elapsed), Ended: now}
		run.User.UID = uint32(i % 5)
		ledger = ledger.Charged(cluster, run)
		for _, account := range ledger.Users {
			fmt.Fprintln(all, math.Float64bits(account.Usage.Seconds))
		}
		fmt.Fprintln(all, math.Float64bits(ledger.Total.Seconds))
	}
	const wantTotal, wantAll uint64 = 0x41c591085ce4f480, 0x2d207940a1dddfe4
	if total := math.Float64bits(ledger.Total.Seconds); total != wantTotal {
		t.Errorf("the total has the bits %#x, want %#x", total, wantTotal)
	}
	if all.Sum64() != wantAll {
		t.Errorf("the ledgers' bits hash to %#x, want %#x", all.Sum64(), wantAll)
	}
}
