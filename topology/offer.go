package topology

import "fmt"

// SMT says what counts as a CPU on a core with several threads.
type SMT string

// The choices of SMT. The empty value means EachThread.
const (
	EachThread  SMT = "threads"      // Each thread is a CPU.
	WholeCores  SMT = "cores"        // Each core is a CPU, with all of its threads.
	FirstThread SMT = "first-thread" // Each core is a CPU with only its first thread, and the others are spare.
)

// Overrides are an admin's changes to what a node offers. A nil field leaves what was detected.
type Overrides struct {
	CPUs   *int   `json:"cpus,omitzero"`
	Memory *Bytes `json:"memory,omitzero"`
	// GPUs lists the cards to offer, each as "PATH" or "TYPE:PATH". A list that is empty but not nil offers none.
	GPUs []string `json:"gpus"`
	SMT  SMT      `json:"smt,omitzero"`
	// Pretend allows the other fields to claim more hardware than the machine has, for tests.
	Pretend bool `json:"pretend,omitzero"`
	// Counted lists devices that are not detected, in the order of their names.
	Counted []Counted `json:"counted,omitzero" format:"2"`
	// GPUMemory gives the memory of cards by their type. Of the items that accept a card, the last counts.
	GPUMemory []TypeMemory `json:"gpu_memory,omitzero" format:"2"`
	// GPUSharing is false if every card is only given whole.
	GPUSharing *bool `json:"gpu_sharing,omitzero" format:"2"`
}

const pretendAdvice = "lower it, or set pretend_hardware = true for a test"

// Offer works out what a machine gives to jobs. It fails if the overrides claim hardware that does not exist.
func Offer(machine Machine, overrides Overrides) (Hardware, error) {
	offered := Hardware{
		CPUs:    cpusOf(machine.Cores, overrides.SMT),
		Memory:  memoryForJobs(machine.Memory),
		Counted: overrides.Counted,
	}
	if overrides.CPUs != nil {
		if err := offered.overrideCPUs(*overrides.CPUs, len(machine.Cores), overrides.Pretend); err != nil {
			return Hardware{}, err
		}
	}
	if overrides.Memory != nil {
		if err := offered.overrideMemory(*overrides.Memory, machine.Memory, overrides.Pretend); err != nil {
			return Hardware{}, err
		}
	}
	var err error
	offered.GPUs, err = offerGPUs(machine, overrides)
	if err != nil {
		return Hardware{}, err
	}
	return offered, nil
}

// memoryForJobs keeps back 5% of the memory, and at most 4 GiB, for the system. It rounds the rest down to whole MiB.
func memoryForJobs(total Bytes) Bytes {
	forSystem := min(total/20, 4*GiB)
	return (total - forSystem) / MiB * MiB
}

// overrideCPUs cuts the detected CPUs down to want. If there are too few and pretending is allowed, it repeats them.
func (h *Hardware) overrideCPUs(want, coreCount int, mayPretend bool) error {
	have := len(h.CPUs)
	canRepeat := mayPretend && have > 0
	if want > have && !canRepeat {
		return fmt.Errorf("cpus = %d, but the machine has %d; %s", want, have, pretendAdvice)
	}
	for i := have; i < want; i++ {
		cpu := h.CPUs[i%have]
		repetition := i / have
		cpu.Core += repetition * coreCount // The numbers of cores must stay unique.
		h.CPUs = append(h.CPUs, cpu)
		h.Pretend = true
	}
	h.CPUs = h.CPUs[:want]
	return nil
}

func (h *Hardware) overrideMemory(want, have Bytes, mayPretend bool) error {
	// Firmware and kernels change the total a little from boot to boot, so 5% too much is let through.
	tolerance := have / 20
	if want > have+tolerance {
		if !mayPretend {
			return fmt.Errorf("memory = %q, but the machine has %s; %s", want.String(), have, pretendAdvice)
		}
		h.Pretend = true
	}
	h.Memory = want
	return nil
}

// cpusOf divides cores into the CPUs that jobs book.
func cpusOf(cores []Core, smt SMT) []CPU {
	var cpus []CPU
	for i, core := range cores {
		cpu := CPU{Threads: core.Threads, Core: i, Socket: core.Socket, NUMA: core.NUMA}
		switch smt {
		case WholeCores:
			cpus = append(cpus, cpu)
		case FirstThread:
			cpu.Threads = core.Threads[:1]
			cpu.Spare = core.Threads[1:]
			cpus = append(cpus, cpu)
		default:
			for thread := range core.Threads {
				cpu.Threads = core.Threads[thread : thread+1]
				cpus = append(cpus, cpu)
			}
		}
	}
	return cpus
}
