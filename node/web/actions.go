package web

// This file carries out what a user does to their jobs. The leader checks that they are theirs.

import (
	"context"
	"fmt"
	"net/http"

	"skerry/job"
	"skerry/node/api"
)

// act answers with a sentence. If there is a new job, a header says where its page is.
func act(w http.ResponseWriter, r *http.Request, v viewer) error {
	ref, err := parseOwnJob(r, v)
	if err != nil {
		return err
	}
	ctx := r.Context()
	filter := api.JobFilter{Refs: []job.Ref{ref}}
	var done string
	switch verb := r.PathValue("verb"); verb {
	case "cancel":
		done = "Cancelled"
		err = requireChange(api.Cancel.Do(ctx, v.client, api.Cancellation{Filter: filter}))
	case "hold":
		done = "Held"
		err = requireChange(api.Control.Do(ctx, v.client, api.JobControl{Filter: filter, Verb: api.UserHold}))
	case "release":
		done = "Released"
		err = requireChange(api.Control.Do(ctx, v.client, api.JobControl{Filter: filter, Verb: api.Unhold}))
	case "rerun", "rerun-failed":
		done = "Submitted"
		ref, err = rerun(ctx, v, ref, verb == "rerun-failed")
		if err == nil {
			w.Header().Set("Skerry-Next", "jobs/"+ref.String())
		}
	default:
		err = api.Errorf(api.UnknownJob, "a job can be given cancel, hold, release, rerun or rerun-failed, "+
			"and not %.40q", verb)
	}
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", plainText)
	fmt.Fprintf(w, "%s job %s.\n", done, ref)
	return nil
}

// requireChange passes over the refusals for some elements of an array, such as those that have ended.
func requireChange(changed api.Changed, err error) error {
	switch {
	case err != nil || changed.Count > 0:
		return err
	case len(changed.Failures) > 0:
		return changed.Failures[0]
	}
	return api.Errorf(api.Invalid, "nothing has changed, since the job is no longer in a state for that")
}

// rerun is `skerry rerun` for a caller who has no variables to give. The job gets those of a login.
func rerun(ctx context.Context, v viewer, ref job.Ref, onlyFailed bool) (job.Ref, error) {
	original, err := api.Original.Do(ctx, v.client, ref)
	if err != nil {
		return job.Ref{}, err
	}
	submission, err := original.Again(v.user.UID, onlyFailed)
	if err != nil {
		return job.Ref{}, api.Errorf(api.Invalid, "%v", err)
	}
	if original.Program.EnvOptions != nil {
		return job.Ref{}, api.Errorf(api.Invalid, "job %s chose its variables with an option such as --export, "+
			"and their values are never kept; run `skerry rerun %[1]s` in a shell that has them", ref)
	}
	submission.Program.LoginEnv = true
	submission.Program.Env = job.JoinEnviron([]string{"TMPDIR=/tmp"}) // As with sbatch, scripts count on it.
	submitted, err := api.Submit.Do(ctx, v.client, submission)
	return job.Ref{ID: submitted.ID}, err
}
