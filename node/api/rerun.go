package api

// This file has the call behind `skerry rerun`, and decides what a rerun repeats.

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"skerry/job"
)

// Original returns what a batch job was, to its owner or an admin, for as long as the queue or history keeps its
// script. [OriginalJob.Again] makes a new submission of it.
const Original Call[job.Ref, OriginalJob] = "original"

// OriginalJob is a batch job, an array or some of its elements, as a rerun needs them.
type OriginalJob struct {
	// Ref is what was asked for.
	Ref job.Ref `json:"ref"`
	// Job is the job or one record of the array, without its steps.
	Job *job.Job `json:"job"`
	// Program never has an environment.
	Program *job.Program `json:"program"`

	// Elements is the indexes that were named, and Failed is those that ended in any state but COMPLETED. A job that
	// is no array has the one index 0. A set that is too scattered for an array is cut just past job.MaxIndexRanges.
	Elements job.Indexes `json:"elements"`
	Failed   job.Indexes `json:"failed,omitzero"`
	// Unfinished counts those that have not ended.
	Unfinished int `json:"unfinished,omitzero"`
	// Incomplete says that a whole array was named, and that history no longer has all of its elements.
	Incomplete bool `json:"incomplete,omitzero"`
	// ReservationIsOver says that the job's reservation has ended or has been deleted.
	ReservationIsOver bool `json:"reservation_is_over,omitzero"`
}

// Again returns the submission by which a user runs the job, or only what failed of it, once more. The caller adds
// the environment, for which Program.EnvOptions says how the original's was chosen.
func (o *OriginalJob) Again(uid uint32, onlyFailed bool) (Submission, error) {
	if owner := o.Job.User; owner.UID != uid {
		return Submission{}, Errorf(Denied, "job %s belongs to %s, and a rerun would run their script as you; "+
			"run this as that user, as with `sudo -u %[2]s`", o.Ref, owner.Name)
	}
	if strings.HasPrefix(o.Program.Script, "#!"+job.OwnBinary) {
		return Submission{}, Errorf(Invalid, "job %s was a shell; start another with `skerry shell`", o.Ref)
	}
	elements, err := o.elementsToRerun(onlyFailed)
	if err != nil {
		return Submission{}, err
	}
	submission := Submission{Program: new(*o.Program)}
	submission.Request, _ = o.RequestAgain()
	if o.Job.Array != nil {
		submission.Array = partOfArray(*o.Job.Array, elements)
	}
	return submission, nil
}

func (o *OriginalJob) elementsToRerun(onlyFailed bool) (job.Indexes, error) {
	elements := o.Elements
	if onlyFailed {
		elements = o.Failed
	}
	switch {
	case o.Incomplete:
		return nil, fmt.Errorf("history no longer has every element of array %d, because of keep_history; "+
			"name those to run with --array", o.Ref.ID)
	case len(elements) == 0 && o.Unfinished > 0:
		return nil, fmt.Errorf("nothing of job %s has failed so far; `skerry wait %[1]s` waits for its end", o.Ref)
	case len(elements) == 0:
		return nil, fmt.Errorf("nothing of job %s failed; leave out --failed to run it again all the same", o.Ref)
	case len(elements) > job.MaxIndexRanges:
		// Half of the limit leaves room for the elements that fail meanwhile.
		firstPart := elements[:job.MaxIndexRanges/2]
		return nil, fmt.Errorf("the elements to run need over %d ranges, which is the limit of one array; "+
			"rerun them in parts, beginning with `skerry rerun %d_[%d-%d] --failed`",
			job.MaxIndexRanges, o.Ref.ID, firstPart.First(), firstPart.Last())
	}
	return elements, nil
}

// partOfArray makes a new array of some of an earlier one's elements.
func partOfArray(array job.Array, elements job.Indexes) *job.Array {
	array.ID = 0
	array.Index = 0
	array.Waiting = elements
	array.Part = 0
	if size := elements.Len(); size < array.Count {
		array.Part = size
	}
	return &array
}

// RequestAgain returns the job's request without what held for that one occasion, and names the options that it has
// left out.
func (o *OriginalJob) RequestAgain() (request job.Request, leftOut []string) {
	request = o.Job.Request
	leaveOut := func(option string, wasGiven bool) {
		if wasGiven {
			leftOut = append(leftOut, option)
		}
	}

	// A singleton is a rule for all jobs of a name, while any other condition is about jobs of the past.
	conditions := request.Dependency.Conditions
	isSingleton := func(c job.Condition) bool { return c.Kind == job.Singleton }
	leaveOut("--dependency", slices.ContainsFunc(conditions, func(c job.Condition) bool { return !isSingleton(c) }))
	request.Dependency = job.Dependency{Keep: request.Dependency.Keep}
	if slices.ContainsFunc(conditions, isSingleton) {
		request.Dependency.Conditions = []job.Condition{{Kind: job.Singleton}}
	}

	leaveOut("--begin", !request.Begin.IsZero())
	request.Begin = time.Time{}
	leaveOut("--deadline", !request.Deadline.IsZero())
	request.Deadline = time.Time{}
	leaveOut("--hold", request.Hold)
	request.Hold = false
	leaveOut("a negative --nice", request.Nice < 0) // An admin gave it to that one job.
	request.Nice = max(0, request.Nice)
	leaveOut("--reservation", o.ReservationIsOver)
	if o.ReservationIsOver {
		request.Reservation = ""
	}
	return request, leftOut
}
