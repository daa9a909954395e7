package cgroup

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/containerd/cgroups/v3/cgroup1"
	"github.com/containerd/cgroups/v3/cgroup1/stats"
	"github.com/opencontainers/runtime-spec/specs-go"

	"skerry/job"
	"skerry/topology"
)

// The library expects each controller to be mounted under its own name in one directory, as /sys/fs/cgroup/memory.
// To reach any mount, that directory is given as "/", and each path starts by climbing out of the controller's name.
const anyRoot = "/"

func anyMount(dir string) string { return ".." + dir }

// prepareV1 makes a tree's directory fit to have jobs. The library has no way to set these files.
func prepareV1(a Ability, dir string) error {
	switch a {
	case Memory:
		return write(dir, "memory.use_hierarchy", "1")
	case Cpuset:
		for _, kind := range []string{"cpus", "mems"} {
			all, err := read(filepath.Dir(dir), "cpuset.effective_"+kind)
			if err != nil {
				return err
			}
			if err := write(dir, "cpuset."+kind, all); err != nil {
				return err
			}
		}
		return write(dir, "cgroup.clone_children", "1")
	}
	return nil
}

// makeV1 creates and limits the group's cgroup for one controller.
func (g *Group) makeV1(a Ability) error {
	path := anyMount(g.Dirs[a])
	resources := v1Resources(g.limits, g.Can(Swap))
	switch a {
	case Pids:
		return cgroup1.NewPids(anyRoot).Create(path, resources)
	case Memory:
		return cgroup1.NewMemory(anyRoot).Create(path, resources)
	case Devices:
		return cgroup1.NewDevices(anyRoot).Create(path, resources)
	}
	_, err := cgroup1.New(cgroup1.StaticPath(path), resources, onlyV1(a))
	if err != nil || a != Cpuset {
		return err
	}
	// The library's cpuset controller cannot reach a mount of another name. It also reads every cgroup from there down,
	// which costs more than all of a job's other limits.
	return write(g.Dirs[a], "cpuset.cpus", job.Spans(g.limits.Threads))
}

// onlyV1 keeps the library to one hierarchy.
func onlyV1(a Ability) cgroup1.InitOpts {
	return cgroup1.WithHierarchy(func() ([]cgroup1.Subsystem, error) {
		return []cgroup1.Subsystem{cgroup1.NewNamed(anyRoot, cgroup1.Name(a))}, nil
	})
}

func v1Resources(l Limits, countsSwap bool) *specs.LinuxResources {
	resources := &specs.LinuxResources{
		Pids: &specs.LinuxPids{Limit: new(int64(l.Processes))},
		// A new cgroup allows what its parent does. A rule that allows all would fail where that is less.
		Devices: denyRules(l.Denied),
	}
	if l.Memory == 0 {
		return resources
	}
	resources.Memory = &specs.LinuxMemory{Limit: new(int64(l.Memory))}
	if countsSwap {
		resources.Memory.Swap = new(int64(l.Memory + l.Swap))
	} else if l.Swap == 0 {
		resources.Memory.Swappiness = new(uint64(0))
	}
	return resources
}

func denyRules(devices []Device) (rules []specs.LinuxDeviceCgroup) {
	for _, d := range devices {
		rules = append(rules, specs.LinuxDeviceCgroup{Type: "c", Major: &d.Major, Minor: &d.Minor, Access: "rwm"})
	}
	return rules
}

func loadV1(a Ability, dir string) (cgroup1.Cgroup, error) {
	c, err := cgroup1.Load(cgroup1.StaticPath(anyMount(dir)), onlyV1(a))
	if errors.Is(err, cgroup1.ErrCgroupDeleted) {
		return nil, &os.PathError{Op: "open", Path: dir, Err: os.ErrNotExist}
	}
	return c, err
}

func addV1(a Ability, dir string, pid int) error {
	return retry(func() error {
		c, err := loadV1(a, dir)
		if err != nil {
			return err
		}
		return c.AddProc(uint64(pid))
	})
}

// listV1 lists the processes in a cgroup and beneath it. With an error, it has those that came before.
func listV1(a Ability, dir string) (pids []int, err error) {
	var processes []cgroup1.Process
	err = retry(func() error {
		c, err := loadV1(a, dir)
		if err != nil {
			return err
		}
		processes, err = c.Processes(cgroup1.Name(a), true)
		return err
	})
	for _, p := range processes {
		pids = append(pids, p.Pid)
	}
	return pids, err
}

// isEmptyV1 reads the one file itself, since the end of every step asks and the library's Stat reads more.
func isEmptyV1(pidsDir string) bool {
	current, err := read(pidsDir, "pids.current")
	return err == nil && current == "0"
}

// stopForksV1 sets a limit of one process, since the library takes zero for no limit.
func stopForksV1(pidsDir string) error {
	if err := checkWritable(pidsDir); err != nil { // The library's Update would make it anew.
		return err
	}
	resources := &specs.LinuxResources{Pids: &specs.LinuxPids{Limit: new(int64(1))}}
	return retry(func() error { return cgroup1.NewPids(anyRoot).Update(anyMount(pidsDir), resources) })
}

// freezeV1 is not the library's Freeze and Thaw, which wait without a bound: the first for a process that hangs on a
// file system, and the second while a cgroup above is frozen.
func freezeV1(dir string, frozen bool) error {
	if !frozen {
		return write(dir, "freezer.state", "THAWED")
	}
	// A process that falls asleep in the kernel just then, as in vfork, counts as frozen only when it is told again.
	// One that never does has stopped all the same: it freezes before it runs more of its program.
	for range 20 {
		if err := write(dir, "freezer.state", "FROZEN"); err != nil {
			return err
		}
		if state, err := read(dir, "freezer.state"); state == "FROZEN" || err != nil {
			return err
		}
		time.Sleep(time.Millisecond)
	}
	return nil
}

func cpuV1(dir string) (user, system time.Duration, err error) {
	usage := &stats.CPUUsage{}
	metrics := &stats.Metrics{CPU: &stats.CPUStat{Usage: usage}}
	if err := retry(func() error { return cgroup1.NewCpuacct(anyRoot).Stat(anyMount(dir), metrics) }); err != nil {
		return 0, 0, err
	}
	// The total is exact, and its split is known only in ticks.
	total := time.Duration(usage.Total)
	system = time.Duration(float64(total) * float64(usage.Kernel) / float64(max(1, usage.User+usage.Kernel)))
	return total - system, system, nil
}

func memoryV1(dir string) (MemoryUse, error) {
	// A kernel may lack the files of these modules, which are of no use here.
	controller := cgroup1.NewMemory(anyRoot, cgroup1.IgnoreModules("memsw", "kmem", "kmem.tcp"))
	var metrics stats.Metrics
	if err := retry(func() error { return controller.Stat(anyMount(dir), &metrics) }); err != nil {
		return MemoryUse{}, err
	}
	m := metrics.Memory
	// The library leaves out shared memory, but the kernel keeps it on the lists of anonymous pages.
	withShared := m.TotalActiveAnon + m.TotalInactiveAnon + m.TotalUnevictable
	return MemoryUse{
		Held:  topology.Bytes(max(m.TotalRSS, withShared)),
		Cache: topology.Bytes(m.TotalActiveFile + m.TotalInactiveFile),
		Peak:  topology.Bytes(m.Usage.Max),
		Kills: int(metrics.MemoryOomControl.OomKill),
	}, nil
}
