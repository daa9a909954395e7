package cgroup

import (
	"errors"
	"sync"
	"time"
)

// callTimeout is how long a caller waits for a call that should take microseconds. Tests shorten it.
var callTimeout = 10 * time.Second

var errCallTimeout = errors.New("the cgroup did not respond in time")

// timedCalls bounds the wait for calls of the library that can neither be cancelled nor given a deadline.
//
// A call that times out goes on in its goroutine, until it succeeds or its cgroup is removed. The calls run one after
// another all the same, since a late Freeze would otherwise undo the Thaw that followed it.
type timedCalls struct {
	mu       sync.Mutex    // It guards lastDone.
	lastDone chan struct{} // It is closed when the latest call has returned, and is nil before the first.
}

// run makes the call after all earlier ones, and returns its error, or errCallTimeout.
func (c *timedCalls) run(call func() error) error {
	done := make(chan struct{})
	c.mu.Lock()
	previousDone := c.lastDone
	c.lastDone = done
	c.mu.Unlock()

	var err error
	go func() {
		defer close(done)
		if previousDone != nil {
			<-previousDone
		}
		err = call()
	}()
	select {
	case <-done:
		return err
	case <-time.After(callTimeout):
		return errCallTimeout
	}
}
