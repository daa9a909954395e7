package leader

import (
	"cmp"
	"encoding/binary"
	"slices"
	"time"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/node/api"
	"skerry/node/history"
	"skerry/node/protocol"
	"skerry/node/state"
	"skerry/sched"
)

// A listing beyond either size takes a direct stream, since the hub drops what a slow reader cannot take.
const (
	largeCount = 200
	largeBytes = 1 << 20
)

func (l *Core) newList(now time.Time) api.JobList {
	return api.JobList{Now: now, Cluster: l.state.Settings.Cluster}
}

// listing encodes a body that holds jobs, or asks for a direct stream.
func (c *call) listing(body any, jobs []*job.Job, err error) protocol.Reply {
	if err != nil {
		return protocol.Reply{Error: invalid("%v", err)}
	}
	if !c.Stream && len(jobs) > largeCount {
		return protocol.Reply{Large: true}
	}
	reply := protocol.Reply{Body: wire.Marshal(body)}
	if !c.Stream && len(reply.Body) > largeBytes {
		return protocol.Reply{Large: true}
	}
	return reply
}

// view makes, in v if it can, the copy of a job that a caller gets.
func (c *call) view(v, j *job.Job, f *api.JobFilter, w waits) *job.Job {
	*v = *j
	if !f.Steps {
		v.Steps = nil
	}
	if j.State == job.Pending {
		v.Wait = w.of(j.ID)
	}
	if r := &j.Request; f.Brief {
		v.Owner = nil
		v.User = job.User{UID: j.User.UID, Name: j.User.Name}
		v.Request = job.Request{
			Name: r.Name, Batch: r.Batch, Shape: r.Shape, Partitions: r.Partitions, Reservation: r.Reservation,
			Account: r.Account, QOS: r.QOS, Nice: r.Nice, Begin: r.Begin, TimeLimit: r.TimeLimit,
		}
	}
	if !c.by.Owns(j) && (len(v.Steps) > 0 || v.Cause != nil || !f.Brief) {
		return v.Public()
	}
	return v
}

func (c *call) views(jobs []*job.Job, f *api.JobFilter, w waits) []*job.Job {
	if !c.Stream && len(jobs) > largeCount {
		return jobs // They are not sent.
	}
	for i, j := range jobs {
		jobs[i] = c.view(new(job.Job), j, f, w)
	}
	return jobs
}

// gather lists, in parts that never change, the jobs in the state that a filter might pick.
func (l *Core) gather(f *api.JobFilter, ended bool) (parts [][]*job.Job, unknown []job.Ref) {
	if len(f.Refs) == 0 {
		parts = [][]*job.Job{l.state.Pending(), l.state.Booked()}
		if ended && (len(f.States) == 0 || slices.ContainsFunc(f.States, job.State.Ended)) {
			parts = append(parts, l.state.Ended())
		}
	}
	for _, ref := range f.Refs {
		if selected := l.state.Select(ref); len(selected) > 0 {
			parts = append(parts, selected)
		} else {
			unknown = append(unknown, ref)
		}
	}
	return parts, unknown
}

// merge puts the jobs that pass in the order of their ids, each once.
func merge(parts [][]*job.Job, passes func(*job.Job) bool) []*job.Job {
	var jobs []*job.Job
	for _, part := range parts {
		for _, j := range part {
			if passes(j) {
				jobs = append(jobs, j)
			}
		}
	}
	order := func(a, b *job.Job) int {
		if a.ID != b.ID || a == b {
			return cmp.Compare(a.ID, b.ID)
		}
		return cmp.Compare(a.Label(), b.Label()) // Two selections from one shared record.
	}
	slices.SortFunc(jobs, order)
	return slices.CompactFunc(jobs, func(a, b *job.Job) bool { return order(a, b) == 0 })
}

func (l *Core) listJobs(now time.Time, c *call, f *api.JobFilter) {
	if !c.checkFilter(f) {
		return
	}
	answer := func(now time.Time) {
		list := l.newList(now)
		w := l.planner.waits
		var parts [][]*job.Job
		parts, list.Unknown = l.gather(f, true)
		var snapshot sched.Snapshot
		if f.Estimates {
			snapshot = l.snapshot()
		}
		c.Respond(func(Archive) protocol.Reply {
			jobs := merge(parts, f.Passes)
			if f.Estimates && (c.Stream || len(jobs) <= largeCount) {
				w = waits{snapshot.Pending, sched.Estimates(now, snapshot)}
			}
			if c.Stream && f.Brief {
				scratch := new(job.Job)
				for _, j := range jobs {
					list.Add(c.view(scratch, j, f, w))
				}
			} else {
				list.Jobs = c.views(jobs, f, w)
			}
			return c.listing(list, jobs, nil)
		})
	}
	// Every srun asks about its running job, on which the scheduler has nothing to say.
	if len(f.Refs) == 1 {
		if j := l.state.Job(f.Refs[0].ID); j != nil && j.State == job.Running && (j.Array == nil || j.Array.ID != j.ID) {
			answer(now)
			return
		}
	}
	l.planner.afterPass(now, answer)
}

// listHistory reads the live jobs first, so one that ends meanwhile comes twice and never goes missing.
func (l *Core) listHistory(now time.Time, c *call, f *api.HistoryFilter) {
	if !c.checkFilter(&f.JobFilter) {
		return
	}
	if !c.Stream && len(f.Refs) == 0 { // It may well be large, and would then be read twice.
		c.Respond(func(Archive) protocol.Reply { return protocol.Reply{Large: true} })
		return
	}
	page := api.HistoryPage{JobList: l.newList(now)}
	w := l.planner.waits
	var parts [][]*job.Job
	after, _ := binary.Uvarint(f.Cursor)
	if after == 0 {
		parts, _ = l.gather(&f.JobFilter, false)
	}
	c.Respond(func(archive Archive) protocol.Reply {
		live := merge(parts, func(j *job.Job) bool { return !j.State.Ended() && history.Pick(f, j) != nil })
		ended, next, err := archive.Query(f, after)
		if next != 0 {
			page.Next = binary.AppendUvarint(nil, next)
		}
		page.Jobs = c.views(append(live, ended...), &f.JobFilter, w)
		return c.listing(page, page.Jobs, err)
	})
}

func (l *Core) why(now time.Time, c *call, ref *job.Ref) {
	f := &api.JobFilter{Refs: []job.Ref{*ref}, Steps: true}
	if !c.checkFilter(f) {
		return
	}
	l.planner.afterPass(now, func(now time.Time) {
		answer := api.Explained{JobList: l.newList(now)}
		w := l.planner.waits
		live := l.state.Select(*ref)
		snapshot := l.snapshot()
		answer.Obstacles = l.obstacles(live, c.by.Admin)
		hideOutput := l.outputHider(c.by.Admin)
		c.Respond(func(archive Archive) protocol.Reply {
			var err error
			jobs := live
			if len(live) == 0 || live[0].Array != nil { // Elements may have left the state.
				inState := map[job.ID]bool{}
				for _, j := range live {
					inState[j.ID] = true
				}
				err = archive.Each(*ref, func(j *job.Job) {
					if !inState[j.ID] {
						jobs = append(jobs, j)
					}
				})
			}
			jobs = merge([][]*job.Job{jobs}, f.Passes)
			if err == nil && len(jobs) == 0 {
				return protocol.Reply{Error: state.UnknownJob(*ref)}
			}
			if i := slices.IndexFunc(jobs, func(j *job.Job) bool { return j.State == job.Pending }); i >= 0 {
				answer.Waiting = new(sched.Explain(now, snapshot, jobs[i].ID))
				for k, line := range answer.Waiting.Lines {
					answer.Waiting.Lines[k] = hideOutput.Replace(line)
				}
			}
			answer.Jobs = c.views(jobs, f, w)
			return c.listing(answer, answer.Jobs, err)
		})
	})
}

func (l *Core) script(_ time.Time, c *call, ref *job.Ref) {
	if !c.checkFilter(&api.JobFilter{Refs: []job.Ref{*ref}}) {
		return
	}
	switch jobs := l.state.Select(*ref); {
	case len(jobs) == 0:
		c.fail(state.UnknownJob(*ref))
	case !c.by.Owns(jobs[0]):
		c.fail(state.Denied(jobs[0]))
	case !jobs[0].Request.Batch:
		c.fail(invalid("job %s is not a batch job, so it has no script", jobs[0].Label()))
	default:
		c.reply(l.state.Program(jobs[0].ID, job.BatchStep).Script)
	}
}

func (l *Core) shares(now time.Time, c *call, _ *api.None) {
	snapshot := l.snapshot()
	c.Respond(func(Archive) protocol.Reply { return c.listing(sched.Standings(now, snapshot), nil, nil) })
}
