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
	// warnings tells of the parts of the present line that do not do what they say. The reader empties it.
	warnings []string

	// These take effect after the last line. The two lists add up, where sbatch's options would replace each other.
	variables    []string
	dependencies []string
	joinStreams  string // It is the value of -j.
}

func (p *pbsTranslator) translate(words []string) ([]string, error) {
	return p.run(p.table(), words)
}

func (p *pbsTranslator) table() option.Table {
	table := option.Table{
		p.renamed("-A=NAME", "--account"),
		p.renamed("-N=NAME", "--job-name"),
		p.renamed("-M=ADDRESS", "--mail-user"),
		p.renamed("-J=INDEXES", "--array"),
		p.renamed("-t=INDEXES", "--array"),
		p.renamed("-d=DIR", "--chdir"),
		p.renamed("-w=DIR", "--chdir"),
		p.converted("-o=FILE", "--output", func(path string) string { return pbsFile(path, "%x.o%j") }),
		p.converted("-e=FILE", "--error", func(path string) string { return pbsFile(path, "%x.e%j") }),
		p.renamedFlag("-h", "--hold"),
		p.renamedFlag("-z", "--quiet"),
		p.converted("-a=WHEN", "--begin", pbsTime),
		p.converted("-q=QUEUE", "--partition", pbsQueue),
		p.converted("-m=EVENTS", "--mail-type", pbsMailTypes),
		option.Text("-j=STREAMS", &p.joinStreams, ""),
		handled("-r=y|n", p.addRerun),
		handled("-v=VARIABLES", func(list string) { p.variables = append(p.variables, list) }),
		option.Func("-p=PRIORITY", p.addPriority, ""),
		option.Func("-l=RESOURCES", p.addResources, ""),
		handled("-W=ATTRIBUTES", p.addAttributes),
		option.Refuse("-I", "use salloc or srun --pty for an interactive job"),
	}
	for _, spec := range []string{"-V", "-X", "-c=X", "-C=X", "-k=X", "-P=X", "-R=X", "-S=X", "-u=X"} {
		table = append(table, option.Ignore(spec, ""))
	}
	return table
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
	return args
}

// warnIgnored tells of an item in the value of a PBS option that has no effect.
func (p *pbsTranslator) warnIgnored(pbsOption, item string) {
	warning := fmt.Sprintf("%.60q of %s is ignored; sbatch --help lists what is read", item, pbsOption)
	p.warnings = append(p.warnings, warning)
}

// pbsFile turns "[HOST:]PATH" into a pattern of Slurm's. A file in a directory gets the default name.
func pbsFile(path, defaultName string) string {
	if host, rest, found := strings.Cut(path, ":"); found && !strings.Contains(host, "/") {
		path = rest
	}
	if strings.HasSuffix(path, "/") {
		path += defaultName
	}
	return strings.NewReplacer(
		"$PBS_JOBID", "%j",
		"${PBS_JOBID}", "%j",
		"$PBS_JOBNAME", "%x",
		"${PBS_JOBNAME}", "%x",
		"^array_index^", "%a",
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
			p.dependencies = append(p.dependencies, value)
		case item == "block=true":
			p.addFlag("--wait")
		default:
			p.warnIgnored("-W", item)
		}
	}
}
