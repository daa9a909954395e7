package task

// This stage gives a process its standard streams. The batch script's are files, and those of srun's tasks come from
// package stepio.

import (
	"cmp"
	"errors"
	"os"

	"skerry/job"
	"skerry/launch/stepio"
)

// These are the descriptors of the standard streams.
const (
	stdin = iota
	stdout
	stderr
)

// connectStreams takes the streams of one of srun's tasks, and the variables that lead its MPI library to the step.
func connectStreams(l *Launch, p *Process) error {
	if l.isScript() {
		return nil
	}
	streams, err := l.OpenStreams(p.Local)
	if err != nil {
		return unusableStream(err)
	}
	p.connected = true
	p.Streams = [3]*os.File{streams.Stdin, streams.Stdout, streams.Stderr}
	p.Terminal = streams.Terminal
	p.Env.SetPairs(streams.Env)
	return nil
}

// ScriptPaths is the paths of a batch script's standard streams.
type ScriptPaths struct {
	Stdin, Stdout, Stderr string
}

// FindScriptPaths expands the patterns that the job's options give.
func FindScriptPaths(j *job.Job, step *job.Step, node string) ScriptPaths {
	expand := func(pattern, fallback string) string {
		path := job.ExpandPath(workDir(j, step), pattern, j, job.Place{Step: job.BatchStep, Node: node})
		switch path {
		case "/dev/stdin", "/dev/stdout", "/dev/stderr": // The script has no streams yet for these to lead to.
			return fallback
		}
		return path
	}
	patterns := scriptPatterns(j, step)
	output := expand(patterns.Stdout, os.DevNull)
	return ScriptPaths{
		Stdin:  expand(patterns.Stdin, os.DevNull),
		Stdout: output,
		Stderr: expand(patterns.Stderr, output),
	}
}

func scriptPatterns(j *job.Job, step *job.Step) job.Files {
	return j.BatchFiles(cmp.Or(step.Options.Files, j.Request.Files))
}

// openScriptStreams opens the batch script's three files as the user.
func openScriptStreams(l *Launch, template *Process) error {
	if !l.isScript() {
		return nil
	}
	paths := FindScriptPaths(l.Job, l.Step, l.Node)
	return l.files.AsUser(func() error {
		if err := refuseOverwrite(paths); err != nil {
			return err
		}
		if err := openScriptFiles(l, paths, &template.Streams); err != nil {
			return err
		}
		return refuseOverwrite(paths) // An input that was missing may have just been made as the output.
	})
}

// openScriptFiles opens the error file first, so that it can tell of a failure with the others.
func openScriptFiles(l *Launch, paths ScriptPaths, streams *[3]*os.File) error {
	open := func(fd int, path string, flag int) error {
		f, err := l.files.open(path, flag)
		if err != nil {
			return unusableStream(&stepio.FileError{Stream: fd, Path: path, Err: err})
		}
		l.closeLater(f)
		streams[fd] = f
		return nil
	}
	patterns := scriptPatterns(l.Job, l.Step)
	separate := paths.Stderr != paths.Stdout
	if separate {
		if err := open(stderr, paths.Stderr, outputFlag(l.Job, patterns.Stderr)); err != nil {
			return err
		}
	}
	if err := open(stdout, paths.Stdout, outputFlag(l.Job, patterns.Stdout)); err != nil {
		return err
	}
	if !separate {
		streams[stderr] = streams[stdout]
	}
	return open(stdin, paths.Stdin, os.O_RDONLY)
}

// outputFlag always appends, which keeps the script's lines and the supervisor's from overwriting each other.
func outputFlag(j *job.Job, pattern string) int {
	flag := os.O_WRONLY | os.O_CREATE | os.O_APPEND
	if j.EmptiesOutput(j.Request.Files, pattern) {
		flag |= os.O_TRUNC
	}
	return flag
}

// refuseOverwrite fails if either output is the input, under any name.
func refuseOverwrite(paths ScriptPaths) error {
	if paths.Stdin == os.DevNull {
		return nil
	}
	var inputs stepio.InputFiles
	inputs.Add(paths.Stdin)
	if err := inputs.CheckOutput(stdout, paths.Stdout); err != nil {
		return unusableStream(err)
	}
	if err := inputs.CheckOutput(stderr, paths.Stderr); err != nil {
		return unusableStream(err)
	}
	return nil
}

func unusableStream(err error) *UserError {
	failure := userErrorf("%v", err)
	if fileErr, ok := errors.AsType[*stepio.FileError](err); ok {
		failure.Path = fileErr.Path
	}
	return failure
}
