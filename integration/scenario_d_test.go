//go:build long

package integration

import (
	"fmt"
	"testing"

	"skerry/integration/lab"
	"skerry/topology"
)

func TestScenarioDNoJobIsStuckOnTheWrongIsland(t *testing.T) {
	hosts, err := topology.Expand("c[1-7]-a[1-10],c[1-7]-b[1-10]")
	if err != nil {
		t.Fatal(err)
	}
	chassis := func(n int) string { return fmt.Sprintf(`"c%d-a[1-10],c%[1]d-b[1-10]"`, n) }
	islands := fmt.Sprintf("[islands]\neast = [%s, %s]\nwest = [%s, %s, %s, %s, %s]",
		chassis(1), chassis(2), chassis(3), chassis(4), chassis(5), chassis(6), chassis(7))
	c := lab.Start(t, lab.Options{Hosts: hosts, CPUs: 64, Tables: islands})
	h := c.Host("c5-b7")
	run := func(options string) string {
		id := h.Submit("--exclusive -o /dev/null " + options + " --wrap 'sleep 1000'")
		h.Reaches(id, "RUNNING")
		return h.Must("squeue -h -o %N -j " + id)
	}
	run("-t 120 -w 'c1-a[1-10],c1-b[1-10],c2-a[1-10],c2-b[1-6,9-10]'")
	run("-t 180 -w 'c3-a[1-5,10],c3-b[1-2],c4-a[1-10],c5-a[5-10],c5-b[1-2],c7-a[1-10],c7-b[8-9]'")
	h.Prints("sinfo -h -t idle -o %N",
		"c2-b[7-8],c3-a[6-9],c3-b[3-10],c4-b[1-10],c5-a[1-4],c5-b[3-10],c6-a[1-10],c6-b[1-10],c7-b[1-7,10]")

	for i, want := range [][2]string{{"4", "c7-b[1-4]"}, {"4", "c7-b[5-7,10]"}, {"10", "c4-b[1-10]"}} {
		if got := run(fmt.Sprintf("-t %d -N %s", 60+10*i, want[0])); got != want[1] {
			t.Errorf("a job of %s nodes runs on %s, want %s", want[0], got, want[1])
		}
	}
	wide := h.Submit("--exclusive -t 60 -N 45 --wrap true")
	h.Says("skerry why "+wide, "45 whole nodes in one island", "Island east: 2 of 40 nodes idle",
		"Island west: 44 of 100 nodes idle",
		"in the way: job 3;", "It should start at", "--nodes=44 or --span-islands")
	h.Must("scancel " + wide)
	h.Prints("srun --exclusive -N 46 --span-islands hostname | sort -u | wc -l", "46")
	h.Must("test $(skerry status | wc -l) -le 24 && test $(skerry status | wc -L) -le 120")
}
