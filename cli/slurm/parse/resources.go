package parse

import (
	"skerry/job"
	"skerry/topology"
)

// MemoryInto returns a setter for one of a shape's fields of memory. Those exclude each other, so it clears the
// others. The size is rounded up to whole MiB, as in Slurm, and zero asks for all of each node's memory.
func MemoryInto(shape *job.Shape, field *job.Bytes) func(text string) error {
	return func(text string) error {
		size, err := topology.ParseBytes(text)
		size = job.Bytes(size.MiB()) * topology.MiB
		shape.MemPerNode = 0
		shape.MemPerCPU = 0
		shape.MemPerGPU = 0
		*field = size
		shape.AllMemory = size == 0
		return err
	}
}
