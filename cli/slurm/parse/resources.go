package parse

import (
	"fmt"
	"strings"

	"skerry/job"
	"skerry/topology"
)

// MemoryInto returns a setter for one of a shape's fields of memory. Those exclude each other, so it clears the
// others. The size is rounded up to whole MiB, as in Slurm, and zero asks for all of each node's memory.
func MemoryInto(shape *job.Shape, field *job.Bytes) func(text string) error {
	return func(text string) error {
		size, err := topology.ParseBytes(text)
		size = job.Bytes(size.MiB()) * topology.MiB
		shape.MemPerNode = 0
		shape.MemPerCPU = 0
		shape.MemPerGPU = 0
		*field = size
		shape.AllMemory = size == 0
		return err
	}
}

// GPUs reads "[TYPE:]COUNT".
func GPUs(text string) (gpuType string, count int, err error) {
	if strings.Contains(text, ",") {
		return "", 0, severalGPUTypesError(text)
	}
	gpuType, digits, hasType := strings.Cut(text, ":")
	if !hasType {
		gpuType = ""
		digits = text
	}
	count, err = WholeNumber(digits)
	return gpuType, count, err
}

// Gres reads "none" or "gpu[:TYPE][:COUNT]", also in the spellings "gres/gpu:2" and "gres/gpu=2".
func Gres(text string) (gpuType string, count int, err error) {
	if strings.EqualFold(text, "none") {
		return "", 0, nil
	}
	for i, item := range SplitList(text) {
		item = strings.ReplaceAll(item, "=", ":")
		item = strings.TrimPrefix(item, "gres/")
		item = strings.TrimPrefix(item, "gres:")
		resource, typeAndCount, _ := strings.Cut(item, ":")
		if !strings.EqualFold(resource, "gpu") {
			const refusal = "Invalid generic resource (gres) specification"
			return "", 0, fmt.Errorf("%s: the only resource is gpu, not %.40q", refusal, resource)
		}
		if i > 0 {
			return "", 0, severalGPUTypesError(text)
		}
		gpuType, count, err = gresGPUs(typeAndCount)
	}
	return gpuType, count, err
}

// gresGPUs reads what follows "gpu:". It differs from GPUs in that a missing count means one.
func gresGPUs(text string) (gpuType string, count int, err error) {
	_, errCount := WholeNumber(text)
	lacksCount := errCount != nil && !strings.Contains(text, ":")
	if lacksCount {
		return text, 1, nil
	}
	return GPUs(text)
}

func severalGPUTypesError(text string) error {
	return fmt.Errorf("a job takes GPUs of one type, not %.40q", text)
}
