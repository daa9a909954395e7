package mux

import (
	"math/bits"
	"sync"
)

const (
	// messageOverhead is added to the size of each message in a window, so that empty messages fill one too.
	// Both ends must use the same.
	messageOverhead = 64
	// minPooledSize is the size from which a message's buffer is worth reusing.
	minPooledSize = 4 << 10
)

// bufferPools keeps bulk output from burdening the garbage collector. Pool i has buffers of 1<<i bytes, up to 512 KiB.
var bufferPools [20]sync.Pool

// message is a message in a channel's queue.
type message struct {
	tag  int32
	data []byte
	// buffer is the whole buffer that data is in, if that came from a pool.
	buffer *[]byte
}

// newMessage returns a message with room for so many bytes, which the caller must fill.
func newMessage(tag int32, size int) message {
	index := poolIndex(size)
	if size < minPooledSize || index >= len(bufferPools) {
		return message{tag: tag, data: make([]byte, size)}
	}
	buffer, ok := bufferPools[index].Get().(*[]byte)
	if !ok {
		buffer = new(make([]byte, 1<<index))
	}
	return message{tag: tag, data: (*buffer)[:size], buffer: buffer}
}

// poolIndex returns the pool of the smallest buffers that have this size.
func poolIndex(size int) int { return bits.Len(uint(size - 1)) }

// cost is how much of a window the message takes.
func (m message) cost() int { return len(m.data) + messageOverhead }

// free gives the message's buffer back, after which its data must not be read.
func (m message) free() {
	if m.buffer != nil {
		bufferPools[poolIndex(len(*m.buffer))].Put(m.buffer)
	}
}
