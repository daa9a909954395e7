package agent

// This file is the node's health check. Each check returns what is wrong, in words for `sinfo -R`, or nothing.

import (
	"context"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"skerry/internal/wake"
	"skerry/job"
	"skerry/node/protocol"
	"skerry/topology"
)

// firstGPUReadingTimeout is how long a daemon that has just started takes no work while its GPUs are unread. A card
// may turn out to be in MIG mode, and requests for shares are refused until some card's memory is known.
const firstGPUReadingTimeout = time.Second

// watchHealth checks the node whenever its settings change, and at the interval that they give.
func (a *Agent) watchHealth(ctx context.Context) {
	var settings *protocol.NodeSettings
	var due <-chan time.Time
	mounts := mountProbes{}
	wake.On(ctx, a.gpusRead, firstGPUReadingTimeout)
	wake.On(ctx, a.runtimeTried, firstProbeTimeout)
	for {
		select {
		case <-ctx.Done():
			return
		case <-a.reconfigured:
			settings = a.settings.Load()
		case <-due:
		}
		sickness := checkHealth(ctx, a.config.Joined.Name, settings, mounts)
		a.update(func(now time.Duration) { a.core.Checked(now, sickness) })
		due = time.After(settings.Health.Interval)
	}
}

// checkHealth stops at the first check that fails.
func checkHealth(ctx context.Context, node string, settings *protocol.NodeSettings, mounts mountProbes) string {
	if sickness := checkGPUs(settings); sickness != "" {
		return sickness
	}
	for _, path := range settings.Health.Mounts {
		if sickness := mounts.check(path); sickness != "" {
			return sickness
		}
	}
	if settings.Health.Command == "" {
		return ""
	}
	return runHealthCommand(ctx, node, settings.Health.Command)
}

// checkGPUs looks for the device file of each GPU that is in service.
func checkGPUs(settings *protocol.NodeSettings) string {
	for index, gpu := range settings.Host.Hardware.GPUs {
		if slices.Contains(settings.OffGPUs, index) {
			continue
		}
		if _, err := os.Stat(gpu.Path); err != nil {
			return fmt.Sprintf("GPU %d, %s, is missing", index, gpu.Path)
		}
	}
	return ""
}

// minFreeSpace lets the supervisor write its journal anew. With less, launches would fail until the node is drained.
const minFreeSpace = 8 * topology.MiB

// checkFreeSpace is quick, so it runs with each heartbeat.
func checkFreeSpace(dir string) string {
	var disk syscall.Statfs_t
	if syscall.Statfs(dir, &disk) != nil || disk.Blocks == 0 {
		return "" // The file system does not say, and a launch will tell.
	}
	freeBlocks := disk.Bavail
	if os.Geteuid() == 0 {
		freeBlocks = disk.Bfree
	}
	outOfSpace := job.Bytes(freeBlocks)*job.Bytes(disk.Bsize) < minFreeSpace
	outOfInodes := disk.Files > 0 && disk.Ffree == 0
	if outOfSpace || outOfInodes {
		return "there is no space left for " + dir
	}
	return ""
}
