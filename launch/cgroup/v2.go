package cgroup

// This file has all that is particular to cgroup v2, apart from the handing down of controllers in delegation.go.

import (
	"errors"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/containerd/cgroups/v3/cgroup2"
	"github.com/containerd/cgroups/v3/cgroup2/stats"
	"github.com/opencontainers/runtime-spec/specs-go"

	"skerry/job"
	"skerry/topology"
)

// withV2 calls the library on a cgroup, which need not exist, with retries. It passes the cgroup's parent off as the
// mount point, because the library would otherwise enable controllers in every ancestor, systemd's included.
func withV2(dir string, call func(*cgroup2.Manager) error) error {
	cgroup, err := cgroup2.Load("/"+filepath.Base(dir), cgroup2.WithMountpoint(filepath.Dir(dir)))
	if err != nil {
		return err
	}
	return retry(func() error { return call(cgroup) })
}

// controllersV2 names the controllers that a cgroup's parent has enabled for it.
func controllersV2(dir string) (names []string, err error) {
	err = withV2(dir, func(cgroup *cgroup2.Manager) (err error) {
		names, err = cgroup.Controllers()
		return err
	})
	return names, err
}

// toggleForChildrenV2 enables or disables controllers for the children of a cgroup.
func toggleForChildrenV2(dir string, names []string, toggle cgroup2.ControllerToggle) error {
	if len(names) == 0 {
		return nil
	}
	// The library changes the parent of the cgroup that it is given, so it is given a child that need not exist.
	return withV2(filepath.Join(dir, "child"), func(child *cgroup2.Manager) error {
		return child.ToggleControllers(names, toggle)
	})
}

// isRootV2 reports whether a cgroup is the root of the whole machine, which alone has no type.
func isRootV2(dir string) bool {
	err := withV2(dir, func(cgroup *cgroup2.Manager) error {
		_, err := cgroup.GetType()
		return err
	})
	return errors.Is(err, fs.ErrNotExist)
}

// createEmptyV2 creates a cgroup with no limits, unless it exists.
func createEmptyV2(dir string) error {
	return withV2(filepath.Dir(dir), func(parent *cgroup2.Manager) error {
		_, err := parent.NewChild(filepath.Base(dir), nil)
		return err
	})
}

func updateV2(dir string, resources *cgroup2.Resources) error {
	return withV2(dir, func(cgroup *cgroup2.Manager) error { return cgroup.Update(resources) })
}

// createV2 creates and limits the group's cgroup. A job also enables its controllers for its steps.
func (g *Group) createV2() error {
	dir := g.v2Dir()
	// The limits are set apart. Given them at creation, the library would enable the cpu controller along with cpuset.
	if err := createEmptyV2(dir); err != nil {
		return err
	}
	if err := updateV2(dir, g.resourcesV2()); err != nil {
		return err
	}
	if g.onV2(Devices) && len(g.limits.Denied) > 0 {
		if err := denyDevicesV2(dir, g.limits.Denied); err != nil {
			return err
		}
	}
	if g.isStep() {
		return nil
	}
	var forSteps []string
	for _, controller := range g.delegatedOnV2() {
		forSteps = append(forSteps, string(controller))
	}
	return toggleForChildrenV2(dir, forSteps, cgroup2.Enable)
}

// resourcesV2 returns, in the library's form, those of the group's limits whose controllers are on v2.
func (g *Group) resourcesV2() *cgroup2.Resources {
	limits := g.limits
	resources := &cgroup2.Resources{}
	if g.onV2(Memory) && limits.Memory > 0 {
		resources.Memory = &cgroup2.Memory{Max: new(int64(limits.Memory))}
		if g.Has(Swap) {
			resources.Memory.Swap = new(int64(limits.Swap))
		}
	}
	if g.onV2(Pids) {
		resources.Pids = &cgroup2.Pids{Max: int64(limits.Processes)}
	}
	if g.onV2(Cpuset) {
		resources.CPU = &cgroup2.CPU{Cpus: job.Spans(limits.Threads)}
	}
	return resources
}

// denyDevicesV2 attaches a filter that applies on top of those of the cgroup's ancestors, for as long as it exists.
// It opens the directory itself, because the library's Update hides why that failed, and so could not be retried.
func denyDevicesV2(dir string, devices []Device) error {
	const anyNumber int64 = -1
	// Without this first rule, the filter would deny every device.
	rules := []specs.LinuxDeviceCgroup{{
		Allow:  true,
		Type:   "a",
		Major:  new(anyNumber),
		Minor:  new(anyNumber),
		Access: "rwm",
	}}
	rules = append(rules, denyRules(devices)...)
	program, license, err := cgroup2.DeviceFilter(rules)
	if err != nil {
		return err
	}
	cgroup, err := openDir(dir)
	if err != nil {
		return err
	}
	defer cgroup.Close()
	return retry(func() error {
		_, err := cgroup2.LoadAttachCgroupDeviceFilter(program, license, int(cgroup.Fd()))
		return err
	})
}

func addProcessV2(dir string, pid int) error {
	return withV2(dir, func(cgroup *cgroup2.Manager) error { return cgroup.AddProc(uint64(pid)) })
}

// listTreeV2 lists the processes in a cgroup and beneath it. With an error, it returns those found before.
func listTreeV2(dir string) ([]int, error) { return listV2(dir, true) }

// listMembersV2 lists only the processes that are directly in a cgroup.
func listMembersV2(dir string) ([]int, error) { return listV2(dir, false) }

func listV2(dir string, recursive bool) ([]int, error) {
	var listed []uint64
	err := withV2(dir, func(cgroup *cgroup2.Manager) (err error) {
		listed, err = cgroup.Procs(recursive)
		return err
	})
	var pids []int
	for _, pid := range listed {
		pids = append(pids, int(pid))
	}
	return pids, err
}

// isEmptyV2 reads the file itself, because the library has only a count of processes, which is 0 if it is unreadable.
func isEmptyV2(dir string) bool {
	events, err := readFile(dir, "cgroup.events")
	return err == nil && sumCounters(events, "populated") == 0
}

// killV2 reports whether the kernel has sent SIGKILL to every process of the group.
//
// If the library cannot write cgroup.kill, it freezes the group, kills each process, thaws the group, and may wait for
// the processes. That would resume a suspended job, so it is not called before Linux 5.14, which added the file.
// A write can fail for other reasons too, and none of those waits has a bound of its own.
func (g *Group) killV2() bool {
	dir := g.v2Dir()
	if isAbsent(filepath.Join(dir, "cgroup.kill")) {
		return false
	}
	err := g.loopingCalls.run(func() error { return withV2(dir, (*cgroup2.Manager).Kill) })
	return err == nil
}

// forbidForksV2 sets a limit of one process, since the library takes zero for no limit.
func forbidForksV2(dir string) error {
	return updateV2(dir, &cgroup2.Resources{Pids: &cgroup2.Pids{Max: 1}})
}

// setFrozenV2 does not wait for the processes. The library writes cgroup.freeze until it reads back what it wrote,
// which is at once unless the file is masked or another program writes to it too.
func (g *Group) setFrozenV2(frozen bool) error {
	change := (*cgroup2.Manager).Thaw
	if frozen {
		change = (*cgroup2.Manager).Freeze
	}
	return g.loopingCalls.run(func() error { return withV2(g.v2Dir(), change) })
}

func readMetricsV2(dir string, wanted cgroup2.StatMask) (metrics *stats.Metrics, err error) {
	err = withV2(dir, func(cgroup *cgroup2.Manager) (err error) {
		metrics, err = cgroup.StatFiltered(wanted)
		return err
	})
	if err != nil {
		return nil, err
	}
	// The library gives zeros, and no error, for a cgroup that is gone.
	return metrics, checkWritable(dir)
}

func readCPUV2(dir string) (user, system time.Duration, err error) {
	metrics, err := readMetricsV2(dir, cgroup2.StatCPU)
	if err != nil {
		return 0, 0, err
	}
	user = time.Duration(metrics.CPU.UserUsec) * time.Microsecond
	system = time.Duration(metrics.CPU.SystemUsec) * time.Microsecond
	return user, system, nil
}

func readMemoryV2(dir string) (MemoryUse, error) {
	metrics, err := readMetricsV2(dir, cgroup2.StatMemory|cgroup2.StatMemoryEvents)
	if err != nil {
		return MemoryUse{}, err
	}
	memory := metrics.Memory
	return MemoryUse{
		Unreclaimable: topology.Bytes(memory.Anon + memory.Shmem),
		Shared:        topology.Bytes(memory.Shmem),
		Cache:         topology.Bytes(memory.ActiveFile + memory.InactiveFile),
		Peak:          topology.Bytes(memory.MaxUsage),
		Huge:          topology.Bytes(memory.ThpFaultAlloc) * hugePageSize,
		OOMKills:      int(metrics.MemoryEvents.GetOomKill()),
	}, nil
}

// countOwnOOMsV2 counts the times that a cgroup has run out of memory at its own limit.
// The library reads only memory.events, which adds those of the cgroups beneath.
func countOwnOOMsV2(dir string) (int64, error) {
	events, err := readFile(dir, "memory.events.local")
	if isGone(err) {
		// That file came with Linux 5.2. Before then, this one left out the cgroups beneath.
		events, err = readFile(dir, "memory.events")
	}
	return sumCounters(events, "oom"), err
}
