package job

import (
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"
)

// GPUBindVariable carries --gpu-bind from sbatch to srun, and from srun to the nodes.
const GPUBindVariable = "SLURM_GPU_BIND"

// GPUBind says which of its step's GPUs on a node each task there is told of. The zero value tells each of all.
type GPUBind struct {
	PerTask int      // Each task takes the next so many.
	Sharing int      // So many tasks in a row take the same one.
	Masks   []uint64 // Each task takes the next mask, in rotation.
}

// ParseGPUBind reads the value of --gpu-bind. It returns nil for one that leaves the choice to the other options.
func ParseGPUBind(text string) (*GPUBind, error) {
	const mostMasks = 1 << 12
	bad := fmt.Errorf("%.40q is not a binding; write none, closest, single:TASKS, per_task:GPUS, map_gpu:LIST or mask_gpu:LIST", text)
	kind, value, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(strings.ToLower(text), "verbose"), ","), ":")
	count, _ := strconv.ParseUint(value, 10, 16) // No number gives zero, and a huge one the largest.
	switch {
	case kind == "" || kind == "closest":
		return nil, nil
	case kind == "none":
		return &GPUBind{}, nil
	case kind == "single" && count > 0:
		return &GPUBind{Sharing: int(count)}, nil
	case kind == "per_task" && count > 0:
		return &GPUBind{PerTask: int(count)}, nil
	case kind != "map_gpu" && kind != "mask_gpu":
		return nil, bad
	}
	b := &GPUBind{}
	for item := range strings.SplitSeq(value, ",") {
		number, times, repeated := strings.Cut(item, "*")
		if !repeated {
			times = "1"
		}
		repeats, errRepeats := strconv.ParseUint(times, 10, 12)
		mask, err := strconv.ParseUint(strings.TrimPrefix(number, "0x"), 16, 64)
		if kind == "map_gpu" {
			mask, err = strconv.ParseUint(number, 10, 6)
			mask = 1 << mask
		}
		if err != nil || errRepeats != nil || mask == 0 || repeats == 0 || len(b.Masks)+int(repeats) > mostMasks {
			return nil, bad
		}
		b.Masks = append(b.Masks, slices.Repeat([]uint64{mask}, int(repeats))...)
	}
	return b, nil
}

// Pick gives the task at this place on its node its part of the step's GPUs. A choice past the last wraps round.
func (b GPUBind) Pick(gpus []int, local int) []int {
	var places []int
	switch {
	case len(gpus) == 0:
		return nil
	case b.PerTask > 0:
		for i := range min(b.PerTask, len(gpus)) {
			places = append(places, local*b.PerTask+i)
		}
	case b.Sharing > 0:
		places = []int{local / b.Sharing}
	case len(b.Masks) > 0:
		for mask := b.Masks[local%len(b.Masks)]; mask != 0; mask &= mask - 1 {
			places = append(places, bits.TrailingZeros64(mask))
		}
	default:
		return gpus
	}
	var picked []int
	for _, place := range places {
		if gpu := gpus[place%len(gpus)]; !slices.Contains(picked, gpu) {
			picked = append(picked, gpu)
		}
	}
	return picked
}
