package leader

import (
	"context"
	"net"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"skerry/internal/wire"
	"skerry/node/protocol"
)

func TestUsersTakeTurnsAtTheGate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate()
		var mu sync.Mutex
		var served []uint32
		var reads sync.WaitGroup
		read := func(uid uint32) {
			p := &place{ctx: t.Context(), user: g.join(uid, true)}
			reads.Go(func() {
				defer p.user.leave(true)
				if err := p.take(); err != nil {
					t.Error(err)
				}
				mu.Lock()
				served = append(served, uid)
				mu.Unlock()
				time.Sleep(time.Second)
				p.release()
			})
			synctest.Wait()
		}
		for uid := range uint32(gatePlaces) {
			for range 20 {
				read(uid)
			}
		}
		if len(served) != gatePlaces {
			t.Errorf("the first places went to %v", served)
		}
		const bystander = 100
		read(bystander)
		reads.Wait()
		if turn := slices.Index(served, bystander); turn >= 2*gatePlaces {
			t.Errorf("the bystander had turn %d", turn)
		}
		if len(g.users) != 0 {
			t.Errorf("%d users are remembered", len(g.users))
		}
	})
}

func TestAReadWhoseCallerHasGoneLeavesTheGate(t *testing.T) {
	user := newGate().join(1, true)
	first := &place{ctx: t.Context(), user: user}
	gone, hangUp := context.WithCancel(t.Context())
	second := &place{ctx: gone, user: user}
	if err := second.take(); err != nil {
		t.Fatal(err)
	}
	hangUp()
	if second.yield() == nil {
		t.Error("the read goes on")
	}
	second.release()
	if err := first.take(); err != nil {
		t.Error(err)
	}
}

func TestOneUsersCallsAtTheGateAreBounded(t *testing.T) {
	g := newGate()
	for onStream, limit := range map[bool]int{false: maxHubReads, true: maxStreams} {
		joined := 0
		for joined <= limit && g.join(1, onStream) != nil {
			joined++
		}
		if joined != limit || g.join(2, onStream) == nil {
			t.Errorf("%d calls joined, with a limit of %d", joined, limit)
		}
	}
}

func TestAStreamBehindStoppedReadersIsKeptAliveAndThenRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		user := newGate().join(1, true)
		newStream := func() (*streamCall, net.Conn) {
			near, far := net.Pipe()
			return &streamCall{ctx: t.Context(), conn: near, call: &protocol.Call{WantsWorking: true}, user: user}, far
		}
		for range maxOpenStreams {
			s, reader := newStream()
			defer reader.Close()
			s.awaitOpening()
			go func() { _, _ = s.Write([]byte("unread")) }()
		}
		s, daemon := newStream()
		go s.awaitOpening()
		for working := 0; ; working++ {
			var reply protocol.Reply
			if err := wire.ReadWithin(daemon, 2*protocol.WorkingEvery, maxHubBytes, &reply); err != nil {
				t.Fatal(err)
			}
			if !reply.Working {
				if working == 0 || reply.Error == nil || reply.Error.Message != tooManyStalled().Message {
					t.Errorf("after %d signs of work came %+v", working, reply)
				}
				return
			}
		}
	})
}
