package slurm

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"skerry/cli/slurm/column"
	"skerry/job"
	"skerry/node/usage"
	"skerry/topology"
)

// nodeUsage is what a step used on one node.
type nodeUsage struct {
	job.Usage
	node        string
	task, tasks int // Its first rank there, and how many it has.
}

// usages lists the nodes that have reported on the row's step.
func (r jobRow) usages() []nodeUsage {
	if r.step == nil {
		return nil
	}
	var all []nodeUsage
	for _, share := range r.step.Allocs {
		u, reported := r.live[share.Node]
		if share.Result != nil {
			u = share.Result.Usage
			reported = true
		}
		if !reported {
			continue
		}
		one := nodeUsage{Usage: u, node: share.Node, tasks: 1}
		if len(share.Ranks) > 0 {
			one.task = share.Ranks[0]
			one.tasks = len(share.Ranks)
		}
		all = append(all, one)
	}
	return all
}

// measure is one of the things that are measured of a step.
type measure struct {
	key  string // In the TRESUsage fields.
	of   func(nodeUsage) int64
	text func(*view, int64) string
}

// summary is a measure over a step's nodes.
type summary struct {
	most, least    nodeUsage
	total, average int64
}

func (m measure) summarize(all []nodeUsage) (s summary) {
	tasks := 0
	for _, u := range all {
		s.total = s.total + m.of(u)
		tasks = tasks + u.tasks
	}
	order := func(a, b nodeUsage) int { return cmp.Compare(m.of(a), m.of(b)) }
	s.most, s.least, s.average = slices.MaxFunc(all, order), slices.MinFunc(all, order), s.total/int64(tasks)
	return s
}

// usageFields are those that sacct and sstat share.
func usageFields() column.Fields[jobRow] {
	size := func(v *view, n int64) string { return v.size(job.Bytes(n), topology.KiB) }
	cpu := measure{"cpu", func(u nodeUsage) int64 { return int64(usage.Times(1, u.CPU())) }, func(_ *view, n int64) string { return cpuClock(usage.CPUTime(n)) }}
	memory := measure{"mem", func(u nodeUsage) int64 { return int64(max(u.PeakMemory, u.Memory)) }, size}
	virtual := measure{"vmem", func(u nodeUsage) int64 { return int64(u.PeakVirtual) }, size}
	statistics := map[string]func(*view, measure, summary) string{
		"Ave":     func(v *view, m measure, s summary) string { return m.text(v, s.average) },
		"Tot":     func(v *view, m measure, s summary) string { return m.text(v, s.total) },
		"Max":     func(v *view, m measure, s summary) string { return m.text(v, m.of(s.most)) },
		"MaxNode": func(_ *view, _ measure, s summary) string { return s.most.node },
		"MaxTask": func(_ *view, _ measure, s summary) string { return itoa(s.most.task) },
		"Min":     func(v *view, m measure, s summary) string { return m.text(v, m.of(s.least)/int64(s.least.tasks)) },
		"MinNode": func(_ *view, _ measure, s summary) string { return s.least.node },
		"MinTask": func(_ *view, _ measure, s summary) string { return itoa(s.least.task) },
	}
	// With several measures, a field lists them by key.
	field := func(name string, width int, statistic string, measures ...measure) jobField {
		return reportField(name, width, func(r jobRow) string {
			all := r.usages()
			if len(all) == 0 {
				return ""
			}
			parts := make([]string, len(measures))
			for i, m := range measures {
				parts[i] = statistics[statistic](r.view, m, m.summarize(all))
				if len(measures) > 1 {
					parts[i] = m.key + "=" + parts[i]
				}
			}
			return strings.Join(parts, ",")
		})
	}
	fields := column.Fields[jobRow]{
		field("AveCPU", 10, "Ave", cpu), field("MinCPU", 10, "Min", cpu), field("MinCPUNode", 10, "MinNode", cpu), field("MinCPUTask", 10, "MinTask", cpu),
		field("AveRSS", 10, "Ave", memory), field("MaxRSS", 10, "Max", memory), field("MaxRSSNode", 10, "MaxNode", memory), field("MaxRSSTask", 10, "MaxTask", memory),
		field("AveVMSize", 10, "Ave", virtual), field("MaxVMSize", 10, "Max", virtual), field("MaxVMSizeNode", 14, "MaxNode", virtual), field("MaxVMSizeTask", 14, "MaxTask", virtual),
		reportField("NTasks", 8, func(r jobRow) string {
			if r.step == nil {
				return ""
			}
			return itoa(max(1, r.amount().Tasks))
		}),
	}
	for statistic := range strings.FieldsSeq("Ave Max MaxNode MaxTask Min MinNode MinTask Tot") {
		in := "TRESUsageIn" + statistic
		out := "TRESUsageOut" + statistic
		fields = append(fields, field(in, len(in), statistic, cpu, memory, virtual), reportField(out, len(out), func(jobRow) string { return "" }))
	}
	return slices.Concat(fields, cpuTimeFields(), blankFields[jobRow](`
		AveCPUFreq:10 ReqCPUFreq:10:Unknown ReqCPUFreqGov:13:Unknown ReqCPUFreqMax:13:Unknown ReqCPUFreqMin:13:Unknown
		ConsumedEnergy:14:0 ConsumedEnergyRaw:17:0 AvePages:10 MaxPages:8 MaxPagesNode:12 MaxPagesTask:14
		AveDiskRead:14 MaxDiskRead:12 MaxDiskReadNode:15 MaxDiskReadTask:15 AveDiskWrite:14 MaxDiskWrite:12 MaxDiskWriteNode:16 MaxDiskWriteTask:16`))
}

func cpuTimeFields() column.Fields[jobRow] {
	field := func(name string, part func(usage.Combined) usage.CPUTime) jobField {
		return reportField(name, 10, func(r jobRow) string {
			if r.step == nil {
				return fineClock(part(usage.Of(r.Job)))
			}
			var total usage.Combined
			for _, u := range r.usages() {
				total.Add(u.Usage)
			}
			return fineClock(part(total))
		})
	}
	return detailed(
		field("TotalCPU", usage.Combined.CPU),
		field("UserCPU", func(u usage.Combined) usage.CPUTime { return u.UserCPU }),
		field("SystemCPU", func(u usage.Combined) usage.CPUTime { return u.SystemCPU }),
	)
}

// fineClock shows milliseconds in times under an hour: "00:00.002".
func fineClock(t usage.CPUTime) string {
	if t < usage.Millisecond || t >= 3600*usage.Second {
		return cpuClock(t)
	}
	return fmt.Sprintf("%02d:%02d.%03d", t/usage.Second/60, t/usage.Second%60, t/usage.Millisecond%1000)
}
