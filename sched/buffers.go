package sched

import "sync/atomic"

// buffers is the large slices of a finished pass, emptied for the next. A pass follows every change, and with a long
// queue these would be tens of megabytes of garbage each time.
type buffers struct {
	jobs       []queuedJob
	needs      []needs
	positions  heap
	running    []booking
	candidates []candidate
}

// smallBuffer is a number of elements that is not worth saving.
const smallBuffer = 1 << 10

// spareBuffers is one set, or nil. A sync.Pool would keep a set for each thread that has run a pass.
var spareBuffers atomic.Pointer[buffers]

// takeBuffers gives a new pass room for all of its jobs.
func (p *pass) takeBuffers() {
	spare := spareBuffers.Swap(nil)
	if spare == nil {
		spare = new(buffers)
	}
	p.jobs = withRoomFor(spare.jobs, len(p.snapshot.Pending))
	p.queue.lanes = []heap{nil}
	if !p.goesByAccounts() {
		p.queue.lanes[0] = withRoomFor(spare.positions, len(p.snapshot.Pending))
	}
	if cap(spare.needs) <= 2*cap(p.jobs) {
		p.needs = spare.needs
	}
	p.running = spare.running
	p.candidateBuffer = spare.candidates
}

// withRoomFor returns an empty buffer, or a new one in its place if it is too small or far too large.
func withRoomFor[T any](buffer []T, count int) []T {
	if count <= cap(buffer) && cap(buffer) <= max(2*count, smallBuffer) {
		return buffer
	}
	return make([]T, 0, count+count/16) // A growing queue then needs a new one only now and then.
}

// releaseBuffers ends a pass, of which only the plan may be used afterwards.
func (p *pass) releaseBuffers() {
	// The buffers must not keep jobs alive that have left the state.
	clear(p.jobs)
	clear(p.running)
	spareBuffers.Store(&buffers{
		jobs:       p.jobs[:0],
		needs:      p.needs[:0],
		positions:  p.queue.lanes[0][:0],
		running:    p.running[:0],
		candidates: p.candidateBuffer[:0],
	})
}
