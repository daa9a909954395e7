package sched

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"

	"skerry/job"
)

// misfit says why a job does not fit even on empty nodes.
func (t *timeline) misfit(d *demand, v *view) error {
	where := d.whereText()
	spots := slices.Clone(t.candidates(d, v))
	for _, n := range d.eligible {
		if d.requires(n) && t.spot(d, n, v).units == 0 {
			return t.nodeMisfit(d, []int{n}, "--nodelist")
		}
	}
	if len(spots) == 0 {
		return t.nodeMisfit(d, d.eligible, where)
	}
	if err := d.shortfall(spots, where); err != nil {
		return err
	}
	relaxed := *d
	relaxed.switches = many
	if t.place(&relaxed, v) != nil {
		return fmt.Errorf("the job does not fit under %s; raise --switches", switchesText(d.switches))
	}
	if relaxed.SpanIslands {
		return fmt.Errorf("no %s in %s hold both its tasks and its GPUs; lower --ntasks or --gpus", job.Counted(d.maxNodes, "node"), where)
	}
	var best []spot
	for island := range runs(spots, islandOf) {
		if a, b := tallyOf(island), tallyOf(best); cmp.Or(a.required-b.required, a.units-b.units) > 0 {
			best = island
		}
	}
	if tallyOf(best).required < len(d.required) {
		return fmt.Errorf("--nodelist names nodes of several islands, with no fast link between them; name one island's, or add --span-islands")
	}
	if err := d.shortfall(best, islandText(t.islands[best[0].island])+", the largest for it,"); err != nil {
		return fmt.Errorf("%w, or add --span-islands", err)
	}
	return fmt.Errorf("no %s of one island hold both its tasks and its GPUs; lower --ntasks or --gpus", job.Counted(d.maxNodes, "node"))
}

// whereText names the nodes that a job may use, by the options that narrow them.
func (d *demand) whereText() string {
	var narrowing []string
	for option, given := range map[string]bool{
		"--constraint": d.Constraint != "", "--exclude": len(d.Exclude) > 0, "--nodelist": len(d.required) == d.maxNodes, "--reservation": d.reservation != nil,
	} {
		if given {
			narrowing = append(narrowing, option)
		}
	}
	slices.Sort(narrowing)
	if len(d.eligible) == len(d.partition.nodes) {
		return "partition " + d.partition.Name
	}
	return "partition " + d.partition.Name + " under " + joinWords(narrowing, "and")
}

// lowerText is the remedy that names those of some options that the job gave.
func (d *demand) lowerText(options ...string) string {
	given := map[string]bool{
		"--nodes": d.MinNodes > 1, "--ntasks": d.Tasks > 1, "--ntasks-per-node": d.TasksPerNode > 1, "--ntasks-per-gpu": d.TasksPerGPU > 1,
		"--cpus-per-task": d.CPUsPerTask > 1, "--cpus-per-gpu": d.CPUsPerGPU > 0, "--mincpus": d.MinCPUs > 1, "--gpus": d.GPUs > 0,
		"--gres": d.GPUsPerNode > 0, "--mem": d.MemPerNode > 0, "--mem-per-cpu": d.MemPerCPU > 0, "--mem-per-gpu": d.MemPerGPU > 0,
	}
	if named := slices.DeleteFunc(slices.Clone(options), func(option string) bool { return !given[option] }); len(named) > 0 {
		return "lower " + joinWords(named, "or")
	}
	return "lower " + options[0]
}

// shortfall says what some nodes lack in sum, if anything.
func (d *demand) shortfall(spots []spot, where string) error {
	if len(spots) < d.minNodes {
		return fmt.Errorf("the job needs %d nodes, but %s has %d that can hold its part; %s", d.minNodes, where, len(spots),
			d.lowerText("--nodes", "--ntasks", "--ntasks-per-node", "--cpus-per-task", "--gpus", "--gres", "--mem", "--mem-per-cpu"))
	}
	nodes := min(len(spots), d.maxNodes)
	most := func(of func(spot) int) (total int) {
		sorted := slices.SortedFunc(slices.Values(spots), func(a, b spot) int { return of(b) - of(a) })
		for _, s := range sorted[:nodes] {
			total += of(s)
		}
		return total
	}
	on := ""
	if nodes < len(spots) {
		on = " on the " + job.Counted(nodes, "node") + " that it may take"
	}
	if units := most(func(s spot) int { return s.units }); units < d.units {
		return fmt.Errorf("the job has %s of %s each, but %s can hold only %d%s; lower --ntasks, or what each task asks for",
			job.Counted(d.units*d.tasksPerUnit, "task"), d.taskText(), where, units*d.tasksPerUnit, on)
	}
	if gpus := most(func(s spot) int { return s.pooled }); gpus < d.pooledGPUs {
		return fmt.Errorf("the job needs %s, but %s can give it only %d%s; %s", job.Counted(d.pooledGPUs, "GPU"), where, gpus, on,
			d.lowerText("--gpus", "--cpus-per-gpu", "--mem-per-gpu"))
	}
	return nil
}

func (d *demand) taskText() string {
	parts := []string{job.Counted(max(1, d.CPUsPerTask), "CPU")}
	if d.MemPerCPU > 0 {
		parts = append(parts, times(d.MemPerCPU, max(1, d.CPUsPerTask)).String())
	}
	if d.GPUsPerTask > 0 {
		parts = append(parts, job.Counted(d.GPUsPerTask, "GPU"))
	}
	return joinWords(parts, "and")
}

// nodeMisfit says why none of some nodes can hold the least that the job puts on one.
func (t *timeline) nodeMisfit(d *demand, nodes []int, where string) error {
	best := func(of func(*node) int64) (*node, int64) {
		n := &t.nodes[slices.MaxFunc(nodes, func(a, b int) int { return cmp.Compare(of(&t.nodes[a]), of(&t.nodes[b])) })]
		return n, of(n)
	}
	units := max(d.least, d.required[nodes[0]])
	gpus := d.gpusFor(units, min(1, d.pooledGPUs))
	n, most := best(func(n *node) int64 { return int64(bits.OnesCount64(d.usableGPUs(n, n.all.gpus))) })
	if most == 0 && gpus > 0 {
		var models []string
		for _, gpu := range t.gpuModels {
			models = append(models, cmp.Or(gpu.Model, "GPUs of no known model"))
		}
		if d.GPUType != "" && len(models) > 0 {
			return fmt.Errorf("no node in %s has a GPU of type %.40q (the cluster has %s); change --gres or --gpus", where, d.GPUType, joinWords(models, "and"))
		}
		return fmt.Errorf("the job needs %s on a node, but no node in %s has any; drop --gres or --gpus, or change --partition", job.Counted(gpus, "GPU"), where)
	}
	lacks := func(need string, has any, flags string) error {
		return fmt.Errorf("the job needs %s on one node, but the largest in %s, %s, has %v; %s", need, where, n.Name, has, flags)
	}
	if int64(gpus) > most {
		return lacks(job.Counted(gpus, "GPU"), most, "lower --gres or --gpus")
	}
	n, most = best(func(n *node) int64 { return int64(n.all.cpus) })
	cpus := t.cpusFor(d, n, units, gpus)
	if int64(cpus) > most {
		remedy := d.lowerText("--cpus-per-task", "--ntasks", "--ntasks-per-node", "--ntasks-per-gpu", "--cpus-per-gpu", "--mincpus")
		if d.units > 0 && units > 1 {
			remedy += ", or raise --nodes"
		}
		return lacks(job.Counted(cpus, "CPU"), most, remedy)
	}
	n, most = best(func(n *node) int64 { return int64(n.all.memory) })
	memory := d.MemPerNode + times(d.MemPerCPU, cpus) + times(d.MemPerGPU, gpus)
	if int64(memory) > most {
		flags := [...]string{"lower --mem", "lower --mem-per-cpu", "lower --mem-per-gpu"}[flag(d.MemPerCPU > 0)+2*flag(d.MemPerGPU > 0)]
		return lacks(fmt.Sprintf("%dM of memory", memory.MiB()), fmt.Sprintf("%dM", n.all.memory.MiB()), flags)
	}
	if d.ThreadsPerCore+d.TasksPerCore+d.TasksPerSock > 0 {
		return fmt.Errorf("no node in %s has the cores and sockets for %s; ask for fewer, or relax --threads-per-core, --hint, --ntasks-per-core or --ntasks-per-socket",
			where, job.Counted(cpus, "CPU"))
	}
	return fmt.Errorf("no node in %s has %s together; lower --cpus-per-task, --mem or --gres", where, amountText(job.Amount{CPUs: cpus, GPUs: gpus, Memory: memory}))
}
