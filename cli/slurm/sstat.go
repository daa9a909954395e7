package slurm

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"skerry/cli/slurm/column"
	"skerry/cli/slurm/option"
	"skerry/job"
	"skerry/node/api"
)

type statQuery struct {
	refs                            []job.Ref
	format                          string
	style                           reportStyle
	allSteps, noConvert, listFields bool
}

const sstatFormat = "JobID," + usageFormat + frequencyFormat + diskFormat + tresFormat +
	"TRESUsageOutAve,TRESUsageOutMax,TRESUsageOutMaxNode,TRESUsageOutMaxTask,TRESUsageOutMin,TRESUsageOutMinNode,TRESUsageOutMinTask,TRESUsageOutTot"

func sstatOptions() option.Table[statQuery] {
	type q = statQuery
	return slices.Concat(standardOptions[q]("-h --help"), styleOptions(func(q *q) *reportStyle { return &q.style }), option.Table[q]{
		appendOption("-j --jobs=JOB[.STEP],...", "The steps to show. A job alone means its first running step, or else its script.", job.ParseRefs, func(q *q) *[]job.Ref { return &q.refs }),
		option.Flag("-a --allsteps", "Show every running step of the jobs.", func(q *q) *bool { return &q.allSteps }),
		option.New("-o --format=FIELDS --fields", "Columns, each NAME[%[-]WIDTH].", func(q *q, text string) error {
			q.format += text + ","
			return nil
		}),
		option.Flag("-e --helpformat", "List the fields.", func(q *q) *bool { return &q.listFields }),
		option.Flag("--noconvert", "Print sizes in bytes.", func(q *q) *bool { return &q.noConvert }),
		option.Ignore[q]("-v --verbose", "There is nothing more to print."),
		option.Refuse[q]("-i --pidformat", "nodes do not report process ids; run srun --overlap --jobid=JOB ps"),
	})
}

func sstatDetails() string { return listFields("Fields", statFields()) }

func statFields() column.Fields[jobRow] {
	fields := append(usageFields(), reportField("JobID", -12, func(r jobRow) string { return itoa(r.ID) + r.stepSuffix() }), reportField("Nodelist", 20, jobRow.nodeList))
	slices.SortFunc(fields, byName)
	return fields
}

func sstat(c *call) error {
	var q statQuery
	operands, errOptions := readOptions(c, sstatOptions(), &q)
	refs, errRefs := job.ParseRefs(strings.Join(operands, ","))
	q.refs = append(q.refs, refs...)
	switch {
	case errOptions != nil || errRefs != nil:
		return cmp.Or(errOptions, errRefs)
	case q.listFields:
		_, err := c.out.WriteString(statFields().Catalogue())
		return err
	case len(q.refs) == 0:
		return errors.New("no job was named; give --jobs=JOB or --jobs=JOB.STEP")
	}
	list, err := c.loadJobs(withoutSteps(api.JobFilter{Refs: q.refs, Steps: true}))
	if err != nil {
		return err
	}
	v := c.viewOf(list)
	v.noConvert = q.noConvert
	var rows []jobRow
	for _, j := range list.Jobs {
		steps := runningSteps(jobRow{Job: j, view: v}, q.refs)
		if len(steps) == 0 {
			continue
		}
		if !q.allSteps && namesStep(q.refs, j, nil) {
			steps = steps[:1]
		}
		nodes, err := api.Stats.Do(c.ctx, c.client, j.ID)
		if err != nil {
			return inSlurmsWords(err)
		}
		for _, row := range steps {
			row.live = map[string]job.Usage{}
			for node, live := range nodes {
				row.live[node] = live.Steps[row.step.ID]
			}
			rows = append(rows, row)
		}
	}
	if len(rows) == 0 {
		c.say("error: no steps running for job %s; sacct shows those that have ended", q.refs[0])
	}
	return printReport(c, statFields(), cmp.Or(q.format, sstatFormat), q.style, rows)
}
