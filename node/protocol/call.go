package protocol

import (
	"strconv"
	"strings"
	"time"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/node/api"
	"skerry/node/config"
)

const (
	// CallSubject is where the leader hears each Call on its hub.
	CallSubject = "call"
	// CallProtocol carries one Call and its Reply over a direct stream. For api.Backup, the file follows.
	CallProtocol = "call"
	// MaxLongPoll is how long the leader keeps a call that waits for something, before it replies with Again.
	MaxLongPoll = 20 * time.Second
	// WorkingEvery is how often the leader says, on a stream, that it is still at work on the call.
	WorkingEvery = time.Second
	// MaxReaderPause is how long the reader of a long reply may stop, as a pager does, before the rest is dropped.
	MaxReaderPause = time.Hour
)

// Configure is the call behind api.Reload. Only a daemon makes it.
const Configure api.Call[config.Settings, []string] = "configure"

// Preview is the call behind api.PreviewReload. Only a daemon makes it.
const Preview api.Call[config.Settings, api.ReloadPreview] = "preview"

// Only a daemon makes these calls. The first replies with the id for a new link's token, and the second takes that
// id once.
const (
	ExpectLink api.Call[api.None, string] = "expect_link"
	UseLink    api.Call[string, api.None] = "use_link"
)

// Call is a user's request, with what their daemon has learned of them from the kernel.
type Call struct {
	api.Request
	User    job.User    `json:"user"`
	Process job.Process `json:"process"`
	// Parent is the mpirun behind a new step, if there is one.
	Parent *job.Process `json:"parent,omitzero"`
	// Waited is the time since the user made the call.
	Waited time.Duration `json:"waited,omitzero"`
	// Root is set for root, and for the user who runs a daemon without root.
	Root bool `json:"root,omitzero"`
	// NoAdmin says that the caller is no admin, whatever their groups, since their token lacks those rights.
	NoAdmin bool `json:"no_admin,omitzero"`
	// Stream says that the reply goes over a direct stream, and may be of any size.
	Stream bool `json:"stream,omitzero"`
	// WantsWorking says that the daemon can read replies with Working.
	WantsWorking bool `json:"wants_working,omitzero"`
	// Withdrawn says that the caller of the call with this id has hung up.
	Withdrawn bool `json:"withdrawn,omitzero"`
}

// IsAdmin reports whether the caller has an admin's rights, given the admins' groups.
func (c *Call) IsAdmin(adminGroups []string) bool {
	return !c.NoAdmin && (c.Root || c.User.InAny(adminGroups))
}

// Reply answers a Call.
type Reply struct {
	Error *api.Error `json:"error,omitzero"`
	Body  wire.Raw   `json:"body,omitzero"`
	// Again says to repeat the call, and Large to repeat it over a direct stream.
	Again bool `json:"again,omitzero"`
	Large bool `json:"large,omitzero"`
	// More says that Body is one page, and Working that the reply is not ready yet. After either, another Reply
	// follows. Both are only for a stream, and for a call that asked for them.
	More    bool `json:"more,omitzero"`
	Working bool `json:"working,omitzero"`
}

// formatMark stands between an operation's name and its format.
const formatMark = " in format "

// ForLeader adds the call's format to the name of its operation, unless that is format 1. A leader of format 1 reads
// no call's format and would drop the fields that it does not know. This way it refuses, and asks for an upgrade.
func (c Call) ForLeader() Call {
	if c.Format > 1 {
		c.Op += formatMark + strconv.Itoa(c.Format)
	}
	return c
}

// Operation undoes ForLeader. The format is zero if the call names none, and then any format will do.
func (c *Call) Operation() (op string, format int) {
	op, number, _ := strings.Cut(c.Op, formatMark)
	format, _ = strconv.Atoi(number)
	return op, format
}
