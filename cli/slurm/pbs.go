package slurm

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"skerry/cli/slurm/option"
)

// pbsReader turns the options of #PBS lines into sbatch's.
type pbsReader struct {
	args []string
	join string // The value of -j.
	// These add up over a script's lines, where sbatch's options replace each other.
	variables, dependencies []string
	unread                  []string // What it has passed over.
}

func (p *pbsReader) passOver(option, item string) {
	p.unread = append(p.unread, fmt.Sprintf("%.60q of %s is ignored; sbatch --help lists what is read", item, option))
}

func (p *pbsReader) add(name, value string) { p.args = append(p.args, "--"+name+"="+value) }

func (p *pbsReader) translate(words []string) ([]string, error) {
	settings, stray, err := pbsOptions().Parse(words)
	err = cmp.Or(err, noOperands(stray))
	if err != nil {
		return nil, err
	}
	p.args = nil
	err = option.Apply(p, settings)
	return p.args, err
}

func pbsOptions() option.Table[pbsReader] {
	with := func(spec string, do func(p *pbsReader, value string)) option.Option[pbsReader] {
		return option.New(spec, "", func(p *pbsReader, value string) error {
			do(p, value)
			return nil
		})
	}
	same := func(spec, name string) option.Option[pbsReader] {
		return with(spec, func(p *pbsReader, value string) { p.add(name, value) })
	}
	file := func(spec, name, letter string) option.Option[pbsReader] {
		return with(spec, func(p *pbsReader, path string) {
			if host, rest, found := strings.Cut(path, ":"); found && !strings.Contains(host, "/") {
				path = rest
			}
			if strings.HasSuffix(path, "/") {
				path += "%x." + letter + "%j"
			}
			p.add(name, strings.NewReplacer("$PBS_JOBID", "%j", "${PBS_JOBID}", "%j", "$PBS_JOBNAME", "%x", "${PBS_JOBNAME}", "%x", "^array_index^", "%a").Replace(path))
		})
	}
	flag := func(spec, name string) option.Option[pbsReader] {
		return with(spec, func(p *pbsReader, _ string) { p.args = append(p.args, name) })
	}
	table := option.Table[pbsReader]{
		same("-A=NAME", "account"), same("-N=NAME", "job-name"), same("-M=ADDRESS", "mail-user"),
		same("-J=INDEXES", "array"), same("-t=INDEXES", "array"), same("-d=DIR", "chdir"), same("-w=DIR", "chdir"),
		file("-o=FILE", "output", "o"), file("-e=FILE", "error", "e"), flag("-h", "--hold"), flag("-z", "--quiet"),
		with("-a=WHEN", func(p *pbsReader, when string) { p.add("begin", pbsTime(when)) }),
		with("-j=STREAMS", func(p *pbsReader, streams string) { p.join = streams }),
		with("-q=QUEUE", func(p *pbsReader, queue string) { p.add("partition", strings.Split(queue, "@")[0]) }),
		with("-m=EVENTS", func(p *pbsReader, events string) {
			p.add("mail-type", strings.NewReplacer("a", "FAIL,", "b", "BEGIN,", "e", "END,", "f", "FAIL,", "j", "ARRAY_TASKS,", "n", "NONE,", "p", "NONE,").Replace(events))
		}),
		with("-r=y|n", func(p *pbsReader, rerun string) {
			if strings.HasPrefix(rerun, "n") {
				p.args = append(p.args, "--no-requeue")
			}
		}),
		// A PBS job always has its owner's login environment, which ALL comes closest to.
		with("-v=VARIABLES", func(p *pbsReader, variables string) {
			p.variables = append(p.variables, variables)
		}),
		option.New("-p=PRIORITY", "", func(p *pbsReader, text string) error {
			priority, err := parseInteger(text)
			p.add("nice", strconv.Itoa(max(0, -priority)))
			return err
		}),
		option.New("-l=RESOURCES", "", (*pbsReader).resources),
		with("-W=ATTRIBUTES", (*pbsReader).attributes),
		option.Refuse[pbsReader]("-I", "use salloc or srun --pty for an interactive job"),
	}
	for _, spec := range []string{"-V", "-X", "-c=X", "-C=X", "-k=X", "-P=X", "-R=X", "-S=X", "-u=X"} {
		table = append(table, option.Ignore[pbsReader](spec, ""))
	}
	return table
}

// pbsTime turns [[CC]YYMMDD]hhmm[.SS] into a time that --begin takes.
func pbsTime(when string) string {
	if !strings.Contains(when, ".") {
		when += ".00"
	}
	for from, to := range map[string]string{"200601021504.05": isoLayout, "0601021504.05": isoLayout, "01021504.05": "01/02-15:04:05", "1504.05": time.TimeOnly} {
		if t, err := time.Parse(from, when); err == nil && len(from) == len(when) {
			return t.Format(to)
		}
	}
	return strings.TrimSuffix(when, ".00")
}

// attributes reads -W. Commas part the attributes, and also the conditions of a dependency.
func (p *pbsReader) attributes(text string) {
	inDependency := false
	for _, item := range splitList(text) {
		name, value, valued := strings.Cut(item, "=")
		if valued {
			inDependency = name == "depend"
		} else {
			value = item
		}
		switch {
		case inDependency:
			p.dependencies = append(p.dependencies, value)
		case item == "block=true":
			p.args = append(p.args, "--wait")
		default:
			p.passOver("-W", item)
		}
	}
}

// gathered gives the options that several lines may add up to.
func (p *pbsReader) gathered() []string {
	var args []string
	if len(p.variables) > 0 {
		args = append(args, "--export=ALL,"+strings.Join(p.variables, ","))
	}
	if len(p.dependencies) > 0 {
		args = append(args, "--dependency="+strings.Join(p.dependencies, ","))
	}
	return args
}

// resources reads -l. Like Slurm, it passes over those that belong to one site, but it names them.
func (p *pbsReader) resources(text string) error {
	plain := map[string]string{
		"walltime": "time", "cput": "cpu-time", "nice": "nice", "procs": "ntasks", "mppwidth": "ntasks", "mppdepth": "cpus-per-task",
		"mppnppn": "ntasks-per-node", "mpiprocs": "ntasks-per-node", "ncpus": "mincpus", "ngpus": "gpus-per-node",
		"naccelerators": "gpus-per-node", "feature": "constraint", "qos": "qos",
	}
	for _, item := range splitList(text) {
		switch name, value, _ := strings.Cut(item, "="); name {
		case "nodes", "select":
			if err := p.chunks(name, value); err != nil {
				return err
			}
		case "mem":
			p.add("mem", pbsSize(value))
		case "pmem", "mppmem":
			p.add("mem-per-cpu", pbsSize(value))
		case "place":
			if strings.Contains(value, "excl") {
				p.args = append(p.args, "--exclusive")
			}
			if strings.Contains(value, "pack") || strings.Contains(value, "group") {
				p.passOver("-l", item)
			}
		case "walltime", "cput":
			p.add(plain[name], value)
			if _, err := strconv.Atoi(value); err == nil {
				p.unread = append(p.unread, item+" counts minutes here, as in Slurm, and not seconds; write HH:MM:SS")
			}
		default:
			if plain[name] != "" {
				p.add(plain[name], value)
			} else {
				p.passOver("-l", item)
			}
		}
	}
	return nil
}

// chunks reads "2:ppn=4", "n1:ppn=2+n2:ppn=2" or "2:ncpus=8:mpiprocs=4:mem=4gb".
func (p *pbsReader) chunks(kind, text string) error {
	var hosts []string
	nodes := 0
	tasks := 0
	for chunk := range strings.SplitSeq(text, "+") {
		count := 1
		has := map[string]int{}
		for i, part := range strings.Split(chunk, ":") {
			name, value, valued := strings.Cut(part, "=")
			n, err := parseAmount(cmp.Or(value, name))
			switch {
			case i == 0 && !valued && err == nil:
				count = n
			case i == 0 && !valued, name == "host":
				hosts = append(hosts, cmp.Or(value, name))
			case name == "mem":
				p.add("mem", pbsSize(value))
			case name == "gpus" || name == "ngpus":
				p.add("gpus-per-node", value)
			case name == "ppn" || name == "ncpus" || name == "mpiprocs" || name == "ompthreads":
				has[name] = n
				if err != nil {
					return fmt.Errorf("%s: %w", name, err)
				}
			default:
				p.passOver("-l", part)
			}
		}
		if kind == "select" && chunk != text {
			return fmt.Errorf("chunks of several kinds, as in %.40q, are not supported", text)
		}
		p.chunkCPUs(has["ncpus"], has["mpiprocs"], has["ompthreads"])
		nodes = nodes + count
		tasks = tasks + count*max(1, has["ppn"])
	}
	p.add("nodes", strconv.Itoa(nodes))
	if tasks > nodes {
		p.add("ntasks", strconv.Itoa(tasks))
	}
	if len(hosts) > 0 {
		p.add("nodelist", strings.Join(hosts, ","))
	}
	return nil
}

func (p *pbsReader) chunkCPUs(cpus, ranks, threads int) {
	if cpus > 0 {
		p.add("mincpus", strconv.Itoa(cpus))
	}
	if ranks > 0 {
		p.add("ntasks-per-node", strconv.Itoa(ranks))
		if cpus > ranks && cpus%ranks == 0 {
			threads = cpus / ranks
		}
	}
	if threads > 0 {
		p.add("cpus-per-task", strconv.Itoa(threads))
	}
}

// pbsSize adds the one unit of PBS that Slurm lacks: bytes.
func pbsSize(size string) string {
	if digits, found := strings.CutSuffix(strings.ToLower(size), "b"); found {
		if n, err := strconv.ParseUint(digits, 10, 60); err == nil {
			return fmt.Sprintf("%dK", (n+1023)/1024)
		}
	}
	return size
}
