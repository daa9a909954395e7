package pmi

import (
	"fmt"
	"time"

	"skerry/job"
)

// companyWait is how long a program in a terminal waits to learn whether the other tasks run it too.
// Then it supposes that they do, since an older srun or node never says so.
const companyWait = 20 * time.Second

// greet ties a connection to its rank, and sets the server that answers it from then on.
//
// A rank may run one program after another. A program that has no other ranks to meet, and cannot be the step's own,
// runs alone: one beside another in a step of one task, and one in a terminal once other tasks have exited.
func (s *Server) greet(c *client, number int) error {
	if err := c.conn.SetReadDeadline(time.Time{}); err != nil {
		return err
	}
	inTerminal := s.config.Interactive && s.size > 1 && number == 0
	if inTerminal {
		select {
		case <-s.settled:
		case <-time.After(companyWait):
		}
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.ranks[number]
	switch {
	case r == nil:
		return fmt.Errorf("rank %d is not on this node", number)
	case inTerminal && len(s.gone) > 0:
		if s.solos == 0 {
			s.config.Notify("the step's other tasks have exited, so an MPI program here runs as one rank; " +
				"start it with srun or mpirun for more")
		}
		s.newSolo().attach(c, 0)
	case r.client == nil:
		s.attach(c, number)
		s.announce(number)
	case s.size == 1:
		s.newSolo().attach(c, 0)
	default:
		// Nothing tells which of the other ranks' programs goes with which, and a wrong guess would mix them.
		const what = "started a second MPI program beside its first; give each program an srun of its own"
		s.fail(number, job.Exit{Code: 1}, what)
		return fmt.Errorf("rank %d %s", number, what)
	}
	return nil
}

func (s *Server) attach(c *client, number int) {
	r := s.ranks[number]
	s.stored -= r.committed.size()
	*r = rank{client: c, exit: r.exit}
	c.rank = number
	c.server = s
}

// announce tells the rank with the terminal that another runs an MPI program.
func (s *Server) announce(number int) {
	if !s.config.Interactive || number == 0 {
		return
	}
	if s.ranks[0] != nil {
		s.settle()
	} else if number == s.config.Allocs[s.config.Node].Ranks[0] {
		s.config.Send(Message{Joined: true})
	}
}

// newSolo makes a server for one program of one rank. It has no listener, and lasts as long as that connection.
// It may take its parent's lock while it holds its own, and never the other way round.
func (s *Server) newSolo() *Server {
	s.solos++
	c := s.config
	c.Allocs = []job.StepAlloc{{Node: c.Allocs[c.Node].Node, Ranks: []int{0}}}
	c.Node = 0
	c.Dir = fmt.Sprintf("%s.%d", c.Dir, s.solos)
	c.Send = func(m Message) { // A step of one node sends nothing but failures.
		s.mu.Lock()
		defer s.mu.Unlock()
		s.fail(m.Failure.Rank, m.Failure.Exit, m.Failure.What)
	}
	solo := newServer(c)
	solo.storeName = fmt.Sprintf("%s.%d", c.Name, s.solos)
	return solo
}
