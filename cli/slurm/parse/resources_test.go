package parse_test

import (
	"testing"

	"skerry/cli/slurm/parse"
	"skerry/cli/slurm/slurmtest"
	"skerry/job"
	"skerry/topology"
)

// A shape may have only one of its fields of memory set, whichever fields it comes to have.
func TestMemoryClearsEveryOtherFieldOfMemory(t *testing.T) {
	var shape job.Shape
	var memoryFields []*job.Bytes
	for _, field := range slurmtest.Fields(&shape) {
		if size, isSize := field.Addr().Interface().(*job.Bytes); isSize {
			memoryFields = append(memoryFields, size)
		}
	}
	for _, field := range memoryFields {
		*field = topology.GiB
	}
	if err := parse.MemoryInto(&shape, &shape.MemPerCPU)("2G"); err != nil {
		t.Fatal(err)
	}
	slurmtest.Equal(t, "shape", shape, job.Shape{MemPerCPU: 2 * topology.GiB})
}
