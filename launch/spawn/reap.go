package spawn

import (
	"errors"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"skerry/internal/wake"
)

// Process is a child that Start has started. Its methods may be called from any goroutine.
type Process struct {
	// The kernel writes pid during the clone, before the child can run, and so before it can exit.
	pid int32
	// The reaper sets status and usage, and then closes exited.
	exited chan struct{}
	status unix.WaitStatus
	usage  unix.Rusage
}

// PID returns the process's id, which is also that of its process group and of its session.
func (p *Process) PID() int { return int(atomic.LoadInt32(&p.pid)) }

// Wait returns when the process has exited.
func (p *Process) Wait() (unix.WaitStatus, unix.Rusage) {
	<-p.exited
	return p.status, p.usage
}

// Signal signals the process, or its whole process group, unless the process has exited.
func (p *Process) Signal(signal unix.Signal, wholeGroup bool) {
	target := p.PID()
	if wholeGroup {
		target = -target
	}
	select {
	case <-p.exited:
	default:
		_ = unix.Kill(target, signal) // The process may be exiting.
	}
}

// reaper waits for every child of the program, including the orphans that a subreaper inherits.
// Its goroutine starts with the first child, and runs for the life of the program.
type reaper struct {
	once sync.Once
	// newChild wakes the goroutine, which sleeps while the program has no children.
	newChild chan struct{}

	mu sync.Mutex // It guards both maps.
	// cloning has the processes whose clone has not returned. Such a child may already have exited.
	cloning map[*Process]bool
	// running has the others, by pid.
	running map[int]*Process
}

var children = reaper{
	newChild: make(chan struct{}, 1),
	cloning:  map[*Process]bool{},
	running:  map[int]*Process{},
}

// beforeClone makes a process known before it exists, so that its exit cannot be taken for an orphan's.
func (r *reaper) beforeClone(process *Process) {
	r.once.Do(func() { go r.run() })
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cloning[process] = true
}

// afterClone files a process under its pid, unless the clone failed or the child has been reaped already.
func (r *reaper) afterClone(process *Process) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.cloning[process] && process.PID() != 0 {
		r.running[process.PID()] = process
	}
	delete(r.cloning, process)
	wake.Nudge(r.newChild)
}

func (r *reaper) run() {
	const anyChild = -1
	for {
		var status unix.WaitStatus
		var usage unix.Rusage
		pid, err := unix.Wait4(anyChild, &status, unix.WALL, &usage)
		if errors.Is(err, unix.ECHILD) {
			<-r.newChild
		}
		if err != nil { // The only other error is EINTR.
			continue
		}
		if process := r.take(pid); process != nil {
			process.status = status
			process.usage = usage
			close(process.exited)
		}
	}
}

// take forgets and returns the process with this pid. It returns nil for an orphan.
func (r *reaper) take(pid int) *Process {
	r.mu.Lock()
	defer r.mu.Unlock()
	if process := r.running[pid]; process != nil {
		delete(r.running, pid)
		return process
	}
	for process := range r.cloning {
		if process.PID() == pid {
			delete(r.cloning, process)
			return process
		}
	}
	return nil
}
