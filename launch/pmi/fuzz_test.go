package pmi

import (
	"bufio"
	"bytes"
	"net"
	"slices"
	"testing"
)

func FuzzPMI1(f *testing.F) {
	f.Add([]byte("cmd=initack pmiid=1\ncmd=init pmi_version=1 pmi_subversion=1\ncmd=get_maxes\ncmd=get_appnum\ncmd=get_my_kvsname\n" +
		"cmd=put kvsname=step key=a value=b\ncmd=barrier_in\ncmd=get key=a\ncmd=get key=PMI_process_mapping\ncmd=finalize\n"))
	f.Add([]byte("cmd=initack pmiid=1\ncmd=get_universe_size\ncmd=abort exitcode=-7 message=a b\nmcmd=spawn\n"))
	f.Fuzz(func(t *testing.T, input []byte) { converse(t, input, (*Server).servePMI1) })
}

func FuzzPMIx(f *testing.F) {
	bare := func(number byte) []byte { return command(number, func(*encoder) {}) }
	f.Add(slices.Concat(handshake(1), bare(commandJobInfo), bare(commandRegister), cleanupOf("/a,/b"), commitOf("near", "far"),
		fenceOf(everyRank), getOf(1, "key"), getOf(2, "key", "pmix.timeout", "pmix.get.refresh"), bare(commandDeregister), bare(commandFinalize)))
	f.Add(slices.Concat(handshake(1), fenceOf(1, 2), command(commandConstruct, func(e *encoder) { e.field().text("group"); e.field().size(0) }),
		command(commandAbort, func(e *encoder) { e.field().u32(7) })))
	f.Fuzz(func(t *testing.T, input []byte) {
		converse(t, input, func(s *Server, c *client, r *bufio.Reader) error { return s.servePMIx(c, r) })
	})
}

// converse has a server of one rank in three read the input, and ends each fence that it enters. It touches no file.
func converse(t *testing.T, input []byte, serve func(*Server, *client, *bufio.Reader) error) {
	var sent []Message
	config := configOf(1, 3, 1)
	config.Send = func(m Message) { sent = append(sent, m) }
	config.AsUser = func(func() error) error { return nil }
	config.Notify = func(string) {}
	conn, _ := net.Pipe()
	s := newServer(config)
	c := &client{rank: -1, conn: conn, replies: make(chan net.Buffers, 16), gone: make(chan struct{})}
	if serve(s, c, bufio.NewReaderSize(bytes.NewReader(input), maxLine)) == nil {
		t.Fatal("the end of the input went unnoticed")
	}
	s.mu.Lock()
	s.closed = true // No timer acts from now on.
	s.mu.Unlock()
	if s.stored < 0 || s.stored > 8*len(input) {
		t.Fatalf("%d bytes of input are stored as %d", len(input), s.stored)
	}
	for _, m := range sent {
		if m.Want != nil {
			m = Message{Supply: &Datum{Rank: *m.Want}}
		}
		s.Deliver(m)
	}
	if s.open != 0 || len(s.rounds) != 0 {
		t.Fatalf("%d fences remain after each was answered", s.open)
	}
}
