package pmi

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"skerry/job"
)

const (
	// maxStored bounds all that a server holds for its ranks. Beyond it the step fails.
	maxStored = 2 * MaxExchange
	// maxRounds bounds the fences, and the gets of one rank's data, that wait at once.
	maxRounds = 4096
)

// exchange is the data of a step as one node has it, and who waits for what. The Server's lock guards it.
type exchange struct {
	values   map[string][]byte // Of PMI-1.
	puts     map[string]bool   // The keys that other nodes have yet to get.
	remote   map[int][]byte    // Of PMIx, by rank.
	stored   int
	rounds   map[string][]*round // By key, the oldest first.
	open     int
	watchers map[int][]func() // By the rank whose data they wait for.
	wanted   map[int]bool     // Local ranks whose data the hub waits for.
	gone     *Failure
}

func newExchange() exchange {
	return exchange{
		values: map[string][]byte{}, puts: map[string]bool{}, remote: map[int][]byte{},
		rounds: map[string][]*round{}, watchers: map[int][]func(){}, wanted: map[int]bool{},
	}
}

// commit is what a PMIx rank has published. The server never looks inside.
type commit struct{ local, remote []byte }

func (c *commit) size() int {
	if c == nil {
		return 0
	}
	return len(c.local) + len(c.remote)
}

type round struct {
	everyone bool
	entered  map[int]func(id uint32)
}

func (s *Server) reserve(size int) error {
	if s.stored+size > maxStored {
		return fmt.Errorf("the ranks have published more than %d MiB", maxStored>>20)
	}
	s.stored += size
	return nil
}

// store keeps a datum in place of any earlier one.
func (s *Server) store(d Datum) error {
	old, known := s.remote[d.Rank]
	if d.Key != "" {
		old, known = s.values[d.Key]
	}
	growth := d.size()
	if known {
		growth = len(d.Value) - len(old)
	}
	if err := s.reserve(growth); err != nil {
		return err
	}
	if d.Key != "" {
		s.values[d.Key] = d.Value
	} else {
		s.remote[d.Rank] = d.Value
		s.wake(d.Rank)
	}
	return nil
}

func (s *Server) commit(number int, more commit) error {
	if err := s.reserve(more.size()); err != nil {
		return err
	}
	r := s.ranks[number]
	if r.committed == nil {
		r.committed = &commit{}
	}
	r.committed.local, r.committed.remote = append(r.committed.local, more.local...), append(r.committed.remote, more.remote...)
	r.unshared = true
	s.wake(number)
	s.supply(number)
	return nil
}

func (s *Server) supply(number int) {
	if r := s.ranks[number]; s.wanted[number] && r.committed != nil {
		delete(s.wanted, number)
		s.config.Send(Message{Supply: &Datum{Rank: number, Value: r.committed.remote}})
	}
}

// dataOf is what a rank has committed for the eyes of this node.
func (s *Server) dataOf(number int) (data []byte, found bool) {
	if r := s.ranks[number]; r != nil && r.committed != nil {
		return r.committed.local, true
	}
	data, found = s.remote[number]
	return data, found
}

// watch calls arrived when dataOf has something.
func (s *Server) watch(c *client, number int, arrived func()) error {
	if c.owed >= maxOwed || len(s.watchers[number]) >= maxRounds {
		return errTooManyWaits
	}
	if s.ranks[number] == nil && len(s.watchers[number]) == 0 {
		s.config.Send(Message{Want: &number})
	}
	c.owed++
	s.watchers[number] = append(s.watchers[number], func() { c.owed--; arrived() })
	return nil
}

var errTooManyWaits = fmt.Errorf("more than %d of its requests wait at once", maxOwed)

func (s *Server) wake(number int) {
	for _, arrived := range s.watchers[number] {
		arrived()
	}
	delete(s.watchers, number)
}

// enter has a rank wait for the members, who are in rising order or nil for all, and then calls release.
func (s *Server) enter(c *client, kind string, members []int, release func(id uint32)) error {
	if c.owed >= maxOwed || s.open >= maxRounds {
		return errTooManyWaits
	}
	f, local := &Fence{Key: kind}, len(s.ranks)
	if members != nil {
		f.Key, local = fmt.Sprintf("%s %x", kind, sha256.Sum256(fmt.Append(nil, members))), 0
		for _, member := range members {
			if f.Nodes = append(f.Nodes, s.nodeOf()[member]); s.ranks[member] != nil {
				local++
			}
		}
		slices.Sort(f.Nodes)
		f.Nodes = slices.Compact(f.Nodes)
	}
	at := slices.IndexFunc(s.rounds[f.Key], func(r *round) bool { return r.entered[c.rank] == nil })
	if at < 0 {
		at = len(s.rounds[f.Key])
		s.rounds[f.Key] = append(s.rounds[f.Key], &round{everyone: members == nil, entered: map[int]func(uint32){}})
		s.open++
	}
	r := s.rounds[f.Key][at]
	c.owed++
	r.entered[c.rank] = func(id uint32) { c.owed--; release(id) }
	if s.checkGone(r); len(r.entered) < local {
		return nil
	}
	f.Data = s.news(r)
	size := 0
	for _, d := range f.Data {
		size += d.size()
	}
	if size > MaxExchange {
		return fmt.Errorf("its node would send more than %d MiB at once", MaxExchange>>20)
	}
	s.config.Send(Message{Fence: f})
	return nil
}

// news is what the members have published that other nodes lack.
func (s *Server) news(r *round) (data []Datum) {
	if len(s.config.Shares) == 1 {
		return nil
	}
	for number := range r.entered {
		if member := s.ranks[number]; member.unshared {
			data = append(data, Datum{Rank: number, Value: member.committed.remote})
			member.unshared = !r.everyone
		}
	}
	if r.everyone {
		for key := range s.puts {
			data = append(data, Datum{Key: key, Value: s.values[key]})
		}
		clear(s.puts)
	}
	return data
}

func (s *Server) checkGone(r *round) {
	if g := s.gone; g != nil && r.everyone {
		s.fail(g.Rank, g.Exit, describeExit(g.Exit)+" while the other ranks still wait for it")
	}
}

// Deliver takes a message from the hub.
func (s *Server) Deliver(m Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case m.Fence != nil && len(s.rounds[m.Fence.Key]) > 0:
		s.keep(m.Fence.Data...)
		rounds := s.rounds[m.Fence.Key]
		for _, release := range rounds[0].entered {
			release(m.Fence.ID)
		}
		if s.rounds[m.Fence.Key], s.open = rounds[1:], s.open-1; len(rounds) == 1 {
			delete(s.rounds, m.Fence.Key)
		}
	case m.Want != nil && s.ranks[*m.Want] != nil:
		s.wanted[*m.Want] = true
		s.supply(*m.Want)
	case m.Supply != nil:
		s.keep(*m.Supply)
	case m.Gone != nil:
		s.gone = m.Gone
		for _, rounds := range s.rounds {
			s.checkGone(rounds[0])
		}
	}
}

func (s *Server) keep(data ...Datum) {
	for _, d := range data {
		if d.Key == "" && s.ranks[d.Rank] != nil {
			continue
		}
		if err := s.store(d); err != nil {
			s.fail(s.config.Shares[s.config.Node].Ranks[0], job.Exit{Code: 1}, "cannot be served: "+err.Error())
			return
		}
	}
}
