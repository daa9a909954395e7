package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/api"
	"skerry/sched"
	"skerry/topology"
)

// Problem is something wrong, said once for all the nodes that it concerns.
type Problem struct {
	Nodes  []string `json:"nodes,omitzero"`
	What   string   `json:"what"`
	Remedy string   `json:"remedy,omitzero"`
}

type problemList []Problem

// add notes a problem of a node. In the remedy, NODES stands for all that have it.
func (l *problemList) add(node, what, remedy string) {
	i := slices.IndexFunc(*l, func(p Problem) bool { return p.What == what })
	if i < 0 {
		i = len(*l)
		*l = append(*l, Problem{What: what, Remedy: remedy})
	}
	if node != "" {
		(*l)[i].Nodes = append((*l)[i].Nodes, node)
	}
}

func problems(members api.Membership, view *api.ClusterView, jobs []*job.Job) []Problem {
	l := problemList{}
	if view == nil {
		l.add("", cmp.Or(members.Waiting, "the leader does not answer"), "running jobs go on meanwhile")
	}
	for _, what := range members.Problems {
		l.add("", what, "")
	}
	if view == nil {
		return l
	}
	for _, name := range absentVoters(members, view) {
		l.add(name, "holds a vote, and is absent or cannot store entries", "bring it back, or free its disk; another node takes the vote after a while, if there is one to spare")
	}
	mixedVersions := slices.ContainsFunc(view.Nodes, func(n api.Node) bool { return n.Version != view.Nodes[0].Version })
	for i := range view.Nodes {
		outOfService(&l, &view.Nodes[i])
	}
	for i := range view.Nodes {
		misconfigured(&l, &view.Nodes[i], len(view.Settings.Islands) > 0, mixedVersions)
	}
	for i := range view.Nodes {
		unenforced(&l, &view.Nodes[i])
	}
	for _, j := range jobs {
		if c := j.Cause; j.State == job.Completing && c != nil && c.Kind == job.ByPreemption {
			l.add("", fmt.Sprintf("job %s is being preempted for job %d", j.Label(), c.Job), "")
		}
	}
	badPaths(&l, view)
	oldFormat(&l, view)
	unmatched(&l, view)
	stranded(&l, jobs)
	heldSinceRecovery(&l, jobs)
	for i := range l {
		l[i].Remedy = strings.ReplaceAll(l[i].Remedy, "NODES", topology.Compress(l[i].Nodes))
	}
	return l
}

// pathFaultShown is how long a node is named for a path that no job has tried there since.
const pathFaultShown = 24 * time.Hour

func badPaths(l *problemList, view *api.ClusterView) {
	for _, n := range view.Nodes {
		if f := n.PathFault; f != nil && view.Now.Sub(f.At) < pathFaultShown {
			l.add(n.Name, fmt.Sprintf("job %d could not use %s there", f.Job, f.Path),
				"check that the file system is mounted there; then: scontrol update NodeName=NODES State=RESUME")
		}
	}
}

// oldFormat names the nodes that keep the cluster from the leader's release.
func oldFormat(l *problemList, view *api.ClusterView) {
	if !slices.ContainsFunc(view.Nodes, func(n api.Node) bool { return n.Format > view.Format }) {
		return
	}
	for _, n := range view.Nodes {
		if n.Format == view.Format {
			l.add(n.Name, fmt.Sprintf("holds the cluster at format %d, so some of the newer release's rules are not in force", view.Format),
				"upgrade skerry there; if it is gone for good: scontrol delete NodeName=NODES")
		}
	}
}

func heldSinceRecovery(l *problemList, jobs []*job.Job) {
	const mostNamed = 50
	var held []string
	for _, j := range jobs {
		if j.Recovered && j.State == job.Pending && j.Hold != "" {
			held = append(held, j.Label())
		}
	}
	if len(held) == 0 {
		return
	}
	what := fmt.Sprintf("%s held since the recovery, and may have run or been cancelled before it", job.Counted(len(held), "job"))
	named := strings.Join(held[:min(len(held), mostNamed)], " ")
	l.add("", what, "look at each one's output, and `scontrol release` or `scancel` it as `skerry why` says: "+named)
}

// stranded counts the jobs that would wait for ever, as after a reload that removed their partition.
func stranded(l *problemList, jobs []*job.Job) {
	hopeless := []job.Reason{
		sched.BadConstraints, sched.PartitionConfig, sched.PartitionTimeLimit, sched.PartitionNodeLimit, sched.NodeLimit, sched.ReservationDeleted, sched.DependencyNever,
	}
	jobs = slices.DeleteFunc(slices.Clone(jobs), func(j *job.Job) bool { return j.State != job.Pending || !slices.Contains(hopeless, j.Wait.Reason) })
	if len(jobs) == 0 {
		return
	}
	what := "job " + jobs[0].Label()
	if len(jobs) > 1 {
		what += fmt.Sprintf(" and %d more", len(jobs)-1)
	}
	l.add("", what+" can never start as things are set up", "`skerry why JOB` says what to change")
}

func absentVoters(members api.Membership, view *api.ClusterView) []string {
	return slices.DeleteFunc(slices.Clone(members.Voters), func(name string) bool {
		answers := slices.ContainsFunc(view.Nodes, func(n api.Node) bool { return n.Name == name && !n.Silent })
		return answers && !slices.Contains(members.Stalled, name)
	})
}

func outOfService(l *problemList, n *api.Node) {
	const resume = "when it is fit: scontrol update NodeName=NODES State=RESUME"
	switch {
	case n.Down != nil && n.Down.By != "":
		l.add(n.Name, fmt.Sprintf("set down by %s: %s", n.Down.By, n.Down.Reason), resume)
	case n.Down != nil:
		l.add(n.Name, "down, after a long silence", "it returns by itself when skerry runs on it; if it is gone for good: scontrol delete NodeName=NODES")
	case n.Silent:
		l.add(n.Name, "not responding, and gets no new work", "check its power, its network and `systemctl status skerry` there")
	}
	if n.Drain != nil && n.Drain.By != "" {
		l.add(n.Name, fmt.Sprintf("drained by %s: %s", n.Drain.By, n.Drain.Reason), resume)
	} else if n.Drain != nil {
		l.add(n.Name, "drained: "+n.Drain.Reason, resume)
	}
	for _, trouble := range n.Problems {
		l.add(n.Name, trouble.What, trouble.Remedy)
	}
	if n.HasOtherSickness() {
		l.add(n.Name, "sick: "+n.Sick.Reason, "it returns by itself once that is in order")
	}
	for _, id := range n.OffGPUs {
		what := fmt.Sprintf("GPU %d is out of service", id)
		if drain := n.GPUDrains[id]; drain.Reason != "" {
			what += fmt.Sprintf(", drained by %s: %s", drain.By, drain.Reason)
		}
		l.add(n.Name, what, fmt.Sprintf("%s GPU=%d", resume, id))
	}
	for _, process := range n.Stuck {
		l.add(n.Name, "a process will not die: "+process, "its job's resources stay booked until it goes; look for a hung file system or driver")
	}
}

func misconfigured(l *problemList, n *api.Node, hasIslands, mixedVersions bool) {
	if n.FileDiffers {
		l.add(n.Name, "its config file differs from the settings in force", "run `skerry reload` on the node with the right file, and copy that file to the others")
	}
	if hasIslands && n.Island == "" && n.CPUs > 0 {
		l.add(n.Name, "in no declared island, so in one of their own", "list them under [islands], and run `skerry reload`")
	}
	if n.ClockOffset != 0 {
		way := "ahead of"
		if n.ClockOffset < 0 {
			way = "behind"
		}
		l.add(n.Name, fmt.Sprintf("its clock is %s %s the leader's", n.ClockOffset.Abs().Round(time.Second), way), "limits and elapsed times stay right, but dates do not; run NTP on every node")
	}
	if mixedVersions {
		l.add(n.Name, "runs version "+n.Version, "")
	}
}

func unenforced(l *problemList, n *api.Node) {
	// Gaps with one remedy, such as running as root, make one line.
	for i, gap := range n.Unenforced {
		var whats []string
		for _, other := range n.Unenforced {
			if other.Remedy == gap.Remedy {
				whats = append(whats, other.What)
			}
		}
		if slices.IndexFunc(n.Unenforced, func(other contract.UnenforcedLimit) bool { return other.Remedy == gap.Remedy }) == i {
			if len(whats) > 1 {
				gap.Why, gap.Remedy = "for one, "+gap.Why, gap.Remedy+"; `skerry check` there explains each"
			}
			l.add(n.Name, fmt.Sprintf("cannot enforce %s: %s", strings.Join(whats, ", "), gap.Why), gap.Remedy)
		}
	}
	if n.Pretend {
		l.add(n.Name, "offers more CPUs or memory than exist, so jobs share them", "that is for tests; otherwise remove pretend_hardware")
	}
}
