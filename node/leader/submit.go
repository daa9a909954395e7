package leader

import (
	"cmp"
	"slices"
	"time"

	"skerry/job"
	"skerry/job/wire"
	"skerry/node/api"
	"skerry/node/state"
	"skerry/sched"
	"skerry/topology"
)

// maxWaiting bounds the records of waiting jobs, and so the leader's memory. An array is one record.
const maxWaiting = 500_000

func (l *Logic) submit(now time.Time, c *call, s *api.Submission) {
	accepted := func(a state.Answer) { c.reply(api.Submitted{ID: a.Job, Cluster: l.state.Settings.Cluster}) }
	if l.repeated(now, c, accepted) {
		return
	}
	if err := checkSubmission(s, c.by); err != nil {
		c.fail(err)
		return
	}
	j := job.Job{ID: l.state.LastJob + 1, User: c.User, Request: s.Request, Array: s.Array, State: job.Pending, Submitted: now}
	if !s.Request.Batch && !s.Detached {
		j.Owner = &c.Process
	}
	l.withPasts(now, c, &j.Request.Dependency, func(now time.Time, pasts state.Pasts) {
		switch err := l.admit(now, &j); {
		case err != nil:
			c.fail(err)
		case s.TestOnly:
			l.estimate(now, c, &j)
		case l.state.Waiting() >= maxWaiting:
			c.fail(invalid("%d jobs are waiting, which is the most that a cluster holds; submit later, or as an array", maxWaiting))
		default:
			l.carryOut(now, c, state.Entry{Submitted: &state.Submission{Job: j, Program: s.Program, Past: pasts}}, accepted)
		}
	})
}

// admit has the scheduler judge a waiting job, and sets its partition and time limit.
func (l *Logic) admit(now time.Time, j *job.Job) *api.Error {
	// What can ever run does not depend on who is silent just now.
	snapshot := sched.Snapshot{Cluster: l.state.Cluster()}
	if snapshot.Cluster.CountsQueued() {
		snapshot.Running, snapshot.Pending = l.state.Booked(), l.state.Pending()
	}
	var err error
	if j.Partition, j.TimeLimit, err = sched.Admit(now, snapshot, j); err != nil {
		return invalid("%v", err)
	}
	if d := j.Request.Deadline; !d.IsZero() && now.Add(leastTime(j)).After(d) {
		return invalid("the job cannot end by its deadline; move --deadline, or lower --time or --time-min")
	}
	return nil
}

func (l *Logic) estimate(now time.Time, c *call, j *job.Job) {
	snapshot, cluster := l.snapshot(), l.state.Settings.Cluster
	j.ID = l.state.LastJob + 1
	c.Respond(func(Archive) Reply {
		snapshot.Pending = append(slices.Clip(snapshot.Pending), j)
		return Reply{Body: wire.Marshal(api.Submitted{ID: j.ID, Cluster: cluster, Estimate: new(sched.Explain(now, snapshot, j.ID))})}
	})
}

// withPasts finds how the ended targets of a dependency ended, in history if need be, and refuses unknown ones.
func (l *Logic) withPasts(now time.Time, c *call, d *job.Dependency, then func(time.Time, state.Pasts)) {
	pasts := state.Pasts{}
	var resume func(now time.Time)
	resume = func(now time.Time) {
		var missing []job.ID
		for _, condition := range d.Conditions {
			id := condition.On.ID
			if past, known := l.state.PastOf(id); past != nil {
				pasts[id] = *past
			} else if _, found := pasts[id]; !known && !found && condition.Kind != job.Singleton {
				missing = append(missing, id)
			}
		}
		if len(missing) == 0 {
			then(now, pasts)
			return
		}
		c.Continue(func(archive Archive) func(time.Time) {
			for _, id := range missing {
				past, err := readPast(archive, id)
				if err != nil {
					return func(time.Time) { c.fail(err) }
				}
				pasts[id] = past
			}
			return resume // Another target may have been forgotten meanwhile.
		})
	}
	resume(now)
}

func readPast(archive Archive, id job.ID) (past state.Past, _ *api.Error) {
	found := false
	err := archive.Each(job.Ref{ID: id}, func(j *job.Job) {
		if found = true; j.State == job.Completed {
			return
		}
		if past.Failed = true; j.Array.Shared() {
			past.Indexes = slices.AppendSeq(past.Indexes, j.Array.Waiting.All())
		} else if j.Array != nil && j.Array.ID == id {
			past.Indexes = append(past.Indexes, j.Array.Index)
		}
	})
	slices.Sort(past.Indexes)
	switch {
	case err != nil:
		return past, invalid("looking up job %d: %v", id, err)
	case !found:
		return past, invalid("Job dependency problem: there is no job %d to depend on; check --dependency", id)
	}
	return past, nil
}

// checkSubmission holds a request to its limits. The commands check too, but any program can call.
func checkSubmission(s *api.Submission, by state.Caller) *api.Error {
	switch {
	case s.Request.Batch && !s.TestOnly && (s.Program == nil || s.Program.Script == ""):
		return invalid("a batch job needs a script")
	case !s.Request.Batch && s.Array != nil:
		return invalid("only sbatch can submit an array")
	case s.Request.Nice < 0 && !by.Admin:
		return api.Errorf(api.Denied, "Access/permission denied: only an admin may give a negative --nice")
	case s.Array != nil && (len(s.Array.Waiting) == 0 || s.Array.Limit < 0):
		return invalid("an array needs elements")
	case s.Array != nil:
		if err := s.Array.Waiting.Check(); err != nil {
			return invalid("%v", err)
		}
	}
	return cmp.Or(checkRequest(&s.Request), checkProgram(s.Program))
}

func checkRequest(r *job.Request) *api.Error {
	texts := slices.Concat(r.Partitions, r.MailTypes, []string{
		r.Name, r.Reservation, r.Account, r.QOS, r.WCKey, r.Comment, r.MailUser, r.WorkDir, r.SubmitDir, r.SubmitHost,
		r.Files.Stdin, r.Files.Stdout, r.Files.Stderr, string(r.Requeue),
	})
	if err := cmp.Or(checkTexts(texts...), checkShape(&r.Shape)); err != nil {
		return err
	}
	// These two are only shown, and a --wrap can be as long as a script.
	r.Command, r.SubmitLine = cut(r.Command), cut(r.SubmitLine)
	if len(r.Partitions)+len(r.MailTypes) > maxNames || len(r.Dependency.Conditions) > job.MaxConditions {
		return invalid("the request names more than %d partitions or %d dependencies", maxNames, job.MaxConditions)
	}
	for i := range r.Dependency.Conditions {
		c := &r.Dependency.Conditions[i]
		if c.Status = ""; c.On.Indexes.Check() != nil {
			return invalid("a dependency names impossible array indexes")
		}
		if err := checkTexts(string(c.Kind)); err != nil {
			return err
		}
	}
	return nil
}

const maxNames = 256

func cut[T ~string](text T) T { return text[:min(len(text), job.MaxText)] }

func checkTexts(texts ...string) *api.Error {
	for _, text := range texts {
		if len(text) > job.MaxText {
			return invalid("%.30q... has %d bytes, and a name, comment or path may have %d", text, len(text), job.MaxText)
		}
	}
	return nil
}

func checkShape(s *job.Shape) *api.Error {
	counts := []int{
		s.MinNodes, s.MaxNodes, s.Tasks, s.TasksPerNode, s.TasksPerCore, s.TasksPerSock, s.TasksPerGPU, s.CPUsPerTask, s.CPUsPerGPU,
		s.MinCPUs, s.ThreadsPerCore, s.GPUs, s.GPUsPerNode, s.GPUsPerTask, s.Switches, s.Layout.Plane,
	}
	if slices.Min(counts) < 0 || slices.Max(counts) > job.MaxTasks || max(s.MinNodes, 1)*s.TasksPerNode > job.MaxTasks {
		return invalid("a count of nodes, tasks, CPUs or GPUs must be between 0 and %d", job.MaxTasks)
	}
	sizes := []job.Bytes{s.MemPerNode, s.MemPerCPU, s.MemPerGPU}
	if slices.Min(sizes) < 0 || slices.Max(sizes) > topology.PiB {
		return invalid("a size of memory must be between 0 and 1024T")
	}
	if max(len(s.Nodes), len(s.Exclude)) > topology.MaxHosts {
		return invalid("a list of nodes may have at most %d names", topology.MaxHosts)
	}
	return cmp.Or(
		checkTexts(s.Constraint, s.GPUType, string(s.Exclusive), string(s.Layout.Kind)),
		checkTexts(s.Nodes...), checkTexts(s.Exclude...), checkTexts(s.Layout.Hosts...),
	)
}

func checkProgram(p *job.Program) *api.Error {
	switch {
	case p == nil:
	case len(p.Script) > job.MaxScript:
		return invalid("the script has %d bytes, over the limit of %d; keep data in a file of its own", len(p.Script), job.MaxScript)
	case sizeOf(p)-len(p.Script) > job.MaxEnvironment:
		return invalid("the environment and arguments take %d bytes, over the limit of %d; unset large variables, or use --export", sizeOf(p)-len(p.Script), job.MaxEnvironment)
	}
	return nil
}
