package accounting

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"skerry/cli/slurm/format"
	"skerry/cli/slurm/format/column"
	"skerry/job"
	"skerry/node/usage"
	"skerry/topology"
)

// This file has the fields that sacct and sstat have in common: what a step used. Most of them are a statistic, such as
// the maximum, of a measure, such as memory. Slurm measures each task, where skerry measures all of a step's tasks on
// a node together, so a field that names a task gives the first one of that node.

// nodeUsage is what a step used on one node.
type nodeUsage struct {
	job.Usage
	node      string
	firstRank int
	tasks     int // It is at least one, even for a step without ranks.
}

// usageByNode lists the nodes that have reported on the row's step. The row of a job has none.
func usageByNode(r jobRow) []nodeUsage {
	if r.Step == nil {
		return nil
	}
	var nodes []nodeUsage
	for _, alloc := range r.Step.Allocs {
		used, reported := r.LiveUsage[alloc.Node]
		if alloc.Result != nil {
			used = alloc.Result.Usage
			reported = true
		}
		if !reported {
			continue
		}
		onNode := nodeUsage{Usage: used, node: alloc.Node, tasks: 1}
		if len(alloc.Ranks) > 0 {
			onNode.firstRank = alloc.Ranks[0]
			onNode.tasks = len(alloc.Ranks)
		}
		nodes = append(nodes, onNode)
	}
	return nodes
}

// measure is one of the things that are measured of a step. Its value is its name in the TRESUsage fields.
type measure string

const (
	cpuTime        measure = "cpu"
	residentMemory measure = "mem"
	virtualMemory  measure = "vmem"
	gpuMemory      measure = "gres/gpumem"
	gpuLoad        measure = "gres/gpuutil"
)

// isKnownOf reports whether the measure has been taken on a node. Only a step whose GPUs were read has theirs.
func (m measure) isKnownOf(used nodeUsage) bool {
	return (m != gpuMemory && m != gpuLoad) || used.GPU != job.GPUUsage{}
}

// of gives the measure on one node, as a usage.CPUTime, in bytes or in percent.
func (m measure) of(used nodeUsage) int64 {
	switch m {
	case cpuTime:
		return int64(usage.Times(1, used.CPU()))
	case residentMemory:
		return int64(max(used.PeakMemory, used.Memory))
	case gpuMemory:
		return int64(max(used.GPU.PeakMemory, used.GPU.Memory))
	case gpuLoad:
		load, _ := used.GPU.Load()
		return int64(math.Round(100 * load))
	default:
		return int64(used.PeakVirtual)
	}
}

func (m measure) text(formatter *format.Formatter, value int64) string {
	switch m {
	case cpuTime:
		return format.CPUClock(usage.CPUTime(value))
	case gpuLoad:
		return format.Int(value)
	case gpuMemory:
		return formatter.FormatMemory(job.Bytes(value))
	default:
		return formatter.FormatSize(job.Bytes(value), topology.KiB)
	}
}

// statistic is a way to sum up a measure over a step's nodes. Its value ends the name of a TRESUsage field.
type statistic string

const (
	averagePerTask statistic = "Ave"
	total          statistic = "Tot"
	maximum        statistic = "Max"
	nodeOfMaximum  statistic = "MaxNode"
	taskOfMaximum  statistic = "MaxTask"
	minimumPerTask statistic = "Min"
	nodeOfMinimum  statistic = "MinNode"
	taskOfMinimum  statistic = "MinTask"
)

// summary is what the statistics of one measure are made from.
type summary struct {
	sum, tasks  int64
	most, least nodeUsage
}

// summarize needs at least one node.
func (m measure) summarize(nodes []nodeUsage) summary {
	byMeasure := func(a, b nodeUsage) int { return cmp.Compare(m.of(a), m.of(b)) }
	all := summary{most: slices.MaxFunc(nodes, byMeasure), least: slices.MinFunc(nodes, byMeasure)}
	for _, used := range nodes {
		all.sum += m.of(used)
		all.tasks += int64(used.tasks)
	}
	return all
}

// text works the statistic out for one measure. There must be at least one node.
func (s statistic) text(formatter *format.Formatter, m measure, nodes []nodeUsage) string {
	all := m.summarize(nodes)
	switch s {
	case averagePerTask:
		return m.text(formatter, all.sum/all.tasks)
	case maximum:
		return m.text(formatter, m.of(all.most))
	case nodeOfMaximum:
		return all.most.node
	case taskOfMaximum:
		return format.Int(all.most.firstRank)
	case minimumPerTask:
		return m.text(formatter, m.of(all.least)/int64(all.least.tasks))
	case nodeOfMinimum:
		return all.least.node
	case taskOfMinimum:
		return format.Int(all.least.firstRank)
	default:
		return m.text(formatter, all.sum)
	}
}

// statisticField makes a field that is empty until a node has reported.
// With several measures, it lists them by name: "cpu=00:04:00,mem=400M,vmem=0".
func statisticField(name string, width int, s statistic, measures ...measure) jobField {
	return field(name, width, func(r jobRow) string {
		nodes := usageByNode(r)
		if len(nodes) == 0 {
			return ""
		}
		if len(measures) == 1 {
			return s.text(r.Formatter, measures[0], nodes)
		}
		var parts []string
		for _, m := range measures {
			if slices.ContainsFunc(nodes, m.isKnownOf) {
				parts = append(parts, string(m)+"="+s.text(r.Formatter, m, nodes))
			}
		}
		return strings.Join(parts, ",")
	})
}

func usageFields() column.Fields[jobRow] {
	fields := column.Fields[jobRow]{
		statisticField("AveCPU", 10, averagePerTask, cpuTime),
		statisticField("MinCPU", 10, minimumPerTask, cpuTime),
		statisticField("MinCPUNode", 10, nodeOfMinimum, cpuTime),
		statisticField("MinCPUTask", 10, taskOfMinimum, cpuTime),
		statisticField("AveRSS", 10, averagePerTask, residentMemory),
		statisticField("MaxRSS", 10, maximum, residentMemory),
		statisticField("MaxRSSNode", 10, nodeOfMaximum, residentMemory),
		statisticField("MaxRSSTask", 10, taskOfMaximum, residentMemory),
		statisticField("AveVMSize", 10, averagePerTask, virtualMemory),
		statisticField("MaxVMSize", 10, maximum, virtualMemory),
		statisticField("MaxVMSizeNode", 14, nodeOfMaximum, virtualMemory),
		statisticField("MaxVMSizeTask", 14, taskOfMaximum, virtualMemory),
		stepOnlyField("NTasks", 8, func(r jobRow) string { return format.Int(max(1, r.Amount().Tasks)) }),
	}
	return slices.Concat(fields, tresUsageFields(), cpuUsedFields(), unmeasuredFields())
}

// tresUsageFields are TRESUsageInAve, TRESUsageInMax and the rest. Their twins for output are about disks, and empty.
func tresUsageFields() column.Fields[jobRow] {
	statistics := []statistic{
		averagePerTask, total, maximum, nodeOfMaximum, taskOfMaximum, minimumPerTask, nodeOfMinimum, taskOfMinimum,
	}
	var fields column.Fields[jobRow]
	for _, s := range statistics {
		in := "TRESUsageIn" + string(s)
		out := "TRESUsageOut" + string(s)
		fields = append(fields,
			statisticField(in, len(in), s, cpuTime, gpuMemory, gpuLoad, residentMemory, virtualMemory),
			fixedField[jobRow](out, len(out), ""),
		)
	}
	return fields
}

// cpuUsedFields are the only fields of usage that a job's own row has too.
func cpuUsedFields() column.Fields[jobRow] {
	return column.NeedingDetail(
		field("TotalCPU", 10, func(r jobRow) string { return preciseClock(combinedUsage(r).CPU()) }),
		field("UserCPU", 10, func(r jobRow) string { return preciseClock(combinedUsage(r).UserCPU) }),
		field("SystemCPU", 10, func(r jobRow) string { return preciseClock(combinedUsage(r).SystemCPU) }),
	)
}

// combinedUsage adds up what a job or a step used on all of its nodes.
func combinedUsage(r jobRow) usage.Combined {
	if r.Step == nil {
		return usage.Of(r.Job)
	}
	var combined usage.Combined
	for _, used := range usageByNode(r) {
		combined.Add(used.Usage)
	}
	return combined
}

// preciseClock is format.CPUClock with milliseconds in times under an hour: "00:00.002".
func preciseClock(t usage.CPUTime) string {
	const hour = 3600 * usage.Second
	if t < usage.Millisecond || t >= hour {
		return format.CPUClock(t)
	}
	seconds := t / usage.Second
	milliseconds := t % usage.Second / usage.Millisecond
	return fmt.Sprintf("%02d:%02d.%03d", seconds/60, seconds%60, milliseconds)
}

// unmeasuredFields are about clock rates, energy, paging and disks, none of which skerry measures.
func unmeasuredFields() column.Fields[jobRow] {
	fixed := fixedField[jobRow]
	return column.Fields[jobRow]{
		fixed("AveCPUFreq", 10, ""),
		fixed("ReqCPUFreq", 10, "Unknown"),
		fixed("ReqCPUFreqGov", 13, "Unknown"),
		fixed("ReqCPUFreqMax", 13, "Unknown"),
		fixed("ReqCPUFreqMin", 13, "Unknown"),
		fixed("ConsumedEnergy", 14, "0"),
		fixed("ConsumedEnergyRaw", 17, "0"),
		fixed("AvePages", 10, ""),
		fixed("MaxPages", 8, ""),
		fixed("MaxPagesNode", 12, ""),
		fixed("MaxPagesTask", 14, ""),
		fixed("AveDiskRead", 14, ""),
		fixed("MaxDiskRead", 12, ""),
		fixed("MaxDiskReadNode", 15, ""),
		fixed("MaxDiskReadTask", 15, ""),
		fixed("AveDiskWrite", 14, ""),
		fixed("MaxDiskWrite", 12, ""),
		fixed("MaxDiskWriteNode", 16, ""),
		fixed("MaxDiskWriteTask", 16, ""),
	}
}
