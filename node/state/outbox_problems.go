package state

// This file remembers which problems the admins' webhook has been told of. A problem is marked as told by the entry
// that queues its notice, so no change of leader can lose it or queue it twice.

import (
	"maps"
	"slices"
	"time"
)

// MaxTold bounds the problems that are remembered. While there are so many, further ones are not told.
const MaxTold = 20_000

// ProblemID stands for one problem of one node, or of the cluster, for as long as it lasts.
type ProblemID uint64

// ArisenProblem is a problem in words, with an id for each node that has it.
type ArisenProblem struct {
	IDs  []ProblemID `json:"ids"`
	Text string      `json:"text"`
}

func (o *Outbox) updateProblems(update *OutboxUpdate, now time.Time) {
	if len(update.Arisen) == 0 && len(update.Over) == 0 {
		return
	}
	told := map[ProblemID]bool{}
	for _, id := range o.Told {
		told[id] = true
	}
	for _, id := range update.Over {
		delete(told, id)
	}
	for _, problem := range update.Arisen {
		isNew := slices.ContainsFunc(problem.IDs, func(id ProblemID) bool { return !told[id] })
		if !isNew || problem.Text == "" || len(told) >= MaxTold {
			continue
		}
		for _, id := range problem.IDs {
			told[id] = true
		}
		o.add(Notice{At: now, Problem: problem.Text})
	}
	o.Told = slices.Sorted(maps.Keys(told))
}
