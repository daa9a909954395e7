package sched

import (
	"iter"
	"slices"
)

// queue has the positions of the jobs that have yet to have their turn, in one or more lanes. The order within a lane
// is that of the positions. Between lanes it changes during a pass, and pass.popNext decides it.
type queue struct {
	lanes  []heap
	length int
	// laneOrder is a heap of the busy lanes, which popNext keeps. It is empty when it must be made afresh.
	laneOrder []int
}

// reset empties the queue, and gives it so many lanes. The first keeps its buffer.
func (q *queue) reset(lanes int) {
	first := q.lanes[0][:0]
	*q = queue{lanes: make([]heap, max(1, lanes))}
	q.lanes[0] = first
}

// add appends a position without regard to the order, which sort must then restore.
func (q *queue) add(lane int, at position) {
	q.lanes[lane] = append(q.lanes[lane], at)
	q.length++
	q.forgetLaneOrder()
}

// sort restores the order after positions were added or changed.
func (q *queue) sort() {
	q.forgetLaneOrder()
	for _, lane := range q.lanes {
		for i := len(lane)/2 - 1; i >= 0; i-- {
			siftDown(lane, i, (*position).before)
		}
	}
}

// forgetLaneOrder must follow every change but a pop that bears on the order between lanes.
func (q *queue) forgetLaneOrder() { q.laneOrder = q.laneOrder[:0] }

func (q *queue) push(lane int, at position) {
	q.add(lane, at)
	q.lanes[lane].siftUp(len(q.lanes[lane]) - 1)
}

func (q *queue) pop(lane int) position {
	positions := q.lanes[lane]
	first := positions[0]
	last := len(positions) - 1
	positions[0] = positions[last]
	q.lanes[lane] = positions[:last]
	siftDown(q.lanes[lane], 0, (*position).before)
	q.length--
	return first
}

// all yields each position, in no useful order.
func (q *queue) all() iter.Seq[*position] {
	return func(yield func(*position) bool) {
		for _, lane := range q.lanes {
			for i := range lane {
				if !yield(&lane[i]) {
					return
				}
			}
		}
	}
}

// drop takes out the positions that pass a test. It leaves the rest for sort.
func (q *queue) drop(isDropped func(position) bool) {
	q.length = 0
	for i := range q.lanes {
		q.lanes[i] = slices.DeleteFunc(q.lanes[i], isDropped)
		q.length += len(q.lanes[i])
	}
}

// appendBusyLanes adds to a list those that are not empty.
func (q *queue) appendBusyLanes(lanes []int) []int {
	for i, lane := range q.lanes {
		if len(lane) > 0 {
			lanes = append(lanes, i)
		}
	}
	return lanes
}

// heap is a binary heap with the first position on top. A pass looks at few of the jobs, so sorting them all would be
// wasted. It does not use container/heap, which allocates for each push and pop.
type heap []position

func (h heap) siftUp(i int) {
	for i > 0 {
		parent := (i - 1) / 2
		if !h[i].before(&h[parent]) {
			return
		}
		h[i], h[parent] = h[parent], h[i]
		i = parent
	}
}

// siftDown serves the heap of lanes too.
func siftDown[T any](h []T, i int, before func(a, b *T) bool) {
	for {
		child := 2*i + 1
		if child+1 < len(h) && before(&h[child+1], &h[child]) {
			child++
		}
		if child >= len(h) || !before(&h[child], &h[i]) {
			return
		}
		h[i], h[child] = h[child], h[i]
		i = child
	}
}
