package bus

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"testing"
)

func TestARelayPassesOnWritesOfEverySize(t *testing.T) {
	sender, from := net.Pipe()
	to, receiver := net.Pipe()
	go relay(to, from)
	for _, size := range []int{1, idleRelayBytes, 2, idleRelayBytes + 1, idleRelayBytes + busyRelayBytes, 3, 100_000} {
		sent := make([]byte, size)
		_, _ = rand.Read(sent)
		go func() { _, _ = sender.Write(sent) }()
		received := make([]byte, size)
		_, err := io.ReadFull(receiver, received)
		must(t, err)
		if !bytes.Equal(sent, received) {
			t.Fatalf("a write of %d bytes has changed", size)
		}
	}
	must(t, sender.Close())
	if _, err := receiver.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("after the sender closed, a read got %v", err)
	}
}
