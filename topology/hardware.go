package topology

import "strings"

// Machine is the hardware that a node detects in itself. [Offer] turns it into the [Hardware] that jobs may use.
type Machine struct {
	// Cores is sorted by socket, NUMA domain and first thread.
	Cores  []Core `json:"cores"`
	Memory Bytes  `json:"memory"`
	GPUs   []GPU  `json:"gpus,omitzero"`
}

// Core is one physical core.
type Core struct {
	// Threads has the kernel's numbers of those of the core's threads that the daemon may use.
	Threads []int `json:"threads"`
	Socket  int   `json:"socket,omitzero"`
	NUMA    int   `json:"numa,omitzero"`
}

// GPU is one card. Users know it by its index in the node's list, and what is stored names it by its [GPUID].
type GPU struct {
	// Path is the card's device file.
	Path string `json:"path"`
	// Vendor is "nvidia", "amd" or empty.
	Vendor string `json:"vendor,omitzero"`
	// Model is the product's name in lower case, with its words joined by "_", as in "nvidia_a100-sxm4-80gb".
	Model string `json:"model,omitzero"`
	// UUID is empty if the driver does not tell it.
	UUID string `json:"uuid,omitzero"`
	// NUMA is the domain that the card is attached to, or -1 if that is not known.
	NUMA int `json:"numa,omitzero"`
	// Address is the card's place on the PCI bus, such as "0000:07:00.0".
	Address string `json:"address,omitzero" format:"2,optional"`
	// Memory is zero when it is not known. Such a card is only given whole.
	Memory Bytes `json:"memory,omitzero" format:"2,optional"`
}

// unknownNUMA is the [GPU.NUMA] of a card whose domain is not known. The kernel uses the same number.
const unknownNUMA = -1

// Is reports whether a request for this type of GPU accepts g. The empty type accepts every card.
// Any other must match whole words of the model, so that "a10" does not accept an "a100".
func (g GPU) Is(gpuType string) bool {
	if gpuType == "" {
		return true
	}
	return strings.Contains(delimitWords(g.Model), delimitWords(gpuType))
}

// delimitWords puts a name in lower case with "_" on both sides of each word: "A100-SXM4" becomes "_a100_sxm4_".
func delimitWords(name string) string {
	name = strings.ReplaceAll(name, "-", "_")
	name = strings.ReplaceAll(name, " ", "_")
	return "_" + strings.ToLower(name) + "_"
}

// Hardware is what a node offers to jobs.
type Hardware struct {
	// CPUs is indexed by the CPU ids of an allocation. The CPUs of one core are adjacent.
	CPUs   []CPU `json:"cpus"`
	Memory Bytes `json:"memory"`
	GPUs   []GPU `json:"gpus,omitzero"`
	// Counted lists the node's other devices, in the order of their names.
	Counted []Counted `json:"counted,omitzero" format:"2"`
	// Pretend says that the node offers more CPUs or memory than it has, so several CPUs may have the same threads.
	Pretend bool `json:"pretend,omitzero"`
}

// Counted is a kind of device, such as "fpga", of which jobs book a number and not particular ones.
type Counted struct {
	Name  string `json:"name"`
	Count int64  `json:"count"`
}

// CPU is the unit that jobs book. It is a thread or a core, depending on the node's [SMT].
type CPU struct {
	// Threads has the kernel's numbers of the threads that go in the job's cpuset.
	Threads []int `json:"threads"`
	// Spare has the core's other threads, which only a job that has the whole host may use.
	Spare []int `json:"spare,omitzero"`
	// Core numbers the CPU's core. Unlike the kernel's core id, it is unique across the node's sockets.
	Core   int `json:"core,omitzero"`
	Socket int `json:"socket,omitzero"`
	NUMA   int `json:"numa,omitzero"`
}

// ExtraThreads returns the CPU ids that are left over when only the first threadsPerCore of each core are used.
// The ids must be in rising order. If threadsPerCore is zero there is no limit, and none are left over.
func (h *Hardware) ExtraThreads(ids []int, threadsPerCore int) []int {
	if threadsPerCore == 0 {
		return nil
	}
	var extra []int
	for i, id := range ids {
		if i < threadsPerCore || id >= len(h.CPUs) {
			continue
		}
		// The CPUs of a core are adjacent, so the core is full if the CPU that many places back belongs to it too.
		earlier := ids[i-threadsPerCore]
		if h.CPUs[earlier].Core == h.CPUs[id].Core {
			extra = append(extra, id)
		}
	}
	return extra
}
