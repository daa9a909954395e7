package job

import (
	"cmp"
	"fmt"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"

	"skerry/topology"
)

// Resource names something that jobs book, as Slurm spells it: "cpu", "gres/fpga" or "license/matlab".
// Nodes offer those that begin with "gres/", and the cluster as a whole those that begin with "license/".
type Resource string

// The resources that have rules of their own. Any other is only counted.
const (
	CPU    Resource = "cpu"
	Memory Resource = "mem"
	GPU    Resource = "gres/gpu"
	// GPUMemory is bytes of one card. A shape that asks for it and for no whole GPU gets that share of one card on
	// each node. In a shape with whole GPUs, it is the least that each of them must have.
	GPUMemory Resource = "gres/gpumem"
)

const (
	nodePrefix    = "gres/"
	clusterPrefix = "license/"
)

// These are Slurm's words for a bad request, which tools look for.
const (
	InvalidGres     = "Invalid generic resource (gres) specification"
	InvalidLicenses = "Invalid license specification"
)

// WholeGPU is one card as a quantity of [GPU]. Shares of cards then add up exactly, as whole numbers.
const WholeGPU = 1_000_000

// The bounds on a list of quantities.
const (
	maxQuantities   = 64
	maxResourceName = 64
	maxCounted      = math.MaxInt32
)

// OfCluster reports whether the cluster offers the resource, and not its nodes.
func (r Resource) OfCluster() bool { return strings.HasPrefix(string(r), clusterPrefix) }

// License is the resource that stands for a licence of this name.
func License(name string) Resource { return Resource(clusterPrefix + name) }

// Name is the resource without its class, as options and the config file write it: "fpga" or "matlab".
func (r Resource) Name() string { return path.Base(string(r)) }

// Text writes an amount of the resource for a sentence: "2 CPUs", "0.25 GPUs", "8G of memory" or "1 gres/fpga".
func (r Resource) Text(amount int64) string {
	switch r {
	case CPU:
		return Counted(int(amount), "CPU")
	case GPU:
		cards := math.Round(float64(amount)/WholeGPU*1000) / 1000 // Three thirds then read as one card.
		if cards == 1 {
			return "1 GPU"
		}
		return strconv.FormatFloat(cards, 'f', -1, 64) + " GPUs"
	case Memory:
		return Bytes(amount).String() + " of memory"
	case GPUMemory:
		return Bytes(amount).Exact() + " of GPU memory"
	}
	return fmt.Sprintf("%d %s", amount, r)
}

// listable reports whether a request or a setting may name the resource in a list of quantities.
// CPUs, memory and whole GPUs have fields of their own instead.
func (r Resource) listable() bool {
	name, found := strings.CutPrefix(string(r), nodePrefix)
	if !found {
		name, found = strings.CutPrefix(string(r), clusterPrefix)
	}
	// Slurm's lists of resources set names apart with these.
	const separators = " ,:=/"
	wellFormed := name != "" && len(name) <= maxResourceName && !strings.ContainsAny(name, separators)
	return found && wellFormed && Printable(name) == name && r != GPU
}

// Quantity is an amount of one resource.
type Quantity struct {
	Resource Resource `json:"resource"`
	Amount   int64    `json:"amount"`
}

// Quantities has each resource at most once, in the order of their names. Values share such lists, so none is
// ever changed in place.
type Quantities []Quantity

// Find returns the amount of a resource, and whether the list names it.
func (list Quantities) Find(r Resource) (amount int64, found bool) {
	for _, q := range list {
		if q.Resource == r {
			return q.Amount, true
		}
	}
	return 0, false
}

// Of is the amount of a resource, or 0.
func (list Quantities) Of(r Resource) int64 {
	amount, _ := list.Find(r)
	return amount
}

// Plus adds quantities to a list.
func (list Quantities) Plus(more ...Quantity) Quantities {
	if len(more) == 0 {
		return list
	}
	sum := slices.Clone(list)
	for _, q := range more {
		at, found := slices.BinarySearchFunc(sum, q, byResource)
		if found {
			sum[at].Amount += q.Amount
		} else {
			sum = slices.Insert(sum, at, q)
		}
	}
	return sum
}

func byResource(a, b Quantity) int { return cmp.Compare(a.Resource, b.Resource) }

// Check refuses a list from outside that is too long or out of order, or that has a bad name, or an amount below
// least or beyond any cluster's.
func (list Quantities) Check(least int64) error {
	if len(list) > maxQuantities {
		return fmt.Errorf("a list may name at most %d resources, and this one has %d", maxQuantities, len(list))
	}
	for i, q := range list {
		most := int64(maxCounted)
		if q.Resource == GPUMemory {
			most = int64(topology.PiB)
		}
		switch {
		case !q.Resource.listable():
			return fmt.Errorf("%.80q is not a counted resource, such as gres/fpga or license/matlab", q.Resource)
		case i > 0 && byResource(list[i-1], q) >= 0:
			return fmt.Errorf("%s is repeated, or is not in the order of the resources' names", q.Resource)
		case q.Amount < least || q.Amount > most:
			return fmt.Errorf("%d is out of range: an amount of %s is from %d to %d", q.Amount, q.Resource, least, most)
		}
	}
	return nil
}

// WantsWholeGPUs reports whether any of the shape's options counts whole cards.
func (s *Shape) WantsWholeGPUs() bool { return s.GPUs+s.GPUsPerNode+s.GPUsPerTask+s.TasksPerGPU > 0 }

// GPUShare is the share of a card that the shape asks for on each node, or zero.
func (s *Shape) GPUShare() Bytes {
	if s.WantsWholeGPUs() {
		return 0
	}
	return Bytes(s.Resources.Of(GPUMemory))
}

// Licenses writes the licences in the list as -L takes them: "ansys:1,matlab:2".
func (list Quantities) Licenses() string {
	var parts []string
	for _, q := range list {
		if q.Resource.OfCluster() {
			parts = append(parts, fmt.Sprintf("%s:%d", q.Resource.Name(), q.Amount))
		}
	}
	return strings.Join(parts, ",")
}
