//go:build long

package bench

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"skerry/integration/lab"
)

// BenchmarkSandbox measures a sandbox of four nodes without root. Each time includes the start of a shell.
func BenchmarkSandbox(b *testing.B) {
	c := lab.Start(b, lab.Options{Hosts: []string{"laptop"}, Unstarted: true})
	h := c.Host("laptop").As(4001)
	start := func() { h.Must("skerry sandbox start box") }
	stop := func() { h.Must("skerry sandbox stop box") }
	figures := map[string]float64{"start-ms": medianMillis(start, stop)}

	start()
	h.Must("box/bin/srun -N4 true")
	figures["idle-MB"] = megabytesOn(h, "Pss:")
	figures["idle-resident-MB"] = megabytesOn(h, "Rss:") // It counts the binary once for each process.

	// A crash of the leader is the slowest, since an election follows.
	var leader string
	findLeader := func() { leader = h.Must(`box/bin/scontrol ping | cut -d' ' -f3`) }
	crash := func() { h.Must("box/bin/skerry sandbox crash " + leader) }
	boot := func() { h.Must("box/bin/skerry sandbox boot " + leader) }
	findLeader()
	figures["crash-ms"] = medianMillis(crash, func() {
		boot()
		findLeader()
	})
	crash()
	figures["boot-ms"] = medianMillis(boot, crash)
	boot()

	// This job is the slowest to end, since it asks for a warning and then outlasts every signal but KILL.
	var id string
	submit := func() {
		h.Must("rm -f up")
		id = h.Must(`box/bin/sbatch --parsable --no-requeue -t 10 --signal=B:USR1@60 -o /dev/null \
			--wrap 'trap "" USR1 TERM; touch up; while :; do sleep 1000; done'; gate up`)
	}
	submit()
	for _, event := range []string{"timeout", "oom", "preempted", "node_fail"} {
		end := func() { h.Must("box/bin/skerry sandbox end " + id + " --as " + event) }
		figures["end-"+event+"-ms"] = medianMillis(end, submit)
	}
	figures["stop-ms"] = medianMillis(stop, start)
	stop()
	report(b, figures)
}

// megabytesOn sums one line of smaps_rollup over a host's processes.
func megabytesOn(h *lab.Host, counter string) float64 {
	var kibibytes int
	for _, pid := range h.Processes() {
		_, rest, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", pid)))), counter)
		kibibytes += must(strconv.Atoi(strings.Fields(rest)[0]))
	}
	return float64(kibibytes) * 1024 / 1e6
}
