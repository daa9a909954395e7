package shm

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"skerry/launch/identity"
)

const (
	// A step is polled ever less often, since its libraries make their segments as they start.
	firstPollInterval = 20 * time.Millisecond
	lastPollInterval  = 2 * time.Second
	// maxSearches is how often polling searches a step's processes for one file, which may be another step's.
	maxSearches = 3
	// searchTimeout is how long a step's end waits for a search. Reading the maps of a hung process hangs too.
	searchTimeout = time.Second
)

// poller is the Tracker for a machine without a Watcher. On a timer, it lists the user's new segments and searches
// the memory maps of the step's processes for them.
type poller struct {
	step  Step
	older []segment // These were there before the step.

	mu       sync.Mutex // It guards the fields below.
	timer    *time.Timer
	searches map[segment]int // It counts how often each segment has been searched for.
	own      segmentSet
	stopped  bool
}

func startPolling(step Step) *poller {
	older, err := listSegments(step.UID)
	p := &poller{step: step, older: older, own: segmentSet{}}
	p.stopped = err != nil // Without that list, no file is known to be new.
	p.pollAfter(firstPollInterval)
	return p
}

func (p *poller) pollAfter(interval time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stopped {
		return
	}
	p.timer = time.AfterFunc(interval, func() {
		p.search(p.candidates(maxSearches))
		p.pollAfter(min(2*interval, lastPollInterval))
	})
}

// BeforeKill searches once more, even for the files that polling has given up on.
func (p *poller) BeforeKill() {
	wanted := p.candidates(maxSearches + 1)
	if len(wanted) == 0 {
		return
	}
	done := make(chan struct{})
	go func() { // It ends when the processes do, at the latest.
		defer close(done)
		p.search(wanted)
	}()
	select {
	case <-done:
	case <-time.After(searchTimeout):
	}
}

func (p *poller) Sweep() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stopped = true
	if p.timer != nil {
		p.timer.Stop()
	}
	p.own.removeUnused()
}

// candidates lists the new files that have been searched for fewer times than limit, and counts one more search of
// each. It also forgets the files that are gone.
func (p *poller) candidates(limit int) []segment {
	present, _ := listSegments(p.step.UID) // A file that is not listed is not removed.
	p.mu.Lock()
	defer p.mu.Unlock()
	var wanted []segment
	searches := map[segment]int{}
	own := segmentSet{}
	for _, s := range present {
		searches[s] = p.searches[s]
		switch {
		case p.own[s]:
			own[s] = true
		case !p.stopped && searches[s] < limit && !slices.Contains(p.older, s):
			searches[s]++
			wanted = append(wanted, s)
		}
	}
	p.searches = searches
	p.own = own
	return wanted
}

// search takes those of the wanted files for the step's own that one of its processes has mapped for writing.
func (p *poller) search(wanted []segment) {
	if len(wanted) == 0 {
		return
	}
	for _, pid := range p.step.Processes() {
		maps, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/maps") // One that cannot be read proves nothing.
		for _, s := range mappedForWriting(string(maps)) {
			if slices.Contains(wanted, s) {
				p.mu.Lock()
				p.own.add(s)
				p.mu.Unlock()
			}
		}
	}
}

// listSegments finds a user's files that have the name of a library's segment.
func listSegments(uid uint32) ([]segment, error) {
	files, errList := os.ReadDir(shmDir)
	var found []segment
	for _, file := range files {
		if !isSegmentName(file.Name()) {
			continue
		}
		info, err := file.Info()
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if info.Mode().IsRegular() && identity.Owner(info) == uid {
			found = append(found, segmentOf(info))
		}
	}
	return found, errList
}

// mappedForWriting reads the text that proc_pid_maps(5) describes.
func mappedForWriting(maps string) []segment {
	const (
		permissionsField = 1
		inodeField       = 4 // It is the last before the path.
	)
	var found []segment
	for line := range strings.Lines(maps) {
		before, name, isShm := strings.Cut(line, " "+shmDir+"/")
		if !isShm {
			continue
		}
		fields := strings.Fields(before)
		if len(fields) != inodeField+1 || fields[permissionsField] != "rw-s" {
			continue
		}
		if inode, err := strconv.ParseUint(fields[inodeField], 10, 64); err == nil {
			found = append(found, segment{strings.TrimSuffix(name, "\n"), inode})
		}
	}
	return found
}
