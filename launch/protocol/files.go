package protocol

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Dir is the absolute path of the directory that a daemon shares with its supervisors. It contains:
//
//	N.supervisor.lock   locked for as long as the supervisor of slot N lives
//	N.supervisor.sock   where that supervisor listens
//	journal, journal.N  the journals of slot 0 and of slot N
//	supervisor.lock     a link to the lock of the slot that gets new runs, for the first release
//	supervisor.sock     a link to the socket of that slot, likewise
//	supervisor.log      the standard error of every supervisor, with its earlier lines in supervisor.log.1
//	id, id.kept         the id of the journals; see package journal
//	leftovers/          links to scratch directories that could not be removed; see package scratch
type Dir string

// Path is the path of a file in the directory.
func (d Dir) Path(name string) string { return filepath.Join(string(d), name) }

// These files of a Dir belong to no slot.
const (
	FixedLockName   = "supervisor.lock"
	FixedSocketName = "supervisor.sock"
	LogName         = "supervisor.log"
	EarlierLogName  = "supervisor.log.1"
)

// MaxLogSize is the size at which the log is emptied.
const MaxLogSize = 1 << 20

const journalName = "journal"

// Slot numbers the lock, socket, journal and cgroup tree of one supervisor. A node uses only slot 0 until a daemon
// finds a supervisor of another binary at work there, and starts its own in a free slot.
//
// The first release has no slots. Its journal and tree are those of slot 0, and its lock and socket have the
// fixed names.
type Slot int

// ParseSlot reads the number of a slot.
func ParseSlot(digits string) (slot Slot, ok bool) {
	number, err := strconv.ParseUint(digits, 10, 16)
	return Slot(number), err == nil
}

// LockName is the name of the slot's lock file.
func (s Slot) LockName() string { return fmt.Sprintf("%d.%s", s, FixedLockName) }

// SocketName is the name of the slot's socket.
func (s Slot) SocketName() string { return fmt.Sprintf("%d.%s", s, FixedSocketName) }

// JournalName is the name of the slot's journal.
func (s Slot) JournalName() string {
	if s == 0 {
		return journalName
	}
	return fmt.Sprintf("%s.%d", journalName, s)
}

// TreeName is the name of the cgroup that contains the slot's jobs. Each slot has its own, because a supervisor
// that starts kills everything in its tree that it has no record of.
func (s Slot) TreeName(cluster, node string) string {
	if s == 0 {
		return NodePrefix(cluster, node)
	}
	return TreePrefix(cluster, node) + strconv.Itoa(int(s))
}

// TreePrefix is what comes before the number in the tree name of every slot but 0.
func TreePrefix(cluster, node string) string { return NodePrefix(cluster, node) + ".slot" }

// NamePrefix starts every NodePrefix.
const NamePrefix = "skerry."

// NodePrefix starts the name of everything that a node makes outside its own directory: cgroups and scratch.
func NodePrefix(cluster, node string) string {
	return strings.ReplaceAll(NamePrefix+cluster+"."+node, "/", "_")
}

// Slots lists, in rising order, the slots that have a lock or a numbered journal.
func (d Dir) Slots() ([]Slot, error) {
	files, err := os.ReadDir(string(d))
	if err != nil {
		return nil, err
	}
	var slots []Slot
	for _, file := range files {
		name := file.Name()
		digits := strings.TrimPrefix(name, journalName+".")
		digits = strings.TrimSuffix(digits, "."+FixedLockName)
		slot, ok := ParseSlot(digits)
		if ok && (name == slot.LockName() || name == slot.JournalName()) {
			slots = append(slots, slot)
		}
	}
	slices.Sort(slots)
	return slices.Compact(slots), nil
}
