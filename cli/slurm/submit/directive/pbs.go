package directive

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"skerry/cli/slurm/format"
	"skerry/cli/slurm/option"
	"skerry/cli/slurm/parse"
)

// pbsTranslator turns the options of a script's #PBS lines into sbatch's, one line at a time.
type pbsTranslator struct {
	translation
	// forQsub follows PBS where Slurm reads a line otherwise, as with a bare time or the memory of several nodes.
	forQsub bool
	// warnings tells of the parts of the present line that do not do what they say. The reader empties it.
	warnings []string

	// These take effect after the last line. The two lists add up, where sbatch's options would replace each other.
	variables    []string
	dependencies []string
	joinStreams  string // It is the value of -j.
	shell        string // It is that of -S.
	nodes        int    // It is the count that "nodes" or "select" gave.
	jobMemory    string // It is the resource "mem" outside a chunk, as a value for --mem.
}

func (p *pbsTranslator) translate(words []string) ([]string, error) {
	return p.run(p.table(), words)
}

func (p *pbsTranslator) table() option.Table {
	const noEffect = "It has no counterpart here."
	return option.Table{
		described(p.renamed("-A=NAME", "--account"), "The job's account."),
		described(p.renamed("-N=NAME", "--job-name"), "The job's name."),
		described(p.converted("-q=QUEUE", "--partition", pbsQueue), "The partition."),
		option.Func("-l=RESOURCES", p.addResources, "What the job needs, as in nodes=2:ppn=8,walltime=1:00:00."),
		described(p.renamed("-J=INDEXES", "--array"), "Submit an array, such as 1-100 or 0-20:2."),
		described(p.renamed("-t=INDEXES", "--array"), "The same as -J."),
		described(p.renamed("-d=DIR", "--chdir"), "The directory in which the job starts."),
		described(p.renamed("-w=DIR", "--chdir"), "The same as -d."),
		described(p.converted("-o=FILE", "--output", func(path string) string { return p.file(path, "%x.o%j") }),
			"File or directory for standard output."),
		described(p.converted("-e=FILE", "--error", func(path string) string { return p.file(path, "%x.e%j") }),
			"The same for standard error."),
		option.Text("-j=oe|eo|n", &p.joinStreams, "Send both streams to the file of -o, or to that of -e."),
		described(p.renamedFlag("-h", "--hold"), "Hold the job, until scontrol release."),
		described(p.renamedFlag("-z", "--quiet"), "Do not print the job's id."),
		described(p.converted("-a=WHEN", "--begin", pbsTime), "Start no sooner than [[[CC]YY]MMDD]hhmm[.SS]."),
		described(p.converted("-m=EVENTS", "--mail-type", pbsMailTypes),
			"Send mail when the job aborts (a), begins (b) or ends (e)."),
		described(p.renamed("-M=ADDRESS", "--mail-user"), "Where mail goes."),
		described(handled("-r=y|n", p.addRerun), "With n, never run the job again."),
		described(handled("-v=VARIABLES", func(list string) { p.variables = append(p.variables, list) }),
			"Set these variables, as in A=1,B=2."),
		option.Func("-p=PRIORITY", p.addPriority, "A negative one moves the job back in the queue."),
		described(handled("-W=ATTRIBUTES", p.addAttributes), "depend=afterok:JOB and its like, or block=true."),
		option.Text("-S=SHELL", &p.shell, "The shell of a script that has no #! line (default $SHELL)."),
		option.Refuse("-I", "use salloc, or give -I to qsub itself"),
		option.Ignore("-V", "The job always gets your variables."),
		option.Ignore("-k=STREAMS", "Output is always written in place."),
		option.Ignore("-X", noEffect),
		option.Ignore("-c=INTERVAL", noEffect),
		option.Ignore("-C=PREFIX", noEffect),
		option.Ignore("-P=PROJECT", noEffect),
		option.Ignore("-R=STREAMS", noEffect),
		option.Ignore("-u=USER", noEffect),
	}
}

func described(o option.Option, help string) option.Option {
	o.Help = help
	return o
}

// accumulatedArgs returns the arguments that several lines may add up to.
func (p *pbsTranslator) accumulatedArgs() []string {
	var args []string
	if len(p.variables) > 0 {
		// A PBS job always has its owner's login environment, which ALL comes closest to.
		args = append(args, "--export=ALL,"+strings.Join(p.variables, ","))
	}
	if len(p.dependencies) > 0 {
		args = append(args, "--dependency="+strings.Join(p.dependencies, ","))
	}
	return append(args, p.memoryOfEachNode()...)
}

// warnIgnored tells of an item in the value of a PBS option that has no effect.
func (p *pbsTranslator) warnIgnored(pbsOption, item string) {
	warning := fmt.Sprintf("%.60q of %s is ignored; qsub --help lists what is read", item, pbsOption)
	p.warnings = append(p.warnings, warning)
}

// file turns "[HOST:]PATH" into a pattern of Slurm's. A file in a directory gets the default name, which qsub adds
// only once it knows whether the job is an array.
func (p *pbsTranslator) file(path, defaultName string) string {
	if host, rest, found := strings.Cut(path, ":"); found && !strings.Contains(host, "/") {
		path = rest
	}
	if strings.HasSuffix(path, "/") && !p.forQsub {
		path += defaultName
	}
	return strings.NewReplacer(
		"$PBS_JOBID", "%j",
		"${PBS_JOBID}", "%j",
		"$PBS_JOBNAME", "%x",
		"${PBS_JOBNAME}", "%x",
		"$PBS_ARRAYID", "%a",
		"${PBS_ARRAYID}", "%a",
		"^array_index^", "%a",
		"$PBS_O_WORKDIR/", "./",
		"${PBS_O_WORKDIR}/", "./",
	).Replace(path)
}

// pbsTime turns [[[CC]YY]MMDD]hhmm[.SS] into a time that --begin takes. It leaves other text for --begin to judge.
func pbsTime(when string) string {
	if !strings.Contains(when, ".") {
		when += ".00"
	}
	layouts := []struct{ pbs, slurm string }{
		{"200601021504.05", format.ISOTime},
		{"0601021504.05", format.ISOTime},
		{"01021504.05", "01/02-15:04:05"},
		{"1504.05", time.TimeOnly},
	}
	for _, layout := range layouts {
		if t, err := time.Parse(layout.pbs, when); err == nil && len(when) == len(layout.pbs) {
			return t.Format(layout.slurm)
		}
	}
	return strings.TrimSuffix(when, ".00")
}

// pbsQueue drops the server from "QUEUE@SERVER".
func pbsQueue(destination string) string {
	queue, _, _ := strings.Cut(destination, "@")
	return queue
}

// pbsMailTypes turns letters such as "abe" into a list for --mail-type.
func pbsMailTypes(letters string) string {
	return strings.NewReplacer(
		"a", "FAIL,",
		"b", "BEGIN,",
		"e", "END,",
		"f", "FAIL,",
		"j", "ARRAY_TASKS,",
		"n", "NONE,",
		"p", "NONE,",
	).Replace(letters)
}

func (p *pbsTranslator) addRerun(yesOrNo string) {
	if strings.HasPrefix(yesOrNo, "n") {
		p.addFlag("--no-requeue")
	}
}

// addPriority carries over only a priority below zero, since only an admin may put a job ahead.
func (p *pbsTranslator) addPriority(text string) error {
	priority, err := parse.Integer(text)
	if err != nil {
		return err
	}
	p.add("--nice", strconv.Itoa(max(0, -priority)))
	return nil
}

// addAttributes reads -W. Commas part the attributes, and also the conditions of a dependency.
func (p *pbsTranslator) addAttributes(text string) {
	inDependency := false
	for _, item := range parse.SplitList(text) {
		name, value, startsAttribute := strings.Cut(item, "=")
		if startsAttribute {
			inDependency = name == "depend"
		} else {
			value = item
		}
		switch {
		case inDependency:
			p.dependencies = append(p.dependencies, pbsCondition(value))
		case item == "block=true":
			p.addFlag("--wait")
		default:
			p.warnIgnored("-W", item)
		}
	}
}

// pbsCondition turns a condition such as "afterokarray:7[].head:8" into one for --dependency. It leaves text that is
// no job's id for that to judge.
func pbsCondition(condition string) string {
	words := strings.Split(condition, ":")
	words[0] = strings.Replace(strings.TrimSuffix(words[0], "array"), "afterstart", "after", 1)
	for i, word := range words[1:] {
		if ref, err := parse.PBSRef(word); err == nil {
			words[i+1] = ref.String()
		}
	}
	return strings.Join(words, ":")
}
