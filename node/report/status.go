package report

import (
	"cmp"
	"slices"

	"skerry/job"
	"skerry/node/api"
)

// Status is the report of `skerry status`: the cluster at a glance.
type Status struct {
	Cluster string `json:"cluster"`
	// Leader is empty when there is none.
	Leader string `json:"leader"`
	// CanCommit says that a leader and a majority of the voters can record a change.
	CanCommit bool     `json:"can_commit"`
	Voters    []string `json:"voters"`
	// CanLose is how many more voters may fail before the cluster stops taking work.
	CanLose      int               `json:"can_lose"`
	Nodes        []Node            `json:"nodes"`
	Queue        []UserQueue       `json:"queue"`
	Reservations []job.Reservation `json:"reservations"`
	Problems     []Problem         `json:"problems"`
}

// UserQueue sums up one user's jobs that have not ended. Each element of an array counts as a job.
type UserQueue struct {
	User    string `json:"user"`
	Running int    `json:"running"`
	Waiting int    `json:"waiting"`
	// CPUs and GPUs count what is allocated to the running jobs.
	CPUs int `json:"cpus"`
	GPUs int `json:"gpus"`
	// GPUShare is the sum of their shares of other cards, as fractions.
	GPUShare float64 `json:"gpu_share,omitzero"`
	// Reasons counts the waiting jobs by Slurm's reason code.
	Reasons map[job.Reason]int `json:"reasons"`
}

// noReason is what Slurm shows for a waiting job that the scheduler has not yet looked at.
const noReason job.Reason = "None"

// NewStatus sums up the cluster. Without a leader, only the voters and the problems are known.
func NewStatus(overview api.Overview) Status {
	var queue QueueSum
	queue.Add(overview.Jobs)
	return queue.Status(overview)
}

// Status is NewStatus with this queue in place of the overview's jobs.
func (q *QueueSum) Status(overview api.Overview) Status {
	members := overview.Members
	status := Status{
		Cluster:      members.Cluster,
		Voters:       nonNilCopy(members.Voters),
		Nodes:        []Node{},
		Queue:        q.users(),
		Reservations: []job.Reservation{},
		Problems:     findProblems(overview, q),
	}
	view := overview.View
	if view == nil {
		return status
	}
	status.Leader = view.Leader
	status.Nodes = Nodes(view)
	status.Reservations = nonNilCopy(view.Reservations)
	status.CanCommit = members.Waiting == ""
	if status.CanCommit {
		present := len(members.Voters) - len(absentVoters(members, view))
		majority := len(members.Voters)/2 + 1
		status.CanLose = max(0, present-majority)
	}
	return status
}

// absentVoters lists the voters that do not answer or cannot store entries.
func absentVoters(members api.Membership, view *api.ClusterView) []string {
	var absent []string
	for _, voter := range members.Voters {
		answers := slices.ContainsFunc(view.Nodes, func(n api.Node) bool { return n.Name == voter && !n.Silent })
		if !answers || slices.Contains(members.Stalled, voter) {
			absent = append(absent, voter)
		}
	}
	return absent
}

func (q *UserQueue) add(j *job.Job) {
	if j.State == job.Pending {
		elements := j.Elements()
		q.Waiting += elements
		q.Reasons[cmp.Or(j.Wait.Reason, noReason)] += elements
		return
	}
	allocated := j.Allocation.Total()
	q.Running++
	q.CPUs += allocated.CPUs
	q.GPUs += allocated.GPUs
	q.GPUShare += fractionOfGPUs(allocated)
}

// nonNilCopy copies a list, so that JSON shows an empty one as [] and not as null.
func nonNilCopy[T any](items []T) []T {
	return append([]T{}, items...)
}
