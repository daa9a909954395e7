package launch

import (
	"sync"

	"skerry/internal/wake"
)

// queue passes values in order and never blocks the sender. What it holds is
// bounded by the runs and steps that the node has been given and not told to forget.
type queue[T any] struct {
	mu    sync.Mutex
	items []T
	ready chan struct{} // Has a token whenever there are items.
}

func newQueue[T any]() *queue[T] { return &queue[T]{ready: make(chan struct{}, 1)} }

func (q *queue[T]) put(item T) {
	q.mu.Lock()
	q.items = append(q.items, item)
	q.mu.Unlock()
	wake.Nudge(q.ready)
}

func (q *queue[T]) take() []T {
	q.mu.Lock()
	defer q.mu.Unlock()
	items := q.items
	q.items = nil
	return items
}
