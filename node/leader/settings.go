package leader

// This file answers the calls that read settings: what a reload would do, and what earlier ones put in force.

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"skerry/node/api"
	"skerry/node/config"
	"skerry/node/protocol"
	"skerry/node/report"
	"skerry/node/state"
	"skerry/sched"
	"skerry/topology"
)

// preview refuses what a reload would refuse.
func (c *Core) preview(now time.Time, call *activeCall, settings *config.Settings) {
	if !call.requireAdmin("reload the settings") {
		return
	}
	if err := c.checkSettings(settings); err != nil {
		call.fail(err)
		return
	}
	old := c.state.Settings
	before := c.state.Cluster()
	after := c.state.ClusterUnder(settings)
	nodes := c.state.Nodes()
	pending := c.state.Pending()
	booked := c.state.Booked()
	call.Respond(func(History) protocol.Reply {
		preview := api.ReloadPreview{Differences: config.Differences(old, settings)}
		if len(preview.Differences) > 0 {
			affected, unjudged := sched.Affected(now, before, after(), slices.Concat(pending, booked))
			preview.Warnings, preview.Notes = report.AffectedJobs(affected, unjudged)
			preview.Warnings = append(preview.Warnings, warnOfNodes(nodes, settings)...)
		}
		return call.encode(preview)
	})
}

// warnOfNodes names the nodes that some settings do not suit, and those on which a part of them takes a restart.
func warnOfNodes(nodes []*state.Node, settings *config.Settings) (warnings []string) {
	var unsuited, toRestart []string
	var firstFault error
	for _, n := range nodes {
		own := settings.Node(n.Name)
		if _, err := topology.Offer(n.Machine, own.Overrides); err != nil && n.BadOverrides == "" {
			unsuited = append(unsuited, n.Name)
			firstFault = cmp.Or(firstFault, fmt.Errorf("on %s, %w", n.Name, err))
		}
		if own.MayVote() != n.Settings.MayVote() || own.Workstation != n.Settings.Workstation {
			toRestart = append(toRestart, n.Name)
		}
	}
	if len(unsuited) > 0 {
		warnings = append(warnings, fmt.Sprintf("%s can take no work: %v", topology.Compress(unsuited), firstFault))
	}
	if len(toRestart) > 0 {
		const format = "votes, and a workstation's giving way, change only once skerry restarts with this file on %s"
		warnings = append(warnings, fmt.Sprintf(format, topology.Compress(toRestart)))
	}
	return warnings
}

func (c *Core) showConfig(_ time.Time, call *activeCall, request *api.ConfigRequest) {
	if request.Commands && !call.requireAdmin("see the admins' commands") {
		return
	}
	reply := api.ConfigVersions{Settings: c.state.Settings.WithoutWebhooks()}
	for _, kept := range c.state.Versions {
		version := api.ConfigVersion{Number: kept.Number, At: kept.At, By: kept.By}
		reply.Kept = append(reply.Kept, version)
		if request.Number == 0 || request.Number == kept.Number {
			reply.Picked = version
			reply.Settings = kept.Settings
		}
	}
	if request.Number != 0 && reply.Picked.Number == 0 {
		call.fail(invalid("there is no version %d of the settings; `skerry config --list` shows those that are kept",
			request.Number))
		return
	}
	if !request.Commands {
		reply.Settings = reply.Settings.Public()
	}
	call.replyThroughGate(reply)
}
