package config

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"time"

	"github.com/google/shlex"

	"skerry/job"
	"skerry/sched"
)

// Settings are the part of the file that is the same for the whole cluster. They are stored in the raft log.
type Settings struct {
	Cluster string `json:"cluster"`
	// Pretend lets nodes offer more CPUs and memory than they have, for tests.
	Pretend bool `json:"pretend,omitzero"`
	// Admins lists the groups whose members may do what root may.
	Admins  []string `json:"admins,omitzero"`
	Islands []Island `json:"islands,omitzero"`
	// Nodes holds the [[nodes]] tables in the order of the file. A later table overrides an earlier one.
	Nodes  []NodeTable  `json:"nodes,omitzero"`
	Policy sched.Policy `json:"policy"`

	// AlwaysExtern lists the extern step of a job even if no login was adopted into it.
	AlwaysExtern bool `json:"always_extern,omitzero"`
	// MaxExtension is how much an owner may add to the time limit of a running job.
	MaxExtension time.Duration `json:"max_extension,omitzero"`
	// KillWait is the time between SIGTERM and SIGKILL when a job is stopped.
	KillWait time.Duration `json:"kill_wait"`
	// NodeTimeout is how long a node may be silent before its jobs fail.
	NodeTimeout time.Duration `json:"node_timeout"`
	// KeepEnded is how long squeue and scontrol still know of an ended job.
	KeepEnded time.Duration `json:"keep_ended"`
	// KeepHistory is how long history keeps an ended job. Zero means for ever.
	KeepHistory time.Duration `json:"keep_history,omitzero"`
	// MailCommand is a program and its arguments. It takes a message on its input, as `sendmail -t` does.
	MailCommand []string `json:"mail_command,omitzero"`
	// Webhooks lists the prefixes of the URLs that jobs may have posts sent to. Each ends with a slash.
	Webhooks []string `json:"webhooks,omitzero" format:"2"`
	// AdminWebhook is the URL to which each new problem is posted. Whoever knows it can post there too.
	AdminWebhook string `json:"admin_webhook,omitzero" format:"2"`
	// FirstJobID is the least id that a new job may get.
	FirstJobID job.ID `json:"first_job_id,omitzero" format:"2"`
}

// These apply where the file leaves a key out.
const (
	defaultCluster     = "skerry"
	defaultKillWait    = 30 * time.Second
	defaultNodeTimeout = 300 * time.Second
	defaultKeepEnded   = 300 * time.Second
)

// minNodeTimeout keeps a short pause of a node from failing its jobs.
const minNodeTimeout = 10 * time.Second

// MaxFirstJobID is above any id that Slurm gives, and leaves room in the 32 bits in which its clients keep ids.
const MaxFirstJobID = 1_000_000_000

func parseFirstJobID(text string) (int, error) { return parseIntBetween(text, 1, MaxFirstJobID) }

// readSettings reads the cluster's settings from the top table of a file. If the value of keep_history is unclear,
// it is left out of the settings and returned beside them.
func readSettings(top *table) (Settings, *UnclearPeriod) {
	keepHistory, unclear := readKeepHistory(top)
	limits := top.subtable("limits")
	steps := top.subtable("steps")
	notify := top.subtable("notify")
	settings := Settings{
		Cluster:      valueOr(readValue(top, "cluster", parseName), defaultCluster),
		Pretend:      valueOr(top.boolean("pretend_hardware"), false),
		Admins:       top.words("admins", splitWords),
		Islands:      readIslands(top.subtable("islands")),
		Policy:       readPolicy(top, limits, steps),
		AlwaysExtern: valueOr(steps.boolean("always_extern"), false),
		MaxExtension: valueOr(limits.duration("max_extension", time.Second), 0),
		KillWait:     valueOr(top.duration("kill_wait", time.Second), defaultKillWait),
		NodeTimeout:  valueOr(top.duration("node_timeout", minNodeTimeout), defaultNodeTimeout),
		KeepEnded:    valueOr(top.duration("keep_ended", time.Second), defaultKeepEnded),
		KeepHistory:  keepHistory,
		MailCommand:  valueOr(readValue(top, "mail_command", shlex.Split), nil),
		Webhooks:     readWebhooks(notify),
		AdminWebhook: valueOr(readValue(notify, "admin_webhook", parseAdminWebhook), ""),
		FirstJobID:   job.ID(valueOr(readValue(top, "first_job_id", parseFirstJobID), 0)),
	}
	for _, t := range top.tableArray("nodes") {
		settings.Nodes = append(settings.Nodes, readNodeTable(t))
	}
	checkCountedKinds(top, settings.Nodes)
	checkLimitedGPUTypes(top, &settings.Policy)
	return settings, unclear
}

// Digest returns a short hash of the settings. It is equal for files that say the same, however they are written,
// so nodes compare it to find a file that differs from the settings in force.
func (s *Settings) Digest() string {
	const digestBytes = 8
	// JSON sorts the keys of maps, which the wire encoding does not.
	text, err := json.Marshal(s)
	if err != nil {
		panic(err)
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:digestBytes])
}
