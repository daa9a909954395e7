package simulation

import (
	"fmt"
	"maps"
	"time"

	"skerry/job"
	"skerry/job/wire"
	"skerry/node/api"
	"skerry/node/leader"
)

// users is what people did, and what truly came of it.
type users struct {
	accepted []job.ID
	elements map[job.ID]int // Of each accepted submission.
	alive    map[job.Process]bool
	open     int // Calls with no answer yet.

	submissions map[string]job.ID // By the job's name, which each submission has to itself.
	launched    map[string]bool   // Each step of each run, on each node.
	scripts     map[job.ID]int    // How often each job's script began.
	finished    map[job.Run]finish
	touched     map[job.ID]bool // Cancelled or requeued by hand, so that its own exit need not stand.
}

type finish struct {
	exit    job.Exit
	on      *node
	journal string
}

func newUsers() users {
	return users{
		elements: map[job.ID]int{}, alive: map[job.Process]bool{}, submissions: map[string]job.ID{}, launched: map[string]bool{},
		scripts: map[job.ID]int{}, finished: map[job.Run]finish{}, touched: map[job.ID]bool{},
	}
}

func (u *users) killAllOn(n *node) {
	maps.DeleteFunc(u.alive, func(p job.Process, _ bool) bool { return p.Node == n.name })
}

// do makes a call as a daemon does: again and again with the same id, until an answer gets through.
func do[Q, R any](s *sim, from *node, as leader.Call, op api.Call[Q, R], request Q, then func(R, *api.Error)) {
	as.Request = api.Request{Op: string(op), ID: fmt.Sprint("call", s.next()), Body: wire.Marshal(request)}
	answered, began := false, s.now
	receive := func(reply *leader.Reply) {
		if answered || reply.Again {
			return
		}
		var body R
		if reply.Error == nil {
			if err := wire.Unmarshal(reply.Body, &body); err != nil {
				s.broken("%v", err)
			}
		}
		answered, s.users.open = true, s.users.open-1
		then(body, reply.Error)
	}
	try := func() bool {
		if t := from.hub; !answered && t != nil && from.logic != nil {
			as.Waited = s.now - began
			send(s, from, t.on, &as, func(c *leader.Call) {
				t.drive(func(now time.Time) {
					t.logic.Call(now, c, responder{t, func(r *leader.Reply) { send(s, t.on, from, r, receive) }})
				})
			})
		}
		return !answered
	}
	s.users.open++
	try()
	s.every(2*time.Second, try)
}

func ignore[R any](R, *api.Error) {}

func (s *sim) someone(n *node) leader.Call {
	uid := s.rand.IntN(3)
	return leader.Call{
		User: job.User{UID: uint32(1000 + uid), Name: fmt.Sprint("user", uid)}, Process: job.Process{Node: n.name, PID: s.next()},
	}
}

var admin = leader.Call{User: job.User{Name: "root"}, Root: true}

// program is one that the fake launcher can read: how long it runs, and its exit status.
func (s *sim) program() job.Program {
	span := s.upTo(pick(s, []time.Duration{10 * time.Millisecond, 3 * time.Second, 20 * time.Second, 70 * time.Second}))
	return job.Program{Env: job.Environ(fmt.Sprint(int64(span), " ", pick(s, []int{0, 0, 0, 3}))), Argv: []string{"work"}}
}

func (s *sim) act() {
	n := pick(s, s.nodes)
	var some job.Ref
	if len(s.users.accepted) > 0 {
		some.ID = pick(s, s.users.accepted[max(0, len(s.users.accepted)-8):])
	}
	filter := api.JobFilter{Refs: []job.Ref{some}}
	switch kind := s.rand.IntN(20); {
	case kind < 12 || some.ID == 0:
		s.submit(n, some)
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
	case kind == 18:
		do(s, n, admin, api.UpdateNodes, api.NodeUpdate{Names: []string{pick(s, s.nodes).name}, Verb: pick(s, []api.NodeVerb{api.DrainNode, api.ResumeNode}), Reason: "test"}, ignore)
	default:
		start := s.term.on.wall().Add(s.upTo(time.Minute))
		r := job.Reservation{Start: start, End: start.Add(s.upTo(time.Minute)), Users: []string{"nobody"}}
		do(s, n, admin, api.Reserve, api.ReservationChange{Reservation: r, NodeCount: 1, IgnoreJobs: true}, func(_ string, err *api.Error) {
			if err == nil {
				s.note("reservation")
			}
		})
	}
}

func (s *sim) submit(n *node, other job.Ref) {
	who, nodes := s.someone(n), pick(s, []int{1, 1, 1, 2, 3})
	sub := api.Submission{Request: job.Request{
		Name: fmt.Sprint("job", s.next()), Batch: !s.oneIn(6),
		Shape:      job.Shape{MinNodes: nodes, MaxNodes: nodes, CPUsPerTask: 1 + s.rand.IntN(4), GPUsPerNode: s.rand.IntN(4) / 3},
		Partitions: []string{pick(s, []string{"main", "main", "spare"})},
		TimeLimit:  pick(s, []time.Duration{0, 30 * time.Second, 2 * time.Minute}),
		Requeue:    pick(s, []job.Requeue{"", job.RequeueLeased, job.RequeueNever}),
	}}
	if other.ID != 0 && s.oneIn(5) {
		kind := pick(s, []job.ConditionKind{job.After, job.AfterOK, job.AfterAny, job.AfterNotOK, job.AfterCorr, job.Singleton})
		sub.Request.Dependency.Conditions = []job.Condition{{Kind: kind, On: job.Ref{ID: pick(s, s.users.accepted)}}}
	}
	elements := 1
	if sub.Request.Batch {
		p := s.program()
		p.Script, sub.Program = "#!/bin/sh", &p
		if s.oneIn(5) {
			sub.Array, _ = job.ParseArray(pick(s, []string{"1-3", "1-4%2"}))
			elements = sub.Array.Count
		}
	} else {
		sub.Request.Requeue = ""
		s.live(who.Process, 40*time.Second)
	}
	do(s, n, who, api.Submit, sub, func(reply api.Submitted, err *api.Error) {
		if err == nil {
			s.note("accepted", reply.ID)
			s.users.accepted, s.users.elements[reply.ID] = append(s.users.accepted, reply.ID), elements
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
	do(s, n, who, api.CreateStep, api.NewStep{Job: id, Program: s.program(), Patience: 10 * time.Second}, func(reply api.CreatedStep, _ *api.Error) {
		if reply.Step != nil {
			s.note("step created", id, reply.Step.ID)
		}
	})
}
