package submit

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"skerry/cli/slurm/option"
	"skerry/cli/slurm/parse"
	"skerry/job"
)

// taskOptions say how many nodes, tasks and CPUs a job wants.
func (o *submitOptions) taskOptions() option.Table {
	shape := &o.request.Shape
	return option.Table{
		option.Func("-N --nodes=MIN[-MAX]", option.SetBoth(&shape.MinNodes, &shape.MaxNodes, parse.CountRange),
			"Number of nodes."),
		option.Parsed("-n --ntasks=N", &shape.Tasks, parse.Count,
			"Number of tasks."),
		option.Parsed("--ntasks-per-node=N --tasks-per-node", &shape.TasksPerNode, parse.Count,
			"Tasks on each node; with --ntasks, the most."),
		option.Parsed("--ntasks-per-core=N", &shape.TasksPerCore, parse.Count,
			"The most tasks on one core."),
		option.Parsed("--ntasks-per-socket=N", &shape.TasksPerSock, parse.Count,
			"The most tasks on one socket."),
		option.Parsed("--ntasks-per-gpu=N", &shape.TasksPerGPU, parse.Count,
			"Tasks for each GPU."),
		option.Parsed("-c --cpus-per-task=N", &shape.CPUsPerTask, parse.Count,
			"CPUs for each task."),
		option.Parsed("--cpus-per-gpu=N $*_CPUS_PER_GPU", &shape.CPUsPerGPU, parse.Count,
			"CPUs for each GPU."),
		option.Parsed("--mincpus=N", &shape.MinCPUs, parse.Count,
			"The fewest CPUs on each node."),
		option.Parsed("--threads-per-core=N $*_THREADS_PER_CORE", &shape.ThreadsPerCore, parse.Count,
			"With 1, book whole cores and run one thread on each."),
		option.Func("--hint=KIND $SLURM_HINT $*_HINT", hintInto(&shape.ThreadsPerCore),
			"nomultithread, compute_bound and memory_bound use one thread of each core; multithread uses all."),
		option.Func("-B --extra-node-info=S[:C[:T]]", nodeInfoInto(&o.socketsPerNode, &shape.ThreadsPerCore),
			"Sockets, cores and threads: as --sockets-per-node and --threads-per-core."),
		option.Parsed("--sockets-per-node=N", &o.socketsPerNode, parse.Count,
			"Multiplies --gpus-per-socket; does not choose nodes."),
		option.Flag("-O --overcommit $*_OVERCOMMIT", &shape.Overcommit,
			"Allow more tasks than CPUs."),
		option.Flag("--use-min-nodes $*_USE_MIN_NODES", &o.useMinNodes,
			"Take the low end of a range of nodes."),
	}
}

func hintInto(threadsPerCore *int) option.Setter {
	return func(text string) error {
		for _, hint := range parse.SplitList(strings.ToLower(text)) {
			switch hint {
			case "nomultithread", "compute_bound", "memory_bound":
				*threadsPerCore = 1
			case "multithread":
				*threadsPerCore = 0
			default:
				const advice = "write multithread, nomultithread, compute_bound or memory_bound"
				return fmt.Errorf("%.40q is not a hint; %s", hint, advice)
			}
		}
		return nil
	}
}

// nodeInfoInto reads "SOCKETS[:CORES[:THREADS]]". A part may be "*", which sets nothing, or a range, whose low end
// counts. The cores are checked and then dropped, as the value of --cores-per-socket is.
func nodeInfoInto(sockets, threadsPerCore *int) option.Setter {
	return func(text string) error {
		var cores int
		fields := []*int{sockets, &cores, threadsPerCore}
		for i, part := range strings.SplitN(text, ":", len(fields)) {
			if part == "*" {
				continue
			}
			least, _, err := parse.CountRange(part)
			if err != nil {
				return err
			}
			*fields[i] = least
		}
		return nil
	}
}

func (o *submitOptions) memoryOptions() option.Table {
	shape := &o.request.Shape
	return option.Table{
		option.Func("--mem=SIZE $*_MEM_PER_NODE", o.memoryInto(&shape.MemPerNode),
			"Memory on each node, in MiB or with K, M, G or T; 0 is all of it."),
		option.Func("--mem-per-cpu=SIZE $*_MEM_PER_CPU", o.memoryInto(&shape.MemPerCPU),
			"Memory for each CPU."),
		option.Func("--mem-per-gpu=SIZE $*_MEM_PER_GPU", o.memoryInto(&shape.MemPerGPU),
			"Memory for each GPU."),
	}
}

// memoryInto sets one of the shape's fields of memory. One source of settings may use only one of them.
func (o *submitOptions) memoryInto(field *job.Bytes) option.Setter {
	return func(text string) error {
		if o.memoryField != nil && o.memoryField != field {
			return errors.New("--mem, --mem-per-cpu and --mem-per-gpu exclude each other; give just one")
		}
		o.memoryField = field
		return parse.MemoryInto(&o.request.Shape, field)(text)
	}
}

func (o *submitOptions) gpuOptions() option.Table {
	shape := &o.request.Shape
	return option.Table{
		option.Func("--gres=gpu[:TYPE][:N] $*_GRES", o.gpusInto(&shape.GPUsPerNode, parse.Gres),
			"GPUs on each node, or none. There are no other generic resources."),
		option.Func("-G --gpus=[TYPE:]N $*_GPUS", o.gpusInto(&shape.GPUs, parse.GPUs),
			"GPUs in all."),
		option.Func("--gpus-per-node=[TYPE:]N $*_GPUS_PER_NODE", o.gpusInto(&shape.GPUsPerNode, parse.GPUs),
			"GPUs on each node."),
		option.Func("--gpus-per-task=[TYPE:]N $*_GPUS_PER_TASK", o.gpusInto(&shape.GPUsPerTask, parse.GPUs),
			"GPUs for each task."),
		option.Func("--gpus-per-socket=[TYPE:]N", o.gpusInto(&o.gpusPerSocket, parse.GPUs),
			"GPUs for each of --sockets-per-node."),
		option.Func("--tres-per-task=LIST", o.setTRESPerTask,
			"CPUs and GPUs for each task, as in cpu=4,gres/gpu=1."),
		option.Parsed("--gpu-bind=KIND $*_GPU_BIND", &o.gpuBind, parseGPUBind,
			"Which of a step's GPUs each task is told of: none (all of them), single:TASKS, per_task:GPUS, "+
				"map_gpu:LIST or mask_gpu:LIST. closest has no effect."),
		option.Parsed("--tres-bind=gres/gpu:KIND", &o.gpuBind, parseTRESBind,
			"As --gpu-bind."),
	}
}

// gpusInto sets one of the counts of GPUs, and the shape's GPUType if the value names one.
func (o *submitOptions) gpusInto(field *int, parseGPUs func(string) (string, int, error)) option.Setter {
	return func(text string) error {
		gpuType, count, err := parseGPUs(text)
		*field = count
		o.request.Shape.GPUType = cmp.Or(gpuType, o.request.Shape.GPUType)
		// A step that names no GPUs gets those of its job, so a count of zero needs a field of its own.
		o.srun.Step.NoGPUs = count == 0
		return err
	}
}

// setTRESPerTask sets the shape's CPUsPerTask and GPUsPerTask.
func (o *submitOptions) setTRESPerTask(text string) error {
	shape := &o.request.Shape
	for _, item := range parse.SplitList(text) {
		var err error
		count, isCPU := strings.CutPrefix(strings.Replace(item, ":", "=", 1), "cpu=")
		if isCPU {
			shape.CPUsPerTask, err = parse.Count(count)
		} else {
			shape.GPUType, shape.GPUsPerTask, err = parse.Gres(item)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// parseGPUBind checks a binding and keeps it as text, since it travels to the node in a variable.
func parseGPUBind(text string) (string, error) {
	_, err := job.ParseGPUBind(text)
	return text, err
}

func parseTRESBind(text string) (string, error) {
	return parseGPUBind(strings.TrimPrefix(text, "gres/gpu:"))
}
