package cgroup

import (
	"path/filepath"
	"time"

	"github.com/containerd/cgroups/v3/cgroup2"
	"github.com/containerd/cgroups/v3/cgroup2/stats"
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"skerry/job"
	"skerry/topology"
)

// withV2 calls the library on a cgroup, which need not exist. The cgroup's parent passes for the mount point,
// because the library would otherwise enable controllers in every ancestor, systemd's included.
func withV2(dir string, call func(*cgroup2.Manager) error) error {
	manager, err := cgroup2.Load("/"+filepath.Base(dir), cgroup2.WithMountpoint(filepath.Dir(dir)))
	if err != nil {
		return err
	}
	return retry(func() error { return call(manager) })
}

// offeredV2 names the controllers that a cgroup has.
func offeredV2(dir string) (names []string, err error) {
	err = withV2(dir, func(m *cgroup2.Manager) (err error) {
		names, err = m.Controllers()
		return err
	})
	return names, err
}

// toggleV2 gives controllers to the children of a cgroup, or takes them away. The library does that from a child.
func toggleV2(dir string, names []string, how cgroup2.ControllerToggle) error {
	if len(names) == 0 {
		return nil
	}
	return withV2(filepath.Join(dir, "child"), func(m *cgroup2.Manager) error { return m.ToggleControllers(names, how) })
}

// makeV2 creates and limits the group's cgroup.
func (g *Group) makeV2() error {
	dir := g.v2Dir()
	err := withV2(filepath.Dir(dir), func(parent *cgroup2.Manager) error {
		// Given the limits here, the library would enable the cpu controller along with cpuset.
		child, err := parent.NewChild(filepath.Base(dir), nil)
		if err != nil {
			return err
		}
		return child.Update(g.v2Resources())
	})
	if err != nil {
		return err
	}
	if g.onV2(Devices) && len(g.limits.Denied) > 0 {
		if err := denyV2(dir, g.limits.Denied); err != nil {
			return err
		}
	}
	var forSteps []string
	for _, a := range delegated {
		if g.parent == nil && g.onV2(a) {
			forSteps = append(forSteps, string(a))
		}
	}
	return toggleV2(dir, forSteps, cgroup2.Enable)
}

func (g *Group) v2Resources() *cgroup2.Resources {
	l := g.limits
	resources := &cgroup2.Resources{}
	if g.onV2(Memory) && l.Memory > 0 {
		resources.Memory = &cgroup2.Memory{Max: new(int64(l.Memory))}
		if g.Can(Swap) {
			resources.Memory.Swap = new(int64(l.Swap))
		}
	}
	if g.onV2(Pids) {
		resources.Pids = &cgroup2.Pids{Max: int64(l.Processes)}
	}
	if g.onV2(Cpuset) {
		resources.CPU = &cgroup2.CPU{Cpus: job.Spans(l.Threads)}
	}
	return resources
}

// denyV2 adds a filter to those of the cgroup's ancestors. It lasts as long as the cgroup.
// It opens the directory itself, since the library's Update hides why that failed, and so could not be retried.
func denyV2(dir string, devices []Device) error {
	// Without this first rule, the filter would deny every device.
	allowAll := specs.LinuxDeviceCgroup{Allow: true, Type: "a", Major: new(int64(-1)), Minor: new(int64(-1)), Access: "rwm"}
	program, licence, err := cgroup2.DeviceFilter(append([]specs.LinuxDeviceCgroup{allowAll}, denyRules(devices)...))
	if err != nil {
		return err
	}
	f, err := open(dir, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer f.Close()
	return retry(func() error {
		_, err := cgroup2.LoadAttachCgroupDeviceFilter(program, licence, int(f.Fd()))
		return err
	})
}

func addV2(dir string, pid int) error {
	return withV2(dir, func(m *cgroup2.Manager) error { return m.AddProc(uint64(pid)) })
}

// listV2 lists the processes in a cgroup. With an error, it has those that came before.
func listV2(dir string, recursive bool) (pids []int, err error) {
	var listed []uint64
	err = withV2(dir, func(m *cgroup2.Manager) (err error) {
		listed, err = m.Procs(recursive)
		return err
	})
	for _, pid := range listed {
		pids = append(pids, int(pid))
	}
	return pids, err
}

// isEmptyV2 reads the file itself. The library offers only a count of processes, which is 0 if it cannot be read.
func isEmptyV2(dir string) bool {
	events, err := read(dir, "cgroup.events")
	return err == nil && sum(events, "populated") == 0
}

// killV2 reports whether it has killed every process. Before Linux 5.14 it does nothing,
// because the library would then thaw a suspended job, and might wait for the caller's children.
func killV2(dir string) bool {
	return !isAbsent(dir+"/cgroup.kill") && withV2(dir, (*cgroup2.Manager).Kill) == nil
}

// stopForksV2 sets a limit of one process, since the library takes zero for no limit.
func stopForksV2(dir string) error {
	resources := &cgroup2.Resources{Pids: &cgroup2.Pids{Max: 1}}
	return withV2(dir, func(m *cgroup2.Manager) error { return m.Update(resources) })
}

// freezeV2 returns at once: the library waits only until it reads back what it wrote, and not for the processes.
func freezeV2(dir string, frozen bool) error {
	if frozen {
		return withV2(dir, (*cgroup2.Manager).Freeze)
	}
	return withV2(dir, (*cgroup2.Manager).Thaw)
}

func statV2(dir string, wanted cgroup2.StatMask) (metrics *stats.Metrics, err error) {
	err = withV2(dir, func(m *cgroup2.Manager) (err error) {
		metrics, err = m.StatFiltered(wanted)
		return err
	})
	if err != nil {
		return nil, err
	}
	return metrics, checkWritable(dir) // The library gives zeros for a cgroup that is gone.
}

func cpuV2(dir string) (user, system time.Duration, err error) {
	metrics, err := statV2(dir, cgroup2.StatCPU)
	if err != nil {
		return 0, 0, err
	}
	user = time.Duration(metrics.CPU.UserUsec) * time.Microsecond
	system = time.Duration(metrics.CPU.SystemUsec) * time.Microsecond
	return user, system, nil
}

func memoryV2(dir string) (MemoryUse, error) {
	metrics, err := statV2(dir, cgroup2.StatMemory|cgroup2.StatMemoryEvents)
	if err != nil {
		return MemoryUse{}, err
	}
	m := metrics.Memory
	return MemoryUse{
		Held:  topology.Bytes(m.Anon + m.Shmem),
		Cache: topology.Bytes(m.ActiveFile + m.InactiveFile),
		Peak:  topology.Bytes(m.MaxUsage),
		Huge:  topology.Bytes(m.ThpFaultAlloc) * hugePage,
		Kills: int(metrics.MemoryEvents.GetOomKill()),
	}, nil
}

// oomsV2 counts the times that a cgroup has run out of memory at its own limit.
// The library reads only memory.events, which adds those of the cgroups beneath.
func oomsV2(dir string) (int64, error) {
	events, err := read(dir, "memory.events.local")
	if isGone(err) { // It came with Linux 5.2. Before that, the other file was local.
		events, err = read(dir, "memory.events")
	}
	return sum(events, "oom"), err
}
