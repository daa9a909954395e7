package leader

// This file is the calls that list jobs. Each takes lists that never change from the state, which is quick, and then
// filters and encodes them without the lock. So a listing is one view of the queue, however long it takes to send.

import (
	"cmp"
	"encoding/binary"
	"slices"
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/history"
	"skerry/node/protocol"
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
	foundWhole := map[job.ID]bool{} // Otherwise an array would be listed as often as the filter names it.
	for _, ref := range filter.Refs {
		if len(ref.Indexes) == 0 && foundWhole[ref.ID] {
			continue
		}
		if selected := c.state.Select(ref); len(selected) > 0 {
			found = append(found, selected)
			foundWhole[ref.ID] = foundWhole[ref.ID] || len(ref.Indexes) == 0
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
	return sortedOnce(jobs)
}

func (lists candidates) count() (jobs int) {
	for _, list := range lists {
		jobs += len(list)
	}
	return jobs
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
	c.planner.afterQuickPass(now, func(now time.Time) { c.replyWithJobs(now, call, filter) })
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
	l := c.newListing(now, call, filter)
	l.fold = call.Stream && call.Paged && filter.Brief // The first release reads neither pages nor that form.
	found, unknown := c.candidatesFor(filter, true)
	l.head.Unknown = unknown
	if found.count() <= maxHubJobs && !filter.Estimates && !call.Stream {
		call.RespondAtOnce(func() protocol.Reply {
			l.jobs = found.pick(filter.Passes)
			return l.nextPage(nil)
		})
		return
	}
	var snapshot sched.Snapshot
	if filter.Estimates {
		snapshot = c.snapshot()
	}
	l.respond(func() {
		l.jobs = found.pick(filter.Passes)
		if filter.Estimates && !call.needsStream(len(l.jobs)) {
			l.reasons = waits{snapshot.Pending, sched.Estimates(now, snapshot)}
		}
	})
}

func (c *Core) newListing(now time.Time, call *activeCall, filter *api.JobFilter) *listing {
	return &listing{
		call:    call,
		filter:  filter,
		reasons: c.planner.waits,
		head:    api.Explained{JobList: c.newList(now)},
	}
}

// listHistory is sacct. Without a cursor, the reply begins with the live jobs. They are taken before history is read,
// so a job that ends meanwhile comes twice and never goes missing.
func (c *Core) listHistory(now time.Time, call *activeCall, filter *api.HistoryFilter) {
	if err := checkFilter(&filter.JobFilter); err != nil {
		call.fail(err)
		return
	}
	if !call.Stream && len(filter.Refs) == 0 {
		call.send(protocol.Reply{Large: true}) // The reply may well be large, and would then be read twice.
		return
	}
	l := c.newListing(now, call, &filter.JobFilter)
	l.rows = filter
	l.afterRow, _ = binary.Uvarint(filter.Cursor)
	l.givesCursors = true
	var live candidates
	if l.afterRow == 0 {
		live, _ = c.candidatesFor(&filter.JobFilter, false)
	}
	l.respond(func() {
		l.jobs = live.pick(func(j *job.Job) bool { return !j.State.Ended() && history.Passes(filter, j) })
	})
}

// fairShares is sshare and sprio.
func (c *Core) fairShares(now time.Time, call *activeCall, _ *api.None) {
	snapshot := c.snapshot()
	call.Respond(func(History) protocol.Reply {
		standings := sched.Standings(now, snapshot)
		// The command cannot tell all of its caller's groups, so it gets an empty standing in each of their accounts.
		for _, account := range snapshot.Cluster.AccountsOf(&call.User) {
			standings = append(standings, sched.Standing{User: call.User.Name, UID: call.User.UID, Account: account})
		}
		return call.encode(standings)
	})
}

// budgets replies with how the accounts' budgets stand.
func (c *Core) budgets(now time.Time, call *activeCall, _ *api.None) {
	snapshot := c.snapshot()
	call.Respond(func(History) protocol.Reply { return call.encode(sched.Budgets(now, snapshot)) })
}
