package report

import (
	"fmt"

	"skerry/job"
	"skerry/node/api"
)

// timeoutsPerReboot is how long a reboot may take, counted in node_timeout. That is ten minutes by default.
const timeoutsPerReboot = 2

func isRebootingInTime(n *api.Node, view *api.ClusterView) bool {
	return n.Reboot.IsUnderWay() && view.Now.Sub(n.Reboot.Issued) < timeoutsPerReboot*view.Settings.NodeTimeout
}

// addReboot names a reboot that has failed, takes too long, or cannot begin.
func (l *problemList) addReboot(n *api.Node, view *api.ClusterView) {
	allowed := job.FormatDuration(timeoutsPerReboot * view.Settings.NodeTimeout)
	switch {
	case n.Reboot == nil || isRebootingInTime(n, view):
	case n.Reboot.Failure != "":
		l.addOn(kindReboot, n.Name, "its reboot_command failed ("+n.Reboot.Failure+"), and it takes no work",
			"its log has the output; then `scontrol reboot NODES` again, or `scontrol cancel_reboot NODES`")
	case n.Reboot.IsIssued() && n.Silent:
		l.addOn(kindReboot, n.Name, "has not come back from its reboot within "+allowed,
			"look at its console; it returns by itself when skerry runs on it")
	case n.Reboot.IsIssued():
		l.addOn(kindReboot, n.Name, fmt.Sprintf("has not rebooted within %s of running its reboot_command", allowed),
			"reboot it by hand, or give up with: scontrol update NodeName=NODES State=RESUME")
	case n.RebootObstacle != "":
		l.addOn(kindReboot, n.Name, "its reboot waits, since "+n.RebootObstacle,
			"mend that, reboot it by hand, or run: scontrol cancel_reboot NODES")
	}
}
