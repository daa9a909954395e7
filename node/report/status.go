// Package report turns the answers of package api into what people and their
// programs read: the JSON and the text of status, show and why. The commands, the
// web page and mail all use it, so they agree. It does no I/O of its own.
//
// The json names here are a contract with users' programs.
package report

import (
	"cmp"
	"maps"
	"slices"

	"skerry/job"
	"skerry/node/api"
)

// Status is the cluster at a glance.
type Status struct {
	Cluster string `json:"cluster"`
	Leader  string `json:"leader"` // Empty when there is none.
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

// Node is one machine. Memory is in bytes.
type Node struct {
	Name       string   `json:"name"`
	State      string   `json:"state"`           // idle, mixed, allocated, reserved, silent, sick, drained or down.
	Reason     string   `json:"reason,omitzero"` // Why it takes no work.
	Island     string   `json:"island"`
	Partitions []string `json:"partitions"`
	Features   []string `json:"features"`
	Version    string   `json:"version"`
	CPUs       Gauge    `json:"cpus"`
	Memory     Gauge    `json:"memory"`
	GPUs       Gauge    `json:"gpus"` // Less those taken out of service.
	GPUModels  []string `json:"gpu_models"`
	Jobs       []job.ID `json:"jobs"`
	// Unenforced lists the limits that the node cannot enforce.
	Unenforced []string `json:"unenforced"`
}

// Gauge is how much of something is booked.
type Gauge struct {
	Used  int64 `json:"used"`
	Total int64 `json:"total"`
}

// Plus adds up two gauges.
func (g Gauge) Plus(o Gauge) Gauge { return Gauge{g.Used + o.Used, g.Total + o.Total} }

// UserQueue is one user's jobs. Each element of an array counts.
type UserQueue struct {
	User    string `json:"user"`
	Running int    `json:"running"`
	Waiting int    `json:"waiting"`
	CPUs    int    `json:"cpus"`
	GPUs    int    `json:"gpus"`
	// Reasons counts the waiting jobs by Slurm's reason code.
	Reasons map[job.Reason]int `json:"reasons"`
}

// NewStatus sums up the cluster.
func NewStatus(o api.Overview) Status {
	members := o.Members
	view := o.View
	jobs := o.Jobs
	s := Status{
		Cluster: members.Cluster, Voters: list(members.Voters), Nodes: []Node{}, Queue: queueByUser(jobs),
		Reservations: []job.Reservation{}, Problems: problems(members, view, jobs),
	}
	if view == nil {
		return s
	}
	s.Leader, s.Nodes, s.Reservations = view.Leader, Nodes(view), list(view.Reservations)
	s.CanCommit = members.Waiting == ""
	if !s.CanCommit {
		s.Problems = slices.Insert(s.Problems, 0, Problem{What: members.Waiting, Remedy: "running jobs go on meanwhile"})
		return s
	}
	s.CanLose = max(0, len(s.Voters)-len(absentVoters(members, view))-(len(s.Voters)/2+1))
	return s
}

// list makes JSON show an empty list, not null.
func list[T any](items []T) []T { return append([]T{}, items...) }

// Nodes describes each node of a view.
func Nodes(view *api.ClusterView) []Node {
	nodes := make([]Node, len(view.Nodes))
	for i, n := range view.Nodes {
		v := Node{
			Name: n.Name, Island: n.Island, Partitions: list(n.Partitions), Features: list(n.Features), Version: n.Version,
			CPUs: Gauge{int64(n.UsedCPUs), int64(n.CPUs)}, Memory: Gauge{int64(n.UsedMemory), int64(n.Memory)},
			GPUModels: []string{}, Jobs: list(n.Jobs), Unenforced: []string{},
		}
		for id, gpu := range n.GPUs {
			if used := slices.Contains(n.UsedGPUs, id); used {
				v.GPUs = v.GPUs.Plus(Gauge{1, 1})
			} else if !slices.Contains(n.OffGPUs, id) {
				v.GPUs.Total++
			}
			if gpu.Model != "" && !slices.Contains(v.GPUModels, gpu.Model) {
				v.GPUModels = append(v.GPUModels, gpu.Model)
			}
		}
		for _, gap := range n.Unenforced {
			v.Unenforced = append(v.Unenforced, gap.What)
		}
		v.State, v.Reason = stateOf(&n)
		nodes[i] = v
	}
	return nodes
}

func stateOf(n *api.Node) (state, reason string) {
	switch {
	case n.Down != nil:
		return "down", n.Down.Reason
	case n.Silent:
		return "silent", "Not responding"
	case n.Drain != nil:
		return "drained", n.Drain.Reason
	case n.Sick != nil:
		return "sick", n.Sick.Reason
	case n.UsedCPUs > 0 && n.UsedCPUs >= n.CPUs:
		return "allocated", ""
	case n.UsedCPUs > 0:
		return "mixed", ""
	case n.Reservation != "":
		return "reserved", ""
	}
	return "idle", ""
}

func queueByUser(jobs []*job.Job) []UserQueue {
	users := map[string]UserQueue{}
	for _, j := range jobs {
		if j.State.Ended() {
			continue
		}
		q, known := users[j.User.Name]
		if !known {
			q = UserQueue{User: j.User.Name, Reasons: map[job.Reason]int{}}
		}
		if held := j.Allocation.Total(); j.State != job.Pending {
			q.Running, q.CPUs, q.GPUs = q.Running+1, q.CPUs+held.CPUs, q.GPUs+held.GPUs
		} else {
			count := j.Elements()
			q.Waiting += count
			q.Reasons[cmp.Or(j.Wait.Reason, "None")] += count
		}
		users[j.User.Name] = q
	}
	return list(slices.SortedFunc(maps.Values(users), func(a, b UserQueue) int {
		return cmp.Or(b.CPUs-a.CPUs, b.Waiting-a.Waiting, cmp.Compare(a.User, b.User))
	}))
}
