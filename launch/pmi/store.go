package pmi

import (
	"bytes"
	"fmt"

	"skerry/job"
)

const (
	// maxStored bounds all that a server holds for its ranks. Beyond it the step fails.
	maxStored = 2 * MaxExchange
	// maxRounds bounds the fences, and the gets of one rank's data, that wait at once.
	maxRounds = 4096
)

var errTooManyWaits = fmt.Errorf("more than %d of its requests wait at once", maxOwed)

// exchange is the data of a step as one node has it, and who waits for what. The Server's lock guards it.
type exchange struct {
	values map[string][]byte // Of PMI-1.
	puts   map[string]bool   // The keys that other nodes have yet to get.
	remote map[int][]byte    // Of PMIx, by rank.
	stored int

	rounds map[string][]*round // By key, the oldest first.
	open   int
	ended  uint32 // The rounds of a step on one node, which needs no hub.

	lookups map[int][]*lookup // By the rank whose data they wait for.
	asked   map[int]bool      // Remote ranks whose data the hub has been asked for.
	wanted  map[int]bool      // Local ranks whose data the hub waits for.

	gone []Failure // The exits that the hub has told of.
}

func newExchange() exchange {
	return exchange{
		values: map[string][]byte{}, puts: map[string]bool{}, remote: map[int][]byte{}, rounds: map[string][]*round{},
		lookups: map[int][]*lookup{}, asked: map[int]bool{}, wanted: map[int]bool{},
	}
}

// commit is what a PMIx rank has published. Each of its commits adds to the end.
type commit struct{ local, remote []byte }

func (c *commit) size() int {
	if c == nil {
		return 0
	}
	return len(c.local) + len(c.remote)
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
	} else if known && bytes.HasPrefix(old, d.Value) { // A fence that waited at the hub brings less than a get did.
		return nil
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
	r.committed.local = append(r.committed.local, more.local...)
	r.committed.remote = append(r.committed.remote, more.remote...)
	r.unshared = true
	s.reviewLookups(number)
	s.supply(number)
	return nil
}

// supply answers the hub once a rank has committed, or has exited and so never will.
func (s *Server) supply(number int) {
	r := s.ranks[number]
	if !s.wanted[number] || r.committed == nil && r.exit == nil {
		return
	}
	delete(s.wanted, number)
	d := &Datum{Rank: number}
	if r.committed != nil {
		d.Value = r.committed.remote
	}
	s.config.Send(Message{Supply: d})
}

// dataOf is what a rank has committed for the eyes of this node.
func (s *Server) dataOf(number int) (data []byte, found bool) {
	if r := s.ranks[number]; r != nil && r.committed != nil {
		return r.committed.local, true
	}
	data, found = s.remote[number]
	return data, found
}

// Deliver takes a message from the hub.
func (s *Server) Deliver(m Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case m.Fence != nil && len(s.rounds[m.Fence.Key]) > 0:
		s.keep(m.Fence.Data...)
		s.release(s.rounds[m.Fence.Key][0], m.Fence.ID)
	case m.Withdrawal != nil:
		s.withdrawn(m.Withdrawal)
	case m.Want != nil && s.ranks[*m.Want] != nil:
		s.wanted[*m.Want] = true
		s.supply(*m.Want)
	case m.Supply != nil:
		delete(s.asked, m.Supply.Rank)
		s.keep(*m.Supply)
	case m.Gone != nil:
		s.noteGone(*m.Gone)
	case m.Joined:
		s.settle()
	}
}

func (s *Server) keep(data ...Datum) {
	for _, d := range data {
		if d.Key == "" && s.ranks[d.Rank] != nil {
			continue
		}
		if err := s.store(d); err != nil {
			s.fail(s.config.Allocs[s.config.Node].Ranks[0], job.Exit{Code: 1}, "cannot be served: "+err.Error())
			return
		}
		if d.Key == "" {
			s.reviewLookups(d.Rank)
		}
	}
}
