package supervisor

// This file ends what an earlier supervisor of the same slot left. Nobody can learn how those tasks exit, or keep
// them to their limits, so they are killed.

import (
	"slices"
	"sync"
	"time"

	"skerry/job"
	"skerry/launch/cgroup"
	"skerry/launch/contract"
	"skerry/launch/journal"
	"skerry/launch/protocol"
)

// recoverRuns returns when the processes are dead, or stuck. The rest of the cleaning up goes on behind it.
func (s *supervisor) recoverRuns() {
	// Both lists are complete before any clean-up starts, since that frees names and removes trees.
	lostRuns := s.findLostRuns()
	strays := s.findStrayCgroups()

	var dying sync.WaitGroup
	dying.Add(len(lostRuns) + len(strays))
	for _, lost := range lostRuns {
		s.activity.goWork(func() {
			s.killLostRun(lost)
			dying.Done()
			s.finishLostRun(lost)
		})
	}
	for _, stray := range strays {
		s.activity.goWork(func() {
			s.removeStrayCgroup(stray)
			dying.Done()
		})
	}

	// If records were lost, the cluster frees all that the node had as soon as it hears from it.
	// So the processes go first. One that outlasts KILL runs no more code.
	dead := make(chan struct{})
	go func() {
		dying.Wait()
		close(dead)
	}()
	select {
	case <-dead:
	case <-time.After(s.stuckAfter):
	}
}

// findLostRuns registers every run on record, and returns those that have not ended.
func (s *supervisor) findLostRuns() []journal.RunStatus {
	var lost []journal.RunStatus
	for _, status := range s.journal.Runs() {
		s.registry.addRun(status.Run, nil)
		if !status.Ended {
			s.registry.claimCgroup(status.Cleanup.Cgroup)
			lost = append(lost, status)
		}
	}
	return lost
}

// strayCgroup is the cgroup of a job that is not on record.
type strayCgroup struct {
	tree cgroup.Location
	name string
}

// findStrayCgroups looks in this supervisor's tree, and in those of the same name that no process has any more.
func (s *supervisor) findStrayCgroups() []strayCgroup {
	var strays []strayCgroup
	for _, tree := range append(s.tree.Orphaned(), s.tree.Location) {
		for _, name := range tree.Children() {
			if s.registry.claimCgroup(name) {
				s.log.Warn("clearing a cgroup that is not on record", "cgroup", name)
				strays = append(strays, strayCgroup{tree, name})
			}
		}
	}
	return strays
}

func (s *supervisor) removeStrayCgroup(stray strayCgroup) {
	s.destroyCgroup(stray.tree.Job(stray.name, 0), stray.name, func(process string) {
		s.log.Error("a process will not die", "cgroup", stray.name, "process", process)
	})
	s.tree.RemoveOrphaned(stray.tree)
}

func (s *supervisor) killLostRun(lost journal.RunStatus) {
	cleanup := lost.Cleanup
	s.destroyCgroup(cleanup.Tree.Job(cleanup.Cgroup, cleanup.Mark), cleanup.Cgroup, func(process string) {
		s.emitForLostRun(contract.Event{Run: lost.Run, Stuck: &process})
	})
}

// finishLostRun tells the user and the daemon of a run whose processes are dead, and cleans up after it.
func (s *supervisor) finishLostRun(lost journal.RunStatus) {
	cleanup := lost.Cleanup
	j := cleanup.Job
	s.tree.RemoveOrphaned(cleanup.Tree)
	cause := protocol.SupervisorLost(s.self.Node)
	if cleanup.ErrorFile != "" && slices.Contains(lost.RunningSteps, job.BatchStep) {
		file := errorFile{user: j.User, path: cleanup.ErrorFile, umask: 0o077} // The user's umask is not on record.
		file.add(cancelledLine(j, job.BatchStep, s.self.Node, cause), causeLine(j, cause))
		file.flush()
	}
	for _, step := range lost.RunningSteps {
		end := &contract.StepEnd{Step: step, Result: job.StepResult{Cause: cause}}
		s.emitForLostRun(contract.Event{Run: lost.Run, StepEnded: end})
	}
	result := &contract.RunResult{Cause: cause, Drain: s.cleanUp(cleanup)}
	s.emitForLostRun(contract.Event{Run: lost.Run, Ended: result})
	s.logRunEnded(j, nil, result)
}

// emitForLostRun drops the event if the run has been forgotten meanwhile, or even started anew.
func (s *supervisor) emitForLostRun(event contract.Event) {
	if r, known := s.registry.findRun(event.Run); known && r == nil {
		s.emit(event, journal.Now)
	}
}

// destroyCgroup kills all that is in a job's cgroup, removes it, and frees its name.
func (s *supervisor) destroyCgroup(group *cgroup.Group, name string, onStuck func(process string)) {
	_ = group.Freeze(false) // After a reboot there is nothing to thaw.
	k := s.newKiller(group, onStuck)
	k.killAll()
	k.removeGroup()
	s.registry.releaseCgroup(name)
}
