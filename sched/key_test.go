package sched

import (
	"slices"
	"testing"
	"time"

	"skerry/internal/testfields"
	"skerry/job"
)

func TestEveryFieldThatBearsOnPlacementIsInTheKey(t *testing.T) {
	policy := Policy{Partitions: []Partition{{Name: "main"}, {Name: "x"}}}
	policy.Accounts = []Account{{Name: "x"}} // The job is root's, which may name it.
	cluster := NewCluster(nil, policy, []job.Reservation{{Name: "r"}, {Name: "rx"}})
	testfields.Rule[job.Job]{
		Base: func() *job.Job {
			// With a reservation the key takes in the times and the groups, and --switches gives its wait a meaning.
			request := job.Request{Reservation: "r", SharedShape: &job.Shape{Switches: 1}}
			request.EditShape().Resources = job.Quantities{{Resource: fpga, Amount: 1}}
			request.EditShape().Layout = job.Layout{Kind: job.Arbitrary, Hosts: []string{"n1"}}
			array := must(job.ParseArray("1-9"))
			return &job.Job{Submitted: epoch.Add(-24 * time.Hour), Request: request, Array: array}
		},
		Holds: func(before, after *job.Job) bool {
			p := newPass(epoch, Snapshot{Cluster: cluster, Pending: []*job.Job{before, after}})
			if len(p.jobs) < 2 {
				return true // The field keeps the job out of the queue, so no key is made.
			}
			first := slices.Clone(p.equivalenceKey(&p.jobs[0]))
			return !slices.Equal(first, p.equivalenceKey(&p.jobs[1]))
		},
		Exceptions: []string{
			// These decide when a job has its turn, and not where it fits.
			"ID", "Array", "Priority", "Submitted", "Request.Begin", "Request.Nice", "Request.Hold",
			"Request.Dependency",
			// These describe a job or its earlier runs.
			"Attempt", "NodeFailures", "FalseStarts", "Owner", "State", "Recovered", "Started", "Ended",
			"SuspendedAt", "SuspendedFor", "TimeLimit", "CutBy", "Extended", "Steps", "NeverStarted", "Outcome", "Exit",
			"Cause", "Wait", "IdleWarning", "User.GID", "User.Group", "User.Groups", "User.Home", "User.Shell",
			// These decide how a job runs once it is placed.
			"Request.Name", "Request.Batch", "Request.PBS", "Request.CPUTime", "Request.Warning", "Request.Requeue",
			"Request.QOS", "Request.WCKey", "Request.Comment", "Request.MailTypes",
			"Request.MailUser", "Request.WorkDir", "Request.SubmitDir", "Request.SubmitHost", "Request.Files",
			"Request.Command", "Request.SubmitLine", "Request.Unread", "Request.SharedShape.Layout.Plane",
			"Request.SharedShape.Layout.Suffix",
			// Only whether there is a container counts.
			"Request.Container",
		},
		Decide: "if it can change where or whether a job fits, add it to a key in key.go; otherwise list it here",
	}.Check(t)
}
