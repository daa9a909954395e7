package control

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"skerry/cli/slurm/broadcast"
	"skerry/cli/slurm/command"
	"skerry/cli/slurm/option"
	"skerry/cli/slurm/query"
	"skerry/job"
	"skerry/node/api"
)

// Sbcast returns the command that copies a file to each node of a job.
func Sbcast() command.Command {
	return command.Command{
		Name:     "sbcast",
		Summary:  "copy a file to each node of a job",
		Operands: "FILE DESTINATION",
		Options:  func() option.Table { return new(sbcastOptions).table() },
		Run:      runSbcast,
	}
}

// sbcastOptions is all that sbcast's options can say.
type sbcastOptions struct {
	jobID    string
	force    bool
	preserve bool
}

func (o *sbcastOptions) table() option.Table {
	const travelsAsInput = "The file travels as a step's input."
	return append(command.HelpOptions("--help"),
		option.Text("-j --jobid=JOB $SLURM_JOB_ID", &o.jobID,
			"Copy to the nodes of this job."),
		option.Flag("-f --force $SBCAST_FORCE", &o.force,
			"Replace a file that exists."),
		option.Flag("-p --preserve $SBCAST_PRESERVE", &o.preserve,
			"Keep the time of modification. The mode is always kept."),
		option.Ignore("-C --compress[=LIBRARY]", travelsAsInput),
		option.Ignore("-F --fanout=N --treewidth", travelsAsInput),
		option.Ignore("-s --size=BYTES", travelsAsInput),
		option.Ignore("-t --timeout=SECONDS", travelsAsInput),
		option.Ignore("-v --verbose", "There is nothing more to print."),
		option.Ignore("--exclude=DIRS", "No libraries are sent."),
		option.Refuse("--send-libs[=yes|no]", "copy each library with its own sbcast"),
	)
}

func runSbcast(inv *command.Invocation) error {
	var o sbcastOptions
	operands, err := inv.ReadOptions(o.table())
	if err != nil {
		return err
	}
	if len(operands) != 2 {
		return errors.New("name a file and its place on the nodes, as in: sbcast data.bin /tmp/data.bin")
	}
	if o.jobID == "" {
		return errors.New("run this inside a job, or name one with --jobid")
	}
	j, err := findRunningJob(inv, o.jobID)
	if err != nil {
		return err
	}
	return o.copyToNodes(inv, j, operands[0], operands[1])
}

func findRunningJob(inv *command.Invocation, id string) (*job.Job, error) {
	ref, err := job.ParseRef(id)
	if err != nil {
		return nil, err
	}
	list, err := api.Jobs.Do(inv.Ctx, inv.Client, query.WholeJobs(api.JobFilter{Refs: []job.Ref{ref}}))
	if err != nil {
		const statusOfNoAnswer = 255
		prefix := fmt.Sprintf("sbcast: error: Slurm job %s lookup error", ref)
		return nil, query.NoAnswer(inv, err, prefix, statusOfNoAnswer)
	}
	for _, j := range list.Jobs {
		// An array's id brings all of its elements, and is also the id of one of them.
		isMeant := j.ID == ref.ID || len(list.Jobs) == 1
		if isMeant && j.State == job.Running {
			return j, nil
		}
	}
	return nil, fmt.Errorf("job %s is not running", ref)
}

func (o *sbcastOptions) copyToNodes(inv *command.Invocation, j *job.Job, source, destination string) error {
	if strings.HasSuffix(destination, "/") {
		destination += filepath.Base(source)
	}
	destination, err := filepath.Abs(destination)
	if err != nil {
		return err
	}
	file := broadcast.File{Source: source, Destination: destination, Replace: o.force, KeepTime: o.preserve}
	return broadcast.Copy(inv.Ctx, inv, j, file)
}
