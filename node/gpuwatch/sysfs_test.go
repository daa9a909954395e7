package gpuwatch

import (
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"skerry/launch/contract"
	"skerry/topology"
)

func filesOf(texts map[string]string) fstest.MapFS {
	root := fstest.MapFS{}
	for name, text := range texts {
		root[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return root
}

func TestAMDsCardsAreReadWithTheirProcesses(t *testing.T) {
	const dir = topology.AMDDriverDir + "/0000:03:00.0/"
	root := filesOf(map[string]string{
		dir + "mem_info_vram_total":             "25753026560\n",
		dir + "mem_info_vram_used":              "3221225472\n",
		dir + "gpu_busy_percent":                "87\n",
		kfdDir + "/topology/nodes/0/properties": "cpu_cores_count 24\ndrm_render_minor 0\n",
		kfdDir + "/topology/nodes/1/properties": "simd_count 192\ndrm_render_minor 128\nhive_id 0\n",
		kfdDir + "/topology/nodes/1/gpu_id":     "4242\n",
		kfdDir + "/proc/70/vram_4242":           "2147483648\n",
		kfdDir + "/proc/71/vram_4242":           "0\n",
		kfdDir + "/proc/71/vram_1":              "5\n",
		"proc/70/comm":                          "python\n",
	})
	gpus := []topology.GPU{{Path: "/dev/dri/renderD128", Vendor: "amd", Address: "0000:03:00.0"}}
	c := readAMD(root, gpus).cards[0]
	want := []contract.GPUProcess{{PID: 70, Name: "python", Memory: 2 * topology.GiB}}
	if c.gpu.Memory != 24560*topology.MiB || c.used != 3*topology.GiB || *c.load != 87 {
		t.Errorf("got %+v", c)
	}
	if !slices.Equal(c.processes, want) || c.unlisted != "" {
		t.Errorf("got %+v, want the processes %+v", c, want)
	}
	delete(root, kfdDir+"/topology/nodes/1/gpu_id")
	delete(root, dir+"gpu_busy_percent")
	if c := readAMD(root, gpus).cards[0]; c.unlisted == "" || c.load != nil || c.fault != "" {
		t.Errorf("without the compute driver's id, got %+v", c)
	}
}

func TestOnlyAllOnesMeansOffTheBus(t *testing.T) {
	root := filesOf(map[string]string{
		"sys/bus/pci/devices/lost/config":    strings.Repeat("\xff", 64),
		"sys/bus/pci/devices/virtual/config": "\xff\xff\xff\xff" + strings.Repeat("\x03", 60),
		"sys/bus/pci/devices/empty/config":   "",
	})
	for address, want := range map[string]bool{"lost": true, "virtual": false, "empty": false, "absent": false} {
		if got := isOffTheBus(root, address); got != want {
			t.Errorf("%s: got %t", address, got)
		}
	}
}
