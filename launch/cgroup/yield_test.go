package cgroup

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"skerry/internal/testneed"
)

func TestOnlyATreeThatYieldsHasItsProcessesUnderTheLeastWeight(t *testing.T) {
	usual := openTree(t, newName())
	if usual.Has(CPUWeight) || usual.Missing[CPUWeight] != nil {
		t.Errorf("a usual tree has %q, and lacks %v", usual.Dirs[CPUWeight], usual.Missing[CPUWeight])
	}

	tree := closeAtEnd(t, Open(newName(), Options{YieldCPU: true}))
	if !tree.Has(CPUWeight) {
		testneed.Lacks(t, "cgroups: "+tree.Missing[CPUWeight].Error())
	}
	file := "cpu.shares"
	want := "2"
	if tree.onV2(CPUWeight) {
		file = "cpu.weight"
		want = "1"
	}
	if got, err := readFile(tree.Dirs[CPUWeight], file); got != want {
		t.Errorf("%s is %q (%v), want %s", file, got, err, want)
	}
	process, _ := start(t, createStep(t, tree, "job_1", Limits{}, Limits{}), "exec sleep 600")
	cgroups, err := os.ReadFile("/proc/" + strconv.Itoa(process.PID()) + "/cgroup")
	must(t, err)
	for line := range strings.Lines(string(cgroups)) {
		fields := strings.Split(line, ":")
		hasWeight := strings.Contains(","+fields[1]+",", ",cpu,") || tree.onV2(CPUWeight) && fields[1] == ""
		if hasWeight && !strings.Contains(fields[2], tree.name) {
			t.Errorf("the process is outside the tree: %s", line)
		}
	}
}
