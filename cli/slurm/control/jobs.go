package control

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/query"
	"skerry/job"
	"skerry/node/api"
)

// This file has what scancel and scontrol both need in order to act on jobs, of which one may be their own.

// refTo names exactly the job j or, if that stands for the waiting elements of an array, exactly those.
func refTo(j *job.Job) job.Ref {
	switch {
	case j.Array == nil:
		return job.Ref{ID: j.ID}
	case j.Array.Shared():
		return job.Ref{ID: j.Array.ID, Indexes: j.Array.Waiting}
	}
	return job.Ref{ID: j.Array.ID, Indexes: job.IndexesOf([]int{j.Array.Index})}
}

// narrowToOwnElement lets an element of an array mean itself by its own $SLURM_JOB_ID. One element has the array's
// id, and without this would act on all the others too. It can still name them all, as "ID_*".
//
// The references were read from args, and are changed in place. It reports whether it changed any.
func narrowToOwnElement(inv *command.Invocation, refs []job.Ref, args []string) (narrowed bool) {
	id := inv.Getenv("SLURM_JOB_ID")
	if id != inv.Getenv("SLURM_ARRAY_JOB_ID") {
		return false
	}
	own, err := job.ParseRef(id + "_" + inv.Getenv("SLURM_ARRAY_TASK_ID"))
	if err != nil {
		return false // The command is not running in an element of an array.
	}
	// "ID_*" and "ID" give equal references, so only the text can tell them apart.
	isSeparator := func(r rune) bool { return strings.ContainsRune(", =.", r) }
	if slices.Contains(strings.FieldsFunc(strings.Join(args, ","), isSeparator), id+"_*") {
		return false
	}
	for i := range refs {
		if refs[i].ID == own.ID && len(refs[i].Indexes) == 0 {
			refs[i].Indexes = own.Indexes
			narrowed = true
		}
	}
	return narrowed
}

// outliveOwnJob lets a command that may end the job it runs in get its answer, which the job's TERM can overtake.
// submitit, for one, takes a killed `scontrol requeue` for a failure. The handler lasts as long as the process.
func outliveOwnJob(inv *command.Invocation) {
	const grace = 5 * time.Second
	if inv.Getenv("SLURM_JOB_ID") == "" {
		return
	}
	exit := func() { os.Exit(job.Exit{Signal: int(syscall.SIGTERM)}.Status()) }
	terminated, _ := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	context.AfterFunc(terminated, func() { time.AfterFunc(grace, exit) })
}

// printFailures prints what went wrong in a call on several jobs, and returns an exit status if anything did.
func printFailures(inv *command.Invocation, failures []*api.Error) error {
	// A mistyped id may be someone's array, which is refused element by element.
	const maxDenials = 3
	denials := 0
	for _, failure := range failures {
		if failure.Code == api.Denied {
			denials++
			if denials > maxDenials {
				continue
			}
		}
		inv.PrintError(query.JobError(failure))
	}
	if denials > maxDenials {
		inv.PrintError(errors.New("Access/permission denied for further jobs too"))
	}
	if len(failures) > 0 {
		return command.ExitStatus(1)
	}
	return nil
}
