package job

// This file reads --gpu-bind, and works out from it which GPUs each task is told of.

import (
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"
)

// GPUBindVariable carries --gpu-bind from sbatch to srun, and from srun to the nodes.
const GPUBindVariable = "SLURM_GPU_BIND"

// maxGPUMasks bounds the list of map_gpu or mask_gpu, once its repeats are written out.
const maxGPUMasks = 1 << 12

// GPUBind says which of a step's GPUs on a node each task there is told of. The first field that is set decides, and
// the zero value tells every task of all of them.
type GPUBind struct {
	// PerTask gives each task that many GPUs, following those of the task before.
	PerTask int
	// Sharing gives that many tasks in a row the same GPU.
	Sharing int
	// Masks are taken by the tasks in turn. Bit i of a mask stands for the step's i-th GPU on the node.
	Masks []uint64
}

// ParseGPUBind reads the value of --gpu-bind. It returns nil for one that leaves the choice to the other options.
func ParseGPUBind(text string) (*GPUBind, error) {
	binding := strings.TrimPrefix(strings.ToLower(text), "verbose")
	binding = strings.TrimPrefix(binding, ",")
	form, value, _ := strings.Cut(binding, ":")
	count, _ := strconv.ParseUint(value, 10, 16) // What is no number gives zero, and a huge one gives the largest.
	switch {
	case form == "" || form == "closest":
		return nil, nil
	case form == "none":
		return &GPUBind{}, nil
	case form == "single" && count > 0:
		return &GPUBind{Sharing: int(count)}, nil
	case form == "per_task" && count > 0:
		return &GPUBind{PerTask: int(count)}, nil
	case form == "map_gpu" || form == "mask_gpu":
		masks, err := parseGPUList(form, value)
		if err != nil {
			return nil, err
		}
		return &GPUBind{Masks: masks}, nil
	}
	return nil, badGPUBinding(text)
}

func badGPUBinding(text string) error {
	return fmt.Errorf("%.40q is not a binding; "+
		"write none, closest, single:TASKS, per_task:GPUS, map_gpu:LIST or mask_gpu:LIST", text)
}

// parseGPUList reads the list of map_gpu or mask_gpu, such as "0,1*2", into one mask for each task.
func parseGPUList(form, list string) (masks []uint64, err error) {
	for item := range strings.SplitSeq(list, ",") {
		value, count := cutRepeats(item)
		mask, err := parseGPUMask(form, value)
		if err != nil || mask == 0 || count < 1 {
			return nil, badGPUBinding(form + ":" + list)
		}
		if count > maxGPUMasks-len(masks) {
			return nil, bindListTooLong(form, maxGPUMasks)
		}
		for range count {
			masks = append(masks, mask)
		}
	}
	return masks, nil
}

// parseGPUMask reads one value of a list: a GPU's position for map_gpu, and a hexadecimal mask for mask_gpu.
func parseGPUMask(form, value string) (uint64, error) {
	if form == "map_gpu" {
		position, err := strconv.ParseUint(value, 10, 6) // Six bits hold the 64 positions of a mask.
		return 1 << position, err
	}
	return strconv.ParseUint(strings.TrimPrefix(value, "0x"), 16, 64)
}

// Pick returns those of a step's GPUs on a node that one task is told of. The localID is the task's position among
// the step's tasks on that node. A choice past the last GPU wraps round to the first.
func (b GPUBind) Pick(gpus []int, localID int) []int {
	if len(gpus) == 0 {
		return nil
	}
	var positions []int
	switch {
	case b.PerTask > 0:
		for i := range min(b.PerTask, len(gpus)) {
			positions = append(positions, localID*b.PerTask+i)
		}
	case b.Sharing > 0:
		positions = []int{localID / b.Sharing}
	case len(b.Masks) > 0:
		positions = setBits(b.Masks[localID%len(b.Masks)])
	default:
		return gpus
	}
	var picked []int
	for _, position := range positions {
		gpu := gpus[position%len(gpus)]
		if !slices.Contains(picked, gpu) {
			picked = append(picked, gpu)
		}
	}
	return picked
}

// setBits lists the positions of the bits that are set in a mask, lowest first.
func setBits(mask uint64) []int {
	var positions []int
	for i := range bits.Len64(mask) {
		if mask&(1<<i) != 0 {
			positions = append(positions, i)
		}
	}
	return positions
}
