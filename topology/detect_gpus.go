package topology

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
)

// AMDDriverDir has a directory for each of AMD's cards, named by its PCI address. It is relative to the root.
const AMDDriverDir = "sys/bus/pci/drivers/amdgpu"

// DetectGPUs returns a machine that has only its GPUs filled in: those that have a driver, in the order of
// [CompareGPUs]. It opens no device and runs no program, so it does not know their memory.
func DetectGPUs() Machine { return detectGPUs(os.DirFS("/")) }

func detectGPUs(root fs.FS) (machine Machine) {
	for _, gpu := range append(nvidiaGPUs(root), amdGPUs(root)...) {
		switch {
		case gpu.Vendor == AMD && isBuiltIn(root, gpu):
			machine.Withheld = append(machine.Withheld, WithheldGPU{GPU: gpu, Reason: BuiltIn})
		case !exists(root, strings.TrimPrefix(gpu.Path, "/")):
			// NVIDIA's device files are made at first use. A container has only those of its own cards.
			machine.Withheld = append(machine.Withheld, WithheldGPU{GPU: gpu, Reason: NoDeviceFile})
		default:
			machine.GPUs = append(machine.GPUs, gpu)
		}
	}
	return machine
}

func exists(root fs.FS, name string) bool {
	_, err := fs.Stat(root, name)
	return err == nil
}

// builtInDevices has the PCI ids of the graphics in Ryzen's desktop processors, Raphael and Granite Ridge.
var builtInDevices = []string{"0x164e", "0x13c0"}

// isBuiltIn reports whether one of AMD's GPUs is a part of the processor. The driver gives only those a sensor for the
// voltage of the northbridge, in1. The commonest are known by their ids too, for a driver that has no sensors.
func isBuiltIn(root fs.FS, gpu GPU) bool {
	dir := AMDDriverDir + "/" + gpu.Address
	sensors, _ := fs.Glob(root, dir+"/hwmon/hwmon*/in1_input") // The pattern is well formed.
	return len(sensors) > 0 || slices.Contains(builtInDevices, readText(root, dir+"/device"))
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
			NUMA:    numberOr(readText(root, "sys/bus/pci/devices/"+address+"/numa_node"), UnknownNUMA),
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
	if !exists(root, "dev/kfd") {
		return nil // Without the compute driver's device, the cards can only drive screens.
	}
	var gpus []GPU
	renderDirs, _ := fs.Glob(root, AMDDriverDir+"/*:*/drm/renderD*") // The pattern is well formed.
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
			NUMA:    numberOr(readText(root, deviceDir+"/numa_node"), UnknownNUMA),
			Address: path.Base(deviceDir),
		})
	}
	return gpus
}

// ModelName turns a vendor's product name into the form of [GPU.Model].
func ModelName(product string) string {
	return strings.Join(strings.Fields(strings.ToLower(product)), "_")
}
