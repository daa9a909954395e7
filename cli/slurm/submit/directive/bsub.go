package directive

import (
	"fmt"
	"slices"
	"strings"

	"skerry/cli/slurm/option"
	"skerry/cli/slurm/parse"
)

// translateBSUB turns the options of one of LSF's #BSUB lines into sbatch's. It takes those that Slurm takes.
func translateBSUB(words []string) ([]string, error) {
	if at := slices.Index(words, "-cwd"); at >= 0 {
		words[at] = "-c" // The parser would read "-cwd" letter by letter.
	}
	var t translation
	table := option.Table{
		t.renamed("-c=DIR", "--chdir"),
		t.renamed("-e=FILE", "--error"),
		t.renamed("-o=FILE", "--output"),
		option.Func("-J=NAME", t.addBSUBName, ""),
		t.renamed("-m=HOSTS", "--nodelist"),
		t.renamed("-q=QUEUE", "--partition"),
		t.renamed("-x", "--exclusive"),
		t.converted("-M=KILOBYTES", "--mem-per-cpu", func(kilobytes string) string { return kilobytes + "K" }),
		t.converted("-n=MIN[,MAX]", "--ntasks", highEnd),
		t.converted("-W=[HOURS:]MINUTES", "--time", func(limit string) string { return limit + ":00" }),
	}
	return t.run(table, words)
}

// highEnd returns the MAX of "MIN,MAX", or the only number.
func highEnd(counts string) string {
	if _, most, isRange := strings.Cut(counts, ","); isRange {
		return most
	}
	return counts
}

// addBSUBName refuses "name[1-9]", LSF's way to ask for an array. As a name it would run one job in place of many.
func (t *translation) addBSUBName(name string) error {
	_, indexes, _ := strings.Cut(name, "[")
	if parse.StartsWithAny(indexes, "0123456789") {
		return fmt.Errorf("%.40q asks for an array; write #SBATCH --array, and read $SLURM_ARRAY_TASK_ID", name)
	}
	t.add("--job-name", name)
	return nil
}
