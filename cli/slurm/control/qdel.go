package control

import (
	"errors"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/option"
	"skerry/cli/slurm/parse"
	"skerry/cli/slurm/query"
	"skerry/job"
	"skerry/node/api"
)

// Qdel returns the command that ends jobs as PBS does.
func Qdel() command.Command {
	return command.Command{
		Name:     "qdel",
		Summary:  "cancel jobs, as in PBS",
		Operands: "JOB... | all",
		Details: func() string {
			return "A job is 42, an array 42[], and an element 42[3]. The word all means all of your own jobs.\n"
		},
		Options: func() option.Table { return qdelTable(new(job.Indexes)) },
		Run:     runQdel,
	}
}

func qdelTable(indexes *job.Indexes) option.Table {
	const alwaysEnds = "A job is always killed if it outlasts its TERM."
	return append(command.PBSHelpOptions(),
		option.Parsed("-t=INDEXES", indexes, job.ParseIndexes, "Only these elements of the arrays."),
		option.Ignore("-W=force", alwaysEnds),
		option.Ignore("-p", alwaysEnds),
		option.Ignore("-a", "The command never waits for the job to end."),
		option.Ignore("-m=MESSAGE", "No message goes with the mail."),
		option.Ignore("-x", "History is always kept."),
	)
}

func runQdel(inv *command.Invocation) error {
	var indexes job.Indexes
	operands, err := inv.ReadOptions(qdelTable(&indexes))
	if err != nil {
		return err
	}
	filter, err := qdelFilter(inv.UID, operands, indexes)
	if err != nil {
		return err
	}
	narrowToOwnElement(inv, filter.Refs, operands)
	outliveOwnJob(inv)
	changed, err := api.Cancel.Do(inv.Ctx, inv.Client, api.Cancellation{Filter: filter})
	if err != nil {
		return query.ContactError(err)
	}
	if printFailures(inv, changed.Failures) == nil {
		return nil
	}
	if changed.Failures[0].Code == api.UnknownJob {
		return query.PBSUnknownJob
	}
	return command.ExitStatus(1)
}

func qdelFilter(uid uint32, operands []string, indexes job.Indexes) (filter api.JobFilter, err error) {
	if len(operands) == 0 {
		return filter, errors.New("name the jobs, as in `qdel 42`, or all of yours with `qdel all`")
	}
	if len(operands) == 1 && operands[0] == "all" && indexes == nil {
		return api.JobFilter{UIDs: []uint32{uid}}, nil
	}
	for _, operand := range operands {
		ref, err := parse.PBSRef(operand)
		if err != nil {
			return filter, err
		}
		if ref.Indexes == nil {
			ref.Indexes = indexes
		}
		filter.Refs = append(filter.Refs, ref)
	}
	return filter, nil
}
