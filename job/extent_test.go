package job

import (
	"reflect"
	"strings"
	"testing"
)

func TestStepExtentCountsTheWholeRunOfAnMpirun(t *testing.T) {
	j := &Job{}
	var helpers []StepAlloc
	for rank, node := range []string{"n1", "n2", "n3", "n4"} {
		j.Allocation = append(j.Allocation, NodeAlloc{Node: node, Tasks: 2, CPUs: []int{0, 1}, Memory: 100})
		helpers = append(helpers, StepAlloc{Node: node, Ranks: []int{rank}, CPUs: []int{0, 1}})
	}
	whole := Amount{Nodes: 4, Tasks: 8, CPUs: 8, Memory: 400}
	onFirst := Process{Node: "n1"}
	onLogin := Process{Node: "login"}
	for name, c := range map[string]struct {
		step  Step
		nodes string
		total Amount
	}{
		"srun": {
			step:  Step{Allocs: []StepAlloc{{Node: "n2", Ranks: []int{0}, CPUs: []int{1}, Memory: 10}}},
			nodes: "n2",
			total: Amount{Nodes: 1, Tasks: 1, CPUs: 1, Memory: 10},
		},
		"helpers on every node": {
			step:  Step{Allocs: helpers, Launcher: &Launcher{Process: onFirst}},
			nodes: "n1 n2 n3 n4",
			total: whole,
		},
		"ranks beside mpirun": {
			step:  Step{Allocs: helpers[1:], Launcher: &Launcher{Local: true, Process: onFirst}},
			nodes: "n1 n2 n3 n4",
			total: whole,
		},
		"mpirun on a login node": {
			step:  Step{Allocs: helpers[2:], Launcher: &Launcher{Local: true, Ranks: 3, Process: onLogin}},
			nodes: "n3 n4",
			total: Amount{Nodes: 2, Tasks: 3, CPUs: 4, Memory: 200},
		},
	} {
		nodes, total := j.StepExtent(&c.step)
		if strings.Join(nodes, " ") != c.nodes || !reflect.DeepEqual(total, c.total) {
			t.Errorf("%s: got %v, %+v; want %s, %+v", name, nodes, total, c.nodes, c.total)
		}
	}
}
