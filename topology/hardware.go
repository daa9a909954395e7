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

// GPU is one device. A job's GPU ids are indexes into its node's list.
type GPU struct {
	Path   string `json:"path"`
	Vendor string `json:"vendor,omitzero"` // "nvidia", "amd" or empty.
	Model  string `json:"model,omitzero"`  // Lower case, words joined by "_": "nvidia_a100-sxm4-80gb".
	UUID   string `json:"uuid,omitzero"`
	NUMA   int    `json:"numa,omitzero"` // -1 when unknown.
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
	// Pretend says that there are more CPUs or memory than exist, so CPUs share threads.
	Pretend bool `json:"pretend,omitzero"`
}

// CPU is the unit that jobs book.
type CPU struct {
	Threads []int `json:"threads"`        // The kernel's numbers, for a cpuset.
	Spare   []int `json:"spare,omitzero"` // Threads that only a job holding the whole host may use.
	Core    int   `json:"core,omitzero"`  // Unique on the node.
	Socket  int   `json:"socket,omitzero"`
	NUMA    int   `json:"numa,omitzero"`
}
