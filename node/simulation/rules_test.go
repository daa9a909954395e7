package simulation

import (
	"slices"
	"time"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/node/state"
	"skerry/sched"
)

// checkRules runs after every entry, and requires that what the leader checked before the commit holds after it.
func (l *log) checkRules(data []byte, effects *state.Effects) {
	e, _ := state.Decode(data) // It has been applied.
	if e.Format < l.state.Format && e.Upgraded != 0 && len(l.state.Booked()) > 0 {
		l.note("upgraded under jobs")
	}
	if e.Format == 1 && wire.Size(wire.InFormat(e, 1)) != len(data) {
		l.fatalf("an entry of format 1 has newer fields: %+v", e)
	}
	l.checkStaging(e, effects)
	l.checkAudit(e)
	l.checkReboots(e)
	l.checkKeptPrograms(e, effects.Rows)
	switch {
	case e.Configured != nil && effects.Cluster:
		l.note("reloaded")
	case e.Reserved != nil && e.Reserved.Delete:
		delete(l.users.reserved, e.Reserved.Name)
	case e.Reserved != nil && effects.Cluster:
		l.checkReservation(e.At, &e.Reserved.Reservation)
	case e.Submitted != nil && len(effects.Changes) > 0:
		l.checkWaitingQuota(e.Submitted.Job.User)
	case e.Reported != nil && len(e.Reported.Retries) > 0:
		l.note("tried elsewhere")
	}
	for _, c := range effects.Changes {
		if j := c.New; j != nil && j.State == job.Running && (c.Old == nil || c.Old.State == job.Pending) {
			l.checkRunningQuota(j.User)
			l.checkAccount(e.At, j)
			if l.onStart != nil {
				l.onStart(j)
			}
		}
		if j := c.New; j != nil && j.NeverStarted {
			l.note("never started")
			if l.users.launched[launchKey(j.Allocation[0].Node, j.Run(), job.BatchStep)] {
				l.fatalf("%v is said never to have started, and its script ran", j.Run())
			}
		}
	}
}

// checkKeptPrograms requires that history gets the script of each batch job that ends in format 2, and no environment.
func (l *log) checkKeptPrograms(e *state.Entry, rows []state.Row) {
	for _, row := range rows {
		isDue := e.Format >= 2 && row.Job.Request.Batch && !row.Rerun
		if isDue != (row.Program != nil) {
			l.fatalf("in format %d, the row of %v has the program %v", e.Format, row.Job.Run(), row.Program)
		}
		if !isDue {
			continue
		}
		kept, err := row.Program.Program()
		if err != nil || kept.Env != "" || kept.Script != l.state.Program(row.Job.ID, job.BatchStep).Script {
			l.fatalf("history gets another program than %v ran (%v)", row.Job.Run(), err)
		}
	}
}

// checkAudit requires that no user can make an audit record, that a call which is repeated makes its own only once, and
// that each term of format 2 has one.
func (l *log) checkAudit(e *state.Entry) {
	isAudited := l.state.LastAudit != l.lastAudit
	l.lastAudit = l.state.LastAudit
	switch {
	case !isAudited && e.Leads != "":
		l.fatalf("the term of %s has no audit record", e.Leads)
	case !isAudited || e.Call == "":
	case !e.By.Admin || l.auditedCalls[e.Call] || l.state.Format < 2:
		l.fatalf("the call %s of %+v made an audit record", e.Call, e.By)
	default:
		l.auditedCalls[e.Call] = true
		l.note("audited")
	}
}

// checkStaging requires that a program's pieces are all there when they are needed, and on every replica.
func (l *log) checkStaging(e *state.Entry, effects *state.Effects) {
	if e.Staged != nil {
		l.stagedCalls[e.Staged.Call] = true
		l.disturbStaging()
	}
	if e.StagedBytes != 0 {
		l.note("staged program used")
		if e.Submitted != nil && effects.Answer.Error != nil {
			l.fatalf("a staged submission failed: %v", effects.Answer.Error)
		}
	}
	for call := range l.stagedCalls {
		kept := l.state.HasStaged(call)
		if kept != l.follower.HasStaged(call) || kept && e.Began != nil {
			l.fatalf("the pieces of %s are on only one replica, or have outlived their term", call)
		}
		if !kept {
			delete(l.stagedCalls, call)
		}
		if e.Began != nil {
			l.note("staging cut short")
		}
	}
}

func (l *log) checkReservation(now time.Time, made *job.Reservation) {
	for _, r := range l.state.Reservations {
		overlaps := r.Start.Before(made.End) && made.Start.Before(r.End) && r.End.After(now)
		if r.Name != made.Name && overlaps && slices.Contains(r.Nodes, made.Nodes[0]) {
			l.fatalf("the reservations %+v and %+v share a node", r, made)
		}
	}
	if l.users.reserved[made.Name] {
		l.fatalf("the reservation %s was replaced by another's", made.Name)
	}
	l.users.reserved[made.Name] = true
	for _, j := range l.state.Booked() {
		alloc := j.Allocation.On(made.Nodes[0])
		if made.Users[0] != respectsJobs || j.State != job.Running || alloc == nil || alloc.Released {
			continue
		}
		end := j.Started.Add(j.SuspendedFor + j.TimeLimit)
		if j.TimeLimit == 0 || end.After(made.Start) && end.After(now.Add(time.Second)) {
			l.fatalf("the reservation %+v was made over job %d", made, j.ID)
		}
	}
}

func (l *log) checkWaitingQuota(u job.User) {
	limit := l.state.Settings.Policy.Limits.QueuedJobs
	if limit == nil {
		return
	}
	// A job that was requeued after the check does not count against it.
	waiting := 0
	for _, j := range l.state.Pending() {
		if j.User.UID == u.UID && j.Attempt == 0 {
			waiting += j.Elements()
		}
	}
	if waiting == *limit {
		l.note("at the limit on waiting jobs")
	} else if waiting > *limit {
		l.fatalf("%s has %d waiting jobs, over the limit of %d", u.Name, waiting, *limit)
	}
}

func (l *log) checkRunningQuota(u job.User) {
	limit := l.state.Settings.Policy.Limits.CPUs
	cpus := 0
	for _, j := range l.state.Booked() {
		if j.User.UID == u.UID && j.State.Active() {
			cpus += j.Allocation.Total().CPUs
		}
	}
	if limit != nil && cpus > *limit {
		l.fatalf("%s runs on %d CPUs, over the limit of %d", u.Name, cpus, *limit)
	}
}

// checkAccount requires that a job starts in its owner's account, and within that one's limit and budget.
func (l *log) checkAccount(now time.Time, started *job.Job) {
	accounts := l.state.Settings.Policy.Accounts
	at := slices.IndexFunc(accounts, func(a sched.Account) bool { return slices.Contains(a.Users, started.User.Name) })
	if at < 0 {
		return
	}
	account := accounts[at]
	if started.Request.Account != account.Name {
		l.fatalf("job %d of %s started in the account %q", started.ID, started.User.Name, started.Request.Account)
	}
	l.note("started in " + account.Name)
	cpus := 0
	hours := 0.0
	for _, j := range l.state.Booked() {
		if j.Request.Account == account.Name && j.State.Active() {
			cpus += j.Allocation.Total().CPUs
			if j.Ended.IsZero() {
				hours += float64(j.Allocation.Total().CPUs) * j.TimeLimit.Hours()
			}
		}
	}
	for _, spending := range l.state.Ledger.Spending {
		for _, month := range spending.Months {
			if spending.Account == account.Name && month.Start.Month() == now.Month() {
				hours += month.Hours.CPU
			}
		}
	}
	overBudget := account.Budget != nil && (started.TimeLimit == 0 || hours > *account.Budget.CPUHours+1e-6)
	if limit := account.Limits.CPUs; overBudget || limit != nil && cpus > *limit {
		l.fatalf("with job %d, account %s has %d CPUs, and %v CPU-hours", started.ID, account.Name, cpus, hours)
	}
}

// checkSignal requires that no signal arrives twice. One that is lost leaves its job stuck.
func (s *sim) checkSignal(on *node, sent sentSignal) {
	if s.users.delivered[delivery{on.name, sent}] {
		s.fatalf("job %d got its signal %d twice on %s", sent.job, sent.number, on.name)
	}
	s.users.delivered[delivery{on.name, sent}] = true
	s.note("signal delivered", on.name, sent)
}

// checkNodesFollow requires, once the faults are over, that the nodes have the state's settings and suspensions.
func (s *sim) checkNodesFollow() {
	for _, n := range s.nodes {
		if want := s.log.state.Node(n.name).Settings.Host.MaxProcesses; n.nodeSettings.Host.MaxProcesses != want {
			s.fatalf("%s allows %d processes, and the settings say %d", n.name, n.nodeSettings.Host.MaxProcesses, want)
		}
		for id, r := range n.runs {
			j := s.log.state.Job(id.Job)
			if j == nil || j.Run() != id || r.ended || r.stop != nil {
				continue
			}
			if r.suspended != (j.State == job.Suspended) {
				s.fatalf("job %d is %s, and on %s it is suspended: %v", j.ID, j.State, n.name, r.suspended)
			}
		}
	}
}
