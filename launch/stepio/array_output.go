package stepio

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
	// lockWait bounds the wait for a file's lock, which the user's own script may hold.
	lockWait = time.Second
	// fileClockTick is how far the kernel's clock for files may lag.
	fileClockTick = 10 * time.Millisecond
	// notesDir is in the run's scratch directory, and has a note of each file that one of its steps wrote alone.
	notesDir = ".skerry-outputs"
)

// mayBeShared reports whether a stream's file is appended to only because other elements might write to it.
func mayBeShared(j *job.Job, step *job.Step, stream int) bool {
	return stream != stdin && j.MayShareOutput(step.Options.Files, routeOf(j, step, stream).pattern)
}

// emptyIfStale empties a file that holds nothing from another element of the array. In any doubt it leaves the
// file alone. The lock keeps an element from emptying what another wrote after the first had looked.
func emptyIfStale(f *os.File, j *job.Job, scratch string) error {
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return err
	}
	fd := int(f.Fd())
	if !lock(fd) {
		return nil
	}
	defer func() { _ = unix.Flock(fd, unix.LOCK_UN) }() // Closing the file frees it too.
	info, err = f.Stat()
	if err != nil || info.Size() == 0 {
		return err
	}
	if isNoted(info, j, scratch) || predates(f, info.ModTime(), j.Submitted) {
		return f.Truncate(0)
	}
	return nil
}

func lock(fd int) bool {
	for deadline := time.Now().Add(lockWait); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if err := unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB); !errors.Is(err, unix.EWOULDBLOCK) {
			return err == nil
		}
	}
	return false
}

// predates touches the file to read the clock of its server, which need not agree with the cluster's.
func predates(f *os.File, modified, submitted time.Time) bool {
	// Without a path or times, utimensat(2) sets those of the descriptor to the present.
	if _, _, errno := unix.Syscall6(unix.SYS_UTIMENSAT, f.Fd(), 0, 0, 0, 0, 0); errno != 0 {
		return false
	}
	touched, err := f.Stat()
	if err != nil {
		return false
	}
	margin := fileClockTick
	if touched.ModTime().Nanosecond() == 0 { // The file system keeps whole seconds.
		margin = time.Second
	}
	return touched.ModTime().Sub(modified)-margin > time.Since(submitted)
}

func notePath(info os.FileInfo, j *job.Job, scratch string) string {
	stat := info.Sys().(*syscall.Stat_t)
	return filepath.Join(scratch, notesDir, fmt.Sprintf("%d.%d.%d", j.ID, stat.Dev, stat.Ino))
}

func noteText(info os.FileInfo) string { return fmt.Sprint(info.Size(), info.ModTime().UnixNano()) }

func isNoted(info os.FileInfo, j *job.Job, scratch string) bool {
	if scratch == "" {
		return false
	}
	text, err := os.ReadFile(notePath(info, j, scratch))
	return err == nil && string(text) == noteText(info)
}

// noteIfAlone lets the run's next step empty a file, if all that is in it came from this one.
// To be its last writer is not enough, since other elements' lines may come before.
func noteIfAlone(f *os.File, written int64, j *job.Job, scratch string) {
	info, err := f.Stat()
	if err != nil || scratch == "" || written == 0 || info.Size() != written {
		return
	}
	// Without a note, the next step appends.
	_ = os.Mkdir(filepath.Join(scratch, notesDir), 0o700)
	_ = os.WriteFile(notePath(info, j, scratch), []byte(noteText(info)), 0o600)
}
