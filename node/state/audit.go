package state

// This file keeps the audit records, which `skerry events` lists. Apply makes them as it carries out entries, from
// format 2 on. Nothing else in the state depends on them.

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"skerry/node/schema"
	"skerry/topology"
)

const (
	// maxAuditBytes bounds the records of each kind. That is about 2,000 short ones, and past it the oldest go.
	maxAuditBytes = 512 << 10
	// auditRecordBytes is what a record counts for apart from its texts, and auditTextBytes what each text of a list
	// counts for apart from its length.
	auditRecordBytes = 240
	auditTextBytes   = 16

	// These bound one text, the details together and the host list of a record.
	maxAuditText     = 400
	maxAuditDetails  = 16 << 10
	maxAuditHostList = 1 << 10
)

// AuditLog is the records of one kind. They are only appended, and dropped from the front, so a copy never changes.
type AuditLog struct {
	Kind    schema.AuditKind      `json:"kind"`
	Records []*schema.AuditRecord `json:"records"`
	// DroppedUntil is the time of the last record that was dropped.
	DroppedUntil time.Time `json:"dropped_until,omitzero"`

	bytes int
}

// AuditLogs returns a log for each kind that has records, sorted by kind.
func (s *State) AuditLogs() []AuditLog {
	var logs []AuditLog
	for _, kind := range slices.Sorted(maps.Keys(s.auditLogs)) {
		logs = append(logs, s.auditLogs[kind])
	}
	return logs
}

// KeepsAudit reports whether the log's format has audit records.
func (s *State) KeepsAudit() bool { return s.Format >= 2 }

// audit adds a record about some nodes, or none, with the time of the entry. It cuts the texts to their bounds.
func (s *State) audit(record schema.AuditRecord, nodes ...string) {
	if !s.KeepsAudit() {
		return
	}
	record.At = s.now
	record.Action = shortened(record.Action)
	record.Name = shortened(record.Name)
	record.Reason = shortened(record.Reason)
	record.Details = boundedDetails(record.Details)
	sorted := slices.Compact(slices.SortedFunc(slices.Values(nodes), topology.CompareNames))
	for _, hostList := range boundedHostLists(sorted) {
		s.LastAudit++
		record.Number = s.LastAudit
		record.Nodes = hostList
		s.keepAuditRecord(new(record))
	}
}

func (s *State) keepAuditRecord(record *schema.AuditRecord) {
	log := s.auditLogs[record.Kind]
	log.Kind = record.Kind
	log.Records = append(log.Records, record)
	log.bytes += auditSize(record)
	for log.bytes > maxAuditBytes {
		log.DroppedUntil = log.Records[0].At
		log.bytes -= auditSize(log.Records[0])
		log.Records = log.Records[1:]
	}
	s.auditLogs[record.Kind] = log
}

func (s *State) restoreAuditLog(log *AuditLog) {
	for _, record := range log.Records {
		log.bytes += auditSize(record)
	}
	s.auditLogs[log.Kind] = *log
}

// auditSize is about what a record takes in memory. It is the same on every replica.
func auditSize(r *schema.AuditRecord) int {
	size := auditRecordBytes + len(r.Action) + len(r.Nodes) + len(r.Name) + len(r.Reason)
	for _, user := range []*schema.AuditUser{r.By, r.Owner} {
		if user != nil {
			size += auditTextBytes + len(user.Name)
		}
	}
	for _, text := range slices.Concat(r.Jobs, r.Details) {
		size += auditTextBytes + len(text)
	}
	return size
}

// auditUser names a user by number if the name is not known.
func auditUser(uid uint32, name string) *schema.AuditUser {
	if name == "" {
		name = fmt.Sprint(uid)
	}
	return &schema.AuditUser{UID: uid, Name: shortened(name)}
}

// forAudit is nil for an entry that skerry made of its own accord.
func (c Caller) forAudit() *schema.AuditUser {
	if c == (Caller{}) {
		return nil
	}
	return auditUser(c.UID, c.Name)
}

// shortened cuts a long text in the middle. Both ends must stay, since it is by its first or last words that
// report.PublicReason knows a reason which quotes an admin's command.
func shortened(text string) string {
	if len(text) <= maxAuditText {
		return text
	}
	const gap = "..."
	const keptAtEnd = maxAuditText / 4
	head := text[:maxAuditText-keptAtEnd-len(gap)]
	tail := text[len(text)-keptAtEnd:]
	isCutCharacter := func(r rune) bool { return r == utf8.RuneError }
	return strings.TrimRightFunc(head, isCutCharacter) + gap + strings.TrimLeftFunc(tail, isCutCharacter)
}

// boundedDetails keeps as many details as fit, and counts the rest.
func boundedDetails(details []string) []string {
	var kept []string
	size := 0
	for i, detail := range details {
		detail = shortened(detail)
		size += auditTextBytes + len(detail)
		if size > maxAuditDetails {
			return append(kept, fmt.Sprintf("and %d more", len(details)-i))
		}
		kept = append(kept, detail)
	}
	return kept
}

// boundedHostLists writes names as one host list or, if that is too long, as several. No name is left out, so a search
// by node finds all that was done to it. For no names, it returns one empty list.
func boundedHostLists(names []string) []string {
	hostList := topology.Compress(names)
	switch {
	case len(hostList) <= maxAuditHostList:
		return []string{hostList}
	case len(names) == 1:
		return []string{shortened(hostList)}
	}
	half := len(names) / 2
	return append(boundedHostLists(names[:half]), boundedHostLists(names[half:])...)
}
