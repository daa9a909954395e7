package schema

import "skerry/job"

// Totals is what has happened since the log has been of format 2. No number in it ever falls.
type Totals struct {
	// Terms counts the elections that were won.
	Terms uint64 `json:"terms,omitzero"`
	// Partitions has those of the settings, and under the empty name the jobs whose partition was gone by then.
	Partitions map[string]PartitionTotals `json:"partitions,omitzero"`
}

// PartitionTotals is about runs, so a job that is requeued counts again. Each element of an array counts.
type PartitionTotals struct {
	// Ended counts runs by the state in which they first ended.
	Ended map[job.State]uint64 `json:"ended,omitzero"`
	// CPUMillis and GPUMillis sum what the ended runs were allocated, times their milliseconds of running.
	CPUMillis uint64 `json:"cpu_millis,omitzero"`
	GPUMillis uint64 `json:"gpu_millis,omitzero"`
	// Waits counts the first runs by the first of WaitBounds that their wait was within. The last is for longer ones.
	Waits      [len(WaitBounds) + 1]uint64 `json:"waits"`
	WaitMillis uint64                      `json:"wait_millis,omitzero"`
}

// WaitBounds is in seconds, from one to a week. It is part of the format.
var WaitBounds = [...]int64{1, 10, 60, 600, 3600, 4 * 3600, 24 * 3600, 7 * 24 * 3600}
