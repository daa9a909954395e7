package accounting

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/format"
	"skerry/cli/slurm/option"
	"skerry/cli/slurm/parse"
	"skerry/job"
	"skerry/node/api"
	"skerry/topology"
)

// These are Slurm's own sets of columns. The parts are also in sstat's default.
const (
	defaultSacctColumns = "JobID,JobName,Partition,Account,AllocCPUS,State,ExitCode"
	briefSacctColumns   = "JobID,State,ExitCode"
	longSacctColumns    = "JobID,JobIDRaw,JobName,Partition," + usageColumns + "AllocCPUS,Elapsed,State,ExitCode," +
		frequencyColumns + "ReqMem," + diskColumns + "ReqTRES,AllocTRES," + tresUsageInColumns +
		"TRESUsageOutMax,TRESUsageOutMaxNode,TRESUsageOutMaxTask,TRESUsageOutAve,TRESUsageOutTot"

	usageColumns = "MaxVMSize,MaxVMSizeNode,MaxVMSizeTask,AveVMSize,MaxRSS,MaxRSSNode,MaxRSSTask,AveRSS," +
		"MaxPages,MaxPagesNode,MaxPagesTask,AvePages,MinCPU,MinCPUNode,MinCPUTask,AveCPU,NTasks,"
	frequencyColumns = "AveCPUFreq,ReqCPUFreqMin,ReqCPUFreqMax,ReqCPUFreqGov,"
	diskColumns      = "ConsumedEnergy,MaxDiskRead,MaxDiskReadNode,MaxDiskReadTask,AveDiskRead," +
		"MaxDiskWrite,MaxDiskWriteNode,MaxDiskWriteTask,AveDiskWrite,"
	tresUsageInColumns = "TRESUsageInAve,TRESUsageInMax,TRESUsageInMaxNode,TRESUsageInMaxTask," +
		"TRESUsageInMin,TRESUsageInMinNode,TRESUsageInMinTask,TRESUsageInTot,"
)

// sacctOptions is all that sacct's options can say.
type sacctOptions struct {
	now      time.Time // Times such as --starttime=now-1day count from now.
	clusters []string
	filter   api.HistoryFilter // The cluster applies this filter.
	allUsers bool

	// sacct applies these filters itself.
	states       []job.State
	groups       []string
	qos          []string
	wckeys       []string
	reasons      []string
	constraints  []string
	nodeCounts   countRange
	cpuCounts    countRange
	minTimeLimit time.Duration
	maxTimeLimit time.Duration

	jobsOnly      bool
	rowPerElement bool
	truncate      bool
	columns       string
	style         tableStyle
	unit          job.Bytes
	noConvert     bool
	json          bool

	// Each of these prints something else in place of the table.
	helpFormat  bool
	batchScript bool
}

func (o *sacctOptions) table() option.Table {
	return slices.Concat(
		command.QueryOptions("-h --help", &o.clusters).Replace(command.JSONOption(&o.json)),
		o.style.options(),
		o.filterOptions(),
		o.outputOptions(),
		unsupportedSacctOptions(),
	)
}

func (o *sacctOptions) filterOptions() option.Table {
	filter := &o.filter
	return option.Table{
		option.Append("-j --jobs=JOBS", &filter.Refs, job.ParseRefs,
			"Only these jobs or steps, whenever they ran and whoever owns them."),
		option.Func("-u --user=USERS --uid --users", o.addUsers,
			"Only these users' jobs. The default is your own, or for root everyone's."),
		option.Flag("-a --allusers", &o.allUsers,
			"Everyone's jobs."),
		option.Parsed("-S --starttime=WHEN", &filter.Since, parse.PastTime(o.now),
			"Only jobs that had not ended by then. The default is midnight or, with --state, now."),
		option.Parsed("-E --endtime=WHEN", &filter.Until, parse.PastTime(o.now),
			"Only jobs that could have started by then (default now)."),
		option.Append("-s --state=STATES", &o.states, parse.JobStates,
			"Only jobs that were in these states during the period."),
		option.Append("--name=NAMES", &filter.Names, parse.List,
			"Only jobs with these names."),
		option.Append("-r --partition=NAMES", &filter.Partitions, parse.List,
			"Only jobs in these partitions."),
		option.Append("-A --accounts=NAMES", &filter.Accounts, parse.AccountFilter,
			"Only jobs with these accounts."),
		option.Append("-N --nodelist=HOSTS", &filter.Nodes, parse.Hosts,
			"Only jobs that ran on these nodes."),
		option.Append("-g --group=GROUPS --gid", &o.groups, parse.List,
			"Only jobs of these groups."),
		option.Append("-q --qos=NAMES", &o.qos, parse.List,
			"Only jobs with these QOS labels."),
		option.Append("-W --wckeys=NAMES", &o.wckeys, parse.List,
			"Only jobs with these keys."),
		option.Append("-R --reason=REASONS", &o.reasons, parse.List,
			"Only jobs that wait for these reasons."),
		option.Append("-C --constraints=FEATURES", &o.constraints, parse.List,
			"Only jobs whose constraint names all of these."),
		option.Parsed("-i --nnodes=MIN[-MAX]", &o.nodeCounts, parseCountRange,
			"Only jobs with this many nodes."),
		option.Parsed("-I --ncpus=MIN[-MAX]", &o.cpuCounts, parseCountRange,
			"Only jobs with this many CPUs."),
		option.Parsed("-k --timelimit-min=TIME", &o.minTimeLimit, parse.TimeLimit,
			"Only jobs with this time limit or, with -K, at least this."),
		option.Parsed("-K --timelimit-max=TIME", &o.maxTimeLimit, parse.TimeLimit,
			"Only jobs with at most this time limit."),
	}
}

// addUsers adds to the filter's users. As in Slurm, the user -1 means all of them.
func (o *sacctOptions) addUsers(text string) error {
	if text == "-1" {
		o.allUsers = true
	}
	return parse.UsersInto(&o.filter.JobFilter)(text)
}

// countRange is the counts from least to most. Its zero value takes in every count.
type countRange struct {
	least int
	most  int
}

func parseCountRange(text string) (countRange, error) {
	least, most, err := parse.CountRange(text)
	return countRange{least, most}, err
}

func (r countRange) contains(count int) bool {
	return r == countRange{} || r.least <= count && count <= r.most
}

func (o *sacctOptions) outputOptions() option.Table {
	addColumns := appendColumns(&o.columns)
	return option.Table{
		option.Flag("-X --allocations", &o.jobsOnly,
			"Leave out the steps."),
		option.Flag("-D --duplicates", &o.filter.Duplicates,
			"Also list the earlier runs of requeued jobs."),
		option.Flag("--array", &o.rowPerElement,
			"Give each waiting element of an array its own line."),
		option.Flag("-T --truncate", &o.truncate,
			"Clip start and end times to the period."),
		option.Func("-o --format=FIELDS --fields", addColumns,
			"Columns, each NAME[%[-]WIDTH], or ALL. $SACCT_FORMAT sets the default."),
		option.Func("-b --brief", func(string) error { return addColumns(briefSacctColumns) },
			"Print JobID, State and ExitCode."),
		option.Func("-l --long", func(string) error { return addColumns(longSacctColumns) },
			"Print many columns."),
		option.Flag("-e --helpformat", &o.helpFormat,
			"List the fields."),
		option.Text("--delimiter=TEXT", &o.style.Delimiter,
			"With -p or -P, use this in place of |."),
		option.Parsed("--units=K|M|G|T|P", &o.unit, parseSizeUnit,
			"Print sizes in this unit."),
		option.Flag("--noconvert", &o.noConvert,
			"Print requests in MiB and usage in bytes."),
		option.Flag("-B --batch-script", &o.batchScript,
			"Print the scripts of the jobs of -j, for as long as they are kept."),
	}
}

// parseSizeUnit goes by the first letter alone, so that "GB" and "gigabytes" work too.
func parseSizeUnit(text string) (job.Bytes, error) {
	if text != "" {
		for unit := topology.KiB; unit <= topology.PiB; unit *= 1024 {
			if strings.EqualFold(text[:1], format.SizeLetter(unit)) {
				return unit, nil
			}
		}
	}
	return 0, fmt.Errorf("%.40q is not one of K, M, G, T and P", text)
}

func unsupportedSacctOptions() option.Table {
	return option.Table{
		option.Ignore("-L --allclusters", "There is one cluster."),
		option.Ignore("-c --completion", "There is one record of jobs."),
		option.Ignore("--use-local-uid", "A job keeps the id that its owner had."),
		option.Ignore("--whole-hetjob[=yes|no]", "There are no heterogeneous jobs."),
		option.Ignore("--expand-patterns", "File names are always expanded."),
		option.Refuse("-x --associations=IDS", "there are no associations; use --user or --accounts"),
		option.Refuse("-f --file=FILE", "history is read from the cluster"),
		option.Refuse("-F --flags=FLAGS", "how a job was started is not recorded"),
		option.Refuse("--env-vars", "a job's environment is private, and is not kept"),
	}
}
