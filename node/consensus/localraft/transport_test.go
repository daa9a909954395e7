package localraft

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"skerry/node/consensus/storage"
)

func TestAHeartbeatGetsPastAStalledConnection(t *testing.T) {
	follower, err := Start(soleVoterConfig(t, "follower"))
	must(t, err)
	defer follower.Close()

	var dials atomic.Int32
	config := soleVoterConfig(t, "sender")
	config.Timeout = time.Second
	config.Dial = func(context.Context, string) (net.Conn, error) {
		near, far := net.Pipe()
		if dials.Add(1) == 1 {
			go func() { _, _ = io.Copy(io.Discard, far) }()
		} else {
			go Serve(far, func() *Instance { return follower })
		}
		return near, nil
	}
	sender, err := Start(config)
	must(t, err)
	defer sender.Close()

	header := raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte("sender"), Addr: []byte("sender")}
	request := raft.AppendEntriesRequest{RPCHeader: header, Term: 9}
	var reply raft.AppendEntriesResponse
	address := storage.ServerAddress("follower", "node")
	// Only the follower can give this answer. The term is one that it must learn from an ordinary request.
	err = sender.transport.AppendEntries("follower", address, &request, &reply)
	if err == nil || err.Error() != errNewerTerm.Error() || follower.CurrentTerm() >= request.Term {
		t.Fatalf("got %v, and the follower is in term %d", err, follower.CurrentTerm())
	}

	// A heartbeat of an older term is answered, so that its sender steps down.
	request.Term = 0
	must(t, sender.transport.AppendEntries("follower", address, &request, &reply))
	if reply.Success || reply.Term == 0 {
		t.Errorf("got %+v", reply)
	}
}

// hastyConn makes every deadline for reads expire at once.
type hastyConn struct{ net.Conn }

func (c hastyConn) SetReadDeadline(deadline time.Time) error {
	if !deadline.IsZero() {
		deadline = time.Now()
	}
	return c.Conn.SetReadDeadline(deadline)
}

func TestAReceiverTimesOnlyAPauseWithinARequest(t *testing.T) {
	sender, far := net.Pipe()
	defer sender.Close()
	go func() { _, _ = io.Copy(sender, sender) }() // Each reply comes back as the start of the next request.
	served := &servedConn{Conn: hastyConn{far}}
	buffer := make([]byte, 1)
	for range 2 {
		_, err := served.Write(buffer)
		must(t, err)
		_, err = served.Read(buffer)
		must(t, err)
	}
	if _, err := served.Read(buffer); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestAFollowerIsNotUnresponsiveWhileALargeBatchTravels(t *testing.T) {
	in := &Instance{config: Config{Timeout: 10 * time.Second}}
	in.followers.update("f", func(f *follower) {
		f.lastStored = time.Now().Add(-30 * time.Second)
		f.bytesOnTheirWay = 7 << 20
	})
	if in.Progress("f").Unresponsive {
		t.Error("it answers heartbeats, yet counts as unresponsive")
	}
	in.followers.update("f", func(f *follower) { f.lastAnswered = f.lastStored })
	if !in.Progress("f").Unresponsive {
		t.Error("it answers nothing, yet counts as responsive")
	}
}
