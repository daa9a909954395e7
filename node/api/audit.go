package api

// This file has the call behind `skerry events`.

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"skerry/topology"
)

// Audit returns the audit records that a filter picks. Any user may call it, and only admins get the output of the
// admins' commands.
const Audit Call[AuditFilter, AuditList] = "events"

// AuditFilter picks audit records. A record must match every field that is set, and a list by any one of its values.
type AuditFilter struct {
	// Since and Until both belong to the period.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// Users has names or uids. It matches who acted, and whose jobs were acted on.
	Users []string `json:"users,omitzero"`
	// Nodes has names, which match in any case.
	Nodes []string `json:"nodes,omitzero"`
}

// AuditList is the reply to [Audit].
type AuditList struct {
	// Recording is false while the log is of format 1, which keeps no records.
	Recording bool `json:"recording"`
	// Records has the oldest first.
	Records []*AuditRecord `json:"records,omitzero"`
	// DroppedUntil has, for each kind that has lost records since the filter's Since, the time of the last of those.
	DroppedUntil map[AuditKind]time.Time `json:"dropped_until,omitzero"`
}

// Pick returns the records that the filter picks, in a new list.
func (f *AuditFilter) Pick(records []*AuditRecord) []*AuditRecord {
	users := map[string]bool{}
	for _, user := range f.Users {
		users[user] = true
	}
	nodes := map[string]bool{}
	for _, node := range f.Nodes {
		nodes[strings.ToLower(node)] = true
	}
	var picked []*AuditRecord
	for _, r := range records {
		inPeriod := !r.At.Before(f.Since) && (f.Until.IsZero() || !r.At.After(f.Until))
		matchesUser := len(users) == 0 || isAmong(r.By, users) || isAmong(r.Owner, users)
		if inPeriod && matchesUser && (len(nodes) == 0 || listsAny(r.Nodes, nodes)) {
			picked = append(picked, r)
		}
	}
	return picked
}

func isAmong(user *AuditUser, namesAndUIDs map[string]bool) bool {
	return user != nil && (namesAndUIDs[user.Name] || namesAndUIDs[strconv.FormatUint(uint64(user.UID), 10)])
}

// listsAny reports whether a host list has one of some names, which are in lower case.
func listsAny(hostList string, wanted map[string]bool) bool {
	names, _ := topology.Expand(strings.ToLower(hostList)) // What is no host list names no node.
	return slices.ContainsFunc(names, func(name string) bool { return wanted[name] })
}
