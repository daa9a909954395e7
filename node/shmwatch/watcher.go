package shmwatch

import (
	"context"
	"os/user"
	"path"
	"strconv"
	"sync"
	"time"

	"skerry/internal/wake"
	"skerry/job"
	"skerry/launch/contract"
	"skerry/topology"
)

// Dir is the directory that a real node watches.
const Dir = "/dev/shm"

const (
	// checkInterval is how often the total is read. The files are listed when that has changed, and after maxScanAge.
	checkInterval = time.Second
	maxScanAge    = 10 * time.Second
	// pauseFactor is how many times as long as a scan took the next one waits, so that they use a tenth of a CPU.
	pauseFactor = 9
	// maxNamed bounds the files that a heartbeat names.
	maxNamed = 4
)

// Node is what a Watcher needs of the agent. Its methods are called without the Watcher's lock.
type Node interface {
	// Runs lists the live runs. It may wait for the supervisor.
	Runs(ctx context.Context) []Run
	// Changed says that [Watcher.Held] has news that should not wait for the next heartbeat.
	Changed()
}

// Watcher follows one directory. It is safe for concurrent use.
type Watcher struct {
	dir     string
	scanDue chan struct{}
	// used and list are usedBytes and scan, but for tests.
	used func(dir string) job.Bytes
	list func(dir string, budget int) []file

	// mu guards the rest.
	mu sync.Mutex
	// step is the least change that is reported. It is zero while the node offers no memory.
	step job.Bytes
	held contract.HeldMemory
	// own is what the last scan gave each run that is still alive.
	own map[job.Run]job.Bytes
	// ended has the runs that have ended since the scan in progress began. It is nil between scans.
	ended map[job.Run]bool
}

// New makes a watcher that reports nothing until SetOffered. With no directory, it never does.
func New(dir string) *Watcher {
	return &Watcher{dir: dir, scanDue: make(chan struct{}, 1), used: usedBytes, list: scan}
}

// SetOffered gives the memory that the node offers. A hundredth of that, and at most 1 GiB, is too little to count:
// it fits well within what a node keeps back for the system, whose own files are there too.
func (w *Watcher) SetOffered(memory job.Bytes) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.dir != "" {
		w.step = min(memory/100, topology.GiB)
		w.estimate()
	}
}

// Held returns the latest figures, which never change afterwards.
func (w *Watcher) Held() contract.HeldMemory {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.held
}

// RunEnded counts a run's files at once, and reports whether that has changed the bytes of Held.
func (w *Watcher) RunEnded(run job.Run) (changed bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.own, run)
	if w.ended != nil {
		w.ended[run] = true
	}
	return w.estimate()
}

// estimate takes all that has come since the last scan to be outside the jobs. That errs on the safe side until the
// next scan, which it asks for. The caller holds w.mu.
func (w *Watcher) estimate() (changed bool) {
	if w.step == 0 {
		return false
	}
	changed = w.settle(w.used(w.dir))
	if changed {
		wake.Nudge(w.scanDue)
	}
	return changed
}

// settle works out the bytes to report from what the file system holds. The caller holds w.mu.
func (w *Watcher) settle(used job.Bytes) (changed bool) {
	outside := used
	for _, bytes := range w.own {
		outside -= bytes
	}
	before := w.held.Bytes
	switch {
	case outside < w.step/2 || w.step == 0:
		w.held = contract.HeldMemory{}
	case outside >= before+w.step || outside <= before-w.step:
		w.held.Bytes = outside / topology.MiB * topology.MiB
	}
	return w.held.Bytes != before
}

// Run measures until ctx ends.
func (w *Watcher) Run(ctx context.Context, node Node) {
	var lastUsed job.Bytes
	var lastScan time.Time
	for w.dir != "" && ctx.Err() == nil {
		wasAsked := false
		select {
		case <-ctx.Done():
			return
		case <-w.scanDue:
			wasAsked = true
		case <-time.After(checkInterval):
		}
		used := w.used(w.dir)
		if !wasAsked && used == lastUsed && time.Since(lastScan) < maxScanAge {
			continue
		}
		lastUsed = used
		lastScan = time.Now()
		if w.measure(ctx, node) {
			node.Changed()
		}
		wake.After(ctx, min(maxScanAge, pauseFactor*time.Since(lastScan)))
	}
}

// measure scans the directory, unless all of it is too little to count, and reports whether there is news.
func (w *Watcher) measure(ctx context.Context, node Node) (changed bool) {
	w.mu.Lock()
	step := w.step
	w.ended = map[job.Run]bool{}
	w.mu.Unlock()

	var found attribution
	used := w.used(w.dir)
	if step > 0 && used >= step/2 {
		// The runs are read last, so that a file which grows meanwhile is still covered by its run's memory.
		files := w.list(w.dir, maxScanned)
		found = attribute(used, files, node.Runs(ctx))
		used = min(used, w.used(w.dir)) // A run may have given some back before it was read.
	}
	named := w.describe(largestHolders(found.outside, maxNamed), step)

	w.mu.Lock()
	defer w.mu.Unlock()
	w.own = found.own
	for run := range w.ended {
		delete(w.own, run)
	}
	if len(w.ended) > 0 { // They may have written more since the scan began.
		used = w.used(w.dir)
	}
	changed = w.settle(used)
	if w.held.Bytes > 0 {
		changed = changed || len(named) != len(w.held.Files)
		w.held.Files = named
	}
	if len(w.ended) > 0 && changed {
		wake.Nudge(w.scanDue)
	}
	w.ended = nil
	return changed
}

// describe leaves out the holders that are a small part of what counts at all.
func (w *Watcher) describe(holders []holder, step job.Bytes) (files []contract.HeldFile) {
	for _, h := range holders {
		if h.bytes >= step/10 {
			named := contract.HeldFile{Path: path.Join(w.dir, h.name), User: userName(h.uid), Bytes: h.bytes}
			files = append(files, named)
		}
	}
	return files
}

func userName(uid uint32) string {
	id := strconv.FormatUint(uint64(uid), 10)
	if account, err := user.LookupId(id); err == nil {
		return account.Username
	}
	return "uid " + id
}
