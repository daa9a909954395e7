package pmi

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"skerry/job"
)

// fenceRequest is a rank's request to wait for others, at a PMIx fence or a PMI-1 barrier.
type fenceRequest struct {
	client  *client
	kind    string
	members []int // In rising order, or nil for all.
	release func(id uint32)
	// With a timeout, expire may be called in place of release.
	timeout time.Duration
	expire  func()
}

// round is one fence, as this node's members enter it.
type round struct {
	key     string
	members []int
	entered map[int]fenceRequest
	sent    bool // All local members have entered, and the hub has been told.
	timers  []*time.Timer
}

// enter has a rank wait for the members.
func (s *Server) enter(request fenceRequest) error {
	c := request.client
	if c.owed >= maxOwed || s.open >= maxRounds {
		return errTooManyWaits
	}
	r := s.roundFor(request)
	r.entered[c.rank] = request
	c.owed++
	if request.timeout > 0 {
		r.timers = append(r.timers, s.after(request.timeout, func() { s.timeOut(r) }))
	} else if !c.fenced && len(r.entered) == 1 {
		r.timers = append(r.timers, s.after(s.slowStart, func() { s.tellOfSlowStart(r) }))
	}
	c.fenced = true
	s.checkGone(r)
	if len(r.entered) < len(s.localMembers(r)) {
		return nil
	}
	if len(s.config.Allocs) == 1 {
		s.ended++
		s.release(r, fenceID(s.ended))
		return nil
	}
	return s.send(r)
}

// roundFor finds the oldest round of this kind and these members that the rank has yet to enter, or starts one.
func (s *Server) roundFor(request fenceRequest) *round {
	key := request.kind
	if request.members != nil {
		key = fmt.Sprintf("%s %x", request.kind, sha256.Sum256(fmt.Append(nil, request.members)))
	}
	for _, r := range s.rounds[key] {
		if _, entered := r.entered[request.client.rank]; !entered {
			return r
		}
	}
	r := &round{key: key, members: request.members, entered: map[int]fenceRequest{}}
	s.rounds[key] = append(s.rounds[key], r)
	s.open++
	return r
}

func (s *Server) localMembers(r *round) []int {
	if r.members == nil {
		return s.config.Allocs[s.config.Node].Ranks
	}
	return slices.DeleteFunc(slices.Clone(r.members), func(member int) bool { return s.ranks[member] == nil })
}

func (s *Server) send(r *round) error {
	f := &Fence{Key: r.key, Members: r.members, Data: s.news(r)}
	for _, member := range r.members {
		f.Nodes = append(f.Nodes, s.nodeOf()[member])
	}
	slices.Sort(f.Nodes)
	f.Nodes = slices.Compact(f.Nodes)
	size := 0
	for _, d := range f.Data {
		size += d.size()
	}
	if size > MaxExchange {
		return fmt.Errorf("its node would send more than %d MiB at once", MaxExchange>>20)
	}
	r.sent = true
	s.config.Send(Message{Fence: f})
	return nil
}

// news is what the members have published that other nodes lack.
func (s *Server) news(r *round) (data []Datum) {
	everyone := r.members == nil
	for number := range r.entered {
		if member := s.ranks[number]; member.unshared {
			data = append(data, Datum{Rank: number, Value: member.committed.remote})
			member.unshared = !everyone
		}
	}
	if everyone {
		for key := range s.puts {
			data = append(data, Datum{Key: key, Value: s.values[key]})
		}
		clear(s.puts)
	}
	return data
}

func (s *Server) release(r *round, id uint32) {
	s.remove(r)
	for _, request := range r.entered {
		request.release(id)
	}
}

// expire fails a round for all who have entered it here, as one whose time is up can never end for the others.
func (s *Server) expire(r *round) {
	s.remove(r)
	for _, request := range r.entered {
		request.expire()
	}
}

func (s *Server) remove(r *round) {
	for _, timer := range r.timers {
		timer.Stop()
	}
	for _, request := range r.entered {
		request.client.owed--
	}
	s.open--
	s.rounds[r.key] = slices.DeleteFunc(s.rounds[r.key], func(other *round) bool { return other == r })
	if len(s.rounds[r.key]) == 0 {
		delete(s.rounds, r.key)
	}
}

func (s *Server) isOpen(r *round) bool { return slices.Contains(s.rounds[r.key], r) }

// timeOut leaves a round that the hub knows of to the hub, which may have released it already.
func (s *Server) timeOut(r *round) {
	switch {
	case !s.isOpen(r):
	case r.sent:
		s.config.Send(Message{Withdrawal: &Withdrawal{Key: r.key}})
	default:
		s.expire(r)
	}
}

func (s *Server) withdrawn(w *Withdrawal) {
	for i := 0; i < w.Rounds && len(s.rounds[w.Key]) > 0; i++ {
		s.expire(s.rounds[w.Key][0])
	}
}

// tellOfSlowStart breaks the silence of a program's first fence. A task that lives but never starts the program
// cannot be told from one that is slow, so the step goes on.
func (s *Server) tellOfSlowStart(r *round) {
	if !s.isOpen(r) || s.toldSlow {
		return
	}
	s.toldSlow = true
	missing := slices.DeleteFunc(slices.Clone(s.localMembers(r)), func(member int) bool {
		_, entered := r.entered[member]
		return entered
	})
	whom := "ranks on other nodes"
	if len(missing) > 0 {
		whom = "rank " + job.Spans(missing)
	}
	s.config.Notify(fmt.Sprintf("MPI_Init on %s has waited %s for %s; every task of the step must start the MPI program",
		s.config.Allocs[s.config.Node].Node, job.FormatDuration(s.slowStart), whom))
}

func (s *Server) noteGone(exit Failure) {
	if !slices.ContainsFunc(s.gone, func(known Failure) bool { return known.Rank == exit.Rank }) {
		s.gone = append(s.gone, exit)
	}
	s.settle()
	s.checkRounds()
}

func (s *Server) checkRounds() {
	for _, rounds := range s.rounds {
		s.checkGone(rounds[0])
	}
}

// checkGone fails the step if a round waits for a task that has exited.
func (s *Server) checkGone(r *round) {
	fail := func(number int, exit job.Exit) {
		s.fail(number, exit, describeExit(exit)+" while the other ranks still wait for it")
	}
	for _, g := range s.gone {
		if r.members == nil || slices.Contains(r.members, g.Rank) {
			fail(g.Rank, g.Exit)
		}
	}
	// Of most exits the hub says nothing, unless they hold up a fence that it has heard of.
	for _, member := range r.members {
		_, entered := r.entered[member]
		if local := s.ranks[member]; local != nil && local.exit != nil && !entered {
			fail(member, *local.exit)
		}
	}
}
