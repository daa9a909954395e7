package sched

// queue is a heap of ranks. A pass looks at few of the jobs, so sorting them all would be wasted.
type queue []rank

func (q queue) init() {
	for i := len(q)/2 - 1; i >= 0; i-- {
		q.down(i)
	}
}

func (q queue) down(i int) {
	for child := 2*i + 1; child < len(q); i, child = child, 2*child+1 {
		if child+1 < len(q) && q[child+1].before(q[child]) {
			child++
		}
		if !q[child].before(q[i]) {
			return
		}
		q[i], q[child] = q[child], q[i]
	}
}

func (q *queue) pop() rank {
	h := *q
	first := h[0]
	h[0], *q = h[len(h)-1], h[:len(h)-1]
	q.down(0)
	return first
}

func (q *queue) push(r rank) {
	h := append(*q, r)
	for i := len(h) - 1; i > 0 && h[i].before(h[(i-1)/2]); i = (i - 1) / 2 {
		h[i], h[(i-1)/2] = h[(i-1)/2], h[i]
	}
	*q = h
}
