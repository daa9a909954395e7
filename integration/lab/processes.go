package lab

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"
	"time"
)

// Processes lists what runs on the host.
func (h *Host) Processes() []int { return processesOn(h) }

func processesOn(hosts ...*Host) (pids []int) {
	ours := map[string]bool{}
	holders := map[int]bool{}
	for _, h := range hosts {
		if ns, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/net", h.holder.Process.Pid)); err == nil {
			ours[ns] = true
			holders[h.holder.Process.Pid] = true
		}
	}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || holders[pid] {
			continue
		}
		if ns, _ := os.Readlink("/proc/" + entry.Name() + "/ns/net"); ours[ns] {
			pids = append(pids, pid)
		}
	}
	return pids
}

// killAll stops every process of the hosts before it kills any, so that none sees another die.
func killAll(hosts ...*Host) {
	for range 100 { // A frozen process outlasts this; removing its cgroup deals with it.
		pids := processesOn(hosts...)
		for _, signal := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGKILL} {
			for _, pid := range pids {
				if err := syscall.Kill(pid, signal); err != nil && !errors.Is(err, syscall.ESRCH) {
					panic(err)
				}
			}
		}
		if len(pids) == 0 {
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
}
