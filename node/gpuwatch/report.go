package gpuwatch

import (
	"skerry/job"
	"skerry/launch/contract"
	"skerry/topology"
)

// report is the result of reading one source once.
type report struct {
	// machine has the GPUs that were detected. Only the kernel's source sets it.
	machine *topology.Machine
	cards   []card
	// failure says why the source has nothing on some of its cards, or on any.
	failure string
	// absent says that the source's program is not installed.
	absent bool
}

// card is what a source says of one GPU.
type card struct {
	// gpu has its address, and whatever else the source knows of its UUID, model and memory.
	gpu topology.GPU
	// fault is the driver's word for a card that does not answer. The fields below are then zero.
	fault string

	inMIGMode  bool
	oneProcess bool // Its compute mode admits at most one process.
	load       *int
	used       job.Bytes
	processes  []contract.GPUProcess
	// unlisted says why its processes could not be listed, and unsized that some were listed without their memory.
	unlisted string
	unsized  bool
}

// find returns what the report says of a GPU, or nil.
func (r *report) find(gpu topology.GPU) *card {
	for i := range r.cards {
		if r.cards[i].is(gpu) {
			return &r.cards[i]
		}
	}
	return nil
}

func (c *card) is(gpu topology.GPU) bool {
	sameUUID := gpu.UUID != "" && gpu.UUID == c.gpu.UUID
	sameAddress := gpu.Address != "" && gpu.Address == c.gpu.Address
	return sameUUID || sameAddress
}
