package report

// This file collects the problems that `skerry status` lists, and finds those of the cluster and its jobs.
// Those that one node's own description shows are in node_problems.go.

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"skerry/job"
	"skerry/node/api"
	"skerry/sched"
)

// Problem is something that is wrong, with what to do about it. It is listed once for all the nodes that have it.
type Problem struct {
	Kind ProblemKind `json:"kind"`
	// Nodes is empty for a problem of the whole cluster.
	Nodes  []string `json:"nodes,omitzero"`
	What   string   `json:"what"`
	Remedy string   `json:"remedy,omitzero"`

	// remedyForAnyNodes is Remedy with the word NODES in place of their list.
	remedyForAnyNodes string
}

// problemList collects problems, and merges those that are worded the same.
type problemList []Problem

// add notes a problem of the whole cluster.
func (l *problemList) add(kind ProblemKind, what, remedy string) {
	l.findOrAdd(kind, what, remedy)
}

// addOn notes a problem of one node. In the remedy, the word NODES stands for all the nodes that have the problem.
func (l *problemList) addOn(kind ProblemKind, node, what, remedy string) {
	problem := l.findOrAdd(kind, what, remedy)
	problem.Nodes = append(problem.Nodes, node)
}

// findOrAdd returns the problem that is worded so. The pointer is good only until the next problem is added.
func (l *problemList) findOrAdd(kind ProblemKind, what, remedy string) *Problem {
	index := slices.IndexFunc(*l, func(problem Problem) bool { return problem.What == what })
	if index < 0 {
		index = len(*l)
		*l = append(*l, Problem{Kind: kind, What: what, Remedy: remedy, remedyForAnyNodes: remedy})
	}
	return &(*l)[index]
}

// findProblems lists all that is wrong with the cluster. The gravest come first, since a terminal shows only a few.
func findProblems(overview api.Overview, queue *QueueSum) []Problem {
	const whileNoCommits = "running jobs go on meanwhile"
	members := overview.Members
	view := overview.View

	problems := problemList{}
	if view == nil {
		problems.add(kindLeader, cmp.Or(members.Waiting, "the leader does not answer"), whileNoCommits)
	}
	for _, what := range members.Problems {
		problems.add(kindCluster, what, "")
	}
	if view == nil {
		return problems
	}
	problems.addAbsentVoters(members, view)
	problems.addNodeProblems(view)
	problems.addPreemptions(queue)
	problems.addPathFaults(view)
	problems.addNodesAtOldFormat(view)
	problems.addUnmatchedSettings(view)
	for _, found := range view.Settings.Contradictions() {
		problems.add(kindConfig, found.What, found.Remedy+" in the config file, and run `skerry reload`")
	}
	problems.addJobsThatCannotStart(queue)
	problems.addJobsHeldSinceRecovery(queue)
	for i, problem := range problems {
		problems[i] = problem.On(problem.Nodes)
	}
	// A leader can answer and still be unable to commit. Nothing is graver than that.
	if members.Waiting != "" {
		return slices.Insert(problems, 0, Problem{Kind: kindLeader, What: members.Waiting, Remedy: whileNoCommits})
	}
	return problems
}

func (l *problemList) addAbsentVoters(members api.Membership, view *api.ClusterView) {
	for _, voter := range absentVoters(members, view) {
		isRebooting := func(n api.Node) bool { return n.Name == voter && isRebootingInTime(&n, view) }
		if slices.ContainsFunc(view.Nodes, isRebooting) {
			continue
		}
		l.addOn(kindVoter, voter, "holds a vote, and is absent or cannot store entries",
			"bring it back, or free its disk; another node takes the vote after a while, if there is one to spare")
	}
}

// addNodesAtOldFormat names the nodes whose old release keeps the log at its format, when others read a newer one.
func (l *problemList) addNodesAtOldFormat(view *api.ClusterView) {
	readsNewerFormat := func(n api.Node) bool { return n.Format > view.Format }
	if !slices.ContainsFunc(view.Nodes, readsNewerFormat) {
		return
	}
	what := fmt.Sprintf("holds the cluster at format %d, so some of the newer release's rules are not in force",
		view.Format)
	for _, n := range view.Nodes {
		if n.Format == view.Format {
			l.addOn(kindVersion, n.Name, what,
				"upgrade skerry there; if it is gone for good: scontrol delete NodeName=NODES")
		}
	}
}

// addUnmatchedSettings names the parts of the settings that apply to no node, as after a typing mistake.
func (l *problemList) addUnmatchedSettings(view *api.ClusterView) {
	names := make([]string, len(view.Nodes))
	for i := range view.Nodes {
		names[i] = view.Nodes[i].Name
	}
	for _, what := range view.Settings.Unmatched(names) {
		l.add(kindConfig, what, "correct the names in the file and run `skerry reload`, or start skerry on those nodes")
	}
}

func (l *problemList) addPreemptions(queue *QueueSum) {
	for _, j := range queue.preempted {
		l.add(kindPreemption, fmt.Sprintf("job %s is being preempted for job %d", j.Label(), j.Cause.Job), "")
	}
}

// addJobsThatCannotStart counts the jobs that would wait for ever, as after a reload that removed their partition.
func (l *problemList) addJobsThatCannotStart(queue *QueueSum) {
	if queue.stuck == 0 {
		return
	}
	subject := "job " + labelOf(queue.firstStuck)
	if queue.stuck > 1 {
		subject += fmt.Sprintf(" and %d more", queue.stuck-1)
	}
	l.add(kindJob, subject+" can never start as things are set up", "`skerry why JOB` says what to change")
}

// isPermanent reports whether a reason for waiting lasts until someone changes the job or the cluster.
func isPermanent(reason job.Reason) bool {
	switch reason {
	case sched.BadConstraints, sched.PartitionConfig, sched.PartitionTimeLimit, sched.PartitionNodeLimit,
		sched.NodeLimit, sched.AccountNodeLimit, sched.MemoryPerCPULimit,
		sched.ReservationDeleted, sched.DependencyNever:
		return true
	}
	return false
}

// addJobsHeldSinceRecovery names the jobs that `skerry recover` held, because the entries that were lost may have
// started or cancelled them.
func (l *problemList) addJobsHeldSinceRecovery(queue *QueueSum) {
	if queue.recovered == 0 {
		return
	}
	what := job.Counted(queue.recovered, "job") +
		" held since the recovery, and may have run or been cancelled before it"
	named := strings.Join(queue.recoveredLabels, " ")
	l.add(kindJob, what,
		"look at each one's output, and `scontrol release` or `scancel` it as `skerry why` says: "+named)
}
