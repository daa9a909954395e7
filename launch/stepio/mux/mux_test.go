package link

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

// frail is a connection that breaks once it has written so many bytes.
type frail struct {
	net.Conn
	left int
}

func (f *frail) Write(p []byte) (int, error) {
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
	ends := []*Link{New(small, small), New(small, small)}
	random := rand.New(rand.NewPCG(1, 2))
	var talking sync.WaitGroup
	for _, end := range ends {
		for lane := range 2 {
			talking.Go(func() {
				for i := range count {
					if err := end.Send(lane, int32(i), payload(i)); err != nil {
						t.Error(err)
					}
				}
			})
			talking.Go(func() {
				next := 0
				end.Receive(lane, func(tag int32, data []byte) bool {
					if int(tag) != next || !bytes.Equal(data, payload(next)) {
						t.Errorf("message %d of %d bytes came in place of %d", tag, len(data), next)
					}
					next++
					return next < count
				})
			})
		}
	}
	go func() { talking.Wait(); ends[0].Close(); ends[1].Close() }()
	for closed := false; !closed; {
		a, b := net.Pipe()
		other := make(chan error)
		life := random.IntN(200 << 10)
		go func() { other <- ends[1].Serve(&frail{b, life}) }()
		err := errors.Join(ends[0].Serve(&frail{a, random.IntN(200 << 10)}), <-other)
		closed = errors.Is(err, ErrClosed)
		if errors.Is(err, ErrProtocol) {
			t.Fatal(err)
		}
	}
}

func TestAStalledLaneHoldsItsSenderAndNoOtherLane(t *testing.T) {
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
