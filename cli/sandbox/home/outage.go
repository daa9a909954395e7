package home

// An outage is a file with the time of its end, so that every daemon knows of it, even one that starts meanwhile.

import (
	"os"
	"time"

	"github.com/google/renameio/v2"

	"skerry/launch/contract"
)

const outageName = "outage"

// SetOutage replaces any outage with one that lasts that long from now.
func (h Home) SetOutage(length time.Duration) error {
	end := contract.BootClock() + length
	return renameio.WriteFile(h.Path(outageName), []byte(end.String()), 0o600, renameio.WithTempDir(string(h)))
}

// HasOutage reports whether one goes on now.
func (h Home) HasOutage() bool {
	text, _ := os.ReadFile(h.Path(outageName)) // There is no file before the first outage.
	end, err := time.ParseDuration(string(text))
	return err == nil && contract.BootClock() < end
}
