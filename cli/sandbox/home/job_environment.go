package home

// On a real cluster, Slurm's commands are on every PATH. This file keeps the sandbox's on that of its jobs.

import (
	"slices"
	"strings"

	"skerry/job"
)

const (
	// standardPath is the one that a job gets when it is given none.
	standardPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

	// bash reads the file in $BASH_ENV before a script, and after the profile of a login shell. The sandbox's file
	// takes the place of the user's, and reads that in turn.
	bashEnvName         = "bash_env"
	bashEnvVariable     = "BASH_ENV"
	userBashEnvVariable = "SKERRY_BASH_ENV"
)

// ShellQuoted is text as one word of a POSIX shell.
func ShellQuoted(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// PathScript is a line for a POSIX shell, which puts the commands back on PATH. It leaves nothing in a trace.
func (h Home) PathScript() string {
	bin := ShellQuoted(h.Bin())
	prepend := `case ":${PATH-}:" in *:` + bin + `:*) ;; *) export PATH=` + bin + `":${PATH-}" ;; esac`
	return "{ " + prepend + "; } 2>/dev/null\n"
}

func (h Home) bashEnvScript() string {
	const usersFile = `"${` + userBashEnvVariable + `-}"`
	return "if { [ -r " + usersFile + " ]; } 2>/dev/null; then . " + usersFile + "; fi\n" + h.PathScript()
}

// ForJob adds to the environment of a step what its commands need in order to be found, and to reach its node.
func (h Home) ForJob(env job.Environ, node string) job.Environ {
	current := asMap(env.Entries())
	path, hasPath := current["PATH"]
	if !hasPath {
		path = standardPath
	}
	if !slices.Contains(strings.Split(path, ":"), h.Bin()) {
		env = env.With("PATH", h.Bin()+":"+path)
	}
	// bash expands the variable's value as if it were in double quotes.
	escaper := strings.NewReplacer(`\`, `\\`, "$", `\$`, "`", "\\`")
	ownFile := escaper.Replace(h.Path(bashEnvName))
	isOfASandbox := strings.Contains(current[bashEnvVariable], privatePrefix)
	if usersFile := current[bashEnvVariable]; usersFile != "" && !isOfASandbox {
		env = env.With(userBashEnvVariable, usersFile)
	}
	return env.With(bashEnvVariable, ownFile).With(SocketVariable, h.Path(NodeSocket(node)))
}
