package cgroup

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"skerry/topology"
)

// On v1 a job and its first step take eight directories, and making and removing
// them costs more than all else that a short job needs. So the directories of a
// job that left no trace are renamed, and renamed again for the next with the same limits.
const (
	maxSpares = 64
	spareLife = time.Second
	// maxResidue is the memory that may still be charged to a spare, nearly all of it the kernel's caches.
	maxResidue = 2 * topology.MiB
)

type spares struct {
	mu     sync.Mutex
	groups []*Group // Oldest first.
	named  int
	expiry *time.Timer
}

// lease is the state of a job whose directories may come from, and go to, the spares.
type lease struct {
	tree   *Tree
	step   string // The step whose directories come along.
	limits Limits
	reused bool // That step's directories are there already.
	intact bool // That step has ended, and had neither a kill nor limits of its own.
	steps  int
}

// NewJob is Job for one that is about to be made. Most often it has the named step and no other.
func (t *Tree) NewJob(name string, mark Mark, step string) *Group {
	g := t.Job(name, mark)
	if !t.Unified && t.Can(Pids) && t.Can(Memory) && t.Can(CPUTime) {
		g.lease = &lease{tree: t, step: step}
	}
	return g
}

func (s *spares) take(l Limits, step string) *Group {
	s.mu.Lock()
	defer s.mu.Unlock()
	best := -1
	for i, g := range s.groups {
		had := &g.lease.limits
		if g.lease.step == step && had.Memory == l.Memory && had.Swap == l.Swap && had.Processes == l.Processes &&
			slices.Equal(had.Denied, l.Denied) && (len(had.Threads) == 0) == (len(l.Threads) == 0) {
			if best = i; slices.Equal(had.Threads, l.Threads) {
				break
			}
		}
	}
	if best < 0 {
		return nil
	}
	g := s.groups[best]
	s.groups = slices.Delete(s.groups, best, best+1)
	return g
}

// reuse makes a job out of a spare, if there is one that fits.
func (g *Group) reuse(l Limits) (bool, error) {
	g.lease.limits = l
	spare := g.lease.tree.spares.take(l, g.lease.step)
	if spare == nil {
		return false, nil
	}
	if err := spare.rename(g); err != nil {
		return true, errors.Join(err, spare.removeAll())
	}
	g.lease.reused = true
	step := "/" + g.lease.step
	err := errors.Join(
		write(g.Dirs[Memory], "memory.max_usage_in_bytes", "0"),
		write(g.Dirs[Memory]+step, "memory.max_usage_in_bytes", "0"),
		write(g.Dirs[CPUTime]+step, "cpuacct.usage", "0"))
	if g.Can(Cpuset) && !slices.Equal(spare.lease.limits.Threads, l.Threads) {
		err = errors.Join(err, g.limitLegacy(Cpuset, l))
	}
	return true, err
}

func (g *Group) rename(to *Group) error {
	for _, a := range controllers {
		if g.Can(a) && !g.shared[a] {
			if err := unix.Rename(g.Dirs[a], to.Dirs[a]); err != nil {
				return &os.LinkError{Op: "rename", Old: g.Dirs[a], New: to.Dirs[a], Err: err}
			}
		}
	}
	return nil
}

// leased is the job's lease if this is the step that it is for.
func (g *Group) leased() *lease {
	if g.parent != nil && g.parent.lease != nil && g.parent.lease.step == g.name {
		return g.parent.lease
	}
	return nil
}

// retire keeps a group's directories in place of removing them, if they are as good as new.
func (g *Group) retire() bool {
	if l := g.leased(); l != nil {
		l.intact = !g.marred.Load() && read(g.Dirs[Pids], "pids.current") == "0"
		return l.intact
	}
	l := g.lease
	if l == nil || !l.intact || l.steps != 1 || g.marred.Load() ||
		topology.Bytes(number(read(g.Dirs[Memory], "memory.usage_in_bytes"))) > maxResidue {
		return false
	}
	s := &l.tree.spares
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.groups) == maxSpares {
		return false
	}
	s.named++
	spare := l.tree.Job("spare_"+strconv.Itoa(os.Getpid())+"_"+strconv.Itoa(s.named), 0)
	spare.shared, spare.lease = g.shared, &lease{step: l.step, limits: l.limits}
	if g.rename(spare) != nil {
		_ = spare.removeAll() // If this fails too, so does the tree's Close, which tells of it.
		return false
	}
	if s.groups = append(s.groups, spare); s.expiry == nil {
		s.expiry = time.AfterFunc(spareLife, s.clear)
	}
	return true
}

// clear runs a while after the first spare is put by, so those that no job wants do not stay.
func (s *spares) clear() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, g := range s.groups {
		_ = g.removeAll() // As in retire.
	}
	s.groups, s.expiry = nil, nil
}
