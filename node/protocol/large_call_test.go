package protocol

import (
	"bytes"
	"crypto/rand"
	"net"
	"testing"
)

func TestALargeCallArrivesWholeUnlessItIsOverTheLimit(t *testing.T) {
	const limit = 3 * CallPieceBytes
	for _, size := range []int{1, CallPieceBytes, CallPieceBytes + 1, limit, limit + 1} {
		call := make([]byte, size)
		_, _ = rand.Read(call)
		daemon, leader := net.Pipe()
		written := make(chan error)
		go func() { written <- WriteLargeCall(daemon, call) }()
		read, err := ReadLargeCall(leader, limit)
		if arrived := err == nil && bytes.Equal(read, call); arrived != (size <= limit) {
			t.Errorf("of %d bytes, %d were read: %v", size, len(read), err)
		}
		if err := <-written; err != nil {
			t.Error(err)
		}
	}
}
