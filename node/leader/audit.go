package leader

// This file answers `skerry events`, and proposes the entries that exist only to make audit records. Apply derives all
// the other records from entries that do something.

import (
	"cmp"
	"slices"
	"time"

	"skerry/node/api"
	"skerry/node/protocol"
	"skerry/node/report"
	"skerry/node/state"
)

func (c *Core) listAudit(_ time.Time, call *activeCall, filter *api.AuditFilter) {
	logs := c.state.AuditLogs()
	recording := c.state.KeepsAudit()
	call.Respond(func(History) protocol.Reply {
		list := pickAuditRecords(logs, filter)
		list.Recording = recording
		if !call.by.Admin {
			list = report.AuditForUsers(list)
		}
		return call.encode(list)
	})
}

func pickAuditRecords(logs []state.AuditLog, filter *api.AuditFilter) api.AuditList {
	list := api.AuditList{DroppedUntil: map[api.AuditKind]time.Time{}}
	var all []*api.AuditRecord
	for _, log := range logs {
		all = append(all, log.Records...)
		if !log.DroppedUntil.IsZero() && !log.DroppedUntil.Before(filter.Since) {
			list.DroppedUntil[log.Kind] = log.DroppedUntil
		}
	}
	list.Records = filter.Pick(all)
	slices.SortFunc(list.Records, func(a, b *api.AuditRecord) int { return cmp.Compare(a.Number, b.Number) })
	return list
}

// auditLead names the leader once in its term, as soon as the log's format can hold that. The term's first entry
// cannot, since a new cluster begins in format 1.
func (c *Core) auditLead(now time.Time) {
	if !c.leadAudited && c.state.KeepsAudit() {
		c.leadAudited = true
		c.propose(now, state.Entry{Leads: c.self.Name}, nil)
	}
}

// auditHealth follows each heartbeat of a node whose session is open. A sickness whose words change is still the same
// one, since a health command may print something new each time.
func (c *Core) auditHealth(now time.Time, name string, s *session) {
	n := c.state.Node(name)
	if n == nil || s.heartbeat.Unchecked || !c.state.KeepsAudit() {
		return
	}
	sickness := cmp.Or(n.Sickness(), s.heartbeat.Sick)
	if isSick := sickness != ""; isSick != n.AuditedAsSick {
		c.proposeOnce(now, "health "+name, state.Entry{Health: &state.Health{Node: name, Sickness: sickness}})
	}
}

// auditBackup records a backup as it begins, since even a part of one holds users' scripts. The backup does not wait
// for the entry, because it is needed most when the log is in trouble.
func (c *Core) auditBackup(now time.Time, call *activeCall) {
	// The call comes over the hub first, only to ask whether the caller may.
	if call.Stream && c.state.KeepsAudit() {
		c.propose(now, state.Entry{By: call.by, BackupBegan: true}, nil)
	}
}
