package topology

import "strings"

// Machine is what a node finds of itself.
type Machine struct {
	Cores  []Core `json:"cores"` // Ordered by socket, NUMA domain and first thread.
	Memory Bytes  `json:"memory"`
	GPUs   []GPU  `json:"gpus,omitzero"`
}

// Core is one physical core, with the kernel's numbers of the threads that the daemon may use.
type Core struct {
	Threads []int `json:"threads"`
	Socket  int   `json:"socket,omitzero"`
	NUMA    int   `json:"numa,omitzero"`
}

// GPU is one card. Users know it by its index in the node's list, and what is stored names it by its [GPUID].
type GPU struct {
	Path   string `json:"path"`
	Vendor string `json:"vendor,omitzero"` // "nvidia", "amd" or empty.
	Model  string `json:"model,omitzero"`  // Lower case, words joined by "_": "nvidia_a100-sxm4-80gb".
	UUID   string `json:"uuid,omitzero"`
	NUMA   int    `json:"numa,omitzero"` // -1 when unknown.
	// Address is its place on the PCI bus, such as "0000:07:00.0".
	Address string `json:"address,omitzero" format:"2,optional"`
	// Memory is zero when it is not known. Such a card is only given whole.
	Memory Bytes `json:"memory,omitzero" format:"2,optional"`
}

// Is reports whether a request for this type of GPU accepts g. Any type takes
// the empty one; otherwise whole words must match, so "a10" is not an "a100".
func (g GPU) Is(gpuType string) bool {
	if gpuType == "" {
		return true
	}
	words := func(s string) string {
		return "_" + strings.ToLower(strings.ReplaceAll(strings.ReplaceAll(s, "-", "_"), " ", "_")) + "_"
	}
	return strings.Contains(words(g.Model), words(gpuType))
}

// Hardware is what a node offers to jobs. A job's CPU ids are indexes into CPUs.
type Hardware struct {
	CPUs   []CPU `json:"cpus"` // CPUs of one core are adjacent.
	Memory Bytes `json:"memory"`
	GPUs   []GPU `json:"gpus,omitzero"`
	// Counted lists its other devices, in the order of their names.
	Counted []Counted `json:"counted,omitzero" format:"2"`
	// Pretend says that there are more CPUs or memory than exist, so CPUs share threads.
	Pretend bool `json:"pretend,omitzero"`
}

// Counted is a kind of device, such as "fpga", of which jobs book a number and not particular ones.
type Counted struct {
	Name  string `json:"name"`
	Count int64  `json:"count"`
}

// CPU is the unit that jobs book.
type CPU struct {
	Threads []int `json:"threads"`        // The kernel's numbers, for a cpuset.
	Spare   []int `json:"spare,omitzero"` // Threads that only a job holding the whole host may use.
	Core    int   `json:"core,omitzero"`  // Unique on the node.
	Socket  int   `json:"socket,omitzero"`
	NUMA    int   `json:"numa,omitzero"`
}

// ExtraThreads lists those of some rising CPU ids that come after the first threadsPerCore of their core.
// If threadsPerCore is zero, there are none.
func (h *Hardware) ExtraThreads(ids []int, threadsPerCore int) (extra []int) {
	if threadsPerCore == 0 {
		return nil
	}
	for i, id := range ids {
		if i >= threadsPerCore && id < len(h.CPUs) && h.CPUs[ids[i-threadsPerCore]].Core == h.CPUs[id].Core {
			extra = append(extra, id)
		}
	}
	return extra
}
