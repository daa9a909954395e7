package sched

// queue is a binary heap with the first position on top. A pass looks at few of the jobs, so sorting them all would be
// wasted. It does not use container/heap, which allocates for each push and pop.
type queue []position

// init makes a heap of positions that are in any order.
func (q queue) init() {
	for i := len(q)/2 - 1; i >= 0; i-- {
		q.siftDown(i)
	}
}

func (q *queue) push(p position) {
	*q = append(*q, p)
	q.siftUp(len(*q) - 1)
}

func (q *queue) pop() position {
	heap := *q
	first := heap[0]
	last := len(heap) - 1
	heap[0] = heap[last]
	*q = heap[:last]
	q.siftDown(0)
	return first
}

func (q queue) siftUp(i int) {
	for i > 0 {
		parent := (i - 1) / 2
		if !q[i].before(&q[parent]) {
			return
		}
		q[i], q[parent] = q[parent], q[i]
		i = parent
	}
}

func (q queue) siftDown(i int) {
	for {
		child := 2*i + 1
		if child+1 < len(q) && q[child+1].before(&q[child]) {
			child++
		}
		if child >= len(q) || !q[child].before(&q[i]) {
			return
		}
		q[i], q[child] = q[child], q[i]
		i = child
	}
}
