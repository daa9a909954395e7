package state

// A reboot is requested by an admin, issued by the leader once the node is empty and can be spared, and over when the
// node says hello from another boot. An issued one keeps work off the node, even if its command has failed.

import (
	"cmp"
	"maps"
	"slices"

	"skerry/job"
	"skerry/node/schema"
	"skerry/topology"
)

// RebootProgress is what the leader has decided or found out about some reboots.
type RebootProgress struct {
	// Drain names a node whose reboot is to be ASAP from now on.
	Drain string `json:"drain,omitzero"`
	// Issue has, by the name of each node that is to run its command, the boot that this ends.
	Issue map[string]string `json:"issue,omitzero"`
	// Failed has the failures of commands, by the names of their nodes.
	Failed map[string]RebootFailure `json:"failed,omitzero"`
}

// RebootFailure says how the command of the reboot with some number has failed.
type RebootFailure struct {
	Number uint64 `json:"number"`
	How    string `json:"how"`
}

// IsEmptyForReboot reports whether no job has an alloc on a node that has a reboot, and no srun or salloc runs there.
// For an ASAP reboot, one whose job still waits does not count. That job may need this very node, and each would then
// wait for the other.
func (s *State) IsEmptyForReboot(node string) bool {
	for id := range s.involved[node] {
		j := s.jobs[id]
		if !s.nodes[node].Reboot.ASAP || j.State != job.Pending || isBookedOn(j, node) {
			return false
		}
	}
	return true
}

// requestReboot changes a copy of a node. A reboot that is under way goes on, with the new reason and next state.
func (n *Node) requestReboot(change *NodeChange, notice *schema.Notice) {
	var reboot schema.Reboot
	if n.Reboot.IsUnderWay() {
		reboot = *n.Reboot
	}
	reboot.Notice = *notice
	reboot.ASAP = change.ASAP
	reboot.NextState = change.NextState
	n.Reboot = &reboot
}

// cancelReboots cancels those that it can, even if it returns an error for others.
func (s *State) cancelReboots(names []string, by Caller) *schema.Error {
	var cancelled, underWay []string
	for _, name := range names {
		n := *s.nodes[name]
		if n.Reboot.IsUnderWay() {
			underWay = append(underWay, name)
		} else if n.Reboot != nil {
			n.Reboot = nil
			s.putNode(n)
			cancelled = append(cancelled, name)
		}
	}
	if len(cancelled) > 0 {
		record := schema.AuditRecord{Kind: schema.AuditNode, Action: string(schema.CancelReboot), By: by.forAudit()}
		s.audit(record, cancelled...)
	}
	if len(underWay) > 0 {
		return invalid("it is too late for %s, where reboot_command has been run; if no reboot will follow, "+
			"run `scontrol update NodeName=%[1]s State=RESUME`", topology.Compress(underWay))
	}
	if len(cancelled) == 0 {
		return invalid("no reboot is requested there; `sinfo -t reboot` lists the nodes that have one")
	}
	return nil
}

// advanceReboots passes over whatever the state has overtaken, such as a node on which a job has started meanwhile.
func (s *State) advanceReboots(progress *RebootProgress) {
	if s.rebootOf(progress.Drain) != nil {
		s.changeReboot(progress.Drain, func(r *schema.Reboot) { r.ASAP = true })
	}
	var issued []string
	for _, name := range slices.Sorted(maps.Keys(progress.Issue)) {
		if r := s.rebootOf(name); r == nil || r.IsIssued() || !s.IsEmptyForReboot(name) {
			continue
		}
		s.changeReboot(name, func(r *schema.Reboot) {
			r.Issued = s.now
			r.Number = s.Edits // The change raises it, so no two orders have the same.
			r.Boot = progress.Issue[name]
		})
		issued = append(issued, name)
	}
	if len(issued) > 0 {
		s.audit(schema.AuditRecord{Kind: schema.AuditNode, Action: "reboot_issued"}, issued...)
	}
	for _, name := range slices.Sorted(maps.Keys(progress.Failed)) {
		failure := progress.Failed[name]
		if r := s.rebootOf(name); r.IsUnderWay() && r.Number == failure.Number {
			s.changeReboot(name, func(r *schema.Reboot) { r.Failure = shortened(failure.How) })
			s.audit(schema.AuditRecord{Kind: schema.AuditNode, Action: "reboot_failed", Reason: failure.How}, name)
		}
	}
}

func (s *State) rebootOf(name string) *schema.Reboot {
	if n := s.nodes[name]; n != nil {
		return n.Reboot
	}
	return nil
}

func (s *State) changeReboot(name string, change func(*schema.Reboot)) {
	n := *s.nodes[name]
	n.Reboot = new(*n.Reboot)
	change(n.Reboot)
	s.putNode(n)
}

// finishReboot takes a copy of a node that does not have its new hello yet, and the boot that this names.
// A reboot that someone did by hand does for one that was only requested.
func (s *State) finishReboot(n *Node, boot string) {
	reboot := n.Reboot
	if reboot == nil || boot == "" {
		return
	}
	// With pretended hardware each start of the daemon counts as a boot, which must not use up a request.
	if !reboot.IsIssued() && s.Settings.Pretend {
		return
	}
	if before := cmp.Or(reboot.Boot, n.Boot); before == "" || before == boot {
		return
	}
	n.Reboot = nil
	switch reboot.NextState {
	case schema.DownNode:
		n.Down = &schema.Notice{Reason: reboot.Reason + " : reboot complete", By: reboot.By, At: s.now}
	case schema.ResumeNode:
		s.resumeNode(n)
	}
	s.audit(schema.AuditRecord{Kind: schema.AuditNode, Action: "rebooted"}, n.Name)
}
