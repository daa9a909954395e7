package gpuwatch

// This file reads AMD's cards from sysfs. The graphics driver, amdgpu, has each card's memory and load. The compute
// driver, kfd, has the memory of each process, and knows a card by an id of its own.

import (
	"io/fs"
	"path"
	"strconv"
	"strings"

	"skerry/job"
	"skerry/launch/contract"
	"skerry/topology"
)

const kfdDir = "sys/class/kfd/kfd"

func readAMD(root fs.FS, gpus []topology.GPU) (found report) {
	for _, gpu := range gpus {
		dir := topology.AMDDriverDir + "/" + gpu.Address
		total, known := readNumber(root, dir+"/mem_info_vram_total")
		if !known {
			found.failure = "its driver does not tell its memory"
			continue
		}
		c := card{gpu: gpu}
		c.gpu.Memory = job.Bytes(total) / topology.MiB * topology.MiB
		used, _ := readNumber(root, dir+"/mem_info_vram_used")
		c.used = job.Bytes(used)
		// A card that sleeps refuses to tell its load.
		if load, known := readNumber(root, dir+"/gpu_busy_percent"); known {
			c.load = percentage(load)
		}
		c.processes, c.unlisted = listKFDProcesses(root, gpu)
		found.cards = append(found.cards, c)
	}
	return found
}

// listKFDProcesses returns the processes that have memory on a card, or says why it cannot.
func listKFDProcesses(root fs.FS, gpu topology.GPU) (processes []contract.GPUProcess, unlisted string) {
	id := findKFDID(root, gpu)
	entries, err := fs.ReadDir(root, kfdDir+"/proc")
	if id == "" || err != nil {
		return nil, "the compute driver does not list its processes in /" + kfdDir
	}
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		memory, _ := readNumber(root, path.Join(kfdDir, "proc", entry.Name(), "vram_"+id))
		if err == nil && memory > 0 {
			name := readText(root, path.Join("proc", entry.Name(), "comm"))
			processes = append(processes, contract.GPUProcess{PID: pid, Name: name, Memory: job.Bytes(memory)})
		}
	}
	return processes, ""
}

// findKFDID looks for the node of kfd's topology that has the card's render device.
func findKFDID(root fs.FS, gpu topology.GPU) string {
	wanted := "drm_render_minor " + strings.TrimPrefix(path.Base(gpu.Path), "renderD")
	nodes, _ := fs.Glob(root, kfdDir+"/topology/nodes/*") // The pattern is well formed.
	for _, node := range nodes {
		for line := range strings.Lines(readText(root, node+"/properties")) {
			if strings.TrimSpace(line) == wanted {
				return readText(root, node+"/gpu_id")
			}
		}
	}
	return ""
}

// readText is empty for a file that cannot be read.
func readText(root fs.FS, name string) string {
	text, _ := fs.ReadFile(root, name)
	return strings.TrimSpace(string(text))
}

func readNumber(root fs.FS, name string) (number int64, known bool) {
	number, err := strconv.ParseInt(readText(root, name), 10, 64)
	return number, err == nil && number >= 0 && number <= int64(topology.PiB)
}

func percentage(number int64) *int { return new(int(min(number, 100))) }
