package topology

import (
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
	gpus := append(nvidiaGPUs(root), amdGPUs(root)...)
	// A container sees all of the host's GPUs in /proc, but has device files only for its own.
	return slices.DeleteFunc(gpus, func(gpu GPU) bool {
		_, err := fs.Stat(root, strings.TrimPrefix(gpu.Path, "/"))
		return err != nil
	})
}

// nvidiaGPUs reads the folder that NVIDIA's driver keeps in /proc for each card, named by its PCI address.
func nvidiaGPUs(root fs.FS) []GPU {
	var gpus []GPU
	dirs, _ := fs.Glob(root, "proc/driver/nvidia/gpus/*") // The pattern is well formed.
	for _, dir := range dirs {
		info := readText(root, dir+"/information")
		minor := field(info, "Device Minor")
		if minor == "" || field(info, "GPU Excluded") == "Yes" {
			continue
		}
		address := path.Base(dir)
		gpu := GPU{
			Path:    "/dev/nvidia" + minor,
			Vendor:  NVIDIA,
			Model:   ModelName(field(info, "Model")),
			NUMA:    numberOr(readText(root, "sys/bus/pci/devices/"+address+"/numa_node"), unknownNUMA),
			Address: address,
		}
		// The driver shows question marks in the UUID until the GPU is first used.
		if uuid := field(info, "GPU UUID"); !strings.Contains(uuid, "?") {
			gpu.UUID = uuid
		}
		gpus = append(gpus, gpu)
	}
	return gpus
}

// amdGPUs reads sysfs for the cards that are bound to the amdgpu driver and have a render device.
func amdGPUs(root fs.FS) []GPU {
	if _, err := fs.Stat(root, "dev/kfd"); err != nil {
		return nil // Without the compute driver's device, the cards can only drive screens.
	}
	var gpus []GPU
	renderDirs, _ := fs.Glob(root, "sys/bus/pci/drivers/amdgpu/*:*/drm/renderD*") // The pattern is well formed.
	for _, renderDir := range renderDirs {
		deviceDir := path.Dir(path.Dir(renderDir))
		product := readText(root, deviceDir+"/product_name")
		if product == "" {
			product = "amd " + readText(root, deviceDir+"/device")
		}
		gpus = append(gpus, GPU{
			Path:    "/dev/dri/" + path.Base(renderDir),
			Vendor:  AMD,
			Model:   ModelName(product),
			UUID:    readText(root, deviceDir+"/unique_id"),
			NUMA:    numberOr(readText(root, deviceDir+"/numa_node"), unknownNUMA),
			Address: path.Base(deviceDir),
		})
	}
	return gpus
}

// ModelName turns a vendor's product name into the form of [GPU.Model].
func ModelName(product string) string {
	return strings.Join(strings.Fields(strings.ToLower(product)), "_")
}
