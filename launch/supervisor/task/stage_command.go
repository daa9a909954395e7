package task

import (
	"slices"
	"strings"

	"skerry/job"
	"skerry/launch/scratch"
)

// setCommand sets the arguments: the script with its interpreter, srun's command, or the rank's own from --multi-prog.
func setCommand(l *Launch, p *Process) error {
	program := l.Program
	switch {
	case l.isScript():
		// Running the interpreter, and not the file, works where scratch is mounted noexec.
		p.Argv = slices.Concat(interpreter(program.Script), []string{scratch.ScriptPath(l.Scratch)}, program.Argv)
	case len(program.RankArgv) == 0:
		p.Argv = program.Argv
	case p.Rank < len(program.RankArgv):
		p.Argv = program.RankArgv[p.Rank]
	}
	if len(p.Argv) == 0 {
		return userErrorf("task %d has no command", p.Rank)
	}
	return nil
}

// interpreter reads a #! line as the kernel does: a path, and at most one argument.
func interpreter(script string) []string {
	line, _, _ := strings.Cut(script, "\n")
	line, found := strings.CutPrefix(line, "#!")
	line = strings.Trim(line, " \t")
	if !found || line == "" {
		return []string{"/bin/sh"}
	}
	if space := strings.IndexAny(line, " \t"); space >= 0 {
		return []string{line[:space], strings.TrimLeft(line[space:], " \t")}
	}
	return []string{line}
}

// findProgram lists where the program may be, on the task's own PATH.
// As in the kernel, a script's interpreter is not searched for.
func findProgram(l *Launch, p *Process) error {
	name := p.Argv[0]
	if l.isScript() {
		p.Paths = []string{name}
		return nil
	}
	p.Paths = job.ProgramPaths(name, p.Env.Lookup)
	return nil
}
