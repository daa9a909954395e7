package simulation

import (
	"skerry/job"
	"skerry/node/state"
)

// noteEndedRuns counts the runs that history hears of for the first time. It comes before the rows are kept.
func (l *log) noteEndedRuns(rows []state.Row) {
	seen := map[job.Run]bool{}
	for _, row := range rows {
		run := row.Job.Run()
		if _, known := l.rows[run]; !known && !seen[run] && l.state.Format >= 2 {
			l.endedRuns += uint64(row.Job.Elements())
		}
		seen[run] = true
	}
}

// checkTotals requires that each ended run was counted once, whatever was repeated or corrected later.
func (l *log) checkTotals() {
	counted := uint64(0)
	for _, partition := range l.state.Totals().Partitions {
		for _, count := range partition.Ended {
			counted += count
		}
	}
	if counted != l.endedRuns {
		l.fatalf("%d ended runs were counted, and history got %d", counted, l.endedRuns)
	}
}
