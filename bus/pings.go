package bus

// Every node pings its hub at each PingInterval. The NATS server needs 32 KiB of stack for any write to a client, which
// the runtime takes back and gives again as often: 40 MB for 1,000 nodes. So the relay answers those pings itself.
//
// An answer then no longer shows that the server has acted on what came before the ping. A Client never relies on that,
// except for its first ping, which the server does get.

import (
	"bytes"
	"errors"
	"net"
	"os"
	"strconv"
	"sync/atomic"
	"time"
)

const (
	natsPing = "PING\r\n"
	natsPong = "PONG\r\n"
)

// answerPings wraps the two connections of a relay, so that a node's pings turn into pongs from the server's side.
func answerPings(node, server net.Conn) (fromNode, fromServer net.Conn) {
	pongs := &pongInserter{Conn: server}
	return &pingRemover{Conn: node, pongs: pongs}, pongs
}

// pingRemover is a node's stream without the pings that arrive alone. Only one goroutine may read it.
type pingRemover struct {
	net.Conn
	pongs     *pongInserter
	messages  messageTracker
	hasPinged bool
}

func (r *pingRemover) Read(p []byte) (int, error) {
	for {
		n, err := r.Conn.Read(p)
		isPing := err == nil && r.messages.isBetween() && string(p[:n]) == natsPing
		if isPing && r.hasPinged {
			r.pongs.owe()
			continue
		}
		r.hasPinged = r.hasPinged || isPing
		r.messages.follow(p[:n])
		return n, err
	}
}

// pongInserter is the server's stream, with the pongs that are owed put between its messages. Only one goroutine may
// read it, with room for a pong. Only that one writes to the node, so a slow link never holds up the node's reports.
type pongInserter struct {
	net.Conn
	messages messageTracker
	owed     atomic.Int64
}

// owe adds a pong, and interrupts the reader.
func (i *pongInserter) owe() {
	i.owed.Add(1)
	_ = i.SetReadDeadline(time.Unix(1, 0)) // It fails only once the connection is closed.
}

func (i *pongInserter) Read(p []byte) (int, error) {
	for {
		if i.messages.isBetween() && i.owed.Load() > 0 {
			i.owed.Add(-1)
			return copy(p, natsPong), nil
		}
		n, err := i.Conn.Read(p)
		if n > 0 || !errors.Is(err, os.ErrDeadlineExceeded) {
			i.messages.follow(p[:n])
			return n, err
		}
		if err := i.SetReadDeadline(time.Time{}); err != nil {
			return 0, err
		}
	}
}

// messageTracker follows one direction of the NATS protocol, to tell where its messages end. A message is a line. After
// some kinds of line come as many bytes as its last word says, and another end of line.
type messageTracker struct {
	// line is the start of an unfinished line. The server closes a connection on which one grows too long.
	line     []byte
	bodyLeft int
}

func (t *messageTracker) isBetween() bool { return len(t.line) == 0 && t.bodyLeft == 0 }

// follow takes the next bytes of the stream.
func (t *messageTracker) follow(data []byte) {
	for len(data) > 0 {
		if t.bodyLeft > 0 {
			skipped := min(t.bodyLeft, len(data))
			t.bodyLeft -= skipped
			data = data[skipped:]
			continue
		}
		part, rest, ended := bytes.Cut(data, []byte("\n"))
		t.line = append(t.line, part...)
		data = rest
		if ended {
			t.bodyLeft = bytesAfter(t.line)
			t.line = t.line[:0]
		}
	}
}

// bytesAfter returns how many more bytes belong to the message that begins with a line.
func bytesAfter(line []byte) int {
	line = bytes.TrimSpace(line)
	switch kind, _, _ := bytes.Cut(line, []byte(" ")); string(kind) {
	case "PUB", "HPUB", "MSG", "HMSG":
		lastWord := line[bytes.LastIndexByte(line, ' ')+1:]
		size, _ := strconv.ParseUint(string(lastWord), 10, 30) // The server refuses a message with a bad size.
		return int(size) + len("\r\n")
	}
	return 0
}
