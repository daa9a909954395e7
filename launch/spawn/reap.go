package spawn

import (
	"errors"
	"sync"
	"sync/atomic"

	"skerry/internal/wake"

	"golang.org/x/sys/unix"
)

// Process is a child that Start has started.
type Process struct {
	pid    int32 // The kernel writes it before the child can run, and so before it can exit.
	done   chan struct{}
	status unix.WaitStatus
	usage  unix.Rusage
}

// PID is its process id, which is also that of its process group and session.
func (p *Process) PID() int { return int(atomic.LoadInt32(&p.pid)) }

// Wait returns when it has exited.
func (p *Process) Wait() (unix.WaitStatus, unix.Rusage) {
	<-p.done
	return p.status, p.usage
}

// Signal signals the process, or its whole process group, unless it has exited.
func (p *Process) Signal(signal unix.Signal, group bool) {
	target := p.PID()
	if group {
		target = -target
	}
	select {
	case <-p.done:
	default:
		_ = unix.Kill(target, signal) // It may be exiting.
	}
}

// reaper waits for every child, orphans included, for the life of the program.
type reaper struct {
	once sync.Once
	more chan struct{} // Has a token when a child may have come since there were none.

	mu       sync.Mutex
	starting map[*Process]bool
	running  map[int]*Process
}

var children reaper

func (r *reaper) expect(p *Process) {
	r.once.Do(func() {
		r.more = make(chan struct{}, 1)
		r.starting = map[*Process]bool{}
		r.running = map[int]*Process{}
		go r.reap()
	})
	r.mu.Lock()
	defer r.mu.Unlock()
	r.starting[p] = true
}

func (r *reaper) born(p *Process) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.starting[p] && p.PID() != 0 {
		r.running[p.PID()] = p
	}
	delete(r.starting, p)
	wake.Nudge(r.more)
}

func (r *reaper) reap() {
	for {
		var status unix.WaitStatus
		var usage unix.Rusage
		switch pid, err := unix.Wait4(-1, &status, unix.WALL, &usage); {
		case errors.Is(err, unix.ECHILD):
			<-r.more
		case err == nil:
			if p := r.claim(pid); p != nil {
				p.status = status
				p.usage = usage
				close(p.done)
			}
		}
	}
}

func (r *reaper) claim(pid int) *Process {
	r.mu.Lock()
	defer r.mu.Unlock()
	if p := r.running[pid]; p != nil {
		delete(r.running, pid)
		return p
	}
	for p := range r.starting {
		if p.PID() == pid {
			delete(r.starting, p)
			return p
		}
	}
	return nil
}
