package leader

// This file gives a job's owner and admins its script, from the state or else from history.

import (
	"errors"
	"slices"
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/history"
	"skerry/node/protocol"
	"skerry/node/state"
)

// programSearch looks for the program of one job or array. It may be used without the lock.
type programSearch struct {
	by state.Caller
	// inState is the program, if the state still has any record of the job or its array.
	inState *job.Program
	// A job in history must have ended no longer than the retention before now.
	now       time.Time
	retention time.Duration
}

// beginProgramSearch also returns a record in the state that has the program, or nil.
func (c *Core) beginProgramSearch(now time.Time, call *activeCall, id job.ID) (*programSearch, *job.Job) {
	search := &programSearch{
		by:        call.by,
		now:       now,
		retention: history.ScriptRetention(c.state.Settings.KeepHistory),
	}
	record := c.state.Job(id)
	if array := c.state.ProgressOfArray(id); array != nil {
		record = array.Record
	}
	if record != nil && call.by.Owns(record) {
		search.inState = c.state.ProgramWithoutEnvironment(record.ID)
	}
	return search, record
}

func (s *programSearch) isTooOld(j *job.Job) bool { return s.now.Sub(j.Ended) > s.retention }

// programOf returns a job's program, or says why the caller cannot have it. Of an array in history, the job should be
// the element that ended last.
func (s *programSearch) programOf(store History, j *job.Job) (*job.Program, error) {
	id := submissionID(j)
	switch {
	case !s.by.Owns(j):
		return nil, state.Denied(j)
	case !j.Request.Batch:
		return nil, invalid("job %d is not a batch job, so it has no script; "+
			"`skerry show %[1]d` has the srun or salloc that made it", id)
	case s.inState != nil:
		return s.inState, nil
	case s.isTooOld(j):
		return nil, invalid("the script of job %d is gone: the job ended on %s, and scripts are kept for %s",
			id, j.Ended.Format(time.DateOnly), retentionText(s.retention))
	}
	program, err := store.Program(j.Run())
	switch {
	case errors.Is(err, history.ErrNeverKept):
		return nil, invalid("the script of job %d was not kept, "+
			"since the job ended before every node had a skerry that keeps scripts", id)
	case errors.Is(err, history.ErrDropped):
		return nil, invalid("the script of job %d is gone: it gave way to its owner's later ones, "+
			"as history keeps at most %s of scripts for a user and %s in all; or else history was damaged",
			id, job.Bytes(history.MaxScriptBytesOfUser), job.Bytes(history.MaxScriptBytes))
	}
	return program, err
}

// submissionID is the id that sbatch printed.
func submissionID(j *job.Job) job.ID {
	if j.Array != nil {
		return j.Array.ID
	}
	return j.ID
}

func retentionText(retention time.Duration) string {
	const day = 24 * time.Hour
	if retention%day == 0 {
		return job.Counted(int(retention/day), "day")
	}
	return job.FormatDuration(retention)
}

// script is `scontrol write batch_script` and `sacct --batch-script`.
func (c *Core) script(now time.Time, call *activeCall, ref *job.Ref) {
	if err := checkFilter(&api.JobFilter{Refs: []job.Ref{*ref}}); err != nil {
		call.fail(err)
		return
	}
	search, found := c.beginProgramSearch(now, call, ref.ID)
	if len(ref.Indexes) > 0 && len(c.state.Select(*ref)) == 0 {
		found = nil // Only history can tell whether there was such an element.
	}
	call.Respond(func(store History) protocol.Reply {
		script, err := search.scriptOf(store, *ref, found)
		if err != nil {
			return refusal(err)
		}
		return call.encode(script)
	})
}

// scriptOf takes the job from history if j is nil. Any element that is recent enough will do for its array.
func (s *programSearch) scriptOf(store History, ref job.Ref, j *job.Job) (string, error) {
	if j == nil {
		err := searchHistory(store, ref, func(ended *job.Job) bool {
			j = laterEnded(j, ended)
			return s.by.Owns(j) && s.isTooOld(j)
		})
		if err != nil {
			return "", err
		}
	}
	if j == nil {
		return "", state.UnknownJob(ref)
	}
	program, err := s.programOf(store, j)
	if err != nil {
		return "", err
	}
	return program.Script, nil
}

// original is the first half of `skerry rerun`, whose second is an ordinary submission.
func (c *Core) original(now time.Time, call *activeCall, ref *job.Ref) {
	if err := checkWholeJobs(*ref); err != nil {
		call.fail(err)
		return
	}
	search, _ := c.beginProgramSearch(now, call, ref.ID)
	s := c.beginSurvey(*ref, true)
	reservations := c.state.Reservations
	call.Respond(func(store History) protocol.Reply {
		original, err := search.originalOf(store, s)
		if err != nil {
			return refusal(err)
		}
		if call.by.UID != original.Job.User.UID {
			original.Job.HideWebhook()
		}
		name := original.Job.Request.Reservation
		goesOn := func(r job.Reservation) bool { return r.Name == name && now.Before(r.AsOf(now).End) }
		original.ReservationIsOver = name != "" && !slices.ContainsFunc(reservations, goesOn)
		return call.encode(original)
	})
}

func (s *programSearch) originalOf(store History, found *survey) (api.OriginalJob, error) {
	if err := found.complete(store); err != nil {
		return api.OriginalJob{}, err
	}
	latest := found.record
	if found.lastEnded != nil {
		latest = found.lastEnded
	}
	program, err := s.programOf(store, latest)
	if err != nil {
		return api.OriginalJob{}, err
	}
	return api.OriginalJob{
		Ref:        found.ref,
		Job:        withoutSteps(found.record),
		Program:    program,
		Elements:   firstRanges(found.all, job.MaxIndexRanges+1),
		Failed:     firstRanges(found.failed, job.MaxIndexRanges+1),
		Unfinished: found.unfinished.Len(),
		Incomplete: found.lacksElements(),
	}, nil
}
