package api

import (
	"slices"
	"strings"
	"time"
)

// The calls of `skerry debug`. The local daemon answers them with or without a leader, and only to root or to the
// user who runs it.
const (
	Debug Call[None, DaemonInfo] = "debug"
	// Profile replies with a file for `go tool pprof`, or for GoroutineStacks with text.
	Profile Call[ProfileRequest, []byte] = "profile"
)

// DebugDenied is the refusal of these calls to anyone else.
func DebugDenied() *Error {
	return Errorf(Denied, "only root, or the user who runs the daemon, may read its log and profiles; "+
		"run this with sudo")
}

// DaemonInfo is what a daemon says of itself.
type DaemonInfo struct {
	Node       string    `json:"node"`
	Version    string    `json:"version"`
	PID        int       `json:"pid"`
	Started    time.Time `json:"started"`
	LogLevel   string    `json:"log_level"`
	ConfigFile string    `json:"config_file"` // In a cluster of one, the file need not exist.
	StateDir   string    `json:"state_dir"`
	// Log is the daemon's latest lines. Warnings is its latest warnings and errors, which reach further back.
	Log      []byte `json:"log"`
	Warnings []byte `json:"warnings"`
}

// ProfileKind names a profile of the Go runtime.
type ProfileKind string

// The kinds of profile. All but CPUProfile and GoroutineStacks have the names that runtime/pprof gives them.
const (
	CPUProfile       ProfileKind = "cpu"
	HeapProfile      ProfileKind = "heap"
	AllocsProfile    ProfileKind = "allocs"
	GoroutineProfile ProfileKind = "goroutine"
	BlockProfile     ProfileKind = "block"
	MutexProfile     ProfileKind = "mutex"
	ThreadProfile    ProfileKind = "threadcreate"
	// GoroutineStacks is text: the stack of each goroutine, with how long it has waited.
	GoroutineStacks ProfileKind = "stacks"
)

// ProfileKinds lists every kind.
func ProfileKinds() []ProfileKind {
	return []ProfileKind{
		CPUProfile, HeapProfile, AllocsProfile, GoroutineProfile, BlockProfile, MutexProfile, ThreadProfile,
		GoroutineStacks,
	}
}

// ProfileKindNames lists every kind for a message.
func ProfileKindNames() string {
	var names []string
	for _, kind := range ProfileKinds() {
		names = append(names, string(kind))
	}
	return strings.Join(names, ", ")
}

// MaxProfileSeconds bounds how long a profile may slow the daemon down.
const MaxProfileSeconds = 300

// ProfileRequest asks for one profile.
type ProfileRequest struct {
	Kind ProfileKind `json:"kind"`
	// Seconds is how long the CPU, block and mutex profiles record. The other kinds are taken at once.
	Seconds int `json:"seconds"`
}

// Check refuses an unknown kind, and a time that is out of bounds.
func (r ProfileRequest) Check() error {
	if !slices.Contains(ProfileKinds(), r.Kind) {
		return Errorf(Invalid, "there is no profile %.40q; the kinds are %s", r.Kind, ProfileKindNames())
	}
	if r.Seconds < 1 || r.Seconds > MaxProfileSeconds {
		return Errorf(Invalid, "a profile takes 1 to %d seconds, not %d", MaxProfileSeconds, r.Seconds)
	}
	return nil
}
