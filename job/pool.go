package job

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"skerry/topology"
)

// Pool is an amount of one resource from which jobs take parts. A node offers a pool of CPUs, one of memory, one for
// each GPU and one for each counted device. The cluster offers one for each of its own resources.
//
// A job that gets a whole GPU takes all of that card's pool, and one that gets a share takes some of it.
// So a card that is held whole is never shared, and a shared one is never given whole.
type Pool struct {
	Resource Resource       `json:"resource"`
	Device   topology.GPUID `json:"device,omitzero"` // Only a GPU's pool has one.
	Model    string         `json:"model,omitzero"`  // Only a GPU's pool has one.
	// Size is in the resource's own unit. That of a GPU is its memory, or 1 if that is not known.
	Size int64 `json:"size"`
}

// The places in a node's list of pools. The counted devices follow the GPUs.
const (
	CPUPool = iota
	MemoryPool
	FirstGPUPool
)

// PoolsOf lists the pools that a node offers.
func PoolsOf(hardware *topology.Hardware) []Pool {
	pools := []Pool{
		CPUPool:    {Resource: CPU, Size: int64(len(hardware.CPUs))},
		MemoryPool: {Resource: Memory, Size: int64(hardware.Memory)},
	}
	for i := range hardware.GPUs {
		pools = append(pools, gpuPool(hardware.GPUs, i))
	}
	for _, device := range hardware.Counted {
		pools = append(pools, Pool{Resource: CountedResource(device), Size: device.Count})
	}
	return pools
}

func gpuPool(gpus []topology.GPU, index int) Pool {
	return Pool{
		Resource: GPU,
		Device:   topology.IdentifyGPU(gpus, index),
		Model:    gpus[index].Model,
		Size:     max(1, int64(gpus[index].Memory)),
	}
}

// CountedResource is the name by which jobs ask for a kind of counted device.
func CountedResource(device topology.Counted) Resource { return Resource(nodePrefix + device.Name) }

// CheckCounted refuses a node's list of counted devices if it is malformed.
func CheckCounted(devices []topology.Counted) error {
	var list Quantities
	for _, device := range devices {
		if CountedResource(device) == GPUMemory {
			return fmt.Errorf("%s comes from a node's GPUs, and cannot be given as a count", GPUMemory)
		}
		list = append(list, Quantity{CountedResource(device), device.Count})
	}
	return list.Check(0)
}

// FindPool returns the place of a counted resource's pool in a list, or -1.
func FindPool(pools []Pool, r Resource) int {
	return slices.IndexFunc(pools, func(p Pool) bool { return p.Resource == r })
}

// PoolAlloc is what a job holds of one pool, with the pool as it was when the job started.
type PoolAlloc struct {
	Pool
	Amount int64 `json:"amount"`
}

// isShare reports whether this is less than the whole of a GPU.
func (p *PoolAlloc) isShare() bool { return p.Resource == GPU && 0 < p.Amount && p.Amount < p.Size }

// GPUParts is how much of its card a GPU's alloc holds, in parts of a [WholeGPU].
// It is rounded down, so that the shares of one card never add up to more than the card.
func (p *PoolAlloc) GPUParts() int64 {
	if !p.isShare() {
		return WholeGPU
	}
	return max(1, int64(float64(p.Amount)*WholeGPU/float64(p.Size)))
}

// CheckPools refuses an alloc whose Pools are not as that field requires. Only a job's first alloc may have any of the
// cluster's resources.
func (a *NodeAlloc) CheckPools(isFirst bool) error {
	if len(a.Pools) > 0 && len(a.Pools) < len(a.GPUs) {
		return errors.New("only some of its GPUs are identified")
	}
	for i, held := range a.Pools {
		isGPU := held.Resource == GPU
		switch {
		case isGPU != (i < len(a.GPUs)), !isGPU && !held.Resource.listable(), held.Resource.OfCluster() && !isFirst:
			return fmt.Errorf("%.80q is out of place", held.Resource)
		case held.Amount <= 0 || held.Amount > held.Size || held.Size > int64(topology.PiB):
			return fmt.Errorf("it takes %d of a pool of %d", held.Amount, held.Size)
		}
	}
	return nil
}

// gpu is the pool of the alloc's i-th GPU, or nil if the alloc was made in format 1.
func (a *NodeAlloc) gpu(i int) *PoolAlloc {
	if i < len(a.Pools) && a.Pools[i].Resource == GPU {
		return &a.Pools[i]
	}
	return nil
}

// GPUShare returns the job's share of a card on this node, or nil if it has none.
func (a *NodeAlloc) GPUShare() *PoolAlloc {
	if held := a.gpu(0); held != nil && held.isShare() {
		return held
	}
	return nil
}

// LocateGPU returns the index that the alloc's i-th GPU has in the node's current list, or -1 if it is not there.
// The number in GPUs counts only for a card whose identity is not known.
func (a *NodeAlloc) LocateGPU(i int, offered []topology.GPU) int {
	if held := a.gpu(i); held != nil && held.Device != (topology.GPUID{}) {
		return held.Device.Find(offered)
	}
	if number := a.GPUs[i]; number >= 0 && number < len(offered) {
		return number
	}
	return -1
}

// LocateGPUs returns the index in the node's current list of each of the alloc's GPUs, in the order of GPUs.
// It fails if one of the cards is no longer there.
func (a *NodeAlloc) LocateGPUs(offered []topology.GPU) ([]int, error) {
	var indexes []int
	for i, number := range a.GPUs {
		index := a.LocateGPU(i, offered)
		if index < 0 {
			return nil, fmt.Errorf("the job was given GPU %d, which %s no longer offers", number, a.Node)
		}
		indexes = append(indexes, index)
	}
	return indexes, nil
}

// IdentifyGPUs gives an alloc of format 1 its Pools, from the list of GPUs that its numbers refer to.
func (a *NodeAlloc) IdentifyGPUs(offered []topology.GPU) {
	a.Pools = nil
	for i := range a.GPUs {
		pool := Pool{Resource: GPU, Size: 1}
		if index := a.LocateGPU(i, offered); index >= 0 {
			pool = gpuPool(offered, index)
		}
		a.Pools = append(a.Pools, PoolAlloc{Pool: pool, Amount: pool.Size})
	}
}

// Devices yields what the alloc takes of its node's GPUs and counted devices: the place among the node's current pools,
// and the amount. The place is -1 for a pool that the node no longer offers. The pools are PoolsOf(hardware).
func (a *NodeAlloc) Devices(hardware *topology.Hardware, pools []Pool) iter.Seq2[int, int64] {
	return func(yield func(int, int64) bool) {
		for i := range a.GPUs {
			if !yield(a.takenOfGPU(i, hardware, pools)) {
				return
			}
		}
		for i := range a.Pools {
			held := &a.Pools[i]
			if held.Resource == GPU || held.Resource.OfCluster() {
				continue
			}
			if !yield(FindPool(pools, held.Resource), held.Amount) {
				return
			}
		}
	}
}

func (a *NodeAlloc) takenOfGPU(i int, hardware *topology.Hardware, pools []Pool) (place int, amount int64) {
	index := a.LocateGPU(i, hardware.GPUs)
	if index < 0 {
		return -1, 0
	}
	place = FirstGPUPool + index
	if held := a.gpu(i); held != nil && held.isShare() {
		return place, held.Amount
	}
	// A whole card stays whole, even if its memory has become known since the job started.
	return place, pools[place].Size
}

// OfCluster lists what the job holds of the cluster's own resources. They are recorded with the first node's alloc,
// but stay booked until every node has released the job.
func (a Allocation) OfCluster() Quantities {
	if len(a) == 0 {
		return nil
	}
	var held Quantities
	for _, p := range a[0].Pools {
		if p.Resource.OfCluster() {
			held = held.Plus(Quantity{p.Resource, p.Amount})
		}
	}
	return held
}
