package topology

// Machine is the hardware that a node detects in itself. [Offer] turns it into the [Hardware] that jobs may use.
type Machine struct {
	// Cores is sorted by socket, NUMA domain and first thread.
	Cores  []Core `json:"cores"`
	Memory Bytes  `json:"memory"`
	GPUs   []GPU  `json:"gpus,omitzero"`
	// Withheld lists the cards that are there, and are not among GPUs because jobs could not use them as they expect.
	Withheld []WithheldGPU `json:"withheld,omitzero" format:"2,optional"`
}

// Core is one physical core.
type Core struct {
	// Threads has the kernel's numbers of those of the core's threads that the daemon may use.
	Threads []int `json:"threads"`
	Socket  int   `json:"socket,omitzero"`
	NUMA    int   `json:"numa,omitzero"`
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
