//go:build long

package integration

import (
	"fmt"
	"testing"
	"time"

	"skerry/integration/lab"
	"skerry/launch/cgroup"
)

func TestAStepEndsAtItsOwnTimeLimit(t *testing.T) {
	t.Parallel()
	n1 := lab.Start(t, lab.Options{Hosts: lab.Names(2)}).Host("n1")
	id := n1.Submit("-N2 -o out --wrap 'srun -t1 sleep 1000; srun true'")
	n1.Becomes("sacct -nP -o State -j "+id, "COMPLETED\nCOMPLETED\nTIMEOUT\nCOMPLETED")
	n1.Says("cat out", "DUE TO TIME LIMIT", "srun's --time")
}

// The time of a step is reported for the first and the last thousand, which should be alike.
func BenchmarkTenThousandSteps(b *testing.B) {
	const rounds, steps = 10, 1000
	n1 := lab.Start(b, lab.Options{Hosts: lab.Names(1)}).Host("n1")
	nodeCPU := func() (total time.Duration) { // Between steps, that is the daemon's and the supervisor's.
		for _, pid := range n1.Processes() {
			p, _ := cgroup.Inspect(pid)
			total += p.OwnCPU
		}
		return total
	}
	for b.Loop() {
		id := n1.Submit("--wrap 'sleep infinity'")
		n1.Reaches(id, "RUNNING")
		var took, used []float64
		for range rounds {
			began := time.Now()
			before := nodeCPU()
			for range 10 {
				n1.Must(fmt.Sprintf("for _ in {1..%d}; do SLURM_JOB_ID=%s srun true; done", steps/10, id))
			}
			took = append(took, time.Since(began).Seconds()*1000/steps)
			used = append(used, (nodeCPU()-before).Seconds()*1000/steps)
		}
		b.Logf("ms for a step, by thousands: %.1f; of the node's CPU time: %.1f", took, used)
		b.ReportMetric(took[0], "first-ms/step")
		b.ReportMetric(took[rounds-1], "last-ms/step")
		n1.Must("scancel " + id)
		n1.Becomes("sacct -nP -o State -j "+id+" | grep -c COMPLETED", fmt.Sprint(rounds*steps))
	}
}

func BenchmarkOutputFromAnotherNode(b *testing.B) {
	const size = 1 << 30
	n1 := lab.Start(b, lab.Options{Hosts: lab.Names(2)}).Host("n1")
	b.SetBytes(size)
	for b.Loop() {
		n1.Must(fmt.Sprintf("srun -w n2 head -c %d /dev/zero >/dev/null", size))
	}
}
