package supervisor

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"skerry/launch/cgroup"
	"skerry/launch/contract"
	"skerry/launch/journal"
	"skerry/launch/protocol"
	"skerry/launch/supervisor/shm"
	"skerry/topology"
)

// supervisor is what all runs of the process share. Its fields are set before the first connection is accepted, and
// those that change afterwards guard themselves.
type supervisor struct {
	self       protocol.Startup
	log        *slog.Logger
	stuckAfter time.Duration // See Options.
	relay      Relay

	journal      *journal.Journal
	tree         *cgroup.Tree
	victims      *cgroup.OOMLog
	shmWatcher   *shm.Watcher          // It is nil where the kernel does not tell who makes a file.
	machineGPUs  func() []topology.GPU // It lists all that the machine has, offered or not.
	isolationErr error                 // If it is set, a new process starts with a copy of every open file.

	// shuttingDown ends on TERM, or when the daemon asks. Every run is then killed.
	shuttingDown context.Context
	shutDown     context.CancelFunc

	registry *registry
	activity *activity
	watchdog watchdog

	// containerRuntime is a string: the path that the daemon sent with its latest step.
	containerRuntime atomic.Value

	serveMu sync.Mutex // It is held for as long as a daemon is being served.
	// toDaemon has the messages for that daemon, and is nil while there is none.
	toDaemon atomic.Pointer[protocol.Queue[protocol.Message]]
}

// emit puts an event on record, and then tells the daemon if there is one. An event that the disk refuses is still
// told: a crash can then only turn a result into a loss.
func (s *supervisor) emit(event contract.Event, urgency journal.Urgency) {
	s.journal.Add(journal.Record{Run: event.Run, Event: &event}, urgency, func(error) {
		if messages := s.toDaemon.Load(); messages != nil {
			messages.Put(protocol.Message{Event: &event})
		}
	})
}

// isClosed reports whether a channel that only ever gets closed has been.
func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
