package topology

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"testing/fstest"
)

func fixture(files map[string]string) fstest.MapFS {
	root := fstest.MapFS{"proc/meminfo": {Data: []byte("MemTotal:       16777216 kB\nMemFree: 1 kB\n")}}
	for name, text := range files {
		root[name] = &fstest.MapFile{Data: []byte(text + "\n")}
	}
	return root
}

func TestDetectCores(t *testing.T) {
	for _, c := range []struct {
		name, online, allowed string
		siblings              []string // Each thread has a list, which is empty if the thread is offline.
		sockets               string   // Each thread has a digit.
		numa                  []string
		want                  string
	}{
		{
			name:     "siblings far apart, sockets interleaved",
			online:   "0-7",
			allowed:  "0-255",
			siblings: []string{"0,4", "1,5", "2,6", "3,7", "0,4", "1,5", "2,6", "3,7"},
			sockets:  "01010101",
			numa:     []string{"0,2,4,6", "1,3,5,7"},
			want:     "[{[0 4] 0 0} {[2 6] 0 0} {[1 5] 1 1} {[3 7] 1 1}]",
		},
		{
			name:     "cores of one and two threads",
			online:   "0-3",
			allowed:  "0-3",
			siblings: []string{"0-1", "0-1", "2", "3"},
			sockets:  "0000",
			want:     "[{[0 1] 0 0} {[2] 0 0} {[3] 0 0}]",
		},
		{
			name:     "an offline sibling",
			online:   "0,2-3",
			allowed:  "0-3",
			siblings: []string{"0", "", "2-3", "2-3"},
			sockets:  "0000",
			want:     "[{[0] 0 0} {[2 3] 0 0}]",
		},
		{
			name:     "a cpuset",
			online:   "0-3",
			allowed:  "1-3",
			siblings: []string{"0-1", "0-1", "2-3", "2-3"},
			sockets:  "0000",
			numa:     []string{"2-3", "0-1", ""},
			want:     "[{[2 3] 0 0} {[1] 0 1}]",
		},
		{name: "no sysfs", allowed: "0-1", want: "[{[0] 0 0} {[1] 0 0}]"},
	} {
		files := map[string]string{
			"sys/devices/system/cpu/online": c.online,
			"proc/self/status":              "Cpus_allowed:\tff\nCpus_allowed_list:\t" + c.allowed,
		}
		for i, siblings := range c.siblings {
			if siblings == "" {
				continue
			}
			dir := fmt.Sprintf("sys/devices/system/cpu/cpu%d/topology/", i)
			files[dir+"thread_siblings_list"] = siblings
			files[dir+"physical_package_id"] = c.sockets[i : i+1]
		}
		for i, list := range c.numa {
			files[fmt.Sprintf("sys/devices/system/node/node%d/cpulist", i)] = list
		}
		if m, err := detect(fixture(files)); err != nil || fmt.Sprint(m.Cores) != c.want {
			t.Errorf("%s: got %v and %v, want %s", c.name, m.Cores, err, c.want)
		}
	}
	if _, err := detect(fstest.MapFS{}); err == nil || !strings.Contains(err.Error(), "mount /proc") {
		t.Errorf("with no files, got %v", err)
	}
}

func TestDetectMemory(t *testing.T) {
	for want, files := range map[Bytes]map[string]string{
		16 * GiB: {
			"proc/self/cgroup": "4:memory:/a\n0::/",
			"sys/fs/cgroup/memory/a/memory.limit_in_bytes": "9223372036854771712",
		},
		2 * GiB: {
			"proc/self/cgroup":             "0::/a/b",
			"sys/fs/cgroup/a/memory.max":   "2147483648",
			"sys/fs/cgroup/a/b/memory.max": "max",
		},
		GiB: {
			"proc/self/cgroup":                           "4:memory:/docker/abc",
			"sys/fs/cgroup/memory/memory.limit_in_bytes": "1073741824",
		},
	} {
		if got, err := detectMemory(fixture(files)); err != nil || got != want {
			t.Errorf("got %s and %v, want %s", got, err, want)
		}
	}
}

func TestDetectGPUs(t *testing.T) {
	nvidia := func(uuid string, minor int) string {
		return fmt.Sprintf("Model: \t\t NVIDIA A100-SXM4-80GB\nIRQ:   \t\t 40\n"+
			"GPU UUID: \t %s\nDevice Minor: \t %d\nGPU Excluded:\t No", uuid, minor)
	}
	const amd = "sys/bus/pci/drivers/amdgpu/0000:c1:00.0/"
	root := fixture(map[string]string{
		"proc/driver/nvidia/gpus/0000:07:00.0/information": nvidia("GPU-abc", 2),
		"dev/nvidia2": "",
		"sys/bus/pci/devices/0000:07:00.0/numa_node": "1",

		"proc/driver/nvidia/gpus/0000:0f:00.0/information": nvidia("GPU-????", 0),
		"dev/nvidia0": "",

		"proc/driver/nvidia/gpus/0000:47:00.0/information": nvidia("GPU-of-another-container", 1),

		amd + "drm/renderD128/dev": "226:128",
		amd + "product_name":       "AMD Instinct MI210",
		amd + "numa_node":          "0",
		"dev/dri/renderD128":       "",
		"dev/kfd":                  "",
	})
	want := []GPU{
		{
			Path: "/dev/nvidia2", Vendor: "nvidia", Model: "nvidia_a100-sxm4-80gb", UUID: "GPU-abc", NUMA: 1,
			Address: "0000:07:00.0",
		},
		{Path: "/dev/nvidia0", Vendor: "nvidia", Model: "nvidia_a100-sxm4-80gb", NUMA: -1, Address: "0000:0f:00.0"},
		{Path: "/dev/dri/renderD128", Vendor: "amd", Model: "amd_instinct_mi210", Address: "0000:c1:00.0"},
	}
	if got := detectGPUs(root).GPUs; !reflect.DeepEqual(got, want) || !got[0].Is("a100") || !got[2].Is("mi210") {
		t.Errorf("got %+v, want %+v", got, want)
	}
	delete(root, "dev/kfd")
	if got := detectGPUs(root).GPUs; len(got) != 2 {
		t.Errorf("without AMD's compute device, got %+v", got)
	}
}
