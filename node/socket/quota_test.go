package socket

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

// chargedCall is a request that has been handed to chargeRequest.
type chargedCall struct {
	caller       *os.File
	slotReleased chan struct{}
	outcome      chan error
	release      func()
}

// zeros is the body of every request, since only its length counts.
var zeros [api.MaxRequest]byte

func startCharge(t *testing.T, user *userQuota, size int) *chargedCall {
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
	call := &chargedCall{
		caller:       os.NewFile(uintptr(pair[1]), "caller"),
		slotReleased: make(chan struct{}),
		outcome:      make(chan error, 1),
	}
	t.Cleanup(func() {
		_ = conn.Close()
		_ = call.caller.Close()
	})
	c := &Call{Conn: conn.(*net.UnixConn), releaseSlot: func() { close(call.slotReleased) }}
	c.Body = zeros[:size]
	go func() {
		var err error
		call.release, err = user.chargeRequest(t.Context(), c)
		call.outcome <- err
	}()
	return call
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

func (call *chargedCall) admitted(t *testing.T) *chargedCall {
	t.Helper()
	if err := receive(t, call.outcome); err != nil {
		t.Fatal(err)
	}
	return call
}

func twoUsers() (first, second *userQuota) {
	users := newQuotas()
	first, _ = users.connect(1000)
	second, _ = users.connect(1001)
	return first, second
}

func TestLargeRequestsOfOneUserTakeTurns(t *testing.T) {
	user, other := twoUsers()
	first := startCharge(t, user, largeRequest+1).admitted(t)
	second := startCharge(t, user, api.MaxRequest)
	abandoned := startCharge(t, user, api.MaxRequest)
	receive(t, second.slotReleased) // So it keeps none of the user's small calls out.
	startCharge(t, user, largeRequest).admitted(t).release()
	startCharge(t, other, api.MaxRequest).admitted(t).release()

	_ = abandoned.caller.Close()
	if err := receive(t, abandoned.outcome); !errors.Is(err, context.Canceled) {
		t.Fatalf("a queued call whose caller hung up got %v", err)
	}
	if len(second.outcome) > 0 {
		t.Fatal("two large requests of one user are under way")
	}
	first.release()
	second.admitted(t).release()
	if !user.requestBytes.TryAcquire(maxRequestBytes) {
		t.Error("the user is still charged for calls that have ended")
	}
}

func TestUnansweredRequestsAreBoundedForEachUser(t *testing.T) {
	user, other := twoUsers()
	var last *chargedCall
	for range maxRequestBytes / largeRequest {
		last = startCharge(t, user, largeRequest).admitted(t)
		_ = last.caller.Close()
	}
	for _, size := range []int{1, api.MaxRequest} {
		err := receive(t, startCharge(t, user, size).outcome)
		if err == nil || !strings.Contains(err.Error(), "512 MiB") {
			t.Errorf("%d bytes past the limit got %v", size, err)
		}
	}
	startCharge(t, other, api.MaxRequest).admitted(t)
	last.release()
	startCharge(t, user, largeRequest).admitted(t)
}
