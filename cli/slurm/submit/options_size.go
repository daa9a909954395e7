package submit

import (
	"errors"
	"fmt"
	"strings"

	"skerry/cli/slurm/option"
	"skerry/cli/slurm/parse"
	"skerry/job"
)

// taskOptions say how many nodes, tasks and CPUs a job wants.
func (o *submitOptions) taskOptions() option.Table {
	shape := o.shape()
	return option.Table{
		option.Func("-N --nodes=MIN[-MAX]", option.SetBoth(&shape.MinNodes, &shape.MaxNodes, parseNodeCount),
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

// parseNodeCount also takes a range without its low end, such as "-4", which starts at one.
func parseNodeCount(text string) (least, most int, err error) {
	if most, err := parse.Count(strings.TrimPrefix(text, "-")); err == nil && strings.HasPrefix(text, "-") {
		return 1, most, nil
	}
	return parse.CountRange(text)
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
	shape := o.shape()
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
		return parse.MemoryInto(o.shape(), field)(text)
	}
}
