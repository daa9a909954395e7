package document

import (
	"maps"
	"strings"
	"time"

	"skerry/node/api"
)

// PassMeans is the means of a leader's passes.
type PassMeans struct {
	Time  time.Duration
	Depth int
	// PerMinute counts passes. As in Slurm, it is zero during the first minute.
	PerMinute int
}

// MeansOf works the means out.
func MeansOf(s *api.LeaderStatistics) PassMeans {
	passes := max(1, s.Passes)
	means := PassMeans{Time: s.AllPasses / time.Duration(passes), Depth: s.AllDepths / passes}
	if minutes := int(s.Now.Sub(s.Since) / time.Minute); minutes > 0 {
		means.PerMinute = s.Passes / minutes
	}
	return means
}

// WriteStatistics writes the document of sdiag. Every pass backfills too, and counts as one of the main scheduler's.
func WriteStatistics(w *Writer, s *api.LeaderStatistics) error {
	means := MeansOf(s)
	exits := zeros("default_queue_depth max_job_start max_rpc_cnt max_sched_time licenses")
	exits["end_job_queue"] = s.Passes
	statistics := Object{
		"req_time":                  Time(s.Now),
		"req_time_start":            Time(s.Since),
		"jobs_submitted":            s.Submitted,
		"jobs_started":              s.Started,
		"jobs_completed":            s.Completed,
		"jobs_canceled":             s.Cancelled,
		"jobs_failed":               s.Failed,
		"jobs_pending":              s.Pending,
		"jobs_running":              s.Running,
		"job_states_ts":             Time(s.Now),
		"schedule_cycle_last":       s.LastPass.Microseconds(),
		"schedule_cycle_max":        s.LongestPass.Microseconds(),
		"schedule_cycle_sum":        s.AllPasses.Microseconds(),
		"schedule_cycle_mean":       means.Time.Microseconds(),
		"schedule_cycle_total":      s.Passes,
		"schedule_cycle_per_minute": means.PerMinute,
		"schedule_cycle_depth":      s.AllDepths,
		"schedule_cycle_mean_depth": means.Depth,
		"schedule_queue_length":     s.LastDepth,
		"schedule_exit":             exits,
		"parts_packed":              1, // It says that the statistics are there.

		"bf_active":                false,
		"bf_when_last_cycle":       Set(0),
		"rpcs_by_message_type":     NoFlags(),
		"rpcs_by_user":             NoFlags(),
		"pending_rpcs":             NoFlags(),
		"pending_rpcs_by_hostlist": NoFlags(),
		"bf_exit": zeros(`end_job_queue bf_max_job_start bf_max_job_test bf_max_time bf_node_space_size
			state_changed`),
	}
	maps.Copy(statistics, zeros(`server_thread_count agent_queue_size agent_count agent_thread_count
		dbd_agent_queue_size gettimeofday_latency bf_backfilled_jobs bf_last_backfilled_jobs bf_backfilled_het_jobs
		bf_cycle_counter bf_cycle_mean bf_cycle_sum bf_cycle_last bf_cycle_max bf_depth_mean bf_depth_mean_try
		bf_last_depth bf_last_depth_try bf_depth_sum bf_depth_try_sum bf_queue_len bf_queue_len_mean bf_queue_len_sum
		bf_table_size bf_table_size_sum bf_table_size_mean`))
	w.Meta.Cluster = s.Cluster
	return w.Write(Object{"statistics": statistics})
}

// zeros makes a field that is zero for each word.
func zeros(names string) Object {
	fields := Object{}
	for name := range strings.FieldsSeq(names) {
		fields[name] = 0
	}
	return fields
}
