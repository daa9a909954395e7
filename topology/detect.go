package topology

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
)

// Detect reads this machine's hardware, as far as the caller's own cpuset and memory limit let it be used.
func Detect() (Machine, error) { return detect(os.DirFS("/")) }

func detect(root fs.FS) (Machine, error) {
	cores, errCores := detectCores(root)
	memory, errMemory := detectMemory(root)
	return Machine{Cores: cores, Memory: memory, GPUs: detectGPUs(root)}, errors.Join(errCores, errMemory)
}

func detectCores(root fs.FS) ([]Core, error) {
	const cpus = "sys/devices/system/cpu"
	usable := numberList(field(readText(root, "proc/self/status"), "Cpus_allowed_list"))
	if online := numberList(readText(root, cpus+"/online")); len(usable) == 0 {
		usable = online
	} else if len(online) > 0 {
		usable = slices.DeleteFunc(usable, func(n int) bool { return !slices.Contains(online, n) })
	}
	if len(usable) == 0 {
		return nil, errors.New("no CPU is listed in /proc/self/status or /" + cpus + "/online; mount /proc and /sys")
	}
	numa := map[int]int{}
	domains, _ := fs.Glob(root, "sys/devices/system/node/node[0-9]*") // The pattern is well formed.
	for _, dir := range domains {
		for _, thread := range numberList(readText(root, dir+"/cpulist")) {
			numa[thread] = numberOr(strings.TrimPrefix(path.Base(dir), "node"), 0)
		}
	}
	var cores []Core
	bySiblings := map[string]int{} // core_id repeats across sockets, and the sibling list does not.
	for _, thread := range usable {
		dir := fmt.Sprintf("%s/cpu%d/topology/", cpus, thread)
		siblings := cmp.Or(readText(root, dir+"thread_siblings_list"), strconv.Itoa(thread))
		if i, seen := bySiblings[siblings]; seen {
			cores[i].Threads = append(cores[i].Threads, thread)
			continue
		}
		bySiblings[siblings] = len(cores)
		socket := max(0, numberOr(readText(root, dir+"physical_package_id"), 0))
		cores = append(cores, Core{Threads: []int{thread}, Socket: socket, NUMA: numa[thread]})
	}
	slices.SortStableFunc(cores, func(a, b Core) int { return cmp.Or(a.Socket-b.Socket, a.NUMA-b.NUMA) })
	return cores, nil
}

func detectMemory(root fs.FS) (Bytes, error) {
	memory := Bytes(numberOr(strings.TrimSuffix(field(readText(root, "proc/meminfo"), "MemTotal"), " kB"), 0)) * KiB
	if memory <= 0 {
		return 0, errors.New("/proc/meminfo gives no MemTotal; mount /proc")
	}
	for line := range strings.Lines(readText(root, "proc/self/cgroup")) {
		parts := strings.SplitN(strings.TrimSpace(line), ":", 3)
		var mount, file string
		switch {
		case len(parts) == 3 && parts[1] == "":
			mount = "sys/fs/cgroup"
			file = "memory.max"
		case len(parts) == 3 && slices.Contains(strings.Split(parts[1], ","), "memory"):
			mount = "sys/fs/cgroup/memory"
			file = "memory.limit_in_bytes"
		default:
			continue
		}
		// Any ancestor's limit binds. In a container, the mount's own may be the only one in sight.
		for dir := path.Clean("/" + parts[2]); ; dir = path.Dir(dir) {
			if limit := Bytes(numberOr(readText(root, path.Join(mount, dir, file)), 0)); limit > 0 {
				memory = min(memory, limit)
			}
			if dir == "/" {
				break
			}
		}
	}
	return memory, nil
}

// readText gives "" for a file that is absent, as many are on one kind of machine or another.
func readText(root fs.FS, name string) string {
	data, _ := fs.ReadFile(root, name)
	return strings.TrimSpace(string(data))
}

// field finds the value on a line of the form "name: value".
func field(text, name string) string {
	for line := range strings.Lines(text) {
		if value, found := strings.CutPrefix(line, name+":"); found {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

func numberOr(text string, otherwise int) int {
	if n, err := strconv.Atoi(text); err == nil {
		return n
	}
	return otherwise
}

// numberList reads the kernel's form of a set, "0-3,8".
func numberList(text string) (all []int) {
	for part := range strings.SplitSeq(text, ",") {
		from, to, _ := strings.Cut(part, "-")
		first := numberOr(from, -1)
		for n, last := first, numberOr(to, first); first >= 0 && n <= last; n++ {
			all = append(all, n)
		}
	}
	return all
}
