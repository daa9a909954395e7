package api

// This file reads the short form that a leader of the first release sends, as one does during an upgrade.

import "skerry/job"

// foldedInFormat1 is a foldedJob that is like the whole job just before it, in its time limits too.
type foldedInFormat1 struct {
	_         struct{} `cbor:",toarray"`
	Like      int
	ID        job.ID
	Submitted int64
	Priority  int64
	Name      string
}

func (l *JobList) convertFormat1() {
	for _, old := range l.FoldedInFormat1 {
		folded := fold(l.Jobs[old.Like], old.Like, old.Like+1)
		folded.ID = old.ID
		folded.Submitted = old.Submitted
		folded.Priority = old.Priority
		folded.Name = old.Name
		l.Folded = append(l.Folded, folded)
	}
	l.FoldedInFormat1 = nil
}
