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
	for _, q := range namedAsInSlurm(amount) {
		switch {
		case q.Amount == 0:
		case countsCards(q.Resource):
			text.WriteString("," + string(q.Resource) + "=" + cards(q.Amount))
		default:
			text.WriteString("," + string(q.Resource) + "=" + Int(q.Amount))
		}
	}
	return text.String()
}

// WholeTRES lists what FormatTRES does after the nodes, in whole numbers. A part of a card is left out.
func WholeTRES(amount job.Amount) (list job.Quantities) {
	for _, q := range namedAsInSlurm(amount) {
		if countsCards(q.Resource) {
			q.Amount /= job.WholeGPU
		}
		if q.Amount > 0 {
			list = append(list, q)
		}
	}
	return list
}

// countsCards reports whether a resource is counted in parts of a job.WholeGPU.
func countsCards(r job.Resource) bool {
	return r == job.GPU || strings.HasPrefix(string(r), typedGPUPrefix)
}

// shard is Slurm's resource for a part of a GPU.
const shard job.Resource = "gres/shard"

// namedAsInSlurm lists what an amount has beside CPUs and memory, with whole GPUs added and shares counted in shards.
func namedAsInSlurm(amount job.Amount) job.Quantities {
	list := amount.Others
	if amount.GPUs > 0 {
		list = list.Plus(job.Quantity{Resource: job.GPU, Amount: int64(amount.GPUs) * job.WholeGPU})
	}
	if shared := list.Of(job.GPUMemory); shared > 0 {
		list = list.Plus(job.Quantity{Resource: shard, Amount: topology.ShardsFor(job.Bytes(shared))})
		list = slices.DeleteFunc(list, func(q job.Quantity) bool { return q.Resource == job.GPUMemory })
	}
	return list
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

// countedDevices lists what an alloc has of its node's resources, other than CPUs, memory and GPUs.
func countedDevices(alloc *job.NodeAlloc) (counted job.Quantities) {
	for _, held := range alloc.Pools {
		if held.Resource != job.GPU && !held.Resource.OfCluster() {
			counted = counted.Plus(job.Quantity{Resource: held.Resource, Amount: held.Amount})
		}
	}
	return counted
}

// PartitionTRES is what a partition's nodes have in service, with the cluster's licences.
func PartitionTRES(cluster *api.ClusterView, partition string) job.Amount {
	total := job.Amount{Others: cluster.Settings.Policy.Resources}
	for i := range cluster.Nodes {
		if n := &cluster.Nodes[i]; slices.Contains(n.Partitions, partition) {
			total = total.Plus(OfferedTRES(n))
			total.Nodes++
		}
	}
	return total
}

// OtherTRES names a cluster's trackable resources, other than CPUs, memory, nodes and billing.
// It begins with gres/gpu, so that this has the same id in every cluster.
func OtherTRES(cluster *api.ClusterView) []string {
	total := job.Amount{Others: cluster.Settings.Policy.Resources}
	for i := range cluster.Nodes {
		total = total.Plus(OfferedTRES(&cluster.Nodes[i]))
	}
	var names []string
	if total.GPUs > 0 {
		names = []string{"gres/gpumem", "gres/gpuutil"}
	}
	for _, q := range namedAsInSlurm(total) {
		if q.Resource != job.GPU && q.Amount > 0 {
			names = append(names, string(q.Resource))
		}
	}
	slices.Sort(names)
	return slices.Insert(names, 0, string(job.GPU))
}
