package slurm

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"skerry/cli/slurm/option"
)

// translateBSUB turns the options of an LSF line into sbatch's. It takes those that Slurm takes.
func translateBSUB(words []string) (args []string, err error) {
	as := func(spec, name string, value func(string) string) option.Option[[]string] {
		return option.New(spec, "", func(args *[]string, text string) error {
			*args = append(*args, "--"+name+"="+value(text))
			return nil
		})
	}
	same := func(text string) string { return text }
	if at := slices.Index(words, "-cwd"); at >= 0 {
		words[at] = "-c"
	}
	settings, stray, err := option.Table[[]string]{
		as("-c=DIR", "chdir", same), as("-e=FILE", "error", same), as("-o=FILE", "output", same),
		option.New("-J=NAME", "", setBSUBName),
		as("-m=HOSTS", "nodelist", same), as("-q=QUEUE", "partition", same), as("-x", "exclusive", same),
		as("-M=KILOBYTES", "mem-per-cpu", func(text string) string { return text + "K" }),
		as("-n=MIN[,MAX]", "ntasks", func(text string) string { return text[strings.IndexByte(text, ',')+1:] }),
		as("-W=[HOURS:]MINUTES", "time", func(text string) string { return text + ":00" }),
	}.Parse(words)
	err = cmp.Or(err, noOperands(stray))
	if err != nil {
		return nil, err
	}
	err = option.Apply(&args, settings)
	return args, err
}

// setBSUBName refuses LSF's way to ask for an array, which as a name would run one job in place of many.
func setBSUBName(args *[]string, name string) error {
	_, indexes, _ := strings.Cut(name, "[")
	if startsWithAny(indexes, "0123456789") {
		return fmt.Errorf("%.40q asks for an array; write #SBATCH --array, and read $SLURM_ARRAY_TASK_ID", name)
	}
	*args = append(*args, "--job-name="+name)
	return nil
}
