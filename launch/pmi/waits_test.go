package pmi

import (
	"strings"
	"testing"
	"time"

	"skerry/job"
)

// eachLayout runs a test with two ranks on one node, and on two.
func eachLayout(t *testing.T, test func(*testing.T, *testStep), edits ...func(*Config)) {
	t.Parallel()
	for name, nodes := range map[string]int{"one node": 1, "two nodes": 2} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, startStep(t, nodes, 2/nodes, edits...))
		})
	}
}

func (r testRank) ask(request []byte, status int32, end string) {
	r.t.Helper()
	r.send(request)
	r.receive(status, end)
}

func TestAGetWaitsAsItsDirectivesSay(t *testing.T) {
	eachLayout(t, func(_ *testing.T, s *testStep) {
		asker := s.pmix(0)
		owner := s.pmix(1)
		asker.ask(getOf(1, "a", "pmix.immediate"), statusNotFound, "")
		asker.ask(getOf(1, "a", "pmix.optional"), statusNotFound, "")
		asker.ask(getOf(1, "a", "pmix.timeout"), statusTimeout, "")
		owner.ask(commitKey("a", "1", "1"), statusSuccess, "")
		asker.ask(getOf(1, "a"), statusSuccess, "1")
		owner.ask(commitKey("a", "2", "2"), statusSuccess, "")
		asker.ask(getOf(1, "a", "pmix.get.refresh"), statusSuccess, "2")

		asker.send(getOf(1, "b"))
		asker.ask(getOf(1, "b", "pmix.immediate"), statusSuccess, "2") // The server has read both by now.
		owner.ask(commitKey("b", "3", "3"), statusSuccess, "")
		asker.receive(statusSuccess, "3")
		asker.ask(getOf(1, "never"), statusSuccess, "3") // The client finds that the key is missing.
	})
}

func TestAGetFailsWhenItsRankExitsWithoutACommit(t *testing.T) {
	eachLayout(t, func(_ *testing.T, s *testStep) {
		asker := s.pmix(0)
		asker.send(getOf(1, "a"))
		s.exited(1, job.Exit{})
		asker.receive(statusNotFound, "")
	})
}

func TestAFenceThatTimesOutLeavesNoTrace(t *testing.T) {
	eachLayout(t, func(_ *testing.T, s *testStep) {
		early := s.pmix(0)
		late := s.pmix(1)
		early.ask(commitOf("here", "here"), statusSuccess, "")
		early.ask(fenceWith([]int{wildcardRank}, "pmix.timeout"), statusTimeout, "")
		late.ask(fenceWith([]int{wildcardRank}, "pmix.timeout"), statusTimeout, "")
		early.send(fenceOf(wildcardRank))
		late.ask(fenceOf(wildcardRank), statusSuccess, "")
		early.receive(statusSuccess, "")
		late.ask(getOf(0, "address", "pmix.immediate"), statusSuccess, "here")
	})
}

func TestAFenceOfSomeRanksFailsWhenOneOfThemExits(t *testing.T) {
	for _, member := range []int{1, 3} { // On the waiter's node, and on another.
		for _, exitsFirst := range []bool{true, false} {
			s := startStep(t, 2, 2)
			waiter := s.pmix(0)
			s.exited(2, job.Exit{}) // It is no member.
			if exitsFirst {
				s.exited(member, job.Exit{Code: 5})
			}
			waiter.send(fenceOf(0, member))
			waiter.ask(getOf(0, "pmix.any"), statusNotFound, "")
			if !exitsFirst {
				s.exited(member, job.Exit{Code: 5})
			}
			if f := <-s.failures; f.Rank != member || f.Exit.Code != 5 {
				t.Errorf("got %+v, want the exit of rank %d", f, member)
			}
		}
	}
}

func TestAStartThatWaitsLongSaysForWhom(t *testing.T) {
	s := startStep(t, 1, 4)
	s.servers[0].mu.Lock()
	s.servers[0].fences.slowStartDelay = time.Millisecond
	s.servers[0].mu.Unlock()
	s.pmi1(1).exchange("cmd=barrier_in")
	if notice := <-s.notices; !strings.Contains(notice, "on n0") || !strings.Contains(notice, "for rank 0,2-3") {
		t.Errorf("got %q", notice)
	}
}

func interactive(c *Config) { c.Interactive = true }

func TestAProgramInATerminalRunsStandaloneOnceAnotherTaskHasExited(t *testing.T) {
	eachLayout(t, func(t *testing.T, s *testStep) {
		r := s.dial(0, []byte("cmd=initack pmiid=0\n"))
		s.servers[0].Deliver(Message{Exited: &Failure{Rank: 1}})
		r.exchange("", "cmd=initack", "cmd=set size=1", "cmd=set rank=0", "cmd=set debug=0")
		r.exchange("cmd=barrier_in", "cmd=barrier_out rc=0")
		r.exchange("cmd=abort exitcode=7")
		for _, want := range []string{"runs as one rank", "MPI_Abort with code 7"} {
			if notice := <-s.notices; !strings.Contains(notice, want) {
				t.Errorf("got %q, want %q", notice, want)
			}
		}
		if len(s.failures) > 0 {
			t.Errorf("the step was ended by %+v", <-s.failures)
		}
	}, interactive)
}

func TestAProgramInATerminalJoinsTheTasksThatRunItToo(t *testing.T) {
	eachLayout(t, func(t *testing.T, s *testStep) {
		r := s.dial(0, []byte("cmd=initack pmiid=0\n"))
		other := s.pmi1(1)
		<-s.servers[0].peersKnown
		r.exchange("", "cmd=initack", "cmd=set size=2")
		other.exchange("cmd=abort exitcode=7")
		if f := <-s.failures; f.Rank != 1 {
			t.Errorf("got %+v", f)
		}
	}, interactive)
}

func TestProgramsSideBySideInOneTaskShareNothing(t *testing.T) {
	s := startStep(t, 1, 1)
	first := s.pmi1(0)
	second := s.pmi1(0)
	first.exchange("cmd=put key=k value=v", "cmd=put_result rc=0 msg=success")
	second.exchange("cmd=barrier_in", "cmd=barrier_out rc=0")
	second.exchange("cmd=get key=k", "cmd=get_result rc=-1 msg=key_not_found value=unknown")
	first.exchange("cmd=get_my_kvsname", "cmd=my_kvsname kvsname=step rc=0")
	second.exchange("cmd=get_my_kvsname", "cmd=my_kvsname kvsname=step.1 rc=0")
	second.exchange("cmd=abort exitcode=7")
	if f := <-s.failures; f.Exit.Code != 7 {
		t.Errorf("got %+v", f)
	}
}

func TestMessagesThatNoCoordinatorWouldSendAreIgnored(t *testing.T) {
	s := startStep(t, 1, 2)
	early := s.pmi1(0)
	early.exchange("cmd=barrier_in")
	early.exchange("cmd=get_appnum", "cmd=appnum appnum=0 rc=0") // The server has read both by now.
	s.servers[0].Deliver(Message{Withdrawal: &Withdrawal{Key: barrierKind, Fences: 1}})
	s.servers[0].Deliver(Message{Exited: &Failure{Rank: 2}})
	s.pmi1(1).exchange("cmd=barrier_in", "cmd=barrier_out rc=0")
	early.exchange("", "cmd=barrier_out rc=0")
	if len(s.failures) > 0 {
		t.Errorf("the step was ended by %+v", <-s.failures)
	}
}
