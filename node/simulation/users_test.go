package simulation

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/node/api"
	"skerry/node/config"
	"skerry/node/protocol"
)

// users is what people did, and what truly came of it.
type users struct {
	accepted  []job.ID
	elements  map[job.ID]int // Each accepted submission has this many.
	alive     map[job.Process]bool
	openCalls int // This many calls have no answer yet.

	submissions map[string]job.ID // The key is the job's name, which each submission has to itself.
	launched    map[string]bool   // The key is a launchKey.
	scripts     map[job.ID]int    // Each job's script began this often.
	finished    map[job.Run]finish
	touched     map[job.ID]bool // These were cancelled or requeued by hand, so their own exits need not stand.

	signalled map[job.ID]int // Each job was sent this many signals.
	delivered map[delivery]bool
	reserved  map[string]bool // These reservations were made and not deleted.

	toTell []job.Run // The ends of these call for mail.
	told   map[job.Run]bool
}

// sentSignal names one call of scancel: each that a job gets has a number of its own.
type sentSignal struct {
	job    job.ID
	number int
}

type delivery struct {
	node string
	sentSignal
}

// awaitsSignal is the comment of a job whose script ends only once it has had a signal.
const awaitsSignal = "awaits a signal"

type finish struct {
	exit    job.Exit
	on      *node
	journal string
}

func newUsers() users {
	return users{
		elements:    map[job.ID]int{},
		alive:       map[job.Process]bool{},
		submissions: map[string]job.ID{},
		launched:    map[string]bool{},
		scripts:     map[job.ID]int{},
		finished:    map[job.Run]finish{},
		touched:     map[job.ID]bool{},
		signalled:   map[job.ID]int{},
		delivered:   map[delivery]bool{},
		reserved:    map[string]bool{},
		told:        map[job.Run]bool{},
	}
}

func (u *users) killAllOn(n *node) {
	maps.DeleteFunc(u.alive, func(p job.Process, _ bool) bool { return p.Node == n.name })
}

// do makes a call as a daemon does: again and again with the same id, until an answer gets through.
func do[Q, R any](s *sim, from *node, as protocol.Call, op api.Call[Q, R], request Q, then func(R, *api.Error)) {
	as.Request = api.Request{Op: string(op), ID: fmt.Sprint("call", s.next()), Body: wire.Marshal(request)}
	answered := false
	began := s.now
	receive := func(reply *protocol.Reply) {
		as.Stream = as.Stream || reply.Large
		if answered || reply.Again || reply.Large {
			return
		}
		var body R
		if reply.Error == nil {
			if err := wire.Unmarshal(reply.Body, &body); err != nil {
				s.fatalf("%v", err)
			}
		}
		answered = true
		s.users.openCalls--
		then(body, reply.Error)
	}
	try := func() bool {
		if t := from.connectedTo; !answered && t != nil && from.core != nil {
			as.Waited = s.now - began
			send(s, from, t.on, &as, func(c *protocol.Call) {
				t.drive(func(now time.Time) {
					t.core.Call(now, c, responder{t, func(r *protocol.Reply) {
						send(s, t.on, from, &streamed{r, c.Stream}, func(m *streamed) { receive(m.Reply) })
					}})
				})
			})
		}
		return !answered
	}
	s.users.openCalls++
	try()
	s.every(2*time.Second, try)
}

func ignore[R any](R, *api.Error) {}

func (s *sim) someone(n *node) protocol.Call {
	uid := s.rand.IntN(3)
	return protocol.Call{
		User:    job.User{UID: uint32(1000 + uid), Name: fmt.Sprint("user", uid)},
		Process: job.Process{Node: n.name, PID: s.next()},
	}
}

var admin = protocol.Call{User: job.User{Name: "root"}, Root: true}

// program is one that the fake launcher can read: how long it runs, and its exit status.
func (s *sim) program() job.Program {
	span := s.upTo(pick(s, []time.Duration{10 * time.Millisecond, 3 * time.Second, 20 * time.Second, 70 * time.Second}))
	exitCode := pick(s, []int{0, 0, 0, 3})
	return job.Program{Env: job.Environ(fmt.Sprint(int64(span), " ", exitCode)), Argv: []string{"work"}}
}

func (s *sim) act() {
	n := pick(s, s.nodes)
	var some job.Ref
	if len(s.users.accepted) > 0 {
		some.ID = pick(s, s.users.accepted[max(0, len(s.users.accepted)-8):])
	}
	filter := api.JobFilter{Refs: []job.Ref{some}}
	switch kind := s.rand.IntN(23); {
	case kind < 12 || some.ID == 0:
		s.submitAs(s.someone(n), n, some)
	case kind < 15:
		s.step(n, some.ID)
	case kind == 15:
		s.users.touched[some.ID] = true
		do(s, n, admin, api.Cancel, api.Cancellation{Filter: filter}, ignore)
	case kind == 16:
		s.users.touched[some.ID] = true
		do(s, n, admin, api.Control, api.JobControl{Filter: filter, Verb: api.Requeue}, ignore)
	case kind == 17:
		do(s, n, admin, api.Update, api.JobUpdate{Filter: filter, Nice: new(s.rand.IntN(5))}, ignore)
	case kind == 18 && s.oneIn(2):
		s.requestReboot(n)
	case kind == 18:
		update := api.NodeUpdate{
			Names:  []string{pick(s, s.nodes).name},
			Verb:   pick(s, []api.NodeVerb{api.DrainNode, api.ResumeNode}),
			Reason: "test",
		}
		do(s, n, admin, api.UpdateNodes, update, ignore)
	case kind == 19:
		do(s, n, admin, api.Control, api.JobControl{Filter: filter, Verb: api.Suspend}, ignore)
		s.after(s.upTo(time.Minute), func() {
			do(s, n, admin, api.Control, api.JobControl{Filter: filter, Verb: api.Resume}, ignore)
		})
	case kind == 20:
		s.reload(n, pick(s, []*config.Settings{s.settings, s.limited}))
	case kind == 21:
		who := s.someone(n)
		for range 4 { // Together, these may be more than the user may queue.
			s.submitAs(who, pick(s, s.nodes), some)
		}
	default:
		s.reserve()
	}
}

// reload commits as much of some settings as the log's format holds.
func (s *sim) reload(from *node, settings *config.Settings) {
	do(s, from, admin, protocol.Configure, *wire.InFormat(settings, s.log.state.Format), ignore)
}

// reserve asks several times at once for the same nodes and time.
func (s *sim) reserve() {
	start := s.term.on.wall().Add(s.upTo(time.Minute))
	r := job.Reservation{Start: start, End: start.Add(s.upTo(time.Minute)), Users: []string{"nobody"}}
	change := api.ReservationChange{Reservation: r, NodeCount: 1, IgnoreJobs: s.oneIn(2)}
	if !change.IgnoreJobs {
		change.Reservation.Users = []string{respectsJobs}
	}
	for range 1 + s.rand.IntN(3) {
		do(s, pick(s, s.nodes), admin, api.Reserve, change, func(_ string, err *api.Error) {
			if err == nil {
				s.note("reservation")
			}
		})
	}
}

// respectsJobs is the user of the reservations that are made without IGNORE_JOBS.
const respectsJobs = "careful"

// signalOnce has the owner of a run that has just started signal it, with one call that is repeated until
// it is answered.
func (s *sim) signalOnce(run job.Run) sentSignal {
	s.users.signalled[run.Job]++
	sent := sentSignal{run.Job, 10 + s.users.signalled[run.Job]}
	if sent.number%2 == int(run.Job%2) { // A message takes the same way, and has the number as its text.
		message := api.Message{Job: job.Ref{ID: run.Job}, Text: strconv.Itoa(sent.number)}
		s.after(s.upTo(5*time.Second), func() { do(s, pick(s, s.nodes), admin, api.Notify, message, ignore) })
		return sent
	}
	request := api.Cancellation{Filter: api.JobFilter{Refs: []job.Ref{{ID: run.Job}}}, Signal: sent.number, Batch: true}
	s.after(s.upTo(5*time.Second), func() { do(s, pick(s, s.nodes), admin, api.Cancel, request, ignore) })
	return sent
}

// largeEvery keeps the large submissions few, since they take most of the simulation's time.
const largeEvery = 1000

// stagedEvery is how rare the programs are that go through the log in pieces.
const stagedEvery = 60

// padForStaging makes a program take three pieces.
func padForStaging(p *job.Program) { p.Argv = append(p.Argv, strings.Repeat("x", 300<<10)) }

// disturbStaging often has the leader change, or the follower restart, soon after a piece.
func (s *sim) disturbStaging() {
	switch {
	case s.faultsOver:
	case s.oneIn(8):
		s.after(s.upTo(20*time.Millisecond), func() { s.elect(s.term.on) })
	case s.oneIn(4):
		s.after(s.upTo(20*time.Millisecond), s.log.restartFollower)
	}
}

// enlarge makes a submission as large as it may be, in one of the ways that strain the messages to a node.
func (s *sim) enlarge(sub *api.Submission, other job.Ref) {
	if s.oneIn(2) {
		sub.Program.Script += strings.Repeat("#", job.MaxScript-len(sub.Program.Script))
		sub.Request.EditShape().Exclude = slices.Repeat([]string{strings.Repeat("x", 200)}, 10_000)
	} else {
		condition := job.Condition{Kind: job.After, On: other}
		sub.Request.Dependency.Conditions = slices.Repeat([]job.Condition{condition}, job.MaxConditions)
	}
	sub.Array, _ = job.ParseArray("1-6")
	sub.Request.EditShape().MinNodes = 1
	sub.Request.EditShape().MaxNodes = 1
	sub.Request.EditShape().CPUsPerTask = 1
	sub.Request.EditShape().GPUsPerNode = 0
	sub.Request.Comment = ""
}

func (s *sim) submitAs(who protocol.Call, n *node, other job.Ref) {
	who.Process = s.someone(n).Process
	nodes := pick(s, []int{1, 1, 1, 2, 3})
	sub := api.Submission{Request: job.Request{
		Name:  fmt.Sprint("job", s.next()),
		Batch: !s.oneIn(6),
		SharedShape: &job.Shape{
			MinNodes:    nodes,
			MaxNodes:    nodes,
			CPUsPerTask: 1 + s.rand.IntN(4),
			GPUsPerNode: s.rand.IntN(4) / 3,
		},
		Partitions: []string{pick(s, []string{"main", "main", "spare"})},
		TimeLimit:  pick(s, []time.Duration{0, 30 * time.Second, 2 * time.Minute}),
		Requeue:    pick(s, []job.Requeue{"", job.RequeueLeased, job.RequeueNever}),
		MailTypes:  mailTypesFor(who.User),
	}}
	if s.oneIn(4) {
		sub.Request.EditShape().Resources = job.Quantities{pick(s, []job.Quantity{
			{Resource: fpga, Amount: 1},
			{Resource: licence, Amount: int64(1 + s.rand.IntN(licences))},
			// Beside a whole GPU these are floors. A half is all of the small card, and the second needs the large one.
			{Resource: job.GPUMemory, Amount: int64(cardMemory) / int64(2+s.rand.IntN(3))},
			{Resource: job.GPUMemory, Amount: int64(cardMemory) * 2 / 3},
		})}
	}
	if nodes == 1 && s.oneIn(6) {
		sub.Request.Container = &job.Container{Image: "ubuntu"}
	}
	if other.ID != 0 && s.oneIn(5) {
		kind := pick(s, []job.ConditionKind{
			job.After, job.AfterOK, job.AfterAny, job.AfterNotOK, job.AfterCorr, job.Singleton,
		})
		sub.Request.Dependency.Conditions = []job.Condition{{Kind: kind, On: job.Ref{ID: pick(s, s.users.accepted)}}}
	}
	elements := 1
	if sub.Request.Batch {
		p := s.program()
		p.Script = "#!/bin/sh"
		sub.Program = &p
		if s.oneIn(5) {
			sub.Array, _ = job.ParseArray(pick(s, []string{"1-3", "1-4%2"}))
		} else if s.oneIn(4) {
			sub.Request.Comment = awaitsSignal
		}
		if other.ID != 0 && s.oneIn(largeEvery) {
			s.enlarge(&sub, other)
		}
		if s.oneIn(20) { // Such a script waits for a turn, and then stays in the node's cache.
			sub.Program.Script = "#!/bin/sh\n" + strings.Repeat("#", 40<<10+s.rand.IntN(3))
		}
		if s.oneIn(stagedEvery) {
			padForStaging(sub.Program)
		}
		if sub.Array != nil {
			elements = sub.Array.Count
		}
	} else {
		sub.Request.Requeue = ""
		s.live(who.Process, 40*time.Second)
	}
	do(s, n, who, api.Submit, sub, func(reply api.Submitted, err *api.Error) {
		if err == nil {
			s.note("accepted", reply.ID)
			s.users.accepted = append(s.users.accepted, reply.ID)
			s.users.elements[reply.ID] = elements
		}
	})
}

func (s *sim) live(p job.Process, longest time.Duration) {
	s.users.alive[p] = true
	s.after(s.upTo(longest), func() { delete(s.users.alive, p) })
}

func (s *sim) step(n *node, id job.ID) {
	who := admin
	who.Process = s.someone(n).Process
	s.live(who.Process, 30*time.Second)
	asked := api.NewStep{Job: id, Program: s.program(), Timeout: 10 * time.Second}
	if s.oneIn(stagedEvery / 4) {
		padForStaging(&asked.Program)
	}
	do(s, n, who, api.CreateStep, asked, func(reply api.CreatedStep, _ *api.Error) {
		if reply.Step != nil {
			s.note("step created", id, reply.Step.ID)
		}
	})
}
