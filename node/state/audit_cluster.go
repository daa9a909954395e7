package state

// This file makes the audit records about settings, nodes and reservations.

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"skerry/job"
	"skerry/node/config"
	"skerry/node/schema"
)

// auditSettings comes before new settings are put in force.
func (s *State) auditSettings(settings *config.Settings, by Caller) {
	if !s.KeepsAudit() || s.Settings == nil {
		return
	}
	if lines := config.PublicDifferences(s.Settings, settings); len(lines) > 0 {
		s.audit(schema.AuditRecord{Kind: schema.AuditSettings, Action: "reload", By: by.forAudit(), Details: lines})
	}
}

// auditUpgrade names the nodes of the moment, since those that joined in format 1 have no record of their own.
func (s *State) auditUpgrade() {
	details := []string{fmt.Sprintf("the log is now of format %d", s.Format)}
	s.audit(schema.AuditRecord{Kind: schema.AuditCluster, Action: "upgrade", Details: details}, s.NodeNames()...)
}

func (s *State) auditRecovery() {
	details := []string{"the last changes before this may be lost, and unfinished jobs were held"}
	s.audit(schema.AuditRecord{Kind: schema.AuditCluster, Action: "recover", Details: details})
}

// auditJoin takes a node's hello and what was known of it, which may be nil. Most hellos only follow an election, and
// make no record.
func (s *State) auditJoin(old *Node, joined *Joined) {
	record := schema.AuditRecord{Kind: schema.AuditMember, Action: "return"}
	if old == nil {
		record.Action = "join"
	}
	if old != nil && old.Journal != joined.Journal {
		record.Details = append(record.Details, "it came back without its data")
	}
	if old != nil && old.Version != joined.Version {
		record.Details = append(record.Details, fmt.Sprintf("it runs %s (was %s)", joined.Version, old.Version))
	}
	if old == nil || old.Lost != nil || len(record.Details) > 0 {
		s.audit(record, joined.Name)
	}
}

func (s *State) auditLoss(node string) {
	details := []string{"it was silent for " + job.FormatDuration(s.Settings.NodeTimeout)}
	s.audit(schema.AuditRecord{Kind: schema.AuditMember, Action: "lost", Details: details}, node)
}

func (s *State) auditNodeChange(change *NodeChange, by Caller) {
	record := schema.AuditRecord{
		Kind:   schema.AuditNode,
		Action: string(change.Verb),
		By:     by.forAudit(),
		Reason: change.Reason,
	}
	var gpus []string
	for _, index := range slices.Compact(slices.Sorted(slices.Values(change.GPUs))) {
		gpus = append(gpus, strconv.Itoa(index))
	}
	if len(gpus) > 0 {
		record.Details = []string{"GPU " + strings.Join(gpus, ",")}
	}
	s.audit(record, change.Names...)
}

// noteHealth records that a node has begun to fail its health checks, or to pass them again. The leader goes by the
// node's heartbeats, so this decides nothing about where jobs run.
func (s *State) noteHealth(health *Health) {
	old := s.nodes[health.Node]
	isSick := health.Sickness != ""
	if old == nil || old.AuditedAsSick == isSick {
		return
	}
	n := *old
	n.AuditedAsSick = isSick
	s.nodes[n.Name] = &n
	record := schema.AuditRecord{Kind: schema.AuditHealth, Action: "pass", Reason: health.Sickness}
	if isSick {
		record.Action = "fail"
	}
	s.audit(record, n.Name)
}

// auditReservation comes before the change is made.
func (s *State) auditReservation(change *Reservation, by Caller) {
	record := schema.AuditRecord{Kind: schema.AuditReservation, By: by.forAudit(), Name: change.Name}
	index := slices.IndexFunc(s.Reservations, func(old job.Reservation) bool { return old.Name == change.Name })
	exists := index >= 0
	r := change.Reservation
	switch {
	case change.Delete && !exists:
		return
	case !change.Delete && record.By == nil:
		return // One that repeats has moved on to its next time.
	case change.Delete:
		r = s.Reservations[index]
		record.Action = "delete"
		if record.By == nil {
			record.Action = "end"
		}
	case exists:
		record.Action = "update"
	default:
		record.Action = "create"
	}
	record.Start = r.Start
	record.End = r.End
	record.Details = reservationDetails(&r)
	s.audit(record, r.Nodes...)
}

// reservationDetails says whom a reservation is for.
func reservationDetails(r *job.Reservation) []string {
	var details []string
	addList := func(what string, names []string) {
		if len(names) > 0 {
			details = append(details, what+" "+strings.Join(names, ","))
		}
	}
	addList("users", r.Users)
	addList("groups", r.Groups)
	addList("accounts", r.Accounts)
	if r.Repeat != nil {
		details = append(details, "repeats "+r.Repeat.Every.Text())
	}
	if r.Maintenance {
		details = append(details, "maintenance")
	}
	return details
}
