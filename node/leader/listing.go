package leader

// This file is the calls that list jobs. Each takes lists that never change from the state, which is quick, and then
// filters and encodes them without the lock.

import (
	"cmp"
	"encoding/binary"
	"slices"
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/history"
	"skerry/node/protocol"
	"skerry/node/state"
	"skerry/sched"
)

func (c *Core) newList(now time.Time) api.JobList {
	return api.JobList{Now: now, Cluster: c.state.Settings.Cluster}
}

// candidates is lists of jobs, which may overlap, among which a filter picks.
type candidates [][]*job.Job

// candidatesFor also returns those of the filter's references that name no job in the state.
func (c *Core) candidatesFor(filter *api.JobFilter, withEnded bool) (found candidates, unknown []job.Ref) {
	if len(filter.Refs) == 0 {
		found = candidates{c.state.Pending(), c.state.Booked()}
		if withEnded && (len(filter.States) == 0 || slices.ContainsFunc(filter.States, job.State.Ended)) {
			found = append(found, c.state.Ended())
		}
		return found, nil
	}
	for _, ref := range filter.Refs {
		if selected := c.state.Select(ref); len(selected) > 0 {
			found = append(found, selected)
		} else {
			unknown = append(unknown, ref)
		}
	}
	return found, unknown
}

// pick returns the jobs that pass, each once and in the order of their ids.
func (lists candidates) pick(passes func(*job.Job) bool) []*job.Job {
	var jobs []*job.Job
	for _, list := range lists {
		for _, j := range list {
			if passes(j) {
				jobs = append(jobs, j)
			}
		}
	}
	slices.SortFunc(jobs, compareJobs)
	return slices.CompactFunc(jobs, func(a, b *job.Job) bool { return compareJobs(a, b) == 0 })
}

func compareJobs(a, b *job.Job) int {
	if a.ID != b.ID || a == b {
		return cmp.Compare(a.ID, b.ID)
	}
	// They are two selections of elements from the one record of an array's waiting elements.
	return cmp.Compare(a.Label(), b.Label())
}

// listJobs is squeue.
func (c *Core) listJobs(now time.Time, call *activeCall, filter *api.JobFilter) {
	if err := checkFilter(filter); err != nil {
		call.fail(err)
		return
	}
	// Every srun asks about its running job, on which the scheduler has nothing to say.
	if c.namesOneRunningJob(filter) {
		c.replyWithJobs(now, call, filter)
		return
	}
	c.planner.afterPass(now, func(now time.Time) { c.replyWithJobs(now, call, filter) })
}

func (c *Core) namesOneRunningJob(filter *api.JobFilter) bool {
	if len(filter.Refs) != 1 {
		return false
	}
	j := c.state.Job(filter.Refs[0].ID)
	if j == nil || j.State != job.Running {
		return false
	}
	namesWholeArray := j.Array != nil && j.Array.ID == j.ID
	return !namesWholeArray
}

func (c *Core) replyWithJobs(now time.Time, call *activeCall, filter *api.JobFilter) {
	list := c.newList(now)
	reasons := c.planner.waits
	found, unknown := c.candidatesFor(filter, true)
	list.Unknown = unknown
	var snapshot sched.Snapshot
	if filter.Estimates {
		snapshot = c.snapshot()
	}
	call.Respond(func(History) protocol.Reply {
		jobs := found.pick(filter.Passes)
		if call.needsStream(len(jobs)) {
			return protocol.Reply{Large: true}
		}
		if filter.Estimates {
			reasons = waits{snapshot.Pending, sched.Estimates(now, snapshot)}
		}
		if call.Stream && filter.Brief {
			for _, j := range jobs {
				list.AddFolded(call.viewOf(j, filter, reasons))
			}
		} else {
			list.Jobs = call.viewsOf(jobs, filter, reasons)
		}
		return call.encode(list)
	})
}

// listHistory is one page of sacct. The first page has the live jobs too. They are taken before history is read, so
// a job that ends meanwhile comes twice and never goes missing.
func (c *Core) listHistory(now time.Time, call *activeCall, filter *api.HistoryFilter) {
	if err := checkFilter(&filter.JobFilter); err != nil {
		call.fail(err)
		return
	}
	if !call.Stream && len(filter.Refs) == 0 {
		call.send(protocol.Reply{Large: true}) // The page may well be large, and would then be read twice.
		return
	}
	page := api.HistoryPage{JobList: c.newList(now)}
	reasons := c.planner.waits
	var live candidates
	afterRow, _ := binary.Uvarint(filter.Cursor)
	if afterRow == 0 {
		live, _ = c.candidatesFor(&filter.JobFilter, false)
	}
	call.Respond(func(store History) protocol.Reply {
		jobs := live.pick(func(j *job.Job) bool { return !j.State.Ended() && history.Pick(filter, j) != nil })
		ended, nextRow, err := store.Query(filter, afterRow)
		if err != nil {
			return failure(err)
		}
		jobs = append(jobs, ended...)
		if call.needsStream(len(jobs)) {
			return protocol.Reply{Large: true}
		}
		if nextRow != 0 {
			page.Next = binary.AppendUvarint(nil, nextRow)
		}
		page.Jobs = call.viewsOf(jobs, &filter.JobFilter, reasons)
		return call.encode(page)
	})
}

// script replies with the batch script of a job that is still in the state.
func (c *Core) script(_ time.Time, call *activeCall, ref *job.Ref) {
	if err := checkFilter(&api.JobFilter{Refs: []job.Ref{*ref}}); err != nil {
		call.fail(err)
		return
	}
	jobs := c.state.Select(*ref)
	switch {
	case len(jobs) == 0:
		call.fail(state.UnknownJob(*ref))
	case !call.by.Owns(jobs[0]):
		call.fail(state.Denied(jobs[0]))
	case !jobs[0].Request.Batch:
		call.fail(invalid("job %s is not a batch job, so it has no script", jobs[0].Label()))
	default:
		call.reply(c.state.Program(jobs[0].ID, job.BatchStep).Script)
	}
}

// fairShares is sshare and sprio.
func (c *Core) fairShares(now time.Time, call *activeCall, _ *api.None) {
	snapshot := c.snapshot()
	call.Respond(func(History) protocol.Reply { return call.encode(sched.Standings(now, snapshot)) })
}
