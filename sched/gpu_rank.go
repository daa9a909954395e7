package sched

// This file ranks a cluster's cards by size, so that a job can be given the smallest that will do.

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"sync"

	"skerry/topology"
)

// usualGibibytes has the memory of the smallest common card of each type. It only ranks cards that do not tell their
// size or that tell the same, so a wrong or missing figure never decides whether a job fits.
var usualGibibytes = map[int][]string{
	8:   {"1080", "2080", "3060", "3070", "3080", "4060"},
	16:  {"t4", "p100", "v100", "a4000", "4080", "5080"},
	24:  {"l4", "a10", "a10g", "a30", "a5000", "3090", "4090", "rtx3090", "rtx4090"},
	32:  {"5090", "rtx5090", "mi100"},
	40:  {"a100"},
	48:  {"a40", "a6000", "l40", "l40s"},
	64:  {"mi210", "mi250", "mi250x"},
	80:  {"h100"},
	141: {"h200"},
	180: {"b200", "mi300x"},
}

// sizeInModel matches the size in a name such as "nvidia_a100-sxm4-80gb".
var sizeInModel = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(\d{1,4})gb`)
})

// guessGibibytes is the size that a card's name suggests, or 0.
func guessGibibytes(card topology.GPU) (guess int) {
	if match := sizeInModel().FindStringSubmatch(card.Model); match != nil {
		guess, _ = strconv.Atoi(match[1]) // The pattern allows only a short number.
		return guess
	}
	for gibibytes, types := range usualGibibytes {
		if slices.ContainsFunc(types, card.Is) {
			guess = max(guess, gibibytes)
		}
	}
	return guess
}

// gpuSize is what cards are ranked by. It is in GiB, since cards of one nominal size differ by a few MiB.
type gpuSize struct{ known, guessed int }

func (a gpuSize) compare(b gpuSize) int {
	return cmp.Or(cmp.Compare(a.known, b.known), cmp.Compare(a.guessed, b.guessed))
}

// rankGPUs gives every card its rank. One whose size is neither known nor guessed is the smallest: no share and no job
// with a floor can use it, so it is the least missed.
func (c *Cluster) rankGPUs() {
	guesses := make([]int, len(c.gpuModels))
	for i, model := range c.gpuModels {
		guesses[i] = guessGibibytes(model)
	}
	sizeOf := func(n *node, gpu int) gpuSize {
		guessed := guesses[n.gpus[gpu].model]
		known := int((n.Hardware.GPUs[gpu].Memory + topology.GiB/2) / topology.GiB)
		return gpuSize{known: cmp.Or(known, guessed), guessed: guessed}
	}
	var sizes []gpuSize
	for i := range c.nodes {
		for gpu := range c.nodes[i].gpus {
			size := sizeOf(&c.nodes[i], gpu)
			if at, found := slices.BinarySearchFunc(sizes, size, gpuSize.compare); !found {
				sizes = slices.Insert(sizes, at, size)
			}
		}
	}
	for i := range c.nodes {
		n := &c.nodes[i]
		for gpu := range n.gpus {
			n.gpus[gpu].rank, _ = slices.BinarySearchFunc(sizes, sizeOf(n, gpu), gpuSize.compare)
		}
	}
}
