package launch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// segmentMakers hears from the kernel which process makes each file in sharedMemoryDir, and tells that process's step.
// Unlike a look at the step's processes, that catches a rank which dies a moment after it began.
type segmentMakers struct {
	fd int

	mu     sync.Mutex // Held from the reading of events until they have been passed on.
	buffer []byte
	steps  map[*segments]bool
}

// watchSegmentMakers returns nil without root, or before Linux 5.13. The watch lasts as long as the process.
func watchSegmentMakers() *segmentMakers {
	if !privileged() { // The kernel would not say who made a file.
		return nil
	}
	fd, err := unix.FanotifyInit(unix.FAN_REPORT_DFID_NAME|unix.FAN_NONBLOCK|unix.FAN_CLOEXEC, unix.O_RDONLY)
	if err != nil {
		return nil
	}
	events := os.NewFile(uintptr(fd), "fanotify")
	raw, err := events.SyscallConn()
	if err != nil || unix.FanotifyMark(fd, unix.FAN_MARK_ADD, unix.FAN_CREATE, unix.AT_FDCWD, sharedMemoryDir) != nil {
		_ = events.Close() // Nothing was written.
		return nil
	}
	m := &segmentMakers{fd: fd, buffer: make([]byte, 16<<10), steps: map[*segments]bool{}}
	go func() {
		_ = raw.Read(func(uintptr) bool { // It is called whenever there are events, and never ends.
			m.mu.Lock()
			defer m.mu.Unlock()
			m.catchUp()
			return false
		})
	}()
	return m
}

func (m *segmentMakers) add(step *segments) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.steps[step] = true
}

// remove returns once the step has heard of every file made so far.
func (m *segmentMakers) remove(step *segments) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.catchUp()
	delete(m.steps, step)
}

// catchUp needs the lock. A file whose event is lost stays where it is.
func (m *segmentMakers) catchUp() {
	for {
		n, err := unix.Read(m.fd, m.buffer)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil {
			return
		}
		for _, c := range parseCreations(m.buffer[:n]) {
			m.attribute(c)
		}
	}
}

func (m *segmentMakers) attribute(c creation) {
	if !isSegmentName(c.name) {
		return
	}
	info, err := os.Lstat(sharedMemoryDir + "/" + c.name)
	if err != nil {
		return
	}
	for step := range m.steps {
		if step.uid == ownerOf(info) && step.hear(segmentOf(info), c.pid) {
			return
		}
	}
}

type creation struct {
	pid  int
	name string
}

// parseCreations reads the events that fanotify(7) describes. Each has one record: a directory's handle, and a name.
func parseCreations(data []byte) (found []creation) {
	const (
		pidAt = 20
		// The record's header and the file system's id come before the handle, which starts with its length and type.
		handleAt     = unix.FAN_EVENT_METADATA_LEN + 4 + 8
		handleHeader = 8
	)
	for len(data) >= unix.FAN_EVENT_METADATA_LEN {
		length := int(binary.NativeEndian.Uint32(data))
		event := data[:length]
		data = data[length:]
		if length < handleAt+handleHeader { // It says that the queue overflowed.
			continue
		}
		nameAt := handleAt + handleHeader + int(binary.NativeEndian.Uint32(event[handleAt:]))
		name, _, _ := bytes.Cut(event[nameAt:], []byte{0})
		found = append(found, creation{pid: int(binary.NativeEndian.Uint32(event[pidAt:])), name: string(name)})
	}
	return found
}
