package stepio

// A step normally empties its output file when it opens it. But the elements of an array may all name the same file,
// and none may destroy what another has written. So such a file is opened for appending, and is then emptied only if
// it is stale: all that is in it comes from before the array was submitted, or from an earlier step of this run.

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"skerry/job"
)

const (
	// lockTimeout bounds the wait for a file's lock, which the user's own script may have taken.
	lockTimeout = time.Second
	lockPause   = 5 * time.Millisecond
	// fileClockLag is how far the kernel's clock for file times may be behind.
	fileClockLag = 10 * time.Millisecond
	// notesDir is the directory, in the run's scratch directory, that has the outputNotes.
	notesDir = ".skerry-outputs"
)

// emptyIfStale empties a file that has nothing from another element of the array. In any doubt it leaves the file be.
func emptyIfStale(file *os.File, j *job.Job, notes outputNotes) error {
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return err
	}
	// Without the lock, this element might find the file stale, and then empty it after another has written to it.
	fd := int(file.Fd())
	if !tryLock(fd) {
		return nil
	}
	defer func() { _ = unix.Flock(fd, unix.LOCK_UN) }() // If this fails, closing the file releases the lock.
	info, err = file.Stat()
	if err != nil || info.Size() == 0 {
		return err
	}
	if notes.has(info, j) || wasModifiedBefore(file, info.ModTime(), j.Submitted) {
		return file.Truncate(0)
	}
	return nil
}

// tryLock reports whether it got a file's lock within lockTimeout.
func tryLock(fd int) bool {
	deadline := time.Now().Add(lockTimeout)
	for time.Now().Before(deadline) {
		err := unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB)
		if !errors.Is(err, unix.EWOULDBLOCK) {
			return err == nil
		}
		time.Sleep(lockPause)
	}
	return false
}

// wasModifiedBefore reports whether a file's time of modification is certainly before the job's submission.
// The clock of a file server need not agree with the cluster's, so it compares ages, each by its own clock.
// To read the server's clock it touches the file.
func wasModifiedBefore(file *os.File, modified, submitted time.Time) bool {
	// With no path and no times, utimensat(2) sets the times of the descriptor's file to the present.
	if _, _, errno := unix.Syscall6(unix.SYS_UTIMENSAT, file.Fd(), 0, 0, 0, 0, 0); errno != 0 {
		return false
	}
	touched, err := file.Stat()
	if err != nil {
		return false
	}
	serverNow := touched.ModTime()
	margin := fileClockLag
	if keepsWholeSeconds := serverNow.Nanosecond() == 0; keepsWholeSeconds {
		margin = time.Second
	}
	fileAge := serverNow.Sub(modified) - margin
	return fileAge > time.Since(submitted)
}

// outputNotes remembers, from one srun of a run to the next, which files were written by one of its steps alone.
// A note is a small file with the size and the time of such a file, so it stops matching if anyone writes more.
type outputNotes struct {
	// scratch is the run's scratch directory. It is empty outside a run, and then there are no notes.
	scratch string
}

var noNotes = outputNotes{}

// has reports whether a file has a note, and is unchanged since that was made.
func (n outputNotes) has(info os.FileInfo, j *job.Job) bool {
	if n == noNotes {
		return false
	}
	text, err := os.ReadFile(n.path(info, j))
	return err == nil && string(text) == noteText(info)
}

// addIfWrittenAlone makes a note of a file if this step has written all of it.
// To be its last writer is not enough, since the lines of other elements may come before.
func (n outputNotes) addIfWrittenAlone(file *os.File, written int64, j *job.Job) {
	if n == noNotes || written == 0 {
		return
	}
	info, err := file.Stat()
	if err != nil || info.Size() != written {
		return
	}
	// If the note cannot be made, the run's next step only appends to the file.
	_ = os.Mkdir(filepath.Join(n.scratch, notesDir), 0o700)
	_ = os.WriteFile(n.path(info, j), []byte(noteText(info)), 0o600)
}

// path names a file's note after its inode, since a file may have several names.
func (n outputNotes) path(info os.FileInfo, j *job.Job) string {
	stat := info.Sys().(*syscall.Stat_t)
	return filepath.Join(n.scratch, notesDir, fmt.Sprintf("%d.%d.%d", j.ID, stat.Dev, stat.Ino))
}

func noteText(info os.FileInfo) string { return fmt.Sprint(info.Size(), info.ModTime().UnixNano()) }
