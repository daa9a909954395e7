package accounting

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/format/column"
	"skerry/cli/slurm/option"
	"skerry/cli/slurm/query"
	"skerry/job"
	"skerry/node/api"
)

const defaultSstatColumns = "JobID," + usageColumns + frequencyColumns + diskColumns + tresUsageInColumns +
	"TRESUsageOutAve,TRESUsageOutMax,TRESUsageOutMaxNode,TRESUsageOutMaxTask," +
	"TRESUsageOutMin,TRESUsageOutMinNode,TRESUsageOutMinTask,TRESUsageOutTot"

// Sstat returns the command that asks a job's nodes what its running steps use.
func Sstat() command.Command {
	return command.Command{
		Name:    "sstat",
		Summary: "show what running steps use",
		Details: func() string { return command.HelpFields("Fields", sstatFields()) },
		Options: func() option.Table { return new(sstatOptions).table() },
		Run:     runSstat,
	}
}

// sstatOptions is all that sstat's options can say.
type sstatOptions struct {
	refs       []job.Ref
	allSteps   bool
	columns    string
	style      tableStyle
	noConvert  bool
	helpFormat bool
}

func (o *sstatOptions) table() option.Table {
	own := option.Table{
		option.Append("-j --jobs=JOB[.STEP],...", &o.refs, job.ParseRefs,
			"The steps to show. A job alone means its first running step, or else its script."),
		option.Flag("-a --allsteps", &o.allSteps,
			"Show every running step of the jobs."),
		option.Func("-o --format=FIELDS --fields", appendColumns(&o.columns),
			"Columns, each NAME[%[-]WIDTH]."),
		option.Flag("-e --helpformat", &o.helpFormat,
			"List the fields."),
		option.Flag("--noconvert", &o.noConvert,
			"Print sizes in bytes."),
		option.Ignore("-v --verbose", "There is nothing more to print."),
		option.Refuse("-i --pidformat", "nodes do not report process ids; run srun --overlap --jobid=JOB ps"),
	}
	return slices.Concat(command.HelpOptions("-h --help"), o.style.options(), own)
}

// sstatFields is all that sstat can print.
func sstatFields() column.Fields[jobRow] {
	return sortByName(append(usageFields(),
		field("JobID", -12, jobRow.RawID),
		field("Nodelist", 20, jobRow.NodeList),
	))
}

func runSstat(inv *command.Invocation) error {
	var o sstatOptions
	operands, err := inv.ReadOptions(o.table())
	if err != nil {
		return err
	}
	refs, err := job.ParseRefs(strings.Join(operands, ","))
	if err != nil {
		return err
	}
	o.refs = append(o.refs, refs...)
	if o.helpFormat {
		return inv.Print(sstatFields().HelpFormat())
	}
	if len(o.refs) == 0 {
		return errors.New("no job was named; give --jobs=JOB or --jobs=JOB.STEP")
	}
	rows, err := o.loadRows(inv)
	if err != nil {
		return err
	}
	if len(rows) == 0 { // As in Slurm, this still prints the header and succeeds.
		inv.Logf("error: no steps running for job %s; sacct shows those that have ended", o.refs[0])
	}
	return printTable(inv, sstatFields(), cmp.Or(o.columns, defaultSstatColumns), o.style, rows)
}

// loadRows makes a row for each step to show, with what its nodes say that it uses now.
func (o *sstatOptions) loadRows(inv *command.Invocation) ([]jobRow, error) {
	list, err := query.Jobs(inv, query.WholeJobs(api.JobFilter{Refs: o.refs, Steps: true}))
	if err != nil {
		return nil, err
	}
	formatter := query.JobFormatter(inv, list)
	formatter.NoConvert = o.noConvert
	selection := query.NewSelection(o.refs)
	var rows []jobRow
	for _, j := range list.Jobs {
		steps := selection.RunningSteps(formatter.Row(j))
		if len(steps) == 0 {
			continue
		}
		if !o.allSteps && selection.HasWholeJob(j) {
			steps = steps[:1]
		}
		liveByNode, err := api.Stats.Do(inv.Ctx, inv.Client, j.ID)
		if err != nil {
			return nil, query.JobError(err)
		}
		for _, row := range steps {
			row.LiveUsage = map[string]job.Usage{}
			for node, live := range liveByNode {
				row.LiveUsage[node] = live.Steps[row.Step.ID]
			}
			rows = append(rows, row)
		}
	}
	return rows, nil
}
