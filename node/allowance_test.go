package node

import (
	"context"
	"errors"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"skerry/node/api"
)

// heldCall is a request that has been handed to hold.
type heldCall struct {
	caller  *os.File
	rested  chan struct{}
	outcome chan error
	release func()
}

// zeros is the body of every request, since only its length counts.
var zeros [api.MaxRequest]byte

func startHold(t *testing.T, user *allowance, size int) *heldCall {
	t.Helper()
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	served := os.NewFile(uintptr(pair[0]), "daemon")
	conn, err := net.FileConn(served)
	if err := errors.Join(err, served.Close()); err != nil {
		t.Fatal(err)
	}
	h := &heldCall{caller: os.NewFile(uintptr(pair[1]), "caller"), rested: make(chan struct{}), outcome: make(chan error, 1)}
	t.Cleanup(func() { _, _ = conn.Close(), h.caller.Close() })
	c := &localCall{conn: conn.(*net.UnixConn), rest: func() { close(h.rested) }}
	c.Body = zeros[:size]
	go func() {
		var err error
		h.release, err = user.hold(t.Context(), c)
		h.outcome <- err
	}()
	return h
}

func receive[T any](t *testing.T, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(time.Minute):
		t.Fatal("the call is stuck")
		panic("unreachable")
	}
}

func (h *heldCall) admitted(t *testing.T) *heldCall {
	t.Helper()
	if err := receive(t, h.outcome); err != nil {
		t.Fatal(err)
	}
	return h
}

func twoUsers() (first, second *allowance) {
	users := newAllowances()
	first, _ = users.enter(1000)
	second, _ = users.enter(1001)
	return first, second
}

func TestLargeRequestsOfOneUserTakeTurns(t *testing.T) {
	user, other := twoUsers()
	first := startHold(t, user, largeRequest+1).admitted(t)
	second := startHold(t, user, api.MaxRequest)
	abandoned := startHold(t, user, api.MaxRequest)
	receive(t, second.rested) // So it keeps none of the user's small calls out.
	startHold(t, user, largeRequest).admitted(t).release()
	startHold(t, other, api.MaxRequest).admitted(t).release()

	_ = abandoned.caller.Close()
	if err := receive(t, abandoned.outcome); !errors.Is(err, context.Canceled) {
		t.Fatalf("a queued call whose caller hung up got %v", err)
	}
	if len(second.outcome) > 0 {
		t.Fatal("two large requests of one user are under way")
	}
	first.release()
	second.admitted(t).release()
	if !user.held.TryAcquire(maxHeld) {
		t.Error("the user is still charged for calls that have ended")
	}
}

func TestUnansweredRequestsAreBoundedForEachUser(t *testing.T) {
	user, other := twoUsers()
	var last *heldCall
	for range maxHeld / largeRequest {
		last = startHold(t, user, largeRequest).admitted(t)
		_ = last.caller.Close()
	}
	for _, size := range []int{1, api.MaxRequest} {
		if err := receive(t, startHold(t, user, size).outcome); err == nil || !strings.Contains(err.Error(), "512 MiB") {
			t.Errorf("%d bytes past the limit got %v", size, err)
		}
	}
	startHold(t, other, api.MaxRequest).admitted(t)
	last.release()
	startHold(t, user, largeRequest).admitted(t)
}
