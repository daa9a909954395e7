package sched

// This file says why no node has the GPUs that a job needs, and which cards there are.

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"skerry/job"
	"skerry/topology"
)

// ofGPUs checks the whole GPUs that the job needs on one node, or its share.
func (s *nodeShortfall) ofGPUs(gpus int) error {
	d := s.demand
	if !d.usesGPUs() {
		return nil
	}
	largest, has := s.largest(func(n *node) int64 { return int64(d.usableGPUs(n, n.full)) })
	switch {
	case has >= int64(max(1, gpus)):
		return nil
	case has > 0:
		return s.tooSmall(job.Counted(gpus, "GPU")+d.gpuTermsText(), largest, has, "lower --gres or --gpus")
	}
	return s.whyNoCardWillDo(gpus)
}

func (s *nodeShortfall) whyNoCardWillDo(gpus int) error {
	d := s.demand
	memory := job.Bytes(d.Resources.Of(job.GPUMemory))
	cards := s.cluster.kindsOfGPU(s.nodes)
	ofType := filter(cards, func(card topology.GPU) bool { return card.Is(d.GPUType) })
	largeEnough := filter(ofType, func(card topology.GPU) bool { return card.Memory >= memory })
	switch {
	case len(cards) == 0 && d.gpuShare > 0:
		return fmt.Errorf("the job needs %s, but no node in %s has a GPU; drop --gpu-mem, or change --partition",
			job.GPUMemory.Text(d.gpuShare), s.where)
	case len(cards) == 0:
		return fmt.Errorf("the job needs %s on a node, but no node in %s has any; "+
			"drop --gres or --gpus, or change --partition", job.Counted(gpus, "GPU"), s.where)
	case len(ofType) == 0:
		return fmt.Errorf("no node in %s has a GPU of type %.40q (%s); change --gres or --gpus",
			s.where, d.GPUType, cardsText(cards))
	case len(largeEnough) > 0: // Only a share can be refused by such cards.
		return s.noShares(largeEnough, cards)
	case d.gpuShare > 0 && !slices.ContainsFunc(ofType, topology.GPU.Shareable):
		return s.noShares(ofType, cards)
	}
	remedy := "lower --gpu-mem"
	if slices.ContainsFunc(ofType, func(card topology.GPU) bool { return card.Memory == 0 }) {
		remedy += ", or drop it and ask for a whole card, of which the size need not be known"
	}
	return fmt.Errorf("the job needs %s of memory on one GPU%s, but no card in %s has that much (%s); %s",
		comparableSize(memory, cards), d.gpuTypeText(), s.where, cardsText(cards), remedy)
}

// noShares refuses a share because the cards that might have held it offer none.
func (s *nodeShortfall) noShares(suitable, all []topology.GPU) error {
	var reasons []string
	for _, card := range suitable {
		if reason := whyWholeOnly(card); !slices.Contains(reasons, reason) {
			reasons = append(reasons, reason)
		}
	}
	return fmt.Errorf("the job needs a share of %s, but the GPUs in %s that might hold it offer no shares, "+
		"because %s; ask for a whole card with --gpus=1 instead (%s)",
		comparableSize(job.Bytes(s.demand.gpuShare), all), s.where, job.JoinWords(reasons, "or"), cardsText(all))
}

func whyWholeOnly(card topology.GPU) string {
	switch card.WholeOnly {
	case topology.SharingOff:
		return "sharing is off (gpu_sharing = false)"
	case topology.OneProcess:
		return "their compute mode admits one process at a time"
	default:
		return "their memory cannot be read by process"
	}
}

// kindsOfGPU lists some nodes' cards, the largest first, with only one of those that are alike.
func (c *Cluster) kindsOfGPU(nodes []int) (kinds []topology.GPU) {
	for _, node := range nodes {
		for _, card := range c.nodes[node].Hardware.GPUs {
			kind := topology.GPU{Model: card.Model, Memory: card.Memory, WholeOnly: card.WholeOnly}
			if !slices.Contains(kinds, kind) {
				kinds = append(kinds, kind)
			}
		}
	}
	slices.SortStableFunc(kinds, func(a, b topology.GPU) int { return cmp.Compare(b.Memory, a.Memory) })
	return kinds
}

// cardsText lists kinds of cards: "there are a100 cards of 80G and t4 cards of unknown size".
func cardsText(cards []topology.GPU) string {
	var parts []string
	for _, card := range cards {
		size := "unknown size"
		if card.Memory > 0 {
			size = card.Memory.Exact()
		}
		if part := strings.TrimSpace(card.Model + " cards of " + size); !slices.Contains(parts, part) {
			parts = append(parts, part)
		}
	}
	return "there are " + firstFewText(parts, "and")
}

// comparableSize writes a size, and adds it in MiB if some card's size is written in that unit.
func comparableSize(size job.Bytes, cards []topology.GPU) string {
	inMebibytes := func(b job.Bytes) string { return fmt.Sprintf("%dM", b.MiB()) }
	isInMebibytes := func(card topology.GPU) bool { return card.Memory.Exact() == inMebibytes(card.Memory) }
	if size%topology.MiB == 0 && size.Exact() != inMebibytes(size) && slices.ContainsFunc(cards, isInMebibytes) {
		return size.Exact() + " (" + inMebibytes(size) + ")"
	}
	return size.Exact()
}

// gpuTermsText follows "GPUs" with what the job requires of them: " of type a100 with at least 40G". It may be empty.
func (d *demand) gpuTermsText() string {
	if d.leastGPUMemory == 0 {
		return d.gpuTypeText()
	}
	return d.gpuTypeText() + " with at least " + job.Bytes(d.leastGPUMemory).Exact()
}

func (d *demand) gpuTypeText() string {
	if d.GPUType == "" {
		return ""
	}
	return fmt.Sprintf(" of type %.40q", d.GPUType)
}
