package format

// This file writes Slurm's lists of trackable resources, or TRES.

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"skerry/job"
	"skerry/node/api"
	"skerry/topology"
)

// FormatTRES lists an amount: "cpu=8,mem=3G,node=2,gres/gpu=1".
// A share of a GPU is in it twice, as its fraction of the card and as shards: "gres/gpu=0.1,gres/shard=8".
func (f *Formatter) FormatTRES(amount job.Amount) string { return f.formatTRES(amount, "") }

// FormatBilledTRES is FormatTRES with Slurm's "billing" resource, which here is the number of CPUs.
func (f *Formatter) FormatBilledTRES(amount job.Amount) string {
	return f.formatTRES(amount, ",billing="+Int(amount.CPUs))
}

func (f *Formatter) formatTRES(amount job.Amount, billing string) string {
	var text strings.Builder
	text.WriteString("cpu=" + Int(amount.CPUs))
	if amount.Memory > 0 {
		text.WriteString(",mem=" + f.FormatMemory(amount.Memory))
	}
	if amount.Nodes > 0 {
		text.WriteString(",node=" + Int(amount.Nodes))
	}
	text.WriteString(billing)
	if gpus := amount.Of(job.GPU); gpus > 0 {
		text.WriteString(",gres/gpu=" + cards(gpus))
	}
	for _, q := range amount.Others {
		switch {
		case q.Resource == job.GPU || q.Amount == 0:
		case q.Resource == job.GPUMemory:
			text.WriteString(",gres/shard=" + Int(topology.ShardsFor(job.Bytes(q.Amount))))
		case strings.HasPrefix(string(q.Resource), typedGPUPrefix):
			text.WriteString("," + string(q.Resource) + "=" + cards(q.Amount))
		default:
			text.WriteString("," + string(q.Resource) + "=" + Int(q.Amount))
		}
	}
	return text.String()
}

// cards writes parts of a job.WholeGPU as a number of cards. The smallest share still does not read as none.
func cards(parts int64) string {
	thousandths := max(1, math.Round(float64(parts)/job.WholeGPU*1000))
	return strconv.FormatFloat(thousandths/1000, 'f', -1, 64)
}

// typedGPUPrefix begins Slurm's name for the GPUs of one type, which a list has beside the count of all GPUs.
const typedGPUPrefix = string(job.GPU) + ":"

// typedGPUs counts parts of a job.WholeGPU under their type, if there is one.
func typedGPUs(gpuType string, parts int64) job.Quantities {
	if gpuType == "" || parts == 0 {
		return nil
	}
	return job.Quantities{{Resource: job.Resource(typedGPUPrefix + gpuType), Amount: parts}}
}

// gpusByModel counts those of an alloc's GPUs that have the given numbers.
func gpusByModel(alloc *job.NodeAlloc, numbers []int) (counted job.Quantities) {
	for i, held := range alloc.Pools {
		if held.Resource == job.GPU && slices.Contains(numbers, alloc.GPUs[i]) {
			counted = counted.Plus(typedGPUs(held.Model, held.GPUParts())...)
		}
	}
	return counted
}

// OtherTRES names a cluster's trackable resources, other than CPUs, memory, nodes and billing.
func OtherTRES(cluster *api.ClusterView) (names []string) {
	for _, name := range GresTypes(cluster) {
		names = append(names, "gres/"+name)
	}
	for _, q := range cluster.Settings.Policy.Resources {
		names = append(names, string(q.Resource))
	}
	return names
}
