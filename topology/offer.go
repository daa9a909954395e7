package topology

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// SMT says what counts as a CPU on a core with several threads.
type SMT string

// The choices of SMT.
const (
	EachThread  SMT = "threads"
	WholeCores  SMT = "cores"
	FirstThread SMT = "first-thread"
)

// Overrides are an admin's changes to what a node offers. Nil means as detected.
type Overrides struct {
	CPUs    *int     `json:"cpus,omitzero"`
	Memory  *Bytes   `json:"memory,omitzero"`
	GPUs    []string `json:"gpus"` // Each is "PATH" or "TYPE:PATH". Empty but not nil offers none.
	SMT     SMT      `json:"smt,omitzero"`
	Pretend bool     `json:"pretend,omitzero"`
	// Counted lists devices that are not detected, in the order of their names.
	Counted []Counted `json:"counted,omitzero" format:"2"`
}

// Offer works out what a machine gives to jobs.
func Offer(m Machine, o Overrides) (Hardware, error) {
	// Detected memory keeps back 5%, and at most 4 GiB, for the system.
	h := Hardware{CPUs: cpusOf(m.Cores, o.SMT), Memory: (m.Memory - min(m.Memory/20, 4*GiB)) / MiB * MiB, GPUs: m.GPUs}
	h.Counted = o.Counted
	if o.CPUs != nil {
		have := len(h.CPUs)
		if *o.CPUs > have && (!o.Pretend || have == 0) {
			return Hardware{}, fmt.Errorf("cpus = %d, but the machine has %d; lower it, or set pretend_hardware = true for a test", *o.CPUs, have)
		}
		for i := have; i < *o.CPUs; i++ {
			cpu := h.CPUs[i%have]
			cpu.Core += i / have * len(m.Cores)
			h.CPUs = append(h.CPUs, cpu)
			h.Pretend = true
		}
		h.CPUs = h.CPUs[:*o.CPUs]
	}
	if o.Memory != nil {
		// Firmware and kernels change the total a little from boot to boot.
		if *o.Memory > m.Memory+m.Memory/20 {
			if !o.Pretend {
				return Hardware{}, fmt.Errorf("memory = %q, but the machine has %s; lower it, or set pretend_hardware = true for a test", o.Memory.String(), m.Memory)
			}
			h.Pretend = true
		}
		h.Memory = *o.Memory
	}
	if o.GPUs != nil {
		h.GPUs = listedGPUs(o.GPUs, m.GPUs)
		for i, gpu := range h.GPUs {
			if !o.Pretend && slices.ContainsFunc(h.GPUs[:i], func(other GPU) bool { return other.Path == gpu.Path }) {
				return Hardware{}, fmt.Errorf("gpus lists %s twice, which would give it to two jobs at once; list each device once", gpu.Path)
			}
		}
	}
	return h, nil
}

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
			for t := range core.Threads {
				cpu.Threads = core.Threads[t : t+1]
				cpus = append(cpus, cpu)
			}
		}
	}
	return cpus
}

func listedGPUs(entries []string, detected []GPU) []GPU {
	var gpus []GPU
	for _, entry := range entries {
		model := ""
		path := entry
		if !strings.HasPrefix(entry, "/") {
			model, path, _ = strings.Cut(entry, ":")
		}
		gpu := GPU{Path: path, NUMA: -1}
		if i := slices.IndexFunc(detected, func(g GPU) bool { return g.Path == path }); i >= 0 {
			gpu = detected[i]
		}
		gpu.Model = cmp.Or(strings.ToLower(model), gpu.Model)
		gpus = append(gpus, gpu)
	}
	return gpus
}
