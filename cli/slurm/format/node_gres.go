package format

// This file has what sinfo and scontrol say of a node's generic resources: its GPUs, their shards, and the devices
// that are only counted.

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

// Gres lists what a node has in service: "gpu:a100:2,shard:a100:160,fpga:1".
func Gres(n *api.Node) string {
	var gpus, shards []string
	for _, model := range gpuModels(n) {
		inService := gpusOfModel(n, model, func(index int) bool { return !slices.Contains(n.OffGPUs, index) })
		gpus = append(gpus, gresItem("gpu", model, int64(len(inService))))
		var offered int64
		for _, index := range inService {
			offered += shardsOf(n.GPUs[index])
		}
		if offered > 0 {
			shards = append(shards, gresItem("shard", model, offered))
		}
	}
	parts := slices.Concat(gpus, shards)
	for _, device := range n.Counted {
		parts = append(parts, gresItem(device.Name, "", device.Count))
	}
	return OrNull(strings.Join(parts, ","))
}

// GresUsed lists what jobs have on a node: "gpu:a100:1(IDX:0),shard:a100:8(0/80,8/80),fpga:0".
// A card that is shared counts under its shards alone.
func GresUsed(n *api.Node) string {
	var gpus, shards []string
	for _, model := range gpuModels(n) {
		whole := gpusOfModel(n, model, func(index int) bool { return isHeldWhole(n, index) })
		indexes := cmp.Or(job.Spans(whole), "N/A")
		gpus = append(gpus, fmt.Sprintf("gpu:%s:%d(IDX:%s)", OrNull(model), len(whole), indexes))
		// A card keeps its running shares when sharing is turned off.
		hasShards := func(index int) bool { return shardsOf(n.GPUs[index]) > 0 || sharedOf(n, index) > 0 }
		if cards := gpusOfModel(n, model, hasShards); len(cards) > 0 {
			shards = append(shards, usedShards(n, model, cards))
		}
	}
	parts := slices.Concat(gpus, shards)
	for _, device := range n.Counted {
		parts = append(parts, gresItem(device.Name, "", n.UsedOthers.Of(job.CountedResource(device))))
	}
	return OrNull(strings.Join(parts, ","))
}

// GresDrained lists the GPUs that are out of service, on a node that has some.
func GresDrained(n *api.Node) string {
	return fmt.Sprintf("gpu:%d(IDX:%s)", len(n.OffGPUs), job.Spans(n.OffGPUs))
}

func usedShards(n *api.Node, model string, indexes []int) string {
	var total int64
	var byCard []string
	for _, index := range indexes {
		offered := shardsOf(n.GPUs[index])
		used := topology.ShardsFor(sharedOf(n, index))
		if offered > 0 {
			used = min(used, offered) // A card's last part of a GiB is no shard, but can be in a share.
		}
		total += used
		byCard = append(byCard, Int(used)+"/"+Int(offered))
	}
	return fmt.Sprintf("shard:%s:%d(%s)", OrNull(model), total, strings.Join(byCard, ","))
}

// OfferedTRES is what a node has in service, in the form that FormatTRES takes.
func OfferedTRES(n *api.Node) job.Amount {
	amount := job.Amount{CPUs: n.CPUs, Memory: n.Memory}
	for index, gpu := range n.GPUs {
		if slices.Contains(n.OffGPUs, index) {
			continue
		}
		amount.GPUs++
		shareable := job.Quantity{Resource: job.GPUMemory, Amount: shardsOf(gpu) * int64(topology.Shard)}
		amount.Others = amount.Others.Plus(shareable).Plus(typedGPUs(gpu.Model, job.WholeGPU)...)
	}
	for _, device := range n.Counted {
		amount.Others = amount.Others.Plus(job.Quantity{Resource: job.CountedResource(device), Amount: device.Count})
	}
	return amount
}

// UsedTRES is what jobs have on a node, in the form that FormatTRES takes.
func UsedTRES(n *api.Node) job.Amount {
	amount := job.Amount{CPUs: n.UsedCPUs, Memory: n.UsedMemory, Others: n.UsedOthers}
	for index, gpu := range n.GPUs {
		if !slices.Contains(n.UsedGPUs, index) {
			continue
		}
		parts := int64(job.WholeGPU)
		if isHeldWhole(n, index) {
			amount.GPUs++
		} else {
			parts = min(parts, int64(float64(sharedOf(n, index))/float64(max(1, gpu.Memory))*job.WholeGPU))
		}
		amount.Others = amount.Others.Plus(typedGPUs(gpu.Model, parts)...)
	}
	return amount
}

// gresItem writes "NAME[:TYPE]:COUNT".
func gresItem(name, itemType string, count int64) string {
	if itemType != "" {
		name += ":" + itemType
	}
	return name + ":" + Int(count)
}

// shardsOf is the number of whole shards that a card offers.
func shardsOf(gpu topology.GPU) int64 {
	if !gpu.Shareable() {
		return 0
	}
	return int64(gpu.Memory / topology.Shard)
}

// sharedOf is the sum of the shares on a card. A leader of the first release tells of none.
func sharedOf(n *api.Node, index int) job.Bytes {
	if index >= len(n.GPUStates) {
		return 0
	}
	return n.GPUStates[index].Shared
}

func isHeldWhole(n *api.Node, index int) bool {
	return slices.Contains(n.UsedGPUs, index) && sharedOf(n, index) == 0
}

// gpuModels lists each model on a node once, in the order of the GPUs.
func gpuModels(n *api.Node) []string {
	var models []string
	for _, gpu := range n.GPUs {
		if !slices.Contains(models, gpu.Model) {
			models = append(models, gpu.Model)
		}
	}
	return models
}

// gpusOfModel lists the indexes of the node's GPUs that are of one model and pass a test.
func gpusOfModel(n *api.Node, model string, passes func(index int) bool) []int {
	var indexes []int
	for index, gpu := range n.GPUs {
		if gpu.Model == model && passes(index) {
			indexes = append(indexes, index)
		}
	}
	return indexes
}

// GresTypes names the generic resources of a cluster. It always begins with "gpu".
func GresTypes(cluster *api.ClusterView) []string {
	names := map[string]bool{}
	for i := range cluster.Nodes {
		n := &cluster.Nodes[i]
		if slices.ContainsFunc(n.GPUs, topology.GPU.Shareable) {
			names["shard"] = true
		}
		for _, device := range n.Counted {
			names[device.Name] = true
		}
	}
	return append([]string{"gpu"}, slices.Sorted(maps.Keys(names))...)
}
