package topology

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
)

// DetectGPUs lists the GPUs that have a driver and a device file: NVIDIA's, then
// AMD's, each in the order of the PCI bus. It opens no device.
func DetectGPUs() []GPU { return detectGPUs(os.DirFS("/")) }

func detectGPUs(root fs.FS) []GPU {
	return slices.DeleteFunc(append(nvidiaGPUs(root), amdGPUs(root)...), func(g GPU) bool {
		_, err := fs.Stat(root, g.Path[1:]) // A container sees all of the host's in /proc, and its own in /dev.
		return err != nil
	})
}

func nvidiaGPUs(root fs.FS) (gpus []GPU) {
	dirs, _ := fs.Glob(root, "proc/driver/nvidia/gpus/*") // The pattern is well formed.
	for _, dir := range dirs {
		info := readText(root, dir+"/information")
		if minor := field(info, "Device Minor"); minor != "" && field(info, "GPU Excluded") != "Yes" {
			gpu := GPU{Path: "/dev/nvidia" + minor, Vendor: "nvidia", Model: modelName(field(info, "Model"))}
			gpu.Address = path.Base(dir)
			gpu.NUMA = numberOr(readText(root, "sys/bus/pci/devices/"+gpu.Address+"/numa_node"), -1)
			if uuid := field(info, "GPU UUID"); !strings.Contains(uuid, "?") { // Unknown until the GPU is first used.
				gpu.UUID = uuid
			}
			gpus = append(gpus, gpu)
		}
	}
	return gpus
}

func amdGPUs(root fs.FS) (gpus []GPU) {
	if _, err := fs.Stat(root, "dev/kfd"); err != nil {
		return nil // Without the compute driver's device they only drive screens.
	}
	nodes, _ := fs.Glob(root, "sys/bus/pci/drivers/amdgpu/*:*/drm/renderD*") // The pattern is well formed.
	for _, node := range nodes {
		device := path.Dir(path.Dir(node))
		gpus = append(gpus, GPU{
			Path:    "/dev/dri/" + path.Base(node),
			Vendor:  "amd",
			Model:   modelName(cmp.Or(readText(root, device+"/product_name"), "amd "+readText(root, device+"/device"))),
			UUID:    readText(root, device+"/unique_id"),
			NUMA:    numberOr(readText(root, device+"/numa_node"), -1),
			Address: path.Base(device),
		})
	}
	return gpus
}

func modelName(text string) string { return strings.Join(strings.Fields(strings.ToLower(text)), "_") }
