package protocol

import (
	"sync"

	"skerry/internal/wake"
)

// Queue passes commands or messages to one reader in order, and never blocks a sender. It needs no bound of its
// own: what it contains is bounded by the runs and steps that the node has been given and not told to forget.
type Queue[T any] struct {
	ready chan struct{}

	mu    sync.Mutex
	items []T
}

// NewQueue makes an empty queue.
func NewQueue[T any]() *Queue[T] { return &Queue[T]{ready: make(chan struct{}, 1)} }

// Put adds an item at the end.
func (q *Queue[T]) Put(item T) {
	q.mu.Lock()
	q.items = append(q.items, item)
	q.mu.Unlock()
	q.Wake()
}

// Ready has a token whenever there are items. A reader that receives it must then call Take or Wake.
func (q *Queue[T]) Ready() <-chan struct{} { return q.ready }

// Wake puts a token in Ready.
func (q *Queue[T]) Wake() { wake.Nudge(q.ready) }

// Take removes all items and returns them. There may be none.
func (q *Queue[T]) Take() []T {
	q.mu.Lock()
	defer q.mu.Unlock()
	items := q.items
	q.items = nil
	return items
}

// Len is the number of items that wait.
func (q *Queue[T]) Len() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.items)
}
