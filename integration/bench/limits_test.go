//go:build long

package bench

// This file runs the rows of limits_table_test.go, and reports their figures.

import (
	"flag"
	"fmt"
	"strings"
	"testing"
)

var (
	shrinkAll = flag.Int("limits.shrink", 1, "run the rows of BenchmarkLimits at their sizes divided by this")
	runFull   = flag.Bool("limits.full", false, "run the slow rows of BenchmarkLimits at their full sizes too")
)

// limit is one row of BenchmarkLimits: a stated limit, or a load of some other size that must not hold up others.
//
// Its scripts are bash, and stop at the first command that fails. They run as one user in an empty directory, with the
// size in $N and with the functions of scriptFunctions.
type limit struct {
	name string
	size int
	// setUp is not measured. What it prints is $A in the other scripts, and is usually a job's id.
	setUp string
	load  string

	// refusal is a phrase of the error just past the limit. It is empty if size is no limit, and nothing is refused.
	refusal string
	// oneMore is for a limit on what piles up. It runs after the load, and must be refused. Without it, the load
	// itself must be refused at size+1.
	oneMore string
	// overLimit says that size is already past some limit, so the load must be refused. At a tenth it may be.
	overLimit bool

	// shrink divides the size of a row that would take minutes, unless -limits.full is given.
	shrink int
	// admin runs the scripts as root.
	admin bool
	// simulated gives the cluster nodes on which a job launches nothing, and lasts as long as its --comment says.
	// They are all one process, whose id is in $SIMULATOR.
	simulated bool
	// lasting says that cancelling all jobs does not undo the row, so no other may use its cluster afterwards.
	lasting bool
}

// BenchmarkLimits runs each row at a tenth of its size and in full, while a bystander submits and lists jobs from
// another node. A row fails if something passes or is refused wrongly, and never for a figure. It reports:
//
//	size           the larger size
//	tenth-ms, ms   the load's time at each size
//	growth         the ratio of these, which is at most 10 if the work is linear
//	leader-MB      how far the leader's peak memory rose over what it had before the load; also leader-tenth-MB
//	command-MB     the peak of the load's largest process, which never reads less than about 15
//	bystander-ms   the longest that one of the bystander's commands took, during any of the row's loads
//	refusal-ms     the time of the refusal just past the limit
//
// To run one row: go test -tags long -run '^$' -benchtime 1x -bench 'Limits/^script$' ./integration/bench
func BenchmarkLimits(b *testing.B) {
	site := &limitsSite{TB: b}
	b.Cleanup(func() {
		site.TB = b
		site.discard()
	})
	for _, row := range limits {
		b.Run(row.name, func(b *testing.B) {
			site.TB = b
			defer func() {
				if b.Failed() {
					site.discard()
				}
			}()
			report(b, measureLimit(site, row))
		})
	}
}

// sizeToRun is the row's size, unless a flag or the row shrinks it.
func (row limit) sizeToRun() int {
	divisor := *shrinkAll
	if !*runFull {
		divisor = max(divisor, row.shrink)
	}
	return max(1, row.size/divisor)
}

func measureLimit(site *limitsSite, row limit) map[string]float64 {
	size := row.sizeToRun()
	isFullSize := size == row.size

	tenth := site.prepare(row, max(1, size/10)).measure(row.load)
	tenth.requireSuccess(site, row)
	fullTrial := site.prepare(row, size)
	full := fullTrial.measure(row.load)
	if row.overLimit && isFullSize {
		full.requireRefusal(site, row)
	} else {
		full.requireSuccess(site, row)
	}
	figures := map[string]float64{
		"size":            float64(size),
		"tenth-ms":        tenth.millis,
		"ms":              full.millis,
		"growth":          full.millis / tenth.millis,
		"leader-tenth-MB": tenth.leaderMB,
		"leader-MB":       full.leaderMB,
		"command-MB":      full.commandMB,
		"bystander-ms":    max(tenth.bystanderMillis, full.bystanderMillis),
	}
	if row.refusal == "" || row.overLimit || !isFullSize {
		return figures
	}

	var past outcome
	if row.oneMore != "" {
		past = fullTrial.measure(row.oneMore)
	} else {
		past = site.prepare(row, size+1).measure(row.load)
	}
	past.requireRefusal(site, row)
	figures["refusal-ms"] = past.millis
	figures["bystander-ms"] = max(figures["bystander-ms"], past.bystanderMillis)
	return figures
}

// outcome is how one script ended, and what it cost.
type outcome struct {
	size   int
	status int
	stdout string
	stderr string

	millis          float64
	commandMB       float64
	leaderMB        float64
	bystanderMillis float64
}

func (o outcome) String() string {
	return fmt.Sprintf("at size %d, status %d after %.0f ms: %.1000s", o.size, o.status, o.millis, o.stderr)
}

func (o outcome) isRefusal(row limit) bool {
	return o.status > 0 && strings.Contains(o.stderr, row.refusal)
}

// requireSuccess also accepts the refusal of a row that is over a limit, since a part of it may be over that too.
func (o outcome) requireSuccess(t testing.TB, row limit) {
	t.Helper()
	mayBeRefused := row.overLimit && o.isRefusal(row)
	if o.status != 0 && !mayBeRefused {
		t.Fatalf("the load failed %s", o)
	}
}

func (o outcome) requireRefusal(t testing.TB, row limit) {
	t.Helper()
	if !o.isRefusal(row) {
		t.Fatalf("want a refusal with %q; got, %s", row.refusal, o)
	}
}
