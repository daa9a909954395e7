package bus

import (
	"context"
	"io"
	"net"
	"testing"

	"skerry/internal/testlog"
)

const private = "hunter2"

// loggedClient connects a client to a hub, and records the logs of both.
func loggedClient(t *testing.T) (*Hub, *Client, *testlog.Recorder) {
	recorder := &testlog.Recorder{}
	hub, err := StartHub(recorder.Logger())
	must(t, err)
	t.Cleanup(hub.Close)
	b := listen(t, "", "alone")
	b.Handle("hub", func(conn net.Conn, _ Peer) { hub.Attach(conn) })
	dial := func(ctx context.Context) (net.Conn, error) { return b.Dial(ctx, b.Self(), "hub") }
	client := NewClientWithLogger(dial, recorder.Logger())
	t.Cleanup(client.Close)
	must(t, client.Wait(t.Context()))
	return hub, client, recorder
}

func TestAHealthyHubLogsOnlyAtDebugAndNoContents(t *testing.T) {
	hub, client, recorder := loggedClient(t)
	must(t, hub.Serve("echo", func(data []byte, reply func([]byte)) { reply(data) }))
	_, err := client.Request(t.Context(), "echo", []byte(private))
	must(t, err)
	hub.Close()
	recorder.Await(t, "library=nats-server", "Server Exiting")
	recorder.Await(t, "library=nats ", "disconnected from the hub")
	client.Close()
	if shown := append(recorder.Warnings(), recorder.Lines("level=INFO")...); len(shown) > 0 {
		t.Errorf("the log has %q", shown)
	}
	if leaks := recorder.Lines(private); len(leaks) > 0 {
		t.Errorf("the log has a message's contents: %q", leaks)
	}
}

func TestTheServersErrorsAreLoggedOnceAndWithoutContents(t *testing.T) {
	hub, _, recorder := loggedClient(t)
	for range 5 {
		near, far := net.Pipe()
		go hub.Attach(far)
		go func() { _, _ = io.WriteString(near, "?"+private+"\r\n") }()
		_, _ = io.Copy(io.Discard, near)
	}
	if lines := recorder.Lines("level=ERROR", "library=nats-server", "parser"); len(lines) != 1 {
		t.Errorf("want one error, got %q", recorder.Warnings())
	}
	if leaks := recorder.Lines(private); len(leaks) > 0 {
		t.Errorf("the log has bytes of the stream: %q", leaks)
	}
}

func TestDroppedMessagesAreLogged(t *testing.T) {
	hub, client, recorder := loggedClient(t)
	conn := client.liveConn()
	unread, err := conn.SubscribeSync("unread")
	must(t, err)
	must(t, unread.SetPendingLimits(1, -1))
	must(t, conn.Flush())
	for range 3 {
		must(t, hub.Publish("unread", nil))
	}
	recorder.Await(t, "level=ERROR", "library=nats ", "messages dropped", "subject=unread")
}
