package shmwatch

// This file decides which bytes are the running jobs' own. It does no I/O.
//
// No file says which job wrote it. But a run's own files are its owner's, have changed since it began, and together
// hold no more than its shared memory. Whatever cannot be explained in that way is outside the jobs.

import (
	"cmp"
	"slices"
	"time"

	"skerry/job"
)

// Run is a run that has processes on the node.
type Run struct {
	ID    job.Run
	UID   uint32
	Began time.Time
	// SharedMemory is the most that its files can hold.
	SharedMemory job.Bytes
}

// attribution is what the runs own, and the files that none of them does.
type attribution struct {
	own     map[job.Run]job.Bytes
	outside []file
}

// attribute is given all that the file system holds too, which includes the files that are deleted and still open,
// and those that the scan has not reached.
func attribute(used job.Bytes, files []file, runs []Run) attribution {
	a := attribution{own: map[job.Run]job.Bytes{}}
	// The run that began last has the fewest files to choose from, so it gets them first.
	runs = slices.Clone(runs)
	slices.SortFunc(runs, func(a, b Run) int { return b.Began.Compare(a.Began) })
	runsByUID := map[uint32][]Run{}
	for _, r := range runs {
		runsByUID[r.UID] = append(runsByUID[r.UID], r)
	}

	// A file that is being written is the likeliest to be a running job's.
	files = slices.Clone(files)
	slices.SortFunc(files, func(a, b file) int { return b.changed.Compare(a.changed) })
	unlisted := used
	for _, f := range files {
		unlisted -= f.bytes
		left := f.bytes
		for _, r := range runsByUID[f.uid] {
			if left > 0 && !f.changed.Before(r.Began) {
				left -= a.give(r, left)
			}
		}
		if left > f.bytes/2 { // The kernel's counts are not exact, so a small rest names no file.
			a.outside = append(a.outside, f)
		}
	}
	for _, r := range runs {
		unlisted -= a.give(r, max(0, unlisted))
	}
	return a
}

// give returns how many of the bytes the run has room for.
func (a *attribution) give(r Run, bytes job.Bytes) job.Bytes {
	given := min(bytes, r.SharedMemory-a.own[r.ID])
	a.own[r.ID] += given
	return given
}

// holder is one user's files that are, or are beneath, one entry of the directory.
type holder struct {
	// name is the file's path if there is only one and that is public, and otherwise the entry's name.
	name  string
	uid   uint32
	bytes job.Bytes
}

// largestHolders sums files by their entry and owner, and returns so many of the largest sums.
func largestHolders(files []file, count int) []holder {
	indexOf := map[holder]int{}
	var holders []holder
	for _, f := range files {
		key := holder{name: f.top, uid: f.uid}
		index, known := indexOf[key]
		if !known {
			indexOf[key] = len(holders)
			holders = append(holders, holder{name: cmp.Or(f.publicPath, f.top), uid: f.uid, bytes: f.bytes})
			continue
		}
		holders[index].name = f.top
		holders[index].bytes += f.bytes
	}
	slices.SortFunc(holders, func(a, b holder) int {
		return cmp.Or(cmp.Compare(b.bytes, a.bytes), cmp.Compare(a.name, b.name))
	})
	return holders[:min(len(holders), count)]
}
