package directive

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"skerry/cli/slurm/parse"
	"skerry/job"
)

// addResources reads PBS's -l. Like Slurm, it passes over the resources that belong to one site, but it names them.
func (p *pbsTranslator) addResources(text string) error {
	for _, item := range parse.SplitList(text) {
		if err := p.addResource(item); err != nil {
			return err
		}
	}
	return nil
}

// addResource reads one "NAME=VALUE" of -l.
func (p *pbsTranslator) addResource(item string) error {
	name, value, _ := strings.Cut(item, "=")
	switch name {
	case "nodes", "select":
		return p.addChunks(name, value)
	case "mem":
		p.jobMemory = pbsSize(value)
		p.add("--mem", p.jobMemory)
	case "pmem", "mppmem":
		p.add("--mem-per-cpu", pbsSize(value))
	case "walltime":
		p.addTimeLimit("--time", name, value)
	case "cput":
		p.addTimeLimit("--cpu-time", name, value)
	case "procs", "mppwidth":
		p.add("--ntasks", value)
	case "mppdepth":
		p.add("--cpus-per-task", value)
	case "mpiprocs", "mppnppn":
		p.add("--ntasks-per-node", value)
	case "ncpus":
		p.add("--mincpus", value)
	case "ngpus", "naccelerators":
		p.add("--gpus-per-node", value)
	case "feature":
		p.add("--constraint", value)
	case "nice":
		p.add("--nice", value)
	case "qos":
		p.add("--qos", value)
	case "place":
		if strings.Contains(value, "excl") {
			p.addFlag("--exclusive")
		}
		if strings.Contains(value, "pack") || strings.Contains(value, "group") {
			p.warnIgnored("-l", item)
		}
	default:
		p.warnIgnored("-l", item)
	}
	return nil
}

// memoryOfEachNode returns the argument that divides a job's memory among its nodes, if there is one. PBS counts the
// resource "mem" for the whole job, and Slurm for each node.
func (p *pbsTranslator) memoryOfEachNode() []string {
	var shape job.Shape
	err := parse.MemoryInto(&shape, &shape.MemPerNode)(p.jobMemory) // If it is wrong, --mem itself says so.
	if !p.forQsub || p.nodes < 2 || err != nil || shape.MemPerNode == 0 {
		return nil
	}
	nodes := int64(p.nodes)
	return []string{fmt.Sprintf("--mem=%dM", (shape.MemPerNode.MiB()+nodes-1)/nodes)} // This rounds up.
}

// addTimeLimit minds a bare number, which PBS and Slurm read in different units.
func (p *pbsTranslator) addTimeLimit(sbatchOption, name, value string) {
	_, err := strconv.Atoi(value)
	isBare := err == nil
	if isBare && p.forQsub {
		value = "0:" + value
	} else if isBare {
		warning := name + "=" + value + " counts minutes here, as in Slurm, and not seconds; write HH:MM:SS"
		p.warnings = append(p.warnings, warning)
	}
	p.add(sbatchOption, value)
}

// pbsChunk is PBS's word for some nodes that are all asked for in the same way. Its counts are for each of them.
type pbsChunk struct {
	nodes      int
	hosts      []string
	ppn        int
	ncpus      int
	mpiprocs   int
	ompthreads int
}

// addChunks reads the value of the resource "nodes" or "select":
// "2:ppn=4", "n1:ppn=2+n2:ppn=2" or "2:ncpus=8:mpiprocs=4:mem=4gb".
func (p *pbsTranslator) addChunks(resource, text string) error {
	var hosts []string
	nodes := 0
	tasks := 0
	mostPerNode := 0
	for chunkText := range strings.SplitSeq(text, "+") {
		chunk, err := p.readChunk(chunkText)
		if err != nil {
			return err
		}
		if resource == "select" && strings.Contains(text, "+") {
			return fmt.Errorf("chunks of several kinds, as in %.40q, are not supported", text)
		}
		p.addChunkCPUs(chunk)
		hosts = append(hosts, chunk.hosts...)
		nodes += chunk.nodes
		tasks += chunk.nodes * max(1, chunk.ppn)
		mostPerNode = max(mostPerNode, chunk.ppn)
	}
	p.nodes = nodes
	p.add("--nodes", strconv.Itoa(nodes))
	if tasks > nodes {
		p.add("--ntasks", strconv.Itoa(tasks))
		if tasks == nodes*mostPerNode { // Otherwise the tasks could fall unevenly on the nodes.
			p.add("--ntasks-per-node", strconv.Itoa(mostPerNode))
		}
	}
	if len(hosts) > 0 {
		p.add("--nodelist", strings.Join(hosts, ","))
	}
	return nil
}

// readChunk reads "[COUNT|HOST][:NAME=VALUE]...". It adds the memory and the GPUs at once, and returns the rest.
func (p *pbsTranslator) readChunk(text string) (pbsChunk, error) {
	chunk := pbsChunk{nodes: 1}
	for i, part := range strings.Split(text, ":") {
		name, value, hasValue := strings.Cut(part, "=")
		number, errNumber := parse.WholeNumber(cmp.Or(value, name))
		isCountOrHost := i == 0 && !hasValue
		countField := chunk.countNamed(name)
		switch {
		case isCountOrHost && errNumber == nil:
			chunk.nodes = number
		case isCountOrHost || name == "host":
			chunk.hosts = append(chunk.hosts, cmp.Or(value, name))
		case name == "mem":
			p.jobMemory = ""
			p.add("--mem", pbsSize(value))
		case name == "gpus" || name == "ngpus":
			p.add("--gpus-per-node", value)
		case countField == nil:
			p.warnIgnored("-l", part)
		case errNumber != nil:
			return chunk, fmt.Errorf("%s: %w", name, errNumber)
		default:
			*countField = number
		}
	}
	return chunk, nil
}

// countNamed returns the chunk's count of this name, or nil.
func (c *pbsChunk) countNamed(name string) *int {
	switch name {
	case "ppn":
		return &c.ppn
	case "ncpus":
		return &c.ncpus
	case "mpiprocs":
		return &c.mpiprocs
	case "ompthreads":
		return &c.ompthreads
	}
	return nil
}

// addChunkCPUs divides a chunk's CPUs among its ranks if they go evenly, and otherwise goes by its ompthreads.
func (p *pbsTranslator) addChunkCPUs(chunk pbsChunk) {
	cpusPerTask := chunk.ompthreads
	if chunk.ncpus > 0 {
		p.add("--mincpus", strconv.Itoa(chunk.ncpus))
	}
	if chunk.mpiprocs > 0 {
		p.add("--ntasks-per-node", strconv.Itoa(chunk.mpiprocs))
		if chunk.ncpus > chunk.mpiprocs && chunk.ncpus%chunk.mpiprocs == 0 {
			cpusPerTask = chunk.ncpus / chunk.mpiprocs
		}
	}
	if p.forQsub && chunk.ompthreads > 0 { // The job's $OMP_NUM_THREADS comes from this.
		cpusPerTask = min(cpusPerTask, chunk.ompthreads)
	}
	if cpusPerTask > 0 {
		p.add("--cpus-per-task", strconv.Itoa(cpusPerTask))
	}
}

// pbsSize converts the one unit of PBS that Slurm lacks, which is bytes. It rounds up to KiB.
func pbsSize(size string) string {
	digits, isBytes := strings.CutSuffix(strings.ToLower(size), "b")
	bytes, err := strconv.ParseUint(digits, 10, 60)
	if !isBytes || err != nil {
		return size
	}
	return fmt.Sprintf("%dK", (bytes+1023)/1024)
}
