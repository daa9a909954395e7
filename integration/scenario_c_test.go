package integration

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"skerry/integration/lab"
	"skerry/internal/testneed"
	"skerry/topology"
)

// reachableCPUs counts the threads that a job has after asking for all of them.
const reachableCPUs = `taskset -pc 0-1023 $$ >/dev/null; nproc`

// realNode is one node that offers some of this machine's own CPUs, and 120M.
type realNode struct {
	*lab.Cluster
	cores   []topology.Core
	threads int
}

func startRealNode(t *testing.T) *realNode {
	machine, err := topology.Detect()
	if err != nil {
		t.Fatal(err)
	}
	n := &realNode{cores: machine.Cores}
	for _, core := range n.cores {
		n.threads += len(core.Threads)
	}
	if len(n.cores) < 2 {
		testneed.Lacks(t, "two cores")
	}
	n.Cluster = lab.Start(t, lab.Options{Hosts: lab.Names(1), CPUs: n.threads, MemoryMB: 120})
	return n
}

func (n *realNode) offer(t *testing.T, cpus int, settings string) *lab.Host {
	n.Configure(lab.Options{CPUs: cpus, MemoryMB: 120, Nodes: settings})
	h := n.Host("n1").In(t)
	h.Must("skerry reload")
	return h
}

// fits requires a job to have these threads, and the sizes that it can fill to be these.
func fits(t *testing.T, h *lab.Host, options string, threads int, sizes string) string {
	t.Helper()
	script := reachableCPUs + fmt.Sprintf("; %s && echo 80; %s && echo 160; true", fillMemory(80), fillMemory(160))
	id := h.Submit("-o out -e err --mem=40M " + options + " --wrap '" + script + "'")
	if sizes == "80 160" {
		h.Reaches(id, "COMPLETED")
	} else { // The script succeeds, but the kernel has killed in it.
		h.Reaches(id, "OUT_OF_MEMORY")
	}
	h.Prints("echo $(<out)", strings.TrimSpace(fmt.Sprint(threads, " ", sizes)))
	return id
}

// An exclusive job was killed for using more than it asked, on a host that nobody else could use.
// TestOnCgroupV2 runs this again on a machine with SMT, two NUMA domains and swap.
func TestScenarioCExclusiveJobOnAnEmptyHost(t *testing.T) {
	t.Parallel()
	n := startRealNode(t)
	offered := max(2, n.threads/2)

	t.Run("by default it has all that the node offers", func(t *testing.T) {
		h := n.offer(t, offered, "")
		id := fits(t, h, "-n1 --exclusive", offered, "80")
		h.Says("skerry why "+id, "against the 120M that the node offers")
	})
	t.Run("with request it has what it asked for", func(t *testing.T) {
		h := n.offer(t, offered, `exclusive_limits = "request"`)
		id := fits(t, h, "-n1 --exclusive", 1, "")
		h.Says("skerry show "+id, "OUT_OF_MEMORY", "Next time   --mem=80M")
	})
	t.Run("with none it has the machine, and still its limits of time", func(t *testing.T) {
		h := n.offer(t, offered, `exclusive_limits = "none"`)
		fits(t, h, "-n1 --exclusive", n.threads, "80 160")
		wall := limitTime(t, n.Cluster, h.Submit("-H --exclusive --wrap 'sleep 1000'"), time.Second)
		cpu := h.Submit("--exclusive --cpu-time=0:01 --wrap 'while :; do :; done'")
		h.Reaches(wall+","+cpu, "TIMEOUT")
		h.Says("skerry why "+cpu, "used up its CPU time of 0:01")
	})
	t.Run("a job with part of the host keeps its limits", func(t *testing.T) {
		h := n.offer(t, n.threads, `exclusive_limits = "none"`)
		fits(t, h, "-n1", 1, "")
		domain := 0
		for _, core := range n.cores {
			if core.NUMA == n.cores[0].NUMA {
				domain += len(core.Threads)
			}
		}
		fits(t, h, "-n1 --exclusive=numa", domain, "")
	})
	t.Run("swap is limited", func(t *testing.T) {
		// Every job above was killed, with whatever swap the machine has.
		swaps, _ := os.ReadFile("/proc/swaps") // A kernel without it has no swap.
		sizes := ""
		if strings.Count(string(swaps), "\n") > 1 {
			sizes = "80"
		}
		fits(t, n.offer(t, n.threads, `swap = "200%"`), "-n1", 1, sizes)
	})
	t.Run("hyperthreading", func(t *testing.T) {
		siblings := len(n.cores[0].Threads)
		for _, c := range []struct {
			smt    string
			cpus   int
			counts map[string]int
		}{
			{
				"threads",
				n.threads,
				map[string]int{
					"-c2 --hint=multithread":   2,
					"-c2 --hint=nomultithread": 2,
					"-c1 --threads-per-core=1": 1,
				},
			},
			{"cores", len(n.cores), map[string]int{"-c1": siblings, "-c1 --hint=nomultithread": 1}},
			{"first-thread", len(n.cores), map[string]int{"-c1": 1, "--exclusive": n.threads}},
		} {
			h := n.offer(t, c.cpus, fmt.Sprintf("smt = %q", c.smt))
			for options, threads := range c.counts {
				h.Prints(fmt.Sprintf("sbatch -QW -o out %s --wrap '%s'; cat out", options, reachableCPUs),
					fmt.Sprint(threads))
			}
		}
		// Two CPUs are one core's threads, unless the job wants a core for each.
		h := n.offer(t, n.threads, "")
		const cores = `--wrap 'lscpu -p=CPU,CORE | while IFS=, read -r cpu core; ` +
			`do taskset -c "$cpu" echo $core 2>/dev/null; done | sort -u | wc -l'; cat out`
		h.Prints("sbatch -QW -o out -c2 "+cores, fmt.Sprint(max(1, 2/siblings)))
		h.Prints("sbatch -QW -o out -c2 --hint=nomultithread "+cores, "2")
	})
}
