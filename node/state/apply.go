package state

import (
	"slices"

	"skerry/job"
	"skerry/node/schema"
)

// Effects is what an entry changed. Acting on it is the leader's separate step.
type Effects struct {
	Answer  Answer
	Changes []Change
	// Rows is the ended runs, which every replica adds to its history.
	Rows []Row
	// Cluster is set when nodes, settings or reservations changed.
	Cluster bool
}

// Change is a job before and after. Old is nil for a new job, and New for a forgotten one.
type Change struct {
	Old, New *job.Job
	// Notice is what the change has made due to the job's owner, if anything. NoticeKept says that the state's outbox
	// has taken it, which a log of format 1 cannot.
	Notice     *Notice
	NoticeKept bool
}

// Row is an ended run, for history. A later row of the same run corrects an earlier one.
type Row struct {
	Number uint64   `json:"number"`
	Rerun  bool     `json:"rerun,omitzero"` // Another run of the job followed.
	Job    *job.Job `json:"job"`
	// Program is set for the last run of a batch job.
	Program *KeptProgram `json:"program,omitzero" format:"2,optional"`
}

// Apply is the only way in which the state changes.
func (s *State) Apply(entry *Entry) Effects {
	if answer, repeated := s.Answered(entry.Call); repeated {
		return Effects{Answer: answer}
	}
	entry, err := s.withStagedBulk(entry)
	if err == nil {
		err = s.validate(entry)
	}
	if err != nil {
		return Effects{Answer: Answer{Error: invalid("the change cannot be made: %v", err)}}
	}
	s.now = entry.At
	s.entryFormat = entry.Format
	s.effects = Effects{}
	s.effects.Answer = s.dispatch(entry)
	s.settleDependencies()
	s.makeNotices()
	if entry.Call != "" && s.effects.Answer.Error == nil {
		s.answers.remember(entry.Call, s.effects.Answer)
	}
	return s.effects
}

// dispatch carries out the one change that an entry holds.
func (s *State) dispatch(e *Entry) (answer Answer) {
	switch {
	case e.Began != nil:
		clear(s.staged)
		s.begin(e.Began)
	case e.Configured != nil:
		s.auditSettings(e.Configured, e.By)
		s.configure(e.Configured, e.By)
	case e.ClockSeen != nil:
		s.noteClock(e.ClockSeen.Node, e.ClockSeen.Ahead)
	case e.ClockAdopted != nil:
		s.adoptClock(e.ClockAdopted)
	case e.Upgraded != 0:
		s.upgrade(e.Upgraded)
	case e.NodeJoined != nil:
		s.join(e.NodeJoined)
	case e.NodeLost != "":
		s.loseNode(e.NodeLost)
	case e.NodesChanged != nil:
		answer.Error = s.changeNodes(e.NodesChanged, e.By)
	case e.Rebooting != nil:
		s.advanceReboots(e.Rebooting)
	case e.Reported != nil:
		s.applyNodeEvents(e.Reported)
	case e.Reserved != nil:
		s.auditReservation(e.Reserved, e.By)
		s.reserve(e.Reserved)
		answer.Name = e.Reserved.Name
	case e.Staged != nil:
		s.stagePiece(e.Staged)
	case e.Unstaged != "":
		delete(s.staged, e.Unstaged)
	case e.Submitted != nil:
		answer.Job = s.submit(e.Submitted)
	case e.Planned != nil:
		s.applyPlan(e.Planned)
	case e.StepCreated != nil:
		answer = s.createStep(e.StepCreated)
	case e.Cancelled != nil:
		answer.Changed = s.cancel(e.Cancelled, e.By, e.Abandoned)
		if e.Signalled != nil {
			s.signal(e.Signalled, e.By)
		}
	case e.Signalled != nil:
		answer.Changed = s.signal(e.Signalled, e.By)
	case e.Controlled != nil:
		answer.Changed = s.control(e.Controlled, e.By, e.Recovered)
	case e.Updated != nil:
		answer.Changed = s.update(e.Updated, e.By)
	case e.Released != nil:
		answer.Error = s.release(e.Released, e.By)
	case e.Stopped != nil:
		if j := s.findRun(e.Stopped.Run); j != nil {
			s.stop(j, &e.Stopped.Cause)
		}
	case e.IdleWarned != nil:
		s.warnOfIdleGPUs(e.IdleWarned)
	case e.Notified != nil:
		s.outbox.Update(e.Notified, s.now)
	case e.Forgotten != nil:
		s.forget(e.Forgotten)
	case e.Leads != "":
		s.totals.Terms++
		s.audit(schema.AuditRecord{Kind: schema.AuditLeader, Action: "elect"}, e.Leads)
	case e.BackupBegan:
		s.audit(schema.AuditRecord{Kind: schema.AuditBackup, Action: "start", By: e.By.forAudit()})
	case e.Health != nil:
		s.noteHealth(e.Health)
	}
	return answer
}

func (s *State) reserve(change *Reservation) {
	replaced := func(old job.Reservation) bool { return old.Name == change.Name }
	s.Reservations = slices.DeleteFunc(slices.Clone(s.Reservations), replaced)
	if !change.Delete {
		s.Reservations = append(s.Reservations, change.Reservation)
	}
	s.clusterChanged()
}

// clusterChanged follows a change to nodes, settings or reservations, which voids any plan that is on its way.
func (s *State) clusterChanged() {
	s.Edits++
	s.cluster = nil
	s.effects.Cluster = true
}
