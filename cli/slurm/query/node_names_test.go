package query

import (
	"testing"

	"skerry/cli/slurm/slurmtest"
	"skerry/job"
)

// Every list of names in a shape is one of nodes, and the cluster compares those exactly.
func TestEveryListOfNodesInAShapeIsRespelled(t *testing.T) {
	var shape job.Shape
	lists := map[string]*[]string{}
	for name, field := range slurmtest.Fields(&shape) {
		if list, isList := field.Addr().Interface().(*[]string); isList {
			*list = []string{"N1"}
			lists[name] = list
		}
	}
	if err := RespellShape(slurmtest.Start(t).Invocation(t, "sbatch", ""), &shape); err != nil {
		t.Fatal(err)
	}
	for name, list := range lists {
		slurmtest.Equal(t, name, *list, []string{"n1"})
	}
}
