package format

// This file has what a listing says of a job's GPUs, shards, counted devices and licences.

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"skerry/job"
	"skerry/node/api"
	"skerry/topology"
)

// FormatGPUs writes a count of GPUs with the type that the job asked for, as in "gres/gpu:a100:2", or "" for none.
func (r JobRow) FormatGPUs(count int) string {
	if count == 0 {
		return ""
	}
	return gresItem(string(job.GPU), r.Request.Shape().GPUType, int64(count))
}

// GresPerNode is what the job asked for on each node, as in "gres/shard:8,gres/fpga:1", or "" for nothing.
func (r JobRow) GresPerNode() string {
	shape := r.Request.Shape()
	var parts []string
	if shape.GPUsPerNode > 0 {
		parts = append(parts, r.FormatGPUs(shape.GPUsPerNode))
	}
	for _, q := range shape.Resources {
		switch {
		case q.Resource.OfCluster():
		case q.Resource != job.GPUMemory:
			parts = append(parts, gresItem(string(q.Resource), "", q.Amount))
		case shape.GPUShare() > 0:
			parts = append(parts, gresItem(string(shard), shape.GPUType, topology.ShardsFor(shape.GPUShare())))
		}
	}
	return strings.Join(parts, ",")
}

// HeldGres lists the generic resources that the job has on all of its nodes: "gpu:a100:2,fpga:1" or "shard:8".
func (r JobRow) HeldGres() string {
	gpus := map[string]int64{}
	var shards int64
	var counted job.Quantities
	for i := range r.Allocation {
		alloc := &r.Allocation[i]
		for model, numbers := range r.wholeGPUsByModel(alloc) {
			gpus[model] += int64(len(numbers))
		}
		shards += shardsIn(alloc)
		counted = counted.Plus(countedDevices(alloc)...)
	}
	var parts []string
	for _, model := range slices.Sorted(maps.Keys(gpus)) {
		parts = append(parts, gresItem("gpu", model, gpus[model]))
	}
	if shards > 0 {
		parts = append(parts, gresItem("shard", "", shards))
	}
	for _, q := range counted {
		parts = append(parts, gresItem(q.Resource.Name(), "", q.Amount))
	}
	return strings.Join(parts, ",")
}

// HeldGresIn is HeldGres for one node, and says which devices: "gpu:a100:1(IDX:1),fpga(CNT:1)" or "shard:8(0/80,8/80)".
func (r JobRow) HeldGresIn(alloc *job.NodeAlloc) string {
	var parts []string
	gpus := r.wholeGPUsByModel(alloc)
	for _, model := range slices.Sorted(maps.Keys(gpus)) {
		numbers := gpus[model]
		parts = append(parts, gresItem("gpu", model, int64(len(numbers)))+"(IDX:"+job.Spans(numbers)+")")
	}
	if shards := shardsIn(alloc); shards > 0 {
		parts = append(parts, gresItem("shard", "", shards)+r.shardsByCard(alloc))
	}
	for _, q := range countedDevices(alloc) {
		parts = append(parts, fmt.Sprintf("%s(CNT:%d)", q.Resource.Name(), q.Amount))
	}
	return strings.Join(parts, ",")
}

// wholeGPUsByModel has the numbers of an alloc's whole cards. If no model is on record, the requested type stands in.
func (r JobRow) wholeGPUsByModel(alloc *job.NodeAlloc) map[string][]int {
	if alloc.GPUShare() != nil {
		return nil
	}
	numbers := map[string][]int{}
	for i, number := range alloc.GPUs {
		model := r.Request.Shape().GPUType
		if i < len(alloc.Pools) {
			model = cmp.Or(alloc.Pools[i].Model, model)
		}
		numbers[model] = append(numbers[model], number)
	}
	return numbers
}

func shardsIn(alloc *job.NodeAlloc) int64 {
	share := alloc.GPUShare()
	if share == nil {
		return 0
	}
	return topology.ShardsFor(job.Bytes(share.Amount))
}

// shardsByCard writes what a share has of each of its node's cards: "(0/80,8/80)". It is empty if the node has gone.
func (r JobRow) shardsByCard(alloc *job.NodeAlloc) string {
	nodes := r.LoadCluster().Nodes
	at := slices.IndexFunc(nodes, func(n api.Node) bool { return n.Name == alloc.Node })
	if at < 0 {
		return ""
	}
	gpus := nodes[at].GPUs
	own := alloc.LocateGPU(0, gpus)
	byCard := make([]string, len(gpus))
	for index, gpu := range gpus {
		var held int64
		if index == own {
			held = shardsIn(alloc)
		}
		byCard[index] = Int(held) + "/" + Int(shardsOf(gpu))
	}
	return "(" + strings.Join(byCard, ",") + ")"
}
