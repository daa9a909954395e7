package pmi

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"skerry/job"
)

const stepName = "step"

// testStep is servers that are joined by a coordinator.
type testStep struct {
	t        *testing.T
	servers  []*Server
	failures chan Failure
	notices  chan string
	exited   func(rank int, exit job.Exit) // It tells the rank's server and the coordinator.
	messages atomic.Int64                  // It counts both directions.
}

func configOf(node, nodes, each int) Config {
	c := Config{
		Name:   stepName,
		Node:   node,
		UID:    uint32(os.Getuid()),
		Allocs: make([]job.StepAlloc, nodes),
		Log:    slog.New(slog.DiscardHandler),
	}
	for rank := range nodes * each {
		alloc := &c.Allocs[rank/each]
		alloc.Node = fmt.Sprint("n", rank/each)
		alloc.Ranks = append(alloc.Ranks, rank)
	}
	return c
}

func startStep(t *testing.T, nodes, each int, edits ...func(*Config)) *testStep {
	s := &testStep{t: t, failures: make(chan Failure, nodes), notices: make(chan string, 16)}
	work := make(chan func(), 1024)
	coordinator := NewCoordinator(configOf(0, nodes, each).Allocs)
	s.exited = func(rank int, exit job.Exit) {
		s.servers[rank/each].Exited(rank, exit)
		work <- func() { s.deliver(coordinator.Exited(rank, exit)) }
	}
	for node := range nodes {
		c := configOf(node, nodes, each)
		c.Notify = func(sentence string) { s.notices <- sentence }
		c.Dir = filepath.Join(t.TempDir(), "pmix")
		c.AsUser = func(f func() error) error { return f() }
		c.Send = func(m Message) {
			if m.Failure != nil {
				s.failures <- *m.Failure
				return
			}
			work <- func() {
				delivery, err := coordinator.Handle(node, m)
				s.messages.Add(int64(1 + len(delivery.To)))
				if err != nil {
					t.Error(err)
				}
				s.deliver(delivery)
			}
		}
		for _, edit := range edits {
			edit(&c)
		}
		server, err := Listen(c)
		s.must(err)
		s.servers = append(s.servers, server)
	}
	var relaying sync.WaitGroup
	relaying.Go(func() {
		for act := range work {
			act()
		}
	})
	t.Cleanup(func() {
		for _, server := range s.servers {
			_ = server.Close() // A test may have closed it.
		}
		work <- func() { close(work) }
		relaying.Wait()
	})
	return s
}

func (s *testStep) deliver(delivery Delivery) {
	for _, node := range delivery.To {
		s.servers[node].Deliver(delivery.Message)
	}
}

func (s *testStep) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

type testRank struct {
	*testStep
	*bufio.Reader
	conn net.Conn
}

func (s *testStep) dial(rank int, hello []byte) testRank {
	conn, err := net.Dial("tcp", s.servers[s.servers[0].nodeOfRank()[rank]].listener.Addr().String())
	s.must(err)
	s.t.Cleanup(func() { _ = conn.Close() })
	s.must(conn.SetDeadline(time.Now().Add(time.Minute)))
	r := testRank{s, bufio.NewReader(conn), conn}
	r.send(hello)
	return r
}

func (r testRank) send(data []byte) {
	_, err := r.conn.Write(data)
	r.must(err)
}

func (s *testStep) pmi1(rank int) testRank {
	r := s.dial(rank, fmt.Appendf(nil, "cmd=initack pmiid=%d\n", rank))
	setSize := fmt.Sprint("cmd=set size=", s.servers[0].size)
	r.exchange("", "cmd=initack", setSize, fmt.Sprint("cmd=set rank=", rank), "cmd=set debug=0")
	return r
}

func (r testRank) exchange(request string, replies ...string) {
	r.t.Helper()
	if request != "" {
		r.send([]byte(request + "\n"))
	}
	for _, want := range replies {
		if got, err := r.ReadString('\n'); got != want+"\n" {
			r.t.Fatalf("after %q: got %q (%v), want %q", request, got, err, want)
		}
	}
}

func frame(order binary.AppendByteOrder, body []byte) []byte {
	return append(order.AppendUint32(order.AppendUint32(make([]byte, 8), uint32(len(body))), 0), body...)
}

func handshake(rank int) []byte {
	body := []byte("native\x00\x00\x00\x00\x08uid_gid_\x00" + stepName + "\x00")
	body = binary.BigEndian.AppendUint32(body, uint32(rank))
	return frame(binary.NativeEndian, append(body, "5.0.8\x00v21\x00\x01hash\x00"...))
}

func (s *testStep) pmix(rank int) testRank {
	r := s.dial(rank, handshake(rank))
	_, err := r.Discard(8)
	s.must(err)
	return r
}

func command(number byte, arguments func(*encoder)) []byte {
	var e encoder
	e.field().uint8(number)
	arguments(&e)
	return frame(binary.BigEndian, e.data)
}

// commitOf has one key, "address".
func commitOf(local, remote string) []byte { return commitKey("address", local, remote) }

func commitKey(key, local, remote string) []byte {
	return command(commandCommit, func(e *encoder) {
		for i, data := range []string{local, remote} {
			e.data = append(e.data, 0, 0, 0, 1, byte(scopeLocal+i), 0, 0, 0, 1, 1)
			var pair encoder
			pair.key(key, typeBlob).blob([]byte(data))
			e.blob(pair.data)
		}
	})
}

// encodeDirectives encodes directives whose values are all 1, which is true or a second.
func encodeDirectives(e *encoder, keys ...string) {
	e.field().size(len(keys))
	if len(keys) > 0 {
		e.uint32(uint32(len(keys)))
	}
	for _, key := range keys {
		e.info(key, typeUint32).uint32(1)
	}
}

func fenceOf(ranks ...int) []byte { return fenceWith(ranks) }

func fenceWith(ranks []int, directives ...string) []byte {
	return command(commandFence, func(e *encoder) {
		e.field().size(len(ranks))
		e.uint32(uint32(len(ranks)))
		for _, rank := range ranks {
			e.process(stepName, rank)
		}
		encodeDirectives(e, directives...)
	})
}

func getOf(rank int, key string, directives ...string) []byte {
	return command(commandGet, func(e *encoder) {
		e.field().text(stepName)
		e.field().uint32(uint32(rank))
		encodeDirectives(e, directives...)
		e.field().text(key)
	})
}

func abortOf(code uint32) []byte {
	return command(commandAbort, func(e *encoder) { e.field().uint32(code) })
}

func cleanupOf(path string) []byte {
	return command(commandJobControl, func(e *encoder) {
		e.field().size(0)
		e.field().size(1)
		e.field().text("pmix.reg.cleanup")
		e.uint32(0)
		e.uint16(typeString)
		e.text(path)
	})
}

// receive requires a reply with this status, which ends with this text.
func (r testRank) receive(status int32, end string) {
	r.t.Helper()
	_, d, err := readFrame(r, binary.BigEndian, maxPMIxRequest)
	r.must(err)
	if got := int32(d.field().uint32()); got != status || !bytes.HasSuffix(d.data, []byte(end)) {
		r.t.Fatalf("got status %d and %q, want %d and %q", got, d.data, status, end)
	}
}

func TestABarrierCostsEachNodeOneExchange(t *testing.T) {
	const nodes, each = 4, 8
	s := startStep(t, nodes, each)
	var ranks []testRank
	for rank := range nodes * each {
		r := s.pmi1(rank)
		r.exchange(fmt.Sprintf("cmd=put kvsname=step key=k%d value=v=%[1]d", rank), "cmd=put_result rc=0 msg=success")
		r.exchange("cmd=barrier_in")
		ranks = append(ranks, r)
	}
	for _, r := range ranks {
		r.exchange("", "cmd=barrier_out rc=0")
		r.exchange("cmd=get key=absent", "cmd=get_result rc=-1 msg=key_not_found value=unknown")
		for other := range ranks {
			want := fmt.Sprint("cmd=get_result rc=0 msg=success value=v=", other)
			r.exchange(fmt.Sprint("cmd=get kvsname=step key=k", other), want)
		}
	}
	if got := s.messages.Load(); got != 2*nodes {
		t.Errorf("%d messages passed the coordinator, want %d", got, 2*nodes)
	}
}

func TestAFenceCostsEachNodeOneExchange(t *testing.T) {
	const nodes, each = 4, 8
	s := startStep(t, nodes, each)
	var ranks []testRank
	for rank := range nodes * each {
		r := s.pmix(rank)
		r.send(commitOf(fmt.Sprint("near", rank), fmt.Sprint("far", rank)))
		r.receive(statusSuccess, "")
		r.send(fenceOf(wildcardRank))
		ranks = append(ranks, r)
	}
	for rank, r := range ranks {
		r.receive(statusSuccess, "")
		for other := range ranks {
			r.send(getOf(other, "address"))
			want := "far"
			if rank/each == other/each {
				want = "near"
			}
			r.receive(statusSuccess, fmt.Sprint(want, other))
		}
	}
	if got := s.messages.Load(); got != 2*nodes {
		t.Errorf("%d messages passed the coordinator, want %d", got, 2*nodes)
	}
}

func TestGetsAndFencesWaitOnlyForWhomTheyName(t *testing.T) {
	s := startStep(t, 3, 1)
	first := s.pmix(0)
	last := s.pmix(2)
	first.send(getOf(2, "address"))
	first.send(getOf(1, "pmix.unknown"))
	first.receive(statusNotFound, "")
	last.send(commitOf("near", "far"))
	last.receive(statusSuccess, "")
	first.receive(statusSuccess, "far")
	first.send(fenceOf(0, 2))
	last.send(fenceOf(2, 0))
	first.receive(statusSuccess, "")
	last.receive(statusSuccess, "")
}

func TestFailuresNameTheRankAndTheCode(t *testing.T) {
	huge := binary.BigEndian.AppendUint32(make([]byte, 8), maxPMIxRequest+1)
	for _, c := range []struct {
		what string
		code int
		act  func(*testStep)
	}{
		{"MPI_Abort with code 256", 1, func(s *testStep) {
			s.pmi1(1).exchange("cmd=abort exitcode=256 message=exitcode=3")
		}},
		{"MPI_Abort with code 7", 7, func(s *testStep) { s.pmix(1).send(abortOf(7)) }},
		{"longer than 4096 bytes", 1, func(s *testStep) { s.pmi1(1).exchange(strings.Repeat("x", maxPMI1Line)) }},
		{"over the limit", 1, func(s *testStep) { s.pmix(1).send(append(huge, 0, 0, 0, 0)) }},
		{`"spawn" is not supported`, 1, func(s *testStep) { s.pmi1(1).exchange("mcmd=spawn") }},
		{"without calling MPI_Finalize", 4, func(s *testStep) {
			s.pmix(1)
			s.servers[1].Exited(1, job.Exit{Code: 4})
		}},
		{"a second MPI program", 1, func(s *testStep) {
			s.pmi1(1)
			s.dial(1, handshake(1))
		}},
		{"still wait for it", 5, func(s *testStep) {
			s.pmi1(0).exchange("cmd=barrier_in")
			s.servers[0].Deliver(Message{Exited: &Failure{Rank: 1, Exit: job.Exit{Code: 5}}})
		}},
	} {
		s := startStep(t, 2, 1)
		c.act(s)
		if f := <-s.failures; f.Rank != 1 || f.Exit.Code != c.code || !strings.Contains(f.What, c.what) {
			t.Errorf("got %+v, want %q and code %d", f, c.what, c.code)
		}
	}
}

func TestOnlyTheJobsUserIsServed(t *testing.T) {
	r := startStep(t, 1, 1, func(c *Config) { c.UID++ }).dial(0, nil)
	_, _ = io.WriteString(r.conn, "cmd=initack pmiid=0\n") // The server may have hung up already.
	if reply, err := r.ReadString('\n'); !isHangUp(err) {
		t.Errorf("got %q (%v)", reply, err)
	}
}

func TestCloseDeletesWhatRanksLeaveToIt(t *testing.T) {
	s := startStep(t, 1, 1)
	path := filepath.Join(t.TempDir(), "segment")
	s.must(os.WriteFile(path, nil, 0o600))
	r := s.pmix(0)
	r.send(cleanupOf(path))
	r.receive(statusSuccess, "")
	s.must(s.servers[0].Close())
	if _, err := os.Stat(path); !os.IsNotExist(err) {
		t.Errorf("the file remains (%v)", err)
	}
}

func TestProcessMapping(t *testing.T) {
	for want, nodeOf := range map[string][]int{
		"(vector,(0,2,2))":                 {0, 0, 1, 1},
		"(vector,(0,1,3),(1,1,1))":         {0, 0, 0, 1},
		"(vector,(0,2,1),(0,2,1),(0,1,1))": {0, 1, 0, 1, 0},
	} {
		if got := formatProcessMapping(nodeOf); got != want {
			t.Errorf("%v: got %s, want %s", nodeOf, got, want)
		}
	}
}
