package task

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"golang.org/x/sys/unix"

	"skerry/launch/spawn"
)

// UserError is a failure to launch that is the user's to put right, and not the node's fault.
type UserError struct {
	Detail   string
	ExitCode int
	Path     string // It is set if this node could not use a file that another node might.
}

func (e *UserError) Error() string { return e.Detail }

func userErrorf(format string, args ...any) *UserError {
	return &UserError{Detail: fmt.Sprintf(format, args...), ExitCode: 1}
}

// Explain takes the error of spawn.Start for a process. If that is the user's to put right, it returns a *UserError.
func (l *Launch) Explain(p *Process, err error) error {
	failure, ok := errors.AsType[*spawn.Error](err)
	if !ok {
		return err
	}
	name := p.Argv[0]
	var explained *UserError
	switch {
	case failure.Errno == unix.ENOMEM && l.StepGrant.Memory > 0:
		explained = userErrorf("%s of memory is too little to start %s; raise --mem", l.StepGrant.Memory, name)
	case failure.Errno == unix.EAGAIN:
		explained = userErrorf("%s would be one process more than the job or its user may have", name)
	case failure.Stage == spawn.Enter:
		return userErrorf("its container ended before its tasks could start in it (%v)", failure.Errno)
	case failure.Stage == spawn.Chdir && p.Container != 0:
		return userErrorf("the directory %s is unusable in its container (%v); "+
			"choose another with --container-workdir, or add it to --container-mounts", p.Dir, failure.Errno)
	case failure.Stage == spawn.Exec && p.Container != 0:
		explained = userErrorf("in its container, %s", l.explainExec(name, failure).Detail) // No node would do better.
	case failure.Stage == spawn.Chdir:
		return unusableDirectory(p.Dir, failure.Errno)
	case failure.Stage == spawn.Exec:
		explained = l.explainExec(name, failure)
	default:
		return fmt.Errorf("starting a task: %w", err)
	}
	explained.ExitCode = int(failure.Errno) // Slurm does the same.
	return explained
}

func (l *Launch) explainExec(name string, failure *spawn.Error) *UserError {
	switch {
	case failure.Errno == unix.ENOEXEC:
		return userErrorf("%s is not a program for this machine; a script needs a first line such as #!/bin/sh",
			failure.Path)
	case failure.Errno != unix.ENOENT:
		return userErrorf("%s cannot be run (%v)", cmp.Or(failure.Path, name), failure.Errno)
	case l.isScript():
		explained := userErrorf("its interpreter %q was not found; correct the #! line", name)
		explained.Path = name
		return explained
	case strings.Contains(name, "/"):
		return userErrorf("the program %q, or the interpreter that it names, was not found "+
			"(No such file or directory); a script that was saved on Windows needs dos2unix", name)
	}
	return userErrorf("the program %q was not found on PATH (No such file or directory)", name)
}

// withoutPath drops the path from an error, for a message that has it already.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
