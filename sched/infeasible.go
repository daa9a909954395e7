package sched

// This file puts into words why a job does not fit even on empty nodes, with the numbers and the options to change.

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"skerry/job"
	"skerry/sched/internal/arith"
)

// whyInfeasible explains a job that does not fit in the emptyClusterWindow. It looks at single nodes first,
// then at their sums, and then at the switches and islands.
func (t *timeline) whyInfeasible(d *demand) error {
	w := emptyClusterWindow()
	where := d.whereText()
	candidates := slices.Clone(t.candidates(d, w))
	for _, node := range d.eligible {
		if d.requires(node) && t.candidateOn(d, node, w).units == 0 {
			return t.whyNoNodeFits(d, []int{node}, "--nodelist")
		}
	}
	if len(candidates) == 0 {
		return t.whyNoNodeFits(d, d.eligible, where)
	}
	if err := d.shortfall(candidates, where); err != nil {
		onAllNodes := *d
		onAllNodes.maxNodes = many
		if d.memoryBoundsNodes && onAllNodes.shortfall(candidates, where) == nil {
			return fmt.Errorf("the job needs more than %s, and would then have over the %s of memory for each CPU "+
				"that partition %s allows; ask for less on each node, or use --mem-per-cpu",
				job.Counted(d.maxNodes, "node"), d.partition.MaxMemory.Exact(), d.partition.Name)
		}
		if d.usesGPUs() && (d.GPUType != "" || d.Resources.Of(job.GPUMemory) > 0) {
			return fmt.Errorf("%w (%s)", err, cardsText(t.kindsOfGPU(d.eligible)))
		}
		return err
	}
	if d.alternativeCount > 0 {
		anyFeatures := *d
		anyFeatures.alternativeCount = 0
		if t.fits(&anyFeatures, w) {
			return fmt.Errorf("the job does not fit on nodes that all have the same one of the features in %.60q; "+
				"ask for less, or write parentheses in place of the brackets", d.Constraint)
		}
	}
	anySwitches := *d
	anySwitches.maxSwitches = many
	if t.fits(&anySwitches, w) {
		return fmt.Errorf("the job does not fit under %s; raise --switches", switchesText(d.maxSwitches))
	}
	if d.SpanIslands {
		return d.cannotBalance("in " + where)
	}
	return t.whyNoIslandFits(d, candidates)
}

func (t *timeline) whyNoIslandFits(d *demand, candidates []candidate) error {
	var best []candidate
	var bestSum totals
	for island := range byIsland(candidates) {
		sum := totalsOf(island)
		if cmp.Or(cmp.Compare(sum.required, bestSum.required), cmp.Compare(sum.units, bestSum.units)) > 0 {
			best = island
			bestSum = sum
		}
	}
	if bestSum.required < len(d.required) {
		return errors.New("--nodelist names nodes of several islands, with no fast link between them; " +
			"name one island's, or add --span-islands")
	}
	where := islandText(t.islands[best[0].island]) + ", the largest for it,"
	if err := d.shortfall(best, where); err != nil {
		return fmt.Errorf("%w, or add --span-islands", err)
	}
	return d.cannotBalance("of one island")
}

func (d *demand) cannotBalance(where string) error {
	return fmt.Errorf("no %s %s hold both its tasks and its GPUs; lower --ntasks or --gpus",
		job.Counted(d.maxNodes, "node"), where)
}

// whereText names the nodes that a job may use, by the options that narrow them.
func (d *demand) whereText() string {
	where := "partition " + d.partition.Name
	if len(d.eligible) == len(d.partition.nodes) {
		return where
	}
	narrowing := givenOptions(
		option{"--constraint", d.Constraint != ""},
		option{"--container-image", d.job.Request.Container != nil},
		option{"--exclude", len(d.Exclude) > 0},
		option{"--nodelist", len(d.required) == d.maxNodes},
		option{"--reservation", d.reservation != nil},
	)
	return where + " under " + job.JoinWords(narrowing, "and")
}

// option is a flag, and whether the job has given it.
type option struct {
	flag  string
	given bool
}

func givenOptions(options ...option) (flags []string) {
	for _, o := range options {
		if o.given {
			flags = append(flags, o.flag)
		}
	}
	return flags
}

// lowerText is the remedy that names those of some options that the job has given, or else the first.
func lowerText(options ...option) string {
	flags := givenOptions(options...)
	if len(flags) == 0 {
		return "lower " + options[0].flag
	}
	return "lower " + job.JoinWords(flags, "or")
}

// shortfall says what some nodes lack in sum, or returns nil.
func (d *demand) shortfall(candidates []candidate, where string) error {
	if len(candidates) < d.minNodes {
		remedy := lowerText(
			option{"--nodes", d.MinNodes > 1},
			option{"--ntasks", d.Tasks > 1},
			option{"--ntasks-per-node", d.TasksPerNode > 1},
			option{"--cpus-per-task", d.CPUsPerTask > 1},
			option{"--gpus", d.GPUs > 0},
			option{"--gres", d.GPUsPerNode > 0 || slices.ContainsFunc(d.perNode, isCountedDevice)},
			option{"--gpu-mem", d.Resources.Of(job.GPUMemory) > 0},
			option{"--mem", d.MemPerNode > 0},
			option{"--mem-per-cpu", d.MemPerCPU > 0},
		)
		return fmt.Errorf("the job needs %d nodes, but %s has %d that can hold its part; %s",
			d.minNodes, where, len(candidates), remedy)
	}
	nodes := min(len(candidates), d.maxNodes)
	onNodes := ""
	if nodes < len(candidates) {
		onNodes = " on the " + job.Counted(nodes, "node") + " that it may take"
	}
	if units := sumOfLargest(candidates, nodes, func(c candidate) int { return c.units }); units < d.units {
		return fmt.Errorf(
			"the job has %s of %s each, but %s can hold only %d%s; lower --ntasks, or what each task asks for",
			job.Counted(d.units*d.tasksPerUnit, "task"), d.taskText(), where, units*d.tasksPerUnit, onNodes)
	}
	if gpus := sumOfLargest(candidates, nodes, func(c candidate) int { return c.gpus }); gpus < d.gpusInAll {
		remedy := lowerText(
			option{"--gpus", d.GPUs > 0},
			option{"--gpu-mem", d.leastGPUMemory > 0},
			option{"--cpus-per-gpu", d.CPUsPerGPU > 0},
			option{"--mem-per-gpu", d.MemPerGPU > 0},
		)
		return fmt.Errorf("the job needs %s, but %s can give it only %d%s; %s",
			job.Counted(d.gpusInAll, "GPU")+d.gpuTermsText(), where, gpus, onNodes, remedy)
	}
	return nil
}

func isCountedDevice(q job.Quantity) bool { return q.Resource != job.GPUMemory }

// sumOfLargest adds up the count largest values among some candidates.
func sumOfLargest(candidates []candidate, count int, value func(candidate) int) (sum int) {
	largestFirst := func(a, b candidate) int { return cmp.Compare(value(b), value(a)) }
	for _, c := range slices.SortedFunc(slices.Values(candidates), largestFirst)[:count] {
		sum += value(c)
	}
	return sum
}

// taskText says what one task asks for.
func (d *demand) taskText() string {
	parts := []string{job.Counted(d.cpusPerTask(), "CPU")}
	if d.MemPerCPU > 0 {
		parts = append(parts, arith.Times(d.MemPerCPU, d.cpusPerTask()).String())
	}
	if d.GPUsPerTask > 0 {
		parts = append(parts, job.Counted(d.GPUsPerTask, "GPU"))
	}
	return job.JoinWords(parts, "and")
}
