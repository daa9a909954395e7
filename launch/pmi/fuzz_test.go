package pmi

import (
	"bufio"
	"bytes"
	"net"
	"slices"
	"testing"
)

func FuzzPMI1(f *testing.F) {
	f.Add([]byte("cmd=initack pmiid=1\ncmd=init pmi_version=1 pmi_subversion=1\ncmd=get_maxes\ncmd=get_appnum\n" +
		"cmd=get_my_kvsname\ncmd=put kvsname=step key=a value=b\ncmd=barrier_in\ncmd=get key=a\n" +
		"cmd=get key=PMI_process_mapping\ncmd=finalize\n"))
	f.Add([]byte("cmd=initack pmiid=1\ncmd=get_universe_size\ncmd=abort exitcode=-7 message=a b\nmcmd=spawn\n"))
	f.Fuzz(func(t *testing.T, input []byte) { serveInput(t, input, (*Server).servePMI1) })
}

func FuzzPMIx(f *testing.F) {
	bare := func(number byte) []byte { return command(number, func(*encoder) {}) }
	f.Add(slices.Concat(
		handshake(1), bare(commandJobInfo), bare(commandRegisterEvents), cleanupOf("/a,/b"), commitOf("near", "far"),
		fenceOf(wildcardRank), getOf(1, "key"), getOf(2, "key", "pmix.timeout", "pmix.get.refresh"),
		bare(commandDeregisterEvents), bare(commandFinalize),
	))
	constructGroup := command(commandConstructGroup, func(e *encoder) {
		e.field().text("group")
		e.field().size(0)
	})
	f.Add(slices.Concat(handshake(1), fenceOf(1, 2), constructGroup, abortOf(7)))
	f.Fuzz(func(t *testing.T, input []byte) {
		serveInput(t, input, func(s *Server, c *client, r *bufio.Reader) error { return s.servePMIx(c, r) })
	})
}

// serveInput has a server of one rank in three read the input, and ends each fence that it enters.
// It touches no file.
func serveInput(t *testing.T, input []byte, serve func(*Server, *client, *bufio.Reader) error) {
	var sent []Message
	config := configOf(1, 3, 1)
	config.Send = func(m Message) { sent = append(sent, m) }
	config.AsUser = func(func() error) error { return nil }
	config.Notify = func(string) {}
	conn, _ := net.Pipe()
	s := newServer(config)
	c := newClient(conn)
	c.replies = make(chan net.Buffers, 16)
	if serve(s, c, bufio.NewReaderSize(bytes.NewReader(input), maxPMI1Line)) == nil {
		t.Fatal("the end of the input went unnoticed")
	}
	s.mu.Lock()
	s.closed = true // No timer acts from now on.
	s.mu.Unlock()
	if s.store.size < 0 || s.store.size > 8*len(input) {
		t.Fatalf("%d bytes of input are stored as %d", len(input), s.store.size)
	}
	for _, m := range sent {
		if m.DataRequest != nil {
			m = Message{DataReply: &Datum{Rank: *m.DataRequest}}
		}
		s.Deliver(m)
	}
	if s.fences.open != 0 || len(s.fences.byKey) != 0 {
		t.Fatalf("%d fences remain after each was answered", s.fences.open)
	}
}
