package shm

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"skerry/launch/identity"
)

// eventBufferSize has room for some hundreds of events.
const eventBufferSize = 16 << 10

// Watcher hears from the kernel, by fanotify, which process makes each file in /dev/shm.
// Unlike polling, that catches a rank which dies a moment after it began.
type Watcher struct {
	fd int

	// mu guards the fields below and those of each tracker in the set. It is held from the reading of events until
	// they have been passed on.
	mu       sync.Mutex
	buffer   []byte
	trackers map[*watchedStep]bool
}

// NewWatcher returns nil without root, or before Linux 5.13. Its goroutine lasts as long as the process.
func NewWatcher() *Watcher {
	if !identity.Privileged() { // The kernel would not say who made a file.
		return nil
	}
	fd, err := unix.FanotifyInit(unix.FAN_REPORT_DFID_NAME|unix.FAN_NONBLOCK|unix.FAN_CLOEXEC, unix.O_RDONLY)
	if err != nil {
		return nil
	}
	events := os.NewFile(uintptr(fd), "fanotify")
	raw, err := events.SyscallConn()
	if err == nil {
		err = unix.FanotifyMark(fd, unix.FAN_MARK_ADD, unix.FAN_CREATE, unix.AT_FDCWD, shmDir)
	}
	if err != nil {
		_ = events.Close() // Nothing was written.
		return nil
	}
	w := &Watcher{fd: fd, buffer: make([]byte, eventBufferSize), trackers: map[*watchedStep]bool{}}
	go func() {
		// The function is called whenever there are events, until it says that it is done.
		_ = raw.Read(func(uintptr) (done bool) {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.readEventsLocked()
			return false
		})
	}()
	return w
}

func (w *Watcher) track(step Step) *watchedStep {
	t := &watchedStep{watcher: w, step: step, own: segmentSet{}, early: map[segment]int{}}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.trackers[t] = true
	return t
}

// remove returns once the tracker has been offered every file made so far. The watcher does not touch it again.
func (w *Watcher) remove(t *watchedStep) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.readEventsLocked()
	delete(w.trackers, t)
}

// readEventsLocked reads until there are no more. A file whose event is lost stays where it is.
func (w *Watcher) readEventsLocked() {
	for {
		n, err := unix.Read(w.fd, w.buffer)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil {
			return
		}
		for _, created := range parseCreations(w.buffer[:n]) {
			w.attributeLocked(created)
		}
	}
}

// attributeLocked offers a new segment to the steps of its owner, until one takes it.
func (w *Watcher) attributeLocked(created creation) {
	if !isSegmentName(created.name) {
		return
	}
	info, err := os.Lstat(shmDir + "/" + created.name)
	if err != nil {
		return
	}
	for t := range w.trackers {
		if t.step.UID == identity.Owner(info) && t.offer(segmentOf(info), created.pid) {
			return
		}
	}
}

// watchedStep is the Tracker that a Watcher tells of new files.
type watchedStep struct {
	watcher *Watcher
	step    Step
	own     segmentSet
	// early has the creators of the files that appeared while tasks were being started, and that were not known to be
	// the step's then. A task can make a file and die before its start has been noted.
	early map[segment]int
}

// offer reports whether the step takes a new file for its own.
func (t *watchedStep) offer(s segment, creator int) bool {
	launching := t.step.Launching() // This is read first, since the launch may end during the next call.
	if t.hasProcess(creator) {
		t.own.add(s)
		return true
	}
	if launching && len(t.early) < maxSegments {
		t.early[s] = creator
	}
	return false
}

func (t *watchedStep) hasProcess(pid int) bool {
	return t.step.HasTask(pid) || slices.Contains(t.step.Processes(), pid)
}

func (t *watchedStep) BeforeKill() {}

func (t *watchedStep) Sweep() {
	t.watcher.remove(t)
	for s, creator := range t.early {
		if t.hasProcess(creator) {
			t.own.add(s)
		}
	}
	t.own.removeUnused()
}

// creation says which process has made a file.
type creation struct {
	pid  int
	name string
}

// parseCreations reads the events that fanotify(7) describes. Each has a directory's handle, and then a name.
func parseCreations(data []byte) []creation {
	const (
		pidOffset = 20
		// Four bytes of header and the file system's id of eight come before the handle.
		handleOffset = unix.FAN_EVENT_METADATA_LEN + 4 + 8
		// The handle starts with its length and its type.
		handleHeaderSize = 8
	)
	var creations []creation
	for len(data) >= unix.FAN_EVENT_METADATA_LEN {
		length := int(binary.NativeEndian.Uint32(data))
		event := data[:length]
		data = data[length:]
		if length < handleOffset+handleHeaderSize { // Such an event says that the queue overflowed.
			continue
		}
		handleSize := int(binary.NativeEndian.Uint32(event[handleOffset:]))
		name, _, _ := bytes.Cut(event[handleOffset+handleHeaderSize+handleSize:], []byte{0})
		pid := int(binary.NativeEndian.Uint32(event[pidOffset:]))
		creations = append(creations, creation{pid, string(name)})
	}
	return creations
}
