package simulation

import (
	"fmt"
	"maps"
	"testing"
	"time"

	"skerry/job"
	"skerry/node/state"
)

// TestRecovery restores a backup that the cluster has left behind, while the nodes keep what they run.
func TestRecovery(t *testing.T) {
	tally := map[string]int{}
	for seed := range seedCount() / 4 {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			s := newSim(t, seed, tally)
			s.actUnderFaults(20)
			s.run(20 * time.Second)
			backup := s.log.copyOf(s.log.state)
			rows := maps.Clone(s.log.rows)
			skew := s.log.skew
			s.actUnderFaults(10)
			s.drainCalls()
			s.restore(backup, rows, skew)
			s.checkNothingRunsUnasked(backup)
			// Whoever releases a job has chosen to run it again.
			clear(s.users.launched)
			clear(s.users.scripts)
			s.finishAllWork()
			s.log.checkReplicasAgree()
		})
	}
	if !t.Failed() && tally["held after it had ended"] == 0 {
		t.Error("no seed restored a job that had since ended")
	}
}

// drainCalls lets the calls and messages that are on their way arrive, as they would have before any admin could act.
func (s *sim) drainCalls() {
	s.run(time.Minute)
	for s.users.openCalls > 0 {
		s.run(time.Second)
	}
}

func (s *sim) restore(backup *state.State, rows map[job.Run]state.Row, skew time.Duration) {
	s.term.dead = true
	s.term.deposed = true
	s.term = nil
	s.log.state = s.log.copyOf(backup)
	s.log.follower = s.log.copyOf(backup)
	s.log.rows = rows
	s.log.skew = skew
	clear(s.users.reserved)
	for _, r := range backup.Reservations {
		s.users.reserved[r.Name] = true
	}
	s.epoch++
	s.elect(pick(s, s.nodes))
}

// checkNothingRunsUnasked lets faults strike with nobody releasing anything. A job of the backup
// may start only as the rerun of a run that its node still had.
func (s *sim) checkNothingRunsUnasked(backup *state.State) {
	goesOn := map[job.ID]bool{}
	for _, n := range s.nodes {
		for run := range n.runs {
			if j := backup.Job(run.Job); j != nil && j.Run() == run && j.State != job.Pending {
				goesOn[run.Job] = true
			}
		}
	}
	for _, j := range backup.Pending() {
		if _, ran := s.users.finished[j.Run()]; ran {
			s.note("held after it had ended", j.ID)
		}
	}
	s.log.onStart = func(j *job.Job) {
		if !goesOn[j.ID] {
			s.fatalf("job %s started after the recovery, and nobody had released it", j.Label())
		}
	}
	for range 10 {
		s.fault()
		s.run(10 * time.Second)
	}
	s.log.onStart = nil
}
