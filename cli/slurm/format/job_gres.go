package format

// This file has what a listing says of a job's GPUs, shards, counted devices and licences.

import (
	"strings"

	"skerry/job"
	"skerry/topology"
)

// FormatGPUs writes a count of GPUs with the type that the job asked for, as in "gres/gpu:a100:2", or "" for none.
func (r JobRow) FormatGPUs(count int) string {
	if count == 0 {
		return ""
	}
	return gresItem(string(job.GPU), r.Request.Shape.GPUType, int64(count))
}

// GresPerNode is what the job asked for on each node, as in "gres/shard:8,gres/fpga:1", or "" for nothing.
func (r JobRow) GresPerNode() string {
	shape := &r.Request.Shape
	var parts []string
	if shape.GPUsPerNode > 0 {
		parts = append(parts, r.FormatGPUs(shape.GPUsPerNode))
	}
	for _, q := range shape.Resources {
		switch {
		case q.Resource.OfCluster():
		case q.Resource != job.GPUMemory:
			parts = append(parts, gresItem(string(q.Resource), "", q.Amount))
		case shape.GPUs+shape.GPUsPerNode+shape.GPUsPerTask+shape.TasksPerGPU == 0:
			parts = append(parts, gresItem("gres/shard", shape.GPUType, topology.ShardsFor(job.Bytes(q.Amount))))
		}
	}
	return strings.Join(parts, ",")
}

// HeldGres lists the generic resources in an amount of the job's: "gpu:a100:2,fpga:1". If the amount is that of one
// node, numbers has the node's numbers for its GPUs.
func (r JobRow) HeldGres(amount job.Amount, numbers []int) string {
	indexes := ""
	if len(numbers) > 0 {
		indexes = "(IDX:" + job.Spans(numbers) + ")"
	}
	gpuType := r.Request.Shape.GPUType
	var parts []string
	if amount.GPUs > 0 {
		parts = append(parts, gresItem("gpu", gpuType, int64(amount.GPUs))+indexes)
	}
	for _, q := range amount.Others {
		switch {
		case q.Resource == job.GPUMemory:
			parts = append(parts, gresItem("shard", gpuType, topology.ShardsFor(job.Bytes(q.Amount)))+indexes)
		case q.Resource != job.GPU && !q.Resource.OfCluster():
			parts = append(parts, gresItem(q.Resource.Name(), "", q.Amount))
		}
	}
	return strings.Join(parts, ",")
}
