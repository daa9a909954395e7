package bus

import (
	"io"
	"net"
	"testing"
	"time"
)

func TestWhatCountsAsASignOfLife(t *testing.T) {
	near, hub := net.Pipe()
	defer near.Close()
	go func() { _, _ = io.Copy(io.Discard, hub) }()
	stream := &watchedStream{Conn: near}
	isSignOfLife := func(move func([]byte) (int, error), size int) bool {
		_, err := move(make([]byte, size))
		must(t, err)
		return stream.alive.Swap(false)
	}

	if isSignOfLife(stream.Write, 100) {
		t.Error("a small write counts")
	}
	if !isSignOfLife(stream.Write, 3*bulkPiece/2) {
		t.Error("a large write does not count")
	}
	go func() { _, _ = hub.Write([]byte("part of a message")) }()
	if !isSignOfLife(stream.Read, 100) {
		t.Error("a read does not count")
	}
	stream.awaitSilence(t.Context(), time.Millisecond)
}
