package cgroup

// A cgroup counts the processes that the kernel's out-of-memory (OOM) killer ends, but does not say which they were or
// whose limit was reached. This file finds out both, so that the user can be told what to change.

import (
	"errors"
	"io"
	"path"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"skerry/topology"
)

// OOMLimit says whose limit on memory made the kernel kill a process.
type OOMLimit int

// These are the limits, from the innermost to the outermost.
const (
	StepLimit OOMLimit = iota
	JobLimit
	NodeLimit // This is the machine's memory, or the limit of a cgroup above the jobs.
)

// OOMKill describes one kill for lack of memory.
type OOMKill struct {
	Process string // This is the process's name, or empty if the kernel's log does not have it.
	Limit   OOMLimit
}

const (
	// maxLoggedKills bounds the kills that are remembered until someone asks about them.
	maxLoggedKills = 256
	// maxLogMessage is the most that one read of /dev/kmsg returns.
	maxLogMessage = 8192
	// noLog stands for the descriptor of a log that could not be opened.
	noLog = -1
)

// OOMLog follows the OOM killer's messages in the kernel's log. Only root may read that log, and the kernel drops
// messages under pressure, so every answer has a fallback. Its methods may be called from any goroutine.
type OOMLog struct {
	fd int

	mu    sync.Mutex   // It guards kills, and the position in the log.
	kills []loggedKill // The oldest comes first.
}

// loggedKill is one message of the OOM killer.
type loggedKill struct {
	cgroup string // This is the path of the killed process's memory cgroup.
	kill   OOMKill
}

// OpenOOMLog starts at the end of the kernel's log, which stays open for the life of the program.
func OpenOOMLog() *OOMLog {
	var fd int
	err := retry(func() (err error) {
		fd, err = unix.Open("/dev/kmsg", unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
		return err
	})
	if err != nil {
		return &OOMLog{fd: noLog}
	}
	_, _ = unix.Seek(fd, 0, io.SeekEnd) // If this fails, old messages come first, and newer ones override them.
	return &OOMLog{fd: fd}
}

// Explain describes the latest kill in a step whose MemoryUse has counted one.
func (l *OOMLog) Explain(step *Group) OOMKill {
	kill, logged := l.takeLatest(step)
	// For the limit, the counters of v2 are better evidence than the log, and the log is better than those of v1.
	if logged && step.onV1(Memory) {
		return kill
	}
	limit, err := step.findReachedLimit()
	logFailure("finding out which memory limit was reached", err)
	switch {
	case err == nil:
		kill.Limit = limit
	case !logged:
		kill.Limit = JobLimit // With no evidence at all, this is the likeliest.
	}
	return kill
}

// findReachedLimit asks the cgroups of a step and of its job which of them has run out of memory.
func (g *Group) findReachedLimit() (OOMLimit, error) {
	reached, err := g.hasReachedLimit(0)
	if reached || err != nil {
		return StepLimit, err
	}
	reached, err = g.job.hasReachedLimit(g.jobOOMsAtStart)
	if reached || err != nil {
		return JobLimit, err
	}
	return NodeLimit, nil
}

// hasReachedLimit reports, on v2, whether the group has run out of memory more often than earlierOOMs.
// On v1 it can tell only whether the group's limit was ever reached, which page cache alone may do.
func (g *Group) hasReachedLimit(earlierOOMs int64) (bool, error) {
	if g.limits.Memory == 0 {
		return false, nil
	}
	if g.onV2(Memory) {
		ooms, err := countOwnOOMsV2(g.Dirs[Memory])
		return ooms > earlierOOMs, err
	}
	const margin = topology.MiB // The kernel acts a few pages short of a limit.
	use, err := g.MemoryUse()
	return use.Peak >= g.limits.Memory-margin, err
}

// takeLatest returns the step's latest kill. It forgets all of them, since a job's next run has the same cgroup.
func (l *OOMLog) takeLatest(step *Group) (kill OOMKill, found bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.readNewMessages()

	// The log's paths start at the machine's root, which a container does not see, so only their ends are compared.
	const levels = 3 // These are the tree, the job and the step.
	names := strings.Split(step.Dirs[Memory], "/")
	suffix := "/" + strings.Join(names[max(0, len(names)-levels):], "/")
	isInStep := func(logged loggedKill) bool { return strings.HasSuffix(logged.cgroup, suffix) }
	for _, logged := range l.kills {
		if isInStep(logged) {
			kill = logged.kill
			found = true
		}
	}
	l.kills = slices.DeleteFunc(l.kills, isInStep)
	return kill, found
}

// readNewMessages reads to the end of the log. The caller must hold l.mu.
func (l *OOMLog) readNewMessages() {
	if l.fd == noLog {
		return
	}
	buffer := make([]byte, maxLogMessage)
	for {
		size, err := unix.Read(l.fd, buffer)
		// EPIPE says that unread messages were overwritten. The next read gives the oldest one that is left.
		if errors.Is(err, unix.EINTR) || errors.Is(err, unix.EPIPE) {
			continue
		}
		if size <= 0 {
			return
		}
		if logged, found := parseOOMMessage(string(buffer[:size])); found {
			excess := max(0, len(l.kills)-maxLoggedKills)
			l.kills = append(l.kills[excess:], logged)
		}
	}
}

// parseOOMMessage reads a message such as ";oom-kill:...,oom_memcg=/a,task_memcg=/a/b,task=dd,pid=7,uid=0".
// When the whole machine is out of memory, the message has "global_oom" in place of oom_memcg.
func parseOOMMessage(message string) (loggedKill, bool) {
	_, fields, found := strings.Cut(message, ";oom-kill:")
	if !found {
		return loggedKill{}, false
	}
	head, tail, _ := strings.Cut(fields, ",task_memcg=")
	_, exhaustedCgroup, _ := strings.Cut(head, ",oom_memcg=")
	stepCgroup, tail, _ := strings.Cut(tail, ",task=")
	processName, _, _ := strings.Cut(tail, ",pid=")

	kill := OOMKill{Process: processName, Limit: NodeLimit}
	switch exhaustedCgroup {
	case stepCgroup:
		kill.Limit = StepLimit
	case path.Dir(stepCgroup):
		kill.Limit = JobLimit
	}
	return loggedKill{cgroup: stepCgroup, kill: kill}, true
}
