package leader

// This file makes the replies that list jobs, page by page and without the lock.

import (
	"encoding/binary"
	"slices"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/node/api"
	"skerry/node/protocol"
)

// A page ends at either bound. It passes the first by at most one job.
const (
	maxPageBytes = 256 << 10
	maxPageJobs  = 2000
)

// encodedPage is, on the wire, an api.JobList, an api.Explained or an api.HistoryPage. Its jobs are encoded one by
// one, since that tells when the page is full.
type encodedPage struct {
	api.Explained
	Jobs []wire.Raw `json:"jobs"`
	Next []byte     `json:"next,omitzero"`
}

// listing is a reply on its way: some live jobs, and then perhaps rows of history.
// A caller that reads no pages gets it all in one.
type listing struct {
	call    *activeCall
	filter  *api.JobFilter
	reasons waits
	// head is what the next page has besides its jobs.
	head api.Explained
	// fold allows the short form of api.Folder.
	fold bool
	// jobs has those that are picked and not yet encoded.
	jobs []*job.Job
	// hasRows is set once jobs has rows of history too.
	hasRows bool

	// rows picks the rows of history that follow afterRow. It is nil when there are no more to read.
	rows     *api.HistoryFilter
	afterRow uint64
	// givesCursors marks a reply of api.History, whose caller can ask for the rest.
	givesCursors bool
	// liveElements is set for api.Why, which leaves out the rows of jobs that are also in the state.
	liveElements map[job.ID]bool
	// ifEmpty, if set, is the reply in place of a listing without a job.
	ifEmpty *api.Error

	// ready has the pages that are encoded and not yet sent.
	ready [][]byte
}

// respond sends the listing through the gate. Prepare picks the live jobs, in the turn of the first page.
func (l *listing) respond(prepare func()) {
	l.call.Respond(func(store History) protocol.Reply {
		if prepare != nil {
			prepare()
			prepare = nil
		}
		return l.nextPage(store)
	})
}

// nextPage needs no store for a listing without rows.
func (l *listing) nextPage(store History) protocol.Reply {
	if len(l.ready) == 0 {
		if err := l.readRows(store); err != nil {
			return failure(err)
		}
		if len(l.jobs) > 0 {
			l.ifEmpty = nil
		}
		if l.rows == nil && l.ifEmpty != nil {
			return protocol.Reply{Error: l.ifEmpty}
		}
		if l.call.needsStream(len(l.jobs)) {
			return protocol.Reply{Large: true}
		}
		l.encodePages()
	}
	page := l.ready[0]
	l.ready[0] = nil // Otherwise the array would keep the page alive.
	l.ready = l.ready[1:]
	more := l.call.Paged && (len(l.ready) > 0 || len(l.jobs) > 0 || l.rows != nil)
	if !l.call.Stream && (more || len(page) > maxHubBytes) {
		return protocol.Reply{Large: true}
	}
	return protocol.Reply{Body: page, More: more}
}

// readRows adds a batch of history to the jobs once few are left, so that a short reply is a single page.
// For a caller that can ask neither for pages nor for the rest, it adds all the batches.
func (l *listing) readRows(store History) error {
	if l.rows == nil || (l.call.Paged && len(l.jobs) > maxHubJobs) {
		return nil
	}
	for {
		ended, next, err := store.Query(l.rows, l.afterRow)
		if err != nil {
			return err
		}
		for _, j := range ended {
			if !l.liveElements[j.ID] {
				l.jobs = append(l.jobs, j)
			}
		}
		l.afterRow = next
		if next == 0 {
			l.rows = nil
		}
		if next == 0 || l.call.Paged || l.givesCursors || l.call.needsStream(len(l.jobs)) {
			break
		}
	}
	if !l.givesCursors {
		l.jobs = sortedOnce(l.jobs)
	}
	l.hasRows = true
	return nil
}

// encodePages encodes one page of live jobs, or a whole batch of history. The state has the live jobs anyway, while
// rows take several times as much memory when they are decoded, which a slow reader would keep.
func (l *listing) encodePages() {
	l.ready = append(l.ready, l.encodePage())
	for l.hasRows && len(l.jobs) > 0 {
		l.ready = append(l.ready, l.encodePage())
	}
	if len(l.jobs) == 0 {
		l.jobs = nil
	}
}

func (l *listing) encodePage() []byte {
	// foldedJobBytes is about what a folded job takes besides its name.
	const foldedJobBytes = 48

	page := encodedPage{Explained: l.head}
	l.head = api.Explained{JobList: api.JobList{Now: l.head.Now, Cluster: l.head.Cluster}}
	var folder api.Folder
	view := new(job.Job) // One serves all the jobs, since a long queue would otherwise be copied as garbage.
	size := 0
	for count := 0; len(l.jobs) > 0; count++ {
		if l.call.Paged && (size >= maxPageBytes || count >= maxPageJobs) {
			break
		}
		l.call.fillView(view, l.jobs[0], l.filter, l.reasons)
		l.jobs = l.jobs[1:]
		if l.fold && folder.Fold(view) {
			size += foldedJobBytes + len(view.Request.Name)
			continue
		}
		encoded := wire.Marshal(view)
		page.Jobs = append(page.Jobs, encoded)
		size += len(encoded)
	}
	page.Folded = folder.Folded
	if l.givesCursors && len(l.jobs) == 0 && l.afterRow != 0 {
		page.Next = binary.AppendUvarint(nil, l.afterRow)
	}
	return wire.Marshal(page)
}

// sortedOnce puts jobs in the order of their ids, and keeps each once.
func sortedOnce(jobs []*job.Job) []*job.Job {
	slices.SortFunc(jobs, compareJobs)
	return slices.CompactFunc(jobs, func(a, b *job.Job) bool { return compareJobs(a, b) == 0 })
}
