package config

import (
	"strings"
	"testing"
)

func TestKeepHistoryNeedsAClearUnit(t *testing.T) {
	for value, accepted := range map[string]bool{
		`1`: false, `"43200"`: false, `"6m"`: false, `"6M"`: false, `"6ms"`: false, `"1:00"`: false, `"1-6"`: false,
		`"180d"`: true, `"1h30m"`: true, `"90s"`: true, `"30-00:00:00"`: true, `"unlimited"`: true, `0`: true,
	} {
		if _, err := Parse("file", []byte("keep_history = "+value)); accepted != (err == nil) {
			t.Errorf("%s gives %v", value, err)
		}
	}
}

func TestPublicSettingsHideCommands(t *testing.T) {
	const text = "mail_command = 'a private'\n[[nodes]]\n" +
		"prolog = '/private'\nepilog = '/private'\nhealth_command = 'private'"
	file, err := Parse("file", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	changes := Differences(&file.Settings, file.Settings.Public())
	for _, change := range changes {
		if !strings.Contains(change, "(hidden)") {
			t.Error(change)
		}
	}
	if len(changes) != 4 {
		t.Errorf("the copy differs in %q", changes)
	}
}
