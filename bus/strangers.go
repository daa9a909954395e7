package bus

import (
	"slices"
	"sync"
	"syscall"
)

// maxStrangers has room for a large cluster whose nodes all dial a new leader at once.
const maxStrangers = 4096

// strangers are the connections that have yet to prove the secret. Anyone can
// open them, so they must not use up the descriptors, nor keep a node out.
type strangers struct {
	limit int
	mu    sync.Mutex
	conns []*Conn // The oldest first.
}

func newStrangers() *strangers {
	var files syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) // It fails only on a bad pointer.
	return &strangers{limit: int(min(maxStrangers, files.Cur/4))}
}

// add drops the oldest when there are too many: a node's own handshake takes milliseconds.
func (s *strangers) add(conn *Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conns = append(s.conns, conn)
	if len(s.conns) > s.limit {
		_ = s.conns[0].Close()
		s.conns = slices.Delete(s.conns, 0, 1)
	}
}

func (s *strangers) remove(conn *Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.Index(s.conns, conn); i >= 0 {
		s.conns = slices.Delete(s.conns, i, i+1)
	}
}
