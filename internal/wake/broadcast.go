package wake

import "sync"

// Broadcast wakes all the goroutines that wait for something to change. Its zero value is ready for use.
type Broadcast struct {
	mu   sync.Mutex
	next chan struct{} // It is nil while nobody waits.
}

// Next returns a channel that the next Notify closes. Call it before looking at the state, so that no change can
// fall between the look and the wait.
func (b *Broadcast) Next() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next == nil {
		b.next = make(chan struct{})
	}
	return b.next
}

// Notify wakes everyone who has called Next. It never blocks.
func (b *Broadcast) Notify() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next != nil {
		close(b.next)
		b.next = nil
	}
}
