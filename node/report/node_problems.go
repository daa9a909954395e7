package report

// This file words the problems of single nodes for `skerry status`. In a remedy, the word NODES is later replaced by
// the list of all the nodes that have the same problem.

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"skerry/launch/contract"
	"skerry/node/api"
)

const resumeRemedy = "when it is fit: scontrol update NodeName=NODES State=RESUME"

// pathFaultShownFor is how long a node is named for a path that a job could not use there, if none has tried since.
const pathFaultShownFor = 24 * time.Hour

// addNodeProblems goes over the nodes once for each kind of problem, so that the graver kinds are listed first.
func (l *problemList) addNodeProblems(view *api.ClusterView) {
	// The silence of a workstation or of a node that reboots is no problem, and what it said before is out of date.
	var nodes []*api.Node
	for i := range view.Nodes {
		n := &view.Nodes[i]
		if isAway := n.IsOff() || n.Silent && isRebootingInTime(n, view); !isAway {
			nodes = append(nodes, n)
		}
	}
	for _, n := range nodes {
		l.addReboot(n, view)
		l.addOutOfService(n)
		l.addSickness(n)
		l.addDrainedGPUs(n)
		l.addStuckProcesses(n)
		l.addHeldMemory(n)
	}
	hasIslands := len(view.Settings.Islands) > 0
	versionsDiffer := slices.ContainsFunc(nodes, func(n *api.Node) bool { return n.Version != nodes[0].Version })
	for _, n := range nodes {
		l.addConfigMistakes(n, hasIslands)
		l.addClockOffset(n)
		if versionsDiffer {
			l.addOn(kindVersion, n.Name, "runs version "+n.Version, "")
		}
	}
	for _, n := range nodes {
		l.addGPUProblems(n, view.Format)
		l.addUnenforcedLimits(n)
	}
}

// addOutOfService names a node that is down, silent or drained. A notice with no author is skerry's own.
func (l *problemList) addOutOfService(n *api.Node) {
	switch {
	case n.Down != nil && n.Down.By != "":
		l.addOn(kindNodeDrained, n.Name, fmt.Sprintf("set down by %s: %s", n.Down.By, n.Down.Reason), resumeRemedy)
	case n.Reboot.IsUnderWay(): // Its silence is a problem of the reboot.
	case n.Down != nil:
		l.addOn(kindNodeDown, n.Name, "down, after a long silence",
			"it returns by itself when skerry runs on it; if it is gone for good: scontrol delete NodeName=NODES")
	case n.Silent:
		l.addOn(kindNodeDown, n.Name, "not responding, and gets no new work",
			"check its power, its network and `systemctl status skerry` there")
	}
	switch {
	case n.Drain != nil && n.Drain.By != "":
		l.addOn(kindNodeDrained, n.Name, fmt.Sprintf("drained by %s: %s", n.Drain.By, n.Drain.Reason), resumeRemedy)
	case n.Drain != nil:
		l.addOn(kindNodeDrained, n.Name, "drained: "+n.Drain.Reason, resumeRemedy)
	}
}

// addSickness adds the problems that the node itself reports, and why it is sick if they do not already say.
func (l *problemList) addSickness(n *api.Node) {
	for _, problem := range n.Problems {
		l.addOn(kindNode, n.Name, problem.What, problem.Remedy)
	}
	if n.HasOtherSickness() {
		l.addOn(kindNodeSick, n.Name, "sick: "+n.Sick.Reason, "it returns by itself once that is in order")
	}
}

func (l *problemList) addDrainedGPUs(n *api.Node) {
	for _, index := range n.OffGPUs {
		what := fmt.Sprintf("GPU %d is out of service", index)
		if drain := n.GPUDrains[index]; drain.Reason != "" {
			what += fmt.Sprintf(", drained by %s: %s", cmp.Or(drain.By, "skerry"), drain.Reason)
		}
		l.addOn(kindGPU, n.Name, what, fmt.Sprintf("%s GPU=%d", resumeRemedy, index))
	}
}

func (l *problemList) addStuckProcesses(n *api.Node) {
	for _, process := range n.Stuck {
		l.addOn(kindNode, n.Name, "a process will not die: "+process,
			"its job's resources stay booked until it goes; look for a hung file system or driver")
	}
}

func (l *problemList) addConfigMistakes(n *api.Node, hasIslands bool) {
	if n.FileDiffers {
		l.addOn(kindConfig, n.Name, "its config file differs from the settings in force",
			"run `skerry reload` on the node with the right file, and copy that file to the others")
	}
	// A node without CPUs, such as a login node, runs no jobs and so needs no island.
	if hasIslands && n.Island == "" && n.CPUs > 0 {
		l.addOn(kindConfig, n.Name, "in no declared island, so in one of their own",
			"list them under [islands], and run `skerry reload`")
	}
}

func (l *problemList) addClockOffset(n *api.Node) {
	if n.ClockOffset == 0 {
		return
	}
	direction := "ahead of"
	if n.ClockOffset < 0 {
		direction = "behind"
	}
	what := fmt.Sprintf("its clock is %s %s the leader's", n.ClockOffset.Abs().Round(time.Second), direction)
	l.addOn(kindClock, n.Name, what, "limits and elapsed times stay right, but dates do not; run NTP on every node")
}

// addUnenforcedLimits makes one problem of all the limits that have the same remedy, such as running as root.
func (l *problemList) addUnenforcedLimits(n *api.Node) {
	for _, limits := range groupByRemedy(n.Unenforced) {
		var names []string
		for _, limit := range limits {
			names = append(names, limit.What)
		}
		why := limits[0].Why
		remedy := limits[0].Remedy
		if len(limits) > 1 {
			why = "for one, " + why
			remedy += "; `skerry check` there explains each"
		}
		l.addOn(kindUnenforced, n.Name, fmt.Sprintf("cannot enforce %s: %s", strings.Join(names, ", "), why), remedy)
	}
	if n.Pretend {
		l.addOn(kindUnenforced, n.Name, "offers more CPUs or memory than exist, so jobs share them",
			"that is for tests; otherwise remove pretend_hardware")
	}
}

// groupByRemedy keeps the order in which the remedies first appear.
func groupByRemedy(limits []contract.UnenforcedLimit) [][]contract.UnenforcedLimit {
	var groups [][]contract.UnenforcedLimit
	groupOf := map[string]int{}
	for _, limit := range limits {
		index, seen := groupOf[limit.Remedy]
		if !seen {
			index = len(groups)
			groupOf[limit.Remedy] = index
			groups = append(groups, nil)
		}
		groups[index] = append(groups[index], limit)
	}
	return groups
}

// addPathFaults names the nodes on which a job could lately not use one of its paths, as when a mount is missing.
func (l *problemList) addPathFaults(view *api.ClusterView) {
	for _, n := range view.Nodes {
		fault := n.PathFault
		if fault == nil || n.IsOff() || view.Now.Sub(fault.At) >= pathFaultShownFor {
			continue
		}
		l.addOn(kindNode, n.Name, fmt.Sprintf("job %d could not use %s there", fault.Job, fault.Path),
			"check that the file system is mounted there; then: scontrol update NodeName=NODES State=RESUME")
	}
}
