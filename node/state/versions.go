package state

// This file keeps the earlier settings, for `skerry config`. Nothing else in the state depends on them.

import (
	"slices"
	"time"

	"skerry/internal/wire"
	"skerry/node/config"
)

// Past either bound the oldest versions go. The one in force always stays.
const (
	maxVersions     = 100
	maxVersionBytes = 2 << 20
)

// SettingsVersion is the settings as one reload left them.
type SettingsVersion struct {
	// Number counts from 1.
	Number int       `json:"number"`
	At     time.Time `json:"at"`
	// By is the admin's name. It is empty when a daemon put its file in force.
	By string `json:"by,omitzero"`
	// Settings lacks the URLs of webhooks, so one that is withdrawn leaves the state.
	Settings *config.Settings `json:"settings"`
	Bytes    int              `json:"bytes"`
}

// keepVersion comes before settings are put in force.
func (s *State) keepVersion(settings *config.Settings, by Caller) {
	if s.Format < 2 || len(s.Versions) > 0 && settings.Digest() == s.Settings.Digest() {
		return
	}
	// A new cluster begins in format 1, with only a part of its file. That part is not worth a version.
	if len(s.Versions) == 1 && s.LastJob == 0 && by == (Caller{}) {
		s.Versions = nil
	}
	version := SettingsVersion{Number: 1, At: s.now, By: shortened(by.Name), Settings: settings.WithoutWebhooks()}
	version.Bytes = wire.Size(version.Settings)
	if len(s.Versions) > 0 {
		version.Number = s.Versions[len(s.Versions)-1].Number + 1
	}
	kept := []SettingsVersion{version}
	bytes := version.Bytes
	for _, earlier := range slices.Backward(s.Versions) {
		bytes += earlier.Bytes
		if len(kept) == maxVersions || bytes > maxVersionBytes {
			break
		}
		kept = append(kept, earlier)
	}
	slices.Reverse(kept)
	s.Versions = kept
}
