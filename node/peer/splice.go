package peer

import (
	"io"
	"net"
	"sync"
)

// spliceBuffer is large enough that a step's output moves in few system calls.
type spliceBuffer [128 << 10]byte

var spliceBuffers = sync.Pool{New: func() any { return new(spliceBuffer) }}

// splice copies between two connections in both directions until either ends, and then closes both.
func splice(a, b net.Conn) {
	var reverse sync.WaitGroup
	reverse.Go(func() { copyOneWay(a, b) })
	copyOneWay(b, a)
	reverse.Wait()
	closeBoth(a, b)
}

// copyOneWay is one direction of splice. When its source ends, it closes both connections, which ends the other
// direction too. When a write fails instead, it leaves them open: what the destination sent before it went away has
// yet to be copied by the other direction.
func copyOneWay(to, from net.Conn) {
	buffer := spliceBuffers.Get().(*spliceBuffer)
	defer spliceBuffers.Put(buffer)
	// Both wrappers hide the methods ReadFrom and WriteTo, with which io.CopyBuffer would ignore the buffer.
	writer := &watchedWriter{Writer: to}
	reader := struct{ io.Reader }{from}
	_, _ = io.CopyBuffer(writer, reader, buffer[:])
	if !writer.failed {
		closeBoth(to, from)
	}
}

func closeBoth(a, b net.Conn) {
	_ = a.Close()
	_ = b.Close()
}

// watchedWriter notes whether its last write failed, which the error of a copy does not tell.
type watchedWriter struct {
	io.Writer
	failed bool
}

func (w *watchedWriter) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	w.failed = err != nil
	return n, err
}
