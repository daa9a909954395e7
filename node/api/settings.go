package api

// This file has the calls behind `skerry config` and `skerry reload --dry-run`.

import (
	"time"

	"skerry/node/config"
)

const (
	// Config returns one version of the settings. Any user may call it.
	Config Call[ConfigRequest, ConfigVersions] = "config"
	// PreviewReload says what Reload would do, and changes nothing.
	PreviewReload Call[None, ReloadPreview] = "preview_reload"
)

// ConfigRequest picks a version of the settings.
type ConfigRequest struct {
	// Number is zero for the one in force.
	Number int `json:"number,omitzero"`
	// Commands asks for the admins' commands too, which only admins get.
	Commands bool `json:"commands,omitzero"`
}

// ConfigVersions is the reply to [Config].
type ConfigVersions struct {
	// Kept has the oldest first. It is empty while the log is of format 1.
	Kept []ConfigVersion `json:"kept,omitzero"`
	// Settings is those of the version that was Picked. It never has the URLs of webhooks.
	Picked   ConfigVersion    `json:"picked"`
	Settings *config.Settings `json:"settings"`
}

// ConfigVersion says who put some settings in force, and when.
type ConfigVersion struct {
	Number int       `json:"number"`
	At     time.Time `json:"at"`
	// By is empty when a daemon did so as it started.
	By string `json:"by,omitzero"`
}

// ReloadPreview is what a reload would do, as lines of text.
type ReloadPreview struct {
	Differences []string `json:"differences,omitzero"`
	// Warnings is what a real reload says too, such as the jobs that it strands. Notes is its other effects on jobs.
	Warnings []string `json:"warnings,omitzero"`
	Notes    []string `json:"notes,omitzero"`
}

// ReloadWarning starts each line in the reply of a reload that is a warning, and not a difference.
const ReloadWarning = "! "
