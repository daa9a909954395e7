package job

import (
	"slices"
	"strings"
)

// Program is what a step runs. It is private, and is dropped once it cannot run again.
type Program struct {
	Script   string     `json:"script,omitzero"`    // Of a batch job, which gets Argv as its arguments.
	Argv     []string   `json:"argv,omitzero"`      // Otherwise the command, found on the task's own PATH.
	RankArgv [][]string `json:"rank_argv,omitzero"` // With --multi-prog, each rank's command instead.
	Env      Environ    `json:"env,omitzero"`       // After --export, and before the SLURM_* variables.
	// LoginEnv adds the user's HOME, USER, LOGNAME, SHELL and a standard PATH where Env lacks them.
	LoginEnv bool     `json:"login_env,omitzero"`
	Umask    uint32   `json:"umask,omitzero"`
	Rlimits  []Rlimit `json:"rlimits,omitzero"`
}

// Rlimit is a soft ulimit of the submitter.
type Rlimit struct {
	Resource int    `json:"resource,omitzero"`
	Soft     uint64 `json:"soft,omitzero"`
}

// Environ is NAME=VALUE entries joined by NUL. As one string, jobs can share it.
type Environ string

// With gives a variable a value, in place of any that it has.
func (e Environ) With(name, value string) Environ {
	others := slices.DeleteFunc(e.Entries(), func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
	return JoinEnviron(append(others, name+"="+value))
}

// JoinEnviron packs entries.
func JoinEnviron(entries []string) Environ { return Environ(strings.Join(entries, "\x00")) }

// Entries unpacks it.
func (e Environ) Entries() []string {
	if e == "" {
		return nil
	}
	return strings.Split(string(e), "\x00")
}
