package web

// This file turns the replicated counters into metrics. Each series exists from zero on, so that increase() sees its
// first rise.

import (
	"maps"
	"slices"

	dto "github.com/prometheus/client_model/go"

	"skerry/job"
	"skerry/node/api"
)

const millisPerSecond = 1000.0

func (m metrics) addCounts(counts api.Counts) {
	m.add("waiting_notices", "Mails and posts that have yet to be sent.", float64(counts.WaitingNotices))
	if len(counts.Partitions) == 0 {
		return // A log of format 1 counts nothing.
	}
	m.addCounter(metricPrefix+"elections_total", "Elections that were won.", float64(counts.Terms))
	for _, name := range slices.Sorted(maps.Keys(counts.Partitions)) {
		m.addPartition(counts.Partitions[name], label("partition", name))
	}
}

func (m metrics) addPartition(counters api.PartitionTotals, partition *dto.LabelPair) {
	states := []job.State{
		job.Completed, job.Failed, job.Cancelled, job.Timeout, job.OutOfMemory,
		job.NodeFail, job.Preempted, job.Deadline, job.Requeued,
	}
	for _, state := range states {
		m.addCounter(metricPrefix+"ended_jobs_total", "Ended jobs. Each run and each element of an array counts.",
			float64(counters.Ended[state]), partition, label("state", string(state)))
	}
	m.addCounter(metricPrefix+"allocated_cpu_seconds_total", "CPU time that ended jobs were allocated.",
		float64(counters.CPUMillis)/millisPerSecond, partition)
	m.addCounter(metricPrefix+"allocated_gpu_seconds_total", "GPU time that ended jobs were allocated.",
		float64(counters.GPUMillis)/millisPerSecond, partition)
	m.addSeries(metricPrefix+"job_wait_seconds", "How long jobs waited for their first start.",
		dto.MetricType_HISTOGRAM, &dto.Metric{Label: []*dto.LabelPair{partition}, Histogram: waitsOf(counters)})
}

func waitsOf(counters api.PartitionTotals) *dto.Histogram {
	histogram := &dto.Histogram{SampleSum: new(float64(counters.WaitMillis) / millisPerSecond)}
	bounds := api.WaitBounds()
	total := uint64(0)
	for i, count := range counters.Waits {
		total += count
		if i < len(bounds) {
			bucket := &dto.Bucket{UpperBound: new(float64(bounds[i])), CumulativeCount: new(total)}
			histogram.Bucket = append(histogram.Bucket, bucket)
		}
	}
	histogram.SampleCount = &total
	return histogram
}
