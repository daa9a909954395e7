package cgroup

// This file has all that is particular to cgroup v1.
//
// The library expects each controller to be mounted under its own name in one directory, as in /sys/fs/cgroup/memory,
// and joins that directory, the controller's name and a cgroup's path. To reach a mount of any name, this file gives
// it "/" for the directory, and a path that starts with ".." and so cancels the controller's name.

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

const (
	libraryRoot = "/"
	// anyHierarchy is the controller's name in the calls that are the same for every controller.
	anyHierarchy cgroup1.Name = "any"
	// maxFreezeAttempts bounds the wait for a job to freeze. The attempts are a millisecond apart.
	maxFreezeAttempts = 20
)

// libraryPath returns the path by which the library reaches a directory from libraryRoot.
func libraryPath(dir string) string { return ".." + dir }

// oneHierarchy keeps the library to the directory that it is given. It would otherwise use every mounted controller.
var oneHierarchy = cgroup1.WithHierarchy(func() ([]cgroup1.Subsystem, error) {
	return []cgroup1.Subsystem{cgroup1.NewNamed(libraryRoot, anyHierarchy)}, nil
})

// withV1 calls the library on a cgroup, with retries. If the cgroup does not exist, the error satisfies isGone.
func withV1(dir string, call func(cgroup1.Cgroup) error) error {
	return retry(func() error {
		cgroup, err := cgroup1.Load(cgroup1.StaticPath(libraryPath(dir)), oneHierarchy)
		if errors.Is(err, cgroup1.ErrCgroupDeleted) {
			return &os.PathError{Op: "open", Path: dir, Err: os.ErrNotExist}
		}
		if err != nil {
			return err
		}
		return call(cgroup)
	})
}

// createEmptyV1 creates a cgroup with no limits, unless it exists.
func createEmptyV1(dir string) error {
	return retry(func() error {
		_, err := cgroup1.New(cgroup1.StaticPath(libraryPath(dir)), &specs.LinuxResources{}, oneHierarchy)
		return err
	})
}

// prepareTreeV1 makes a tree's directory ready to have jobs. The library has no way to use these files.
func prepareTreeV1(controller Controller, dir string) error {
	switch controller {
	case Memory:
		// On older kernels a job's limit would otherwise not bind its steps.
		return writeFile(dir, "memory.use_hierarchy", "1")
	case Cpuset:
		// A new cpuset is empty, and takes no process. The tree gets all that its parent has, and passes it on.
		for _, kind := range []string{"cpus", "mems"} {
			all, err := readFile(filepath.Dir(dir), "cpuset.effective_"+kind)
			if err != nil {
				return err
			}
			if err := writeFile(dir, "cpuset."+kind, all); err != nil {
				return err
			}
		}
		return writeFile(dir, "cgroup.clone_children", "1")
	default:
		return nil
	}
}

// createV1 creates and limits the group's cgroup for one controller.
func (g *Group) createV1(controller Controller) error {
	dir := g.Dirs[controller]
	var create func(path string, resources *specs.LinuxResources) error
	switch controller {
	case Pids:
		create = cgroup1.NewPids(libraryRoot).Create
	case Memory:
		create = cgroup1.NewMemory(libraryRoot).Create
	case Devices:
		create = cgroup1.NewDevices(libraryRoot).Create
	case Cpuset:
		return createCpusetV1(dir, g.limits.Threads)
	default:
		return createEmptyV1(dir)
	}
	return retry(func() error { return create(libraryPath(dir), g.resourcesV1()) })
}

// createCpusetV1 writes the limit itself, because the library's cpuset controller walks up from the cgroup until it
// finds a mount named "cpuset", and so fails for a mount of any other name.
func createCpusetV1(dir string, threads []int) error {
	if err := createEmptyV1(dir); err != nil {
		return err
	}
	return retry(func() error { return writeFile(dir, "cpuset.cpus", job.Spans(threads)) })
}

// resourcesV1 returns the group's limits in the library's form. Each controller picks out its own.
func (g *Group) resourcesV1() *specs.LinuxResources {
	limits := g.limits
	resources := &specs.LinuxResources{
		Pids: &specs.LinuxPids{Limit: new(int64(limits.Processes))},
		// A new cgroup allows what its parent does. A rule that allows all would fail where the parent allows less.
		Devices: denyRules(limits.Denied),
	}
	if limits.Memory == 0 {
		return resources
	}
	resources.Memory = &specs.LinuxMemory{Limit: new(int64(limits.Memory))}
	if g.Has(Swap) {
		resources.Memory.Swap = new(int64(limits.Memory + limits.Swap)) // The limit on v1 is for both together.
	} else if limits.Swap == 0 {
		resources.Memory.Swappiness = new(uint64(0)) // This is the nearest thing to a limit of zero.
	}
	return resources
}

// denyRules returns rules that forbid reading, writing and making each of the devices. They serve v2 as well.
func denyRules(devices []Device) []specs.LinuxDeviceCgroup {
	var rules []specs.LinuxDeviceCgroup
	for _, device := range devices {
		rules = append(rules, specs.LinuxDeviceCgroup{
			Type:   "c",
			Major:  &device.Major,
			Minor:  &device.Minor,
			Access: "rwm",
		})
	}
	return rules
}

// addProcessV1 may wait 150 ms, while the library repeats its write for a process that is still being created.
func addProcessV1(dir string, pid int) error {
	return withV1(dir, func(cgroup cgroup1.Cgroup) error { return cgroup.AddProc(uint64(pid)) })
}

// listTreeV1 lists the processes in a cgroup and beneath it. With an error, it returns those found before.
func listTreeV1(dir string) ([]int, error) {
	var processes []cgroup1.Process
	err := withV1(dir, func(cgroup cgroup1.Cgroup) (err error) {
		processes, err = cgroup.Processes(anyHierarchy, true)
		return err
	})
	var pids []int
	for _, process := range processes {
		pids = append(pids, process.Pid)
	}
	return pids, err
}

// isEmptyV1 reads the counter itself, because the library cannot read it without the limit, at twice the cost.
func isEmptyV1(pidsDir string) bool {
	count, err := readFile(pidsDir, "pids.current")
	return err == nil && count == "0"
}

// forbidForksV1 sets a limit of one process, since the library takes zero for no limit.
func forbidForksV1(pidsDir string) error {
	// The library's Update would create a cgroup that is gone.
	if err := checkWritable(pidsDir); err != nil {
		return err
	}
	resources := &specs.LinuxResources{Pids: &specs.LinuxPids{Limit: new(int64(1))}}
	return retry(func() error { return cgroup1.NewPids(libraryRoot).Update(libraryPath(pidsDir), resources) })
}

// setFrozenV1 writes the file itself, because the library's Freeze goes on writing for as long as a process hangs on a
// file system, and its Thaw for as long as a cgroup above is frozen.
func setFrozenV1(dir string, frozen bool) error {
	if !frozen {
		return writeFile(dir, "freezer.state", "THAWED")
	}
	// A process that goes to sleep in the kernel just then, as in vfork, counts as frozen only after another write.
	for range maxFreezeAttempts {
		if err := writeFile(dir, "freezer.state", "FROZEN"); err != nil {
			return err
		}
		state, err := readFile(dir, "freezer.state")
		if err != nil || state == "FROZEN" {
			return err
		}
		time.Sleep(time.Millisecond)
	}
	// A process that is still not frozen has stopped all the same: it freezes before it runs more of its program.
	return nil
}

func readCPUV1(dir string) (user, system time.Duration, err error) {
	usage := &stats.CPUUsage{}
	metrics := &stats.Metrics{CPU: &stats.CPUStat{Usage: usage}}
	err = retry(func() error { return cgroup1.NewCpuacct(libraryRoot).Stat(libraryPath(dir), metrics) })
	if err != nil {
		return 0, 0, err
	}
	// The total is exact, but its two parts are counted in clock ticks, so they give only the proportion.
	total := time.Duration(usage.Total)
	bothParts := max(1, usage.User+usage.Kernel)
	system = time.Duration(float64(total) * float64(usage.Kernel) / float64(bothParts))
	return total - system, system, nil
}

func readMemoryV1(dir string) (MemoryUse, error) {
	// A kernel may lack the files of these modules, and nothing here needs them.
	controller := cgroup1.NewMemory(libraryRoot, cgroup1.IgnoreModules("memsw", "kmem", "kmem.tcp"))
	var metrics stats.Metrics
	if err := retry(func() error { return controller.Stat(libraryPath(dir), &metrics) }); err != nil {
		return MemoryUse{}, err
	}
	memory := metrics.Memory
	// The library has no figure for shared memory, but the kernel keeps it on the lists of anonymous pages.
	anonymousAndShared := memory.TotalActiveAnon + memory.TotalInactiveAnon + memory.TotalUnevictable
	unreclaimable := max(memory.TotalRSS, anonymousAndShared)
	return MemoryUse{
		Unreclaimable: topology.Bytes(unreclaimable),
		Shared:        topology.Bytes(unreclaimable - memory.TotalRSS),
		Cache:         topology.Bytes(memory.TotalActiveFile + memory.TotalInactiveFile),
		Peak:          topology.Bytes(memory.Usage.Max),
		OOMKills:      int(metrics.MemoryOomControl.OomKill),
	}, nil
}
