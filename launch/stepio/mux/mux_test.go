package mux

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"net"
	"sync"
	"testing"
	"testing/synctest"
)

var small = Limits{Window: 32 << 10, Message: 8 << 10}

// breakingConn is a connection that breaks once it has written so many bytes.
type breakingConn struct {
	net.Conn
	left int
}

func (f *breakingConn) Write(p []byte) (int, error) {
	f.left -= len(p)
	if f.left >= 0 {
		return f.Conn.Write(p)
	}
	n, _ := f.Conn.Write(p[:max(0, len(p)+f.left)])
	return n, errors.Join(net.ErrClosed, f.Close())
}

func payload(i int) []byte { return bytes.Repeat([]byte{byte(i)}, i*131%small.Message) }

func TestEachMessageComesOnceAndInOrderOverBreakingConnections(t *testing.T) {
	const count = 1000
	ends := []*Mux{New(small, small), New(small, small)}
	random := rand.New(rand.NewPCG(1, 2))
	var running sync.WaitGroup
	for _, end := range ends {
		for channel := range 2 {
			running.Go(func() {
				for i := range count {
					if err := end.Send(channel, int32(i), payload(i)); err != nil {
						t.Error(err)
					}
				}
			})
			running.Go(func() {
				next := 0
				end.Receive(channel, func(tag int32, data []byte) bool {
					if int(tag) != next || !bytes.Equal(data, payload(next)) {
						t.Errorf("message %d of %d bytes came in place of %d", tag, len(data), next)
					}
					next++
					return next < count
				})
			})
		}
	}
	go func() {
		running.Wait()
		ends[0].Close()
		ends[1].Close()
	}()
	for closed := false; !closed; {
		a, b := net.Pipe()
		other := make(chan error)
		budget := random.IntN(200 << 10)
		go func() { other <- ends[1].Serve(&breakingConn{b, budget}) }()
		err := errors.Join(ends[0].Serve(&breakingConn{a, random.IntN(200 << 10)}), <-other)
		closed = errors.Is(err, ErrClosed)
		if errors.Is(err, ErrProtocol) {
			t.Fatal(err)
		}
	}
}

func TestAStalledChannelHoldsItsSenderAndNoOtherChannel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sender := New(small, small)
		receiver := New(small, small)
		a, b := net.Pipe()
		go func() { _ = sender.Serve(a) }()
		go func() { _ = receiver.Serve(b) }()
		defer sender.Close()
		sent := 0
		go func() {
			for sender.Send(0, 0, make([]byte, 1024)) == nil {
				sent += 1024
			}
		}()
		synctest.Wait()
		if sent == 0 || sent > small.Window {
			t.Errorf("%d bytes were sent into a window of %d", sent, small.Window)
		}
		sender.Post(1, 0, nil)
		receiver.Receive(1, func(int32, []byte) bool { return false })
	})
}

func TestAHeaderIsLaidOutAsOtherReleasesExpect(t *testing.T) {
	h := header{kind: ackFrame, channel: 1, tag: -1, length: 3, number: 4}
	want := []byte{1, 1, 0, 1, 255, 255, 255, 255, 0, 0, 0, 3, 0, 0, 0, 0, 0, 0, 0, 4}
	if got := h.appendTo(nil); !bytes.Equal(got, want) {
		t.Errorf("it is written as %v", got)
	}
	if got, err := New(small, small).parseHeader(want); got != h || err != nil {
		t.Errorf("it is read as %+v (%v)", got, err)
	}
}
