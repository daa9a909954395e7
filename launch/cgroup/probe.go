package cgroup

// A controller that is mounted may still not do all that jobs need. Open finds that out with the probes in this file.

import (
	"errors"
	"path/filepath"
	"strings"
)

// probeMemory finds out whether the kernel records a peak and limits swap. It looks for the files itself, because the
// library reads a missing file as zero.
func (t *Tree) probeMemory() {
	if !t.Has(Memory) {
		return
	}
	dir := t.Dirs[Memory]
	swapLimitFile := "memory.memsw.limit_in_bytes"
	if t.onV2(Memory) {
		swapLimitFile = "memory.swap.max"
		t.NoPeak = isAbsent(filepath.Join(dir, "memory.peak"))
	}
	switch {
	case !isAbsent(filepath.Join(dir, swapLimitFile)):
		t.Dirs[Swap] = dir
	case mayHaveSwap():
		t.Missing[Swap] = errors.New("the kernel does not count swap by cgroup")
	}
}

// mayHaveSwap reports false only if the machine is known to have no swap area, so that no limit is needed.
func mayHaveSwap() bool {
	areas, err := readFile("/proc", "swaps")
	if err != nil && !isGone(err) {
		return true
	}
	// The file has a heading, and then a line for each area.
	return strings.Contains(areas, "\n")
}

// probeDevices denies a device to a trial job, since that takes privileges which creating a cgroup does not.
func (t *Tree) probeDevices() {
	if !t.Has(Devices) {
		return
	}
	const unassignedMajor = 60 // Linux reserves this number for local use.
	devicesOnly := Location{
		Unified: t.Unified,
		Legacy:  t.Legacy,
		Dirs:    map[Controller]string{Devices: t.Dirs[Devices]},
	}
	trial := devicesOnly.Job("probe", 0)
	errStale := trial.Remove() // A process that was killed during this probe has left its trial job behind.
	errCreate := trial.Create(Limits{Denied: []Device{{Major: unassignedMajor}}})
	errRemove := trial.Remove()
	if err := errors.Join(errStale, errCreate, errRemove); err != nil {
		t.disable(err, Devices)
	}
}
