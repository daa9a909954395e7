package job

import "iter"

// Amount counts what a job asks for or holds, or what some nodes offer.
type Amount struct {
	Nodes  int   `json:"nodes"`
	Tasks  int   `json:"tasks"`
	CPUs   int   `json:"cpus"`
	GPUs   int   `json:"gpus"` // Only whole cards count here.
	Memory Bytes `json:"memory"`
	// Others is every other resource. Shares of cards are in it twice: under GPUMemory as bytes and, once the
	// cards are known, under GPU as parts of a WholeGPU.
	Others Quantities `json:"others,omitzero" format:"2"`
}

// Plus adds two amounts.
func (a Amount) Plus(b Amount) Amount {
	return Amount{
		Nodes:  a.Nodes + b.Nodes,
		Tasks:  a.Tasks + b.Tasks,
		CPUs:   a.CPUs + b.CPUs,
		GPUs:   a.GPUs + b.GPUs,
		Memory: a.Memory + b.Memory,
		Others: a.Others.Plus(b.Others...),
	}
}

// Of is how much there is of one resource. For [GPU] that is whole cards and shares together, in parts of a [WholeGPU].
func (a *Amount) Of(r Resource) int64 {
	switch r {
	case CPU:
		return int64(a.CPUs)
	case GPU:
		return int64(a.GPUs)*WholeGPU + a.Others.Of(GPU)
	case Memory:
		return int64(a.Memory)
	}
	return a.Others.Of(r)
}

// All yields each resource with what [Amount.Of] gives for it: first CPUs, GPUs and memory, even if there are none,
// and then the others.
func (a *Amount) All() iter.Seq2[Resource, int64] {
	return func(yield func(Resource, int64) bool) {
		if !yield(CPU, a.Of(CPU)) || !yield(GPU, a.Of(GPU)) || !yield(Memory, a.Of(Memory)) {
			return
		}
		for _, q := range a.Others {
			if q.Resource != GPU && !yield(q.Resource, q.Amount) {
				return
			}
		}
	}
}

// Text lists the resources for a sentence: "4 CPUs, 1 GPU and 8G of memory". It always names the CPUs.
func (a *Amount) Text() string {
	var parts []string
	for resource, amount := range a.All() {
		if amount > 0 || resource == CPU {
			parts = append(parts, resource.Text(amount))
		}
	}
	return JoinWords(parts, "and")
}
