package submit

import (
	"fmt"
	"os"
	"strings"

	"skerry/cli/slurm/option"
	"skerry/cli/slurm/parse"
)

// launchOptions are those of sbatch and srun, which start programs on the job's nodes.
// Each of the two adds its own variables for --export and --open-mode.
func (o *submitOptions) launchOptions() option.Table {
	files := &o.request.Files
	return option.Table{
		option.Text("--export=ALL|NONE|[ALL,]NAME[=VALUE],...", &o.export,
			"Which variables to pass on (default ALL). "+
				"Without ALL, a batch job also gets those of your login shell, unless you say NIL."),
		option.Parsed("--propagate[=LIMITS]", &o.ulimits, parse.WithDefault("ALL", parsePropagate),
			"Which ulimits to pass on: ALL (the default), NONE or names such as STACK."),
		option.Func("--open-mode=append|truncate", option.SetBoth(&files.Append, &files.Truncate, parseOpenMode),
			"What to do with an output file that exists. "+
				"By default it is emptied, but a rerun appends, and so do the elements of an array that share it."),
		option.Flag("--test-only", &o.testOnly,
			"Say when and where the job would start, and submit nothing."),
	}
}

// parseOpenMode takes any prefix of the two words. An empty value is a prefix of both, and so is refused.
func parseOpenMode(text string) (appends, truncates bool, err error) {
	text = strings.ToLower(text)
	appends = strings.HasPrefix("append", text)
	truncates = strings.HasPrefix("truncate", text)
	if appends == truncates {
		return false, false, fmt.Errorf("%.40q is neither append nor truncate", text)
	}
	return appends, truncates, nil
}

// parseFilePattern reads the value of --input, --output or --error.
func parseFilePattern(text string) (string, error) {
	if strings.EqualFold(text, "none") {
		return os.DevNull, nil
	}
	return text, nil
}

// interactiveOptions are those of srun and salloc, which wait for their job. The prefix is that of their variables.
func (o *submitOptions) interactiveOptions(prefix string) option.Table {
	return option.Table{
		option.Parsed("-I --immediate[=SECONDS] $"+prefix+"_IMMEDIATE",
			&o.common.Immediate, parse.WithDefault("1", parse.Seconds),
			"Fail unless there is room within this time (default 1)."),
		option.Ignore("--priority=N", "An admin can set it with scontrol update while the job waits."),
		option.Refuse("--x11[=NODES]", "use ssh -X to a node of the job"),
	}
}
