package agent

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/moby/sys/mountinfo"

	"skerry/job"
	"skerry/node/protocol"
	"skerry/topology"
)

const (
	mountTimeout  = 5 * time.Second
	healthTimeout = 60 * time.Second
	maxComplaint  = 200
)

// watchHealth checks the node with each new setup and at its interval.
func (a *Agent) watchHealth(ctx context.Context) {
	var setup *protocol.NodeSettings
	var due <-chan time.Time
	mounts := mountProbes{}
	for {
		select {
		case <-ctx.Done():
			return
		case <-a.reconfigured:
			setup = a.setup.Load()
		case <-due:
			a.redetectGPUs()
		}
		sick := missingGPU(setup)
		for _, path := range setup.Health.Mounts {
			if sick == "" {
				sick = mounts.check(path)
			}
		}
		if sick == "" && setup.Health.Command != "" {
			sick = a.runHealthCommand(ctx, setup.Health.Command)
		}
		a.locked(func(now time.Duration) { a.logic.Checked(now, sick) })
		due = time.After(setup.Health.Interval)
	}
}

func (a *Agent) redetectGPUs() {
	if gpus := topology.DetectGPUs(); !slices.Equal(gpus, a.joined.Machine.GPUs) {
		a.joined.Machine.GPUs = gpus
		a.locked(func(now time.Duration) { a.logic.redescribe(now, a.joined.Machine) })
	}
}

func missingGPU(setup *protocol.NodeSettings) string {
	for id, gpu := range setup.Host.Hardware.GPUs {
		if _, err := os.Stat(gpu.Path); err != nil && !slices.Contains(setup.OffGPUs, id) {
			return fmt.Sprintf("GPU %d, %s, is missing", id, gpu.Path)
		}
	}
	return ""
}

// leastRoom lets the record of runs be written anew. With less, launches would fail until the node is drained.
const leastRoom = 8 * topology.MiB

func lackOfRoom(dir string) string {
	var disk syscall.Statfs_t
	if syscall.Statfs(dir, &disk) != nil || disk.Blocks == 0 {
		return "" // It does not say, and a launch will tell.
	}
	free := disk.Bavail
	if os.Geteuid() == 0 {
		free = disk.Bfree
	}
	if job.Bytes(free)*job.Bytes(disk.Bsize) < leastRoom || disk.Files > 0 && disk.Ffree == 0 {
		return "there is no space left for " + dir
	}
	return ""
}

// mountProbes holds the probes that have not come back. A hung mount costs one thread, however long it hangs.
type mountProbes map[string]chan string

func (probes mountProbes) check(path string) string {
	if probes[path] == nil {
		result := make(chan string, 1)
		probes[path] = result
		go func() { result <- probeMount(path) }() // Nothing can interrupt it, so nothing waits for it.
	}
	select {
	case sick := <-probes[path]:
		delete(probes, path)
		return sick
	case <-time.After(mountTimeout):
		return path + " does not answer"
	}
}

func probeMount(path string) string {
	// Looking inside wakes an automounter. Root may well be refused under root squash, which is an answer too.
	var stat syscall.Statfs_t
	if err := syscall.Statfs(filepath.Clean(path)+"/.", &stat); err != nil && !os.IsPermission(err) {
		return fmt.Sprintf("%s: %v", path, err)
	}
	if mounted, err := mountinfo.Mounted(path); err == nil && !mounted {
		return path + " is not mounted"
	}
	return ""
}

func (a *Agent) runHealthCommand(ctx context.Context, command string) string {
	ctx, cancel := context.WithTimeout(ctx, healthTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", command)
	cmd.Env = []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "SLURMD_NODENAME=" + a.joined.Name}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.WaitDelay = time.Second
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	var output head
	cmd.Stdout = &output
	cmd.Stderr = &output
	_ = cmd.Run() // Only its status counts: a child that keeps the output open is no sickness.
	switch line, _, _ := strings.Cut(strings.TrimSpace(string(output)), "\n"); {
	case cmd.ProcessState != nil && cmd.ProcessState.Success():
		return ""
	case ctx.Err() != nil:
		return fmt.Sprintf("the health command took over %s", healthTimeout)
	case line == "":
		return fmt.Sprintf("the health command failed (%v)", cmd.ProcessState)
	default:
		return job.Printable(line) + ", says the health command" // sinfo -R shows only the start.
	}
}

// head keeps the start of what is written to it.
type head []byte

func (h *head) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), maxComplaint-len(*h))]...)
	return len(p), nil
}
