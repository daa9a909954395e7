package launch

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"skerry/launch/spawn"
)

const (
	sharedMemoryDir = "/dev/shm"
	// A step is looked at ever less often, since its libraries make their segments as they start.
	firstSegmentLook = 20 * time.Millisecond
	lastSegmentLook  = 2 * time.Second
	// maxSegmentLooks is how often a step's processes are searched for one file, which may be another step's.
	maxSegmentLooks = 3
	// segmentWait is how long a step's end waits for a search. Reading the maps of a hung process hangs too.
	segmentWait = time.Second
	// maxSegments bounds those that are remembered for one step. Any more stay after it.
	maxSegments = 4096
)

// segmentName matches the whole names of what MPI libraries and their transports leave there after a crash.
// Like the next, it is compiled at its first use, or every command would pay for that as it starts.
var segmentName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(` + strings.Join([]string{
		`(sm_segment|vader_segment|osc_sm|osc_rdma)\..+\.\d+`, // The host's name, then numbers.
		`open_mpi\.\d{4}`,
		`(mpich_shar_tmp|Intel_MPI_|nccl-)[[:alnum:]]{6}`, // From mkstemp.
		`mpich_(shm|vci)_[[:xdigit:]]+_\d+`,
		`nccl-shm-(\w+-)?(send|recv)-[-[:xdigit:]]+`,
		`ucx_shm_posix_[[:xdigit:]]+`,
		`psm[23]?_shm\.[-.:x[:xdigit:]]+`,
		`(shm-col-space-|mv2_shm).*\d`,
	}, "|") + `)$`)
})

// chosenName is one such as nccl-master. Of mkstemp's names, one in two hundred looks like that.
var chosenName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(Intel_MPI_|nccl-)[a-z]{6}$`) })

// segment is a file in sharedMemoryDir. Its inode tells it from another that had the name.
type segment struct {
	name  string
	inode uint64
}

func segmentOf(info os.FileInfo) segment {
	return segment{info.Name(), info.Sys().(*syscall.Stat_t).Ino}
}

func isSegmentName(name string) bool {
	return segmentName().MatchString(name) && !chosenName().MatchString(name)
}

// segments finds the shared memory that a step's MPI library makes, so as to delete what a crash leaves.
// A file is the step's if it has such a library's name and the kernel says that one of the step's processes made it.
// Where the kernel does not tell, it must have appeared while the step ran, and have been seen mapped for
// writing by one of them. Any other file stays, since people stage data there.
type segments struct {
	uid        uint32
	makers     *segmentMakers // Nil if the processes have to be looked at.
	processes  func() []int
	hasProcess func(pid int) bool
	launching  func() bool
	older      []segment // Those that were there before the step.

	mu    sync.Mutex
	timer *time.Timer
	looks map[segment]int
	own   map[segment]bool
	// early has the makers of the files that appeared while tasks were being started, and that no step knew.
	early map[segment]int
	over  bool
}

// watchSegments must come before the step's first process.
func (s *step) watchSegments() *segments {
	w := &segments{
		uid: s.run.job.User.UID, makers: s.run.segmentMakers, processes: s.group.Processes, hasProcess: s.hasProcess,
		launching: func() bool { return s.check(func() bool { return s.launching }) },
		own:       map[segment]bool{}, early: map[segment]int{},
	}
	if w.makers != nil {
		w.makers.add(w)
		return w
	}
	var err error
	w.older, err = listSegments(w.uid)
	w.over = err != nil // Without that list, no file is known to be new.
	w.lookAfter(firstSegmentLook)
	return w
}

// hasProcess knows a task even after its exit.
func (s *step) hasProcess(pid int) bool {
	isTask := func(task *spawn.Process) bool { return task.PID() == pid }
	if s.check(func() bool { return slices.ContainsFunc(s.tasks, isTask) }) {
		return true
	}
	return slices.Contains(s.group.Processes(), pid)
}

func (w *segments) claim(s segment) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.own) >= maxSegments {
		maps.DeleteFunc(w.own, func(old segment, _ bool) bool { return !old.exists() })
	}
	if len(w.own) < maxSegments {
		w.own[s] = true
	}
}

// hear reports whether the step takes a new file for its own.
func (w *segments) hear(s segment, maker int) bool {
	launching := w.launching()
	if w.hasProcess(maker) {
		w.claim(s)
		return true
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if launching && len(w.early) < maxSegments { // A task can make a file and die before its start has been noted.
		w.early[s] = maker
	}
	return false
}

func (s segment) exists() bool {
	info, err := os.Lstat(sharedMemoryDir + "/" + s.name)
	return err == nil && segmentOf(info) == s
}

func (w *segments) lookAfter(pause time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.over {
		w.timer = time.AfterFunc(pause, func() {
			w.search(w.unexplained(maxSegmentLooks))
			w.lookAfter(min(2*pause, lastSegmentLook))
		})
	}
}

// lastLook comes just before the step's processes are killed.
func (w *segments) lastLook() {
	if w.makers != nil {
		return
	}
	wanted := w.unexplained(maxSegmentLooks + 1)
	if len(wanted) == 0 {
		return
	}
	done := make(chan struct{})
	go func() { // It ends when the processes do, at the latest.
		defer close(done)
		w.search(wanted)
	}()
	select {
	case <-done:
	case <-time.After(segmentWait):
	}
}

// unexplained lists the new files that have been searched for fewer times than this, and counts one more search.
func (w *segments) unexplained(maxLooks int) (wanted []segment) {
	present, _ := listSegments(w.uid) // What is not listed is kept.
	w.mu.Lock()
	defer w.mu.Unlock()
	looks := map[segment]int{}
	own := map[segment]bool{}
	for _, s := range present {
		looks[s] = w.looks[s]
		switch {
		case w.own[s]:
			own[s] = true
		case !w.over && looks[s] < maxLooks && !slices.Contains(w.older, s):
			looks[s]++
			wanted = append(wanted, s)
		}
	}
	w.looks = looks
	w.own = own
	return wanted
}

func (w *segments) search(wanted []segment) {
	if len(wanted) == 0 {
		return
	}
	for _, pid := range w.processes() {
		text, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/maps") // One that cannot be read proves nothing.
		for _, s := range mappedForWriting(string(text)) {
			if slices.Contains(wanted, s) {
				w.claim(s)
			}
		}
	}
}

// sweep follows the death of the step's last process.
func (w *segments) sweep() {
	if w.makers != nil {
		w.makers.remove(w) // From here on nothing else touches w.early.
		for s, maker := range w.early {
			if w.hasProcess(maker) {
				w.claim(s)
			}
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.over = true
	if w.timer != nil {
		w.timer.Stop()
	}
	for s := range w.own {
		s.removeIfUnused()
	}
}

// removeIfUnused asks for a lease, which the kernel grants only if no process of any namespace has the file
// open or mapped. After any failure the file stays, and so does a program.
func (s segment) removeIfUnused() {
	path := sharedMemoryDir + "/" + s.name
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer func() { _ = unix.Close(fd) }()
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil || stat.Ino != s.inode || stat.Mode&0o111 != 0 {
		return
	}
	if _, err := unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_WRLCK); err == nil {
		_ = os.Remove(path)
	}
}

// listSegments finds a user's files that have the name of a library's segment.
func listSegments(uid uint32) (found []segment, err error) {
	entries, err := os.ReadDir(sharedMemoryDir)
	for _, e := range entries {
		if !isSegmentName(e.Name()) {
			continue
		}
		info, err := e.Info()
		if unlessMissing(err) != nil {
			return nil, err
		}
		if err == nil && info.Mode().IsRegular() && ownerOf(info) == uid {
			found = append(found, segmentOf(info))
		}
	}
	return found, err
}

// mappedForWriting reads the text that proc_pid_maps(5) describes.
func mappedForWriting(text string) (found []segment) {
	for line := range strings.Lines(text) {
		before, name, ok := strings.Cut(line, " "+sharedMemoryDir+"/")
		if !ok {
			continue
		}
		fields := strings.Fields(before)
		if len(fields) != 5 || fields[1] != "rw-s" {
			continue
		}
		if inode, err := strconv.ParseUint(fields[4], 10, 64); err == nil {
			found = append(found, segment{strings.TrimSuffix(name, "\n"), inode})
		}
	}
	return found
}
