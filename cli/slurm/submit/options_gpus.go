package submit

// This file has the options for GPUs, shares of them, other generic resources and licences.

import (
	"cmp"
	"errors"
	"strings"

	"skerry/cli/slurm/option"
	"skerry/cli/slurm/parse"
	"skerry/job"
	"skerry/topology"
)

// resourceOptions are the parts of the shape's Resources. A stronger source of settings replaces each on its own.
type resourceOptions struct {
	gpuMemory job.Bytes
	// gpuMemoryFrom is the option that set gpuMemory, and gpuMemoryIsNew says that the present source has.
	gpuMemoryFrom  string
	gpuMemoryIsNew bool

	counted  job.Quantities
	licenses job.Quantities
}

// These are the two ways to ask for a GPU's memory.
const (
	bySize   = "--gpu-mem"
	byShards = "--gres=shard"
)

func (o *submitOptions) gpuOptions() option.Table {
	shape := o.shape()
	return option.Table{
		option.Func("--gres=NAME[:TYPE][:N],... $*_GRES", o.setGres,
			"On each node: gpu for whole GPUs, shard for N GiB of one, a counted device such as fpga, or none."),
		option.Func("--gpu-mem=SIZE $*_GPU_MEM", o.setGPUMemory,
			"So much of one GPU on each node, which other jobs may share. With whole GPUs, the least that each has."),
		option.Func("-G --gpus=[TYPE:]N $*_GPUS", o.gpusInto(&shape.GPUs),
			"GPUs in all."),
		option.Func("--gpus-per-node=[TYPE:]N $*_GPUS_PER_NODE", o.gpusInto(&shape.GPUsPerNode),
			"GPUs on each node."),
		option.Func("--gpus-per-task=[TYPE:]N $*_GPUS_PER_TASK", o.gpusInto(&shape.GPUsPerTask),
			"GPUs for each task."),
		option.Func("--gpus-per-socket=[TYPE:]N", o.gpusInto(&o.gpusPerSocket),
			"GPUs for each of --sockets-per-node."),
		option.Func("--tres-per-task=LIST", o.setTRESPerTask,
			"CPUs and GPUs for each task, as in cpu=4,gres/gpu=1."),
		option.Parsed("--gpu-bind=KIND $*_GPU_BIND", &o.gpuBind, parseGPUBind,
			"Which of a step's GPUs each task is told of: none (all of them), single:TASKS, per_task:GPUS, "+
				"map_gpu:LIST or mask_gpu:LIST. closest has no effect."),
		option.Parsed("--tres-bind=gres/gpu:KIND", &o.gpuBind, parseTRESBind,
			"As --gpu-bind."),
		option.Parsed("-L --licenses=NAME[:N],...", &o.resources.licenses, parse.Licenses,
			"Licences that the job holds while it runs."),
	}
}

// gpusInto sets one of the counts of GPUs, and the shape's GPUType if the value names one.
func (o *submitOptions) gpusInto(field *int) option.Setter {
	return func(text string) error {
		gpuType, count, err := parse.GPUs(text)
		*field = count
		o.shape().GPUType = cmp.Or(gpuType, o.shape().GPUType)
		// A step that names no GPUs gets those of its job, so a count of zero needs a field of its own.
		o.srun.Step.NoGPUs = count == 0
		return err
	}
}

func (o *submitOptions) setGres(text string) error {
	gres, err := parse.Gres(text)
	if err != nil {
		return err
	}
	shape := o.shape()
	shape.GPUsPerNode = gres.GPUs
	shape.GPUType = cmp.Or(gres.GPUType, shape.GPUType)
	o.srun.Step.NoGPUs = gres.IsNone()
	o.resources.counted = gres.Counted
	if gres.Shards == 0 && o.resources.gpuMemoryFrom != byShards {
		return nil
	}
	return o.resources.setGPUMemory(job.Bytes(gres.Shards)*topology.Shard, byShards)
}

func (o *submitOptions) setGPUMemory(text string) error {
	size, err := parse.GPUMemory(text)
	if err != nil {
		return err
	}
	return o.resources.setGPUMemory(size, bySize)
}

func (r *resourceOptions) setGPUMemory(size job.Bytes, from string) error {
	if r.gpuMemoryIsNew && r.gpuMemoryFrom != from && r.gpuMemory > 0 {
		return errors.New(bySize + " and " + byShards + " ask for the same thing; give just one")
	}
	r.gpuMemory = size
	r.gpuMemoryFrom = from
	r.gpuMemoryIsNew = true
	return nil
}

// finish puts the resources into a shape whose counts of GPUs are final.
func (r *resourceOptions) finish(shape *job.Shape) error {
	shape.Resources = r.counted.Plus(r.licenses...)
	if r.gpuMemory == 0 {
		return nil
	}
	if shape.WantsWholeGPUs() && r.gpuMemoryFrom == byShards {
		return parse.ErrShardsWithGPUs
	}
	shape.Resources = shape.Resources.Plus(job.Quantity{Resource: job.GPUMemory, Amount: int64(r.gpuMemory)})
	return nil
}

// setTRESPerTask sets the shape's CPUsPerTask and GPUsPerTask.
func (o *submitOptions) setTRESPerTask(text string) (err error) {
	shape := o.shape()
	for _, item := range parse.SplitList(text) {
		count, isCPU := strings.CutPrefix(strings.Replace(item, ":", "=", 1), "cpu=")
		if isCPU {
			shape.CPUsPerTask, err = parse.Count(count)
		} else {
			shape.GPUType, shape.GPUsPerTask, err = parseGPUsPerTask(item)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func parseGPUsPerTask(text string) (gpuType string, count int, err error) {
	gres, err := parse.Gres(text)
	if err == nil && gres.GPUs == 0 && !gres.IsNone() {
		err = errors.New("only cpu and gres/gpu are counted for each task; ask for the rest with --gres")
	}
	return gres.GPUType, gres.GPUs, err
}

// parseGPUBind checks a binding and keeps it as text, since it travels to the node in a variable.
func parseGPUBind(text string) (string, error) {
	_, err := job.ParseGPUBind(text)
	return text, err
}

func parseTRESBind(text string) (string, error) {
	return parseGPUBind(strings.TrimPrefix(text, "gres/gpu:"))
}
