package api

// Calls carry these names, and the raft log stores them too. So they are declared and documented in package schema,
// where a change is plainly a change of the stored format. The aliases let a command import this package alone.

import "skerry/node/schema"

// These are the types.
type (
	Error = schema.Error
	Code  = schema.Code

	JobFilter    = schema.JobFilter
	Cancellation = schema.Cancellation
	JobControl   = schema.JobControl
	Verb         = schema.Verb
	JobUpdate    = schema.JobUpdate
	Released     = schema.Released
	Changed      = schema.Changed

	NodeUpdate = schema.NodeUpdate
	NodeVerb   = schema.NodeVerb
	Notice     = schema.Notice
	PathFault  = schema.PathFault
	Outage     = schema.Outage
	Reboot     = schema.Reboot

	AuditRecord = schema.AuditRecord
	AuditKind   = schema.AuditKind
	AuditUser   = schema.AuditUser
)

// Format is the version of everything that this release sends and stores.
const Format = schema.Format

// These are the codes of an Error.
const (
	Invalid     = schema.Invalid
	UnknownJob  = schema.UnknownJob
	Denied      = schema.Denied
	BadToken    = schema.BadToken
	Unreachable = schema.Unreachable
	Unconfirmed = schema.Unconfirmed
)

// These are the verbs of a JobControl.
const (
	Hold        = schema.Hold
	UserHold    = schema.UserHold
	Unhold      = schema.Unhold
	Requeue     = schema.Requeue
	RequeueHold = schema.RequeueHold
	Suspend     = schema.Suspend
	Resume      = schema.Resume
)

// These are the verbs of a NodeUpdate.
const (
	DrainNode  = schema.DrainNode
	DownNode   = schema.DownNode
	ResumeNode = schema.ResumeNode
	DeleteNode = schema.DeleteNode

	RebootNode   = schema.RebootNode
	CancelReboot = schema.CancelReboot
)

// These are kinds of AuditRecord. The details of AuditSettings are a reload's lines.
const (
	AuditSettings = schema.AuditSettings
	AuditNode     = schema.AuditNode
	AuditHealth   = schema.AuditHealth
	AuditMember   = schema.AuditMember
)

// Errorf makes an Error with a formatted message.
func Errorf(code Code, format string, args ...any) *Error {
	return schema.Errorf(code, format, args...)
}
