package topology

// This file finds the machine's cores and memory in /proc and /sys. It reads them through an fs.FS, so that tests can
// describe any machine.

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

const cpuDir = "sys/devices/system/cpu"

// Detect reads this machine's hardware, as far as the caller's own cpuset and memory limit let it be used.
func Detect() (Machine, error) { return detect(os.DirFS("/")) }

func detect(root fs.FS) (Machine, error) {
	cores, errCores := detectCores(root)
	memory, errMemory := detectMemory(root)
	machine := detectGPUs(root)
	machine.Cores = cores
	machine.Memory = memory
	return machine, errors.Join(errCores, errMemory)
}

// detectCores groups the usable threads into cores, sorted by socket, NUMA domain and first thread.
func detectCores(root fs.FS) ([]Core, error) {
	threads := usableThreads(root)
	if len(threads) == 0 {
		return nil, errors.New("no CPU is listed in /proc/self/status or /" + cpuDir + "/online; mount /proc and /sys")
	}
	domainOf := numaDomainsByThread(root)
	var cores []Core
	// A core is known by the list of its threads, because the kernel's core_id repeats across sockets.
	indexBySiblings := map[string]int{}
	for _, thread := range threads {
		dir := fmt.Sprintf("%s/cpu%d/topology/", cpuDir, thread)
		siblings := cmp.Or(readText(root, dir+"thread_siblings_list"), strconv.Itoa(thread))
		if i, seen := indexBySiblings[siblings]; seen {
			cores[i].Threads = append(cores[i].Threads, thread)
			continue
		}
		indexBySiblings[siblings] = len(cores)
		socket := max(0, numberOr(readText(root, dir+"physical_package_id"), 0)) // The kernel gives -1 for unknown.
		cores = append(cores, Core{Threads: []int{thread}, Socket: socket, NUMA: domainOf[thread]})
	}
	slices.SortStableFunc(cores, func(a, b Core) int {
		return cmp.Or(cmp.Compare(a.Socket, b.Socket), cmp.Compare(a.NUMA, b.NUMA))
	})
	return cores, nil
}

// usableThreads lists the threads that are online and that this process may run on. If the kernel gives only one of
// those two lists, that one is used.
func usableThreads(root fs.FS) []int {
	allowed := numberList(field(readText(root, "proc/self/status"), "Cpus_allowed_list"))
	online := numberList(readText(root, cpuDir+"/online"))
	if len(allowed) == 0 {
		return online
	}
	if len(online) == 0 {
		return allowed
	}
	return slices.DeleteFunc(allowed, func(thread int) bool { return !slices.Contains(online, thread) })
}

// numaDomainsByThread is empty on a kernel without NUMA, which puts every thread in domain 0.
func numaDomainsByThread(root fs.FS) map[int]int {
	domainOf := map[int]int{}
	dirs, _ := fs.Glob(root, "sys/devices/system/node/node[0-9]*") // Only a malformed pattern gives an error.
	for _, dir := range dirs {
		domain := numberOr(strings.TrimPrefix(path.Base(dir), "node"), 0)
		for _, thread := range numberList(readText(root, dir+"/cpulist")) {
			domainOf[thread] = domain
		}
	}
	return domainOf
}

// detectMemory returns the machine's memory, or the limit of this process's cgroup if that is lower.
func detectMemory(root fs.FS) (Bytes, error) {
	total := field(readText(root, "proc/meminfo"), "MemTotal")
	memory := Bytes(numberOr(strings.TrimSuffix(total, " kB"), 0)) * KiB
	if memory <= 0 {
		return 0, errors.New("/proc/meminfo gives no MemTotal; mount /proc")
	}
	for _, file := range memoryLimitFiles(root) {
		limit := Bytes(numberOr(readText(root, file), 0)) // A file that is absent or says "max" gives zero.
		if limit > 0 {
			memory = min(memory, limit)
		}
	}
	return memory, nil
}

// memoryLimitFiles lists the files that may limit this process's memory, under either version of cgroups. Those are
// its own cgroup's and every ancestor's. In a container, only the one at the top of the mount may exist.
func memoryLimitFiles(root fs.FS) []string {
	var files []string
	for line := range strings.Lines(readText(root, "proc/self/cgroup")) {
		parts := strings.SplitN(strings.TrimSpace(line), ":", 3) // A line is "id:controllers:path".
		if len(parts) < 3 {
			continue
		}
		controllers := parts[1]
		var mount, name string
		switch {
		case controllers == "": // This is cgroup v2.
			mount = "sys/fs/cgroup"
			name = "memory.max"
		case slices.Contains(strings.Split(controllers, ","), "memory"):
			mount = "sys/fs/cgroup/memory"
			name = "memory.limit_in_bytes"
		default:
			continue
		}
		for dir := path.Clean("/" + parts[2]); dir != "/"; dir = path.Dir(dir) {
			files = append(files, path.Join(mount, dir, name))
		}
		files = append(files, path.Join(mount, name))
	}
	return files
}

// readText returns a file's text without the space around it. A file that cannot be read gives "", since many are
// absent on one kind of machine or another.
func readText(root fs.FS, name string) string {
	data, _ := fs.ReadFile(root, name)
	return strings.TrimSpace(string(data))
}

// field finds the value on a line of the form "name: value", or returns "".
func field(text, name string) string {
	for line := range strings.Lines(text) {
		if value, found := strings.CutPrefix(line, name+":"); found {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// numberOr reads a decimal number, or returns the fallback if the text is not one.
func numberOr(text string, fallback int) int {
	number, err := strconv.Atoi(text)
	if err != nil {
		return fallback
	}
	return number
}

// numberList reads the kernel's form of a set, such as "0-3,8". It skips a part that is not a number.
func numberList(text string) []int {
	var numbers []int
	for part := range strings.SplitSeq(text, ",") {
		from, to, _ := strings.Cut(part, "-")
		first := numberOr(from, -1)
		if first < 0 {
			continue
		}
		last := numberOr(to, first)
		for number := first; number <= last; number++ {
			numbers = append(numbers, number)
		}
	}
	return numbers
}
