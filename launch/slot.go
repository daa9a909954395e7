package launch

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"skerry/internal/eintr"
	"skerry/launch/cgroup"
)

// slot numbers the lock, socket, journal and cgroup tree of one supervisor. A node uses only
// slot 0 until a supervisor of another binary is found at work there.
//
// The first release has no slots. Its journal and tree are those of slot 0. The fixed names of
// its lock and socket are kept as links to the slot that gets new runs, for a node that goes back to it.
type slot int

// slotVariable tells a supervisor its slot. It is no argument, because the arguments are how
// a supervisor of any release knows a predecessor.
const slotVariable = "SKERRY_SLOT"

func (s slot) lock() string   { return fmt.Sprintf("%d.%s", s, lockName) }
func (s slot) socket() string { return fmt.Sprintf("%d.%s", s, socketName) }

func (s slot) journal() string {
	if s == 0 {
		return journalName
	}
	return fmt.Sprintf("%s.%d", journalName, s)
}

// tree keeps each supervisor's cgroups apart, since one that starts kills all in its tree that it has no record of.
func (s slot) tree(node string) string {
	if s == 0 {
		return node
	}
	return fmt.Sprint(node, treeSuffix, int(s))
}

const treeSuffix = ".slot"

// populatedSlots finds the slots beyond the first that have a process in their tree, without the help of any record.
func populatedSlots(node string) (slots []slot, err error) {
	pids, err := cgroup.ListProcesses()
	for _, pid := range pids {
		groups, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid)) // Empty for one that has exited.
		for _, rest := range strings.Split(string(groups), "/"+node+treeSuffix)[1:] {
			digits, _, _ := strings.Cut(rest, "/")
			if number, err := strconv.ParseUint(digits, 10, 16); err == nil && !slices.Contains(slots, slot(number)) {
				slots = append(slots, slot(number))
			}
		}
	}
	return slots, err
}

// listSlots finds, in order, the slots that have a lock or a numbered journal.
func listSlots(dir directory) ([]slot, error) {
	entries, err := os.ReadDir(string(dir))
	if err != nil {
		return nil, err
	}
	var slots []slot
	for _, e := range entries {
		digits := strings.TrimSuffix(strings.TrimPrefix(e.Name(), journalName+"."), "."+lockName)
		number, err := strconv.ParseUint(digits, 10, 16)
		s := slot(number)
		if err == nil && (e.Name() == s.lock() || e.Name() == s.journal()) {
			slots = append(slots, s)
		}
	}
	slices.Sort(slots)
	return slices.Compact(slots), nil
}

// removeSlot deletes the files of a slot that has neither runs nor a supervisor.
func removeSlot(dir directory, s slot) error {
	err := errors.Join(unlessMissing(dir.Remove(s.socket())), unlessMissing(dir.Remove(s.lock())))
	if err != nil {
		return err
	}
	if s == 0 { // Its journal is always looked for, and must not seem lost.
		return saveRecord(dir, s.journal(), record{})
	}
	// A lock that outlived its journal would mean a lost record.
	if err := dir.Sync("."); err != nil {
		return err
	}
	return unlessMissing(dir.Remove(s.journal()))
}

// tryLock returns nil while a supervisor holds the lock.
func tryLock(path string, flag int) (*os.File, error) {
	lock, err := os.OpenFile(path, os.O_RDWR|flag, 0o600)
	if err != nil {
		return nil, err
	}
	err = eintr.Retry(func() error { return unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB) })
	switch {
	case err == nil:
		return lock, nil
	case errors.Is(err, unix.EWOULDBLOCK):
		return nil, lock.Close()
	default:
		return nil, errors.Join(&os.PathError{Op: "lock", Path: path, Err: err}, lock.Close())
	}
}

func isLocked(path string) (bool, error) {
	lock, err := tryLock(path, 0)
	if err != nil {
		return false, unlessMissing(err)
	}
	if lock == nil {
		return true, nil
	}
	// A child that another thread has just forked shares the lock, so closing alone would not free it.
	return false, errors.Join(unix.Flock(int(lock.Fd()), unix.LOCK_UN), lock.Close())
}

// adoptFixedNames gives slot 0 to a supervisor that the first release started. That release binds
// its socket under the fixed name, and takes whichever lock the fixed name leads to.
// Every step can be repeated after a crash.
func adoptFixedNames(dir directory) error {
	socket, err := os.Lstat(dir.path(socketName))
	if err != nil || socket.Mode().Type() != os.ModeSocket {
		return unlessMissing(err)
	}
	lock, err := filepath.EvalSymlinks(dir.path(lockName))
	if err != nil {
		return unlessMissing(err)
	}
	first := slot(0)
	if err := unlessMissing(dir.Remove(first.socket())); err != nil {
		return err
	}
	if err := dir.Link(socketName, first.socket()); err != nil {
		return err
	}
	if err := os.Rename(lock, dir.path(first.lock())); err != nil {
		return err
	}
	return pointFixedNames(dir, first)
}

func pointFixedNames(dir directory, s slot) error {
	if err := pointLink(dir.path(lockName), s.lock()); err != nil {
		return err
	}
	return pointLink(dir.path(socketName), s.socket())
}

// pointLink leaves a link alone that is right already, so that a daemon can restart on a full disk.
func pointLink(path, target string) error {
	if found, err := os.Readlink(path); err == nil && found == target {
		return nil
	}
	return renameio.Symlink(target, path)
}
