package node

import (
	"io"
	"net"
	"sync"
)

// spliceBuffers are large enough that output moves in few system calls.
var spliceBuffers = sync.Pool{New: func() any { return new([128 << 10]byte) }}

// splice copies both ways until either side ends, and closes both.
func splice(a, b net.Conn) {
	pump := func(to, from net.Conn) {
		buffer := spliceBuffers.Get().(*[128 << 10]byte)
		defer spliceBuffers.Put(buffer)
		// The wrappers keep the copy to this buffer. A reader that has gone leaves the other direction to drain.
		writer := &writeWatcher{Writer: to}
		_, _ = io.CopyBuffer(writer, struct{ io.Reader }{from}, buffer[:])
		if !writer.failed {
			_, _ = to.Close(), from.Close()
		}
	}
	var back sync.WaitGroup
	back.Go(func() { pump(a, b) })
	pump(b, a)
	back.Wait()
	_, _ = a.Close(), b.Close()
}

type writeWatcher struct {
	io.Writer
	failed bool
}

func (w *writeWatcher) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	w.failed = err != nil
	return n, err
}
