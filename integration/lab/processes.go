package lab

// This file finds and kills the processes of hosts. All hosts see the same pids, so a process is known to belong to
// a host by its network namespace.

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"
	"time"
)

// Processes lists the pids of all that runs on the host.
func (h *Host) Processes() []int {
	return processesOn(h)
}

// processesOn leaves out the owners of the hosts' namespaces, so that killing the rest leaves the hosts usable.
func processesOn(hosts ...*Host) []int {
	isWanted := map[string]bool{}
	isOwner := map[int]bool{}
	for _, h := range hosts {
		if namespace, err := networkNamespace(h.ownerPID()); err == nil {
			isWanted[namespace] = true
			isOwner[h.ownerPID()] = true
		}
	}
	var pids []int
	entries, _ := os.ReadDir("/proc") // After an error, it still returns the entries that it has read.
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || isOwner[pid] {
			continue
		}
		namespace, err := networkNamespace(pid)
		if err == nil && isWanted[namespace] {
			pids = append(pids, pid)
		}
	}
	return pids
}

// networkNamespace fails for a process that has exited.
func networkNamespace(pid int) (string, error) {
	return os.Readlink(fmt.Sprintf("/proc/%d/ns/net", pid))
}

// killAll kills every process of the hosts. It stops them all first, so that none can act on the death of another.
//
// It repeats that for processes that were forked meanwhile, and gives up after about a second, since one that is
// frozen in a cgroup does not die. The teardown of a cluster deals with those.
func killAll(hosts ...*Host) {
	const maxRounds = 100
	const pause = 10 * time.Millisecond
	for range maxRounds {
		pids := processesOn(hosts...)
		if len(pids) == 0 {
			return
		}
		signalAll(pids, syscall.SIGSTOP)
		signalAll(pids, syscall.SIGKILL)
		time.Sleep(pause)
	}
}

func signalAll(pids []int, signal syscall.Signal) {
	for _, pid := range pids {
		err := syscall.Kill(pid, signal)
		if err != nil && !errors.Is(err, syscall.ESRCH) {
			panic(err) // Root may signal any process that exists.
		}
	}
}
