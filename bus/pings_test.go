package bus

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"runtime"
	"strings"
	"testing"
	"time"

	"skerry/internal/testheap"
)

func TestTheEndsOfMessagesAreFoundHoweverTheyAreCut(t *testing.T) {
	messages := []string{
		"INFO {\"max_payload\": 5} \r\n",
		"PUB a 0\r\n\r\n",
		"PUB a reply 12\r\n\r\nPING\r\nPING\r\n",
		"SUB a 7\r\n",
		"HPUB a 12 15\r\nNATS/1.0\r\n\r\n\n\n\n\r\n",
		"MSG a 7 9\r\nMSG a 7 9\r\n",
		natsPing,
		"HMSG a 7 reply 12 12\r\nNATS/1.0\r\n\r\n\r\n",
	}
	ends := map[int]bool{}
	length := 0
	for _, message := range messages {
		length += len(message)
		ends[length] = true
	}
	stream := []byte(strings.Join(messages, ""))
	for piece := 1; piece <= len(stream); piece++ {
		var tracker messageTracker
		for from := 0; from < len(stream); from += piece {
			to := min(from+piece, len(stream))
			tracker.follow(stream[from:to])
			if tracker.isBetween() != ends[to] {
				t.Fatalf("in pieces of %d, it is wrong after %q", piece, stream[:to])
			}
		}
	}
}

// textPipe is one end of a connection, for a test that says what goes each way.
type textPipe struct {
	t *testing.T
	net.Conn
}

func newTextPipe(t *testing.T) (textPipe, net.Conn) {
	near, far := net.Pipe()
	must(t, near.SetDeadline(time.Now().Add(time.Minute)))
	t.Cleanup(func() { _ = near.Close() })
	return textPipe{t, near}, far
}

func (p textPipe) send(text string) {
	p.t.Helper()
	_, err := io.WriteString(p, text)
	must(p.t, err)
}

func (p textPipe) expect(want string) {
	p.t.Helper()
	got := make([]byte, len(want))
	_, err := io.ReadFull(p, got)
	must(p.t, err)
	if string(got) != want {
		p.t.Fatalf("got %q, want %q", got, want)
	}
}

func TestPingsAreAnsweredBetweenMessagesAndNeverFromWithinOne(t *testing.T) {
	node, nodeStream := newTextPipe(t)
	server, serverStream := newTextPipe(t)
	fromNode, fromServer := answerPings(nodeStream, serverStream)
	go relay(fromNode, fromServer)
	go relay(fromServer, fromNode)
	passes := func(from, to textPipe, text string) {
		t.Helper()
		from.send(text)
		to.expect(text)
	}

	passes(node, server, natsPing) // The first one is the server's to answer.
	passes(server, node, natsPong)
	node.send(natsPing)
	node.expect(natsPong)

	passes(node, server, "PUB a 4\r\n")
	passes(node, server, natsPing) // This is the body and its end.

	passes(server, node, "MSG a 1 4\r\nab")
	node.send(natsPing)
	node.send(natsPing)
	passes(node, server, "SUB b 2\r\n") // By now both pongs are owed.
	passes(server, node, "cd\r\n")
	node.expect(natsPong + natsPong)
	passes(server, node, "MSG a 1 0\r\n\r\n")

	must(t, server.Close())
	if _, err := node.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("after the server closed, the node read %v", err)
	}
}

// attachByHand connects a node that subscribes to its name.
func attachByHand(t *testing.T, hub *Hub, name string) textPipe {
	node, stream := newTextPipe(t)
	go hub.Attach(stream)
	_, err := bufio.NewReader(node).ReadString('\n') // This is the server's INFO.
	must(t, err)
	node.send("CONNECT {\"verbose\":false}\r\nSUB " + name + " 1\r\n")
	node.send(natsPing)
	node.expect(natsPong)
	return node
}

func TestAHubNeedsNoMoreStackToAnswerPings(t *testing.T) {
	hub, err := StartHub(slog.New(slog.DiscardHandler))
	must(t, err)
	defer hub.Close()
	nodes := make([]textPipe, 200)
	for i := range nodes {
		name := fmt.Sprint("n", i)
		nodes[i] = attachByHand(t, hub, name)
		must(t, hub.Publish(name, []byte("x\n")))
		nodes[i].expect("MSG " + name + " 1 2\r\nx\n\r\n")
	}
	for range 3 {
		runtime.GC() // Each collection halves the stacks that are mostly unused.
	}
	before := testheap.Stacks()
	for _, node := range nodes {
		node.send(natsPing)
		node.expect(natsPong)
	}
	if grown := (testheap.Stacks() - before) / len(nodes); grown > 8<<10 {
		t.Errorf("a ping takes %d bytes of stack for each node", grown)
	}
}
