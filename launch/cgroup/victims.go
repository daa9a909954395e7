package cgroup

import (
	"errors"
	"io"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// maxVictims bounds the kills that are remembered until someone asks.
const maxVictims = 256

// Victims learns from the kernel's log which processes were killed for memory.
// No cgroup file says so. The log needs root and drops records under pressure.
type Victims struct {
	mu     sync.Mutex
	fd     int // Negative without a log.
	recent []victim
}

type victim struct{ cgroup, name string }

// WatchVictims starts at the end of the log, which stays open for the life of the program.
func WatchVictims() *Victims {
	fd, err := unix.Open("/dev/kmsg", unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return &Victims{fd: -1}
	}
	_, _ = unix.Seek(fd, 0, io.SeekEnd) // Otherwise old records come first, and newer ones win.
	return &Victims{fd: fd}
}

// Last names the latest victim in a step, or returns "".
func (v *Victims) Last(g *Group) string {
	v.mu.Lock()
	defer v.mu.Unlock()
	buffer := make([]byte, 8192)
	for v.fd >= 0 {
		n, err := unix.Read(v.fd, buffer)
		if errors.Is(err, unix.EPIPE) { // Records were overwritten.
			continue
		}
		if n <= 0 {
			break
		}
		if _, record, found := strings.Cut(string(buffer[:n]), ";oom-kill:"); found {
			_, record, _ = strings.Cut(record, ",task_memcg=")
			cgroup, rest, _ := strings.Cut(record, ",task=")
			name, _, _ := strings.Cut(rest, ",pid=")
			v.recent = append(v.recent[max(0, len(v.recent)-maxVictims):], victim{cgroup, name})
		}
	}
	// The log's paths start at the true root, which a container does not see: compare the tree, job and step.
	parts := strings.Split(g.Dirs[Memory], "/")
	tail := "/" + strings.Join(parts[max(0, len(parts)-3):], "/")
	for _, kill := range slices.Backward(v.recent) {
		if strings.HasSuffix(kill.cgroup, tail) {
			return kill.name
		}
	}
	return ""
}
