package launch

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"strings"

	"skerry/job"
	"skerry/launch/spawn"
	"skerry/launch/stepio"
)

func (s *step) batchFiles() job.Files {
	return s.run.job.BatchFiles(cmp.Or(s.spec.Options.Files, s.run.job.Request.Files))
}

// batchPaths gives the script's standard input, output and error.
func (s *step) batchPaths() (paths [3]string) {
	j := s.run.job
	files := s.batchFiles()
	for fd, name := range []string{files.Stdin, files.Stdout, files.Stderr} {
		paths[fd] = job.ExpandPath(s.workDir(), name, j, job.Place{Step: job.BatchStep, Node: s.run.node})
		// A batch script has no streams of its own for these names to lead to.
		if slices.Contains([]string{"/dev/stdin", "/dev/stdout", "/dev/stderr"}, paths[fd]) {
			paths[fd] = choose(fd == 2, paths[1], os.DevNull)
		}
	}
	return paths
}

func (s *step) startScript(c *spawn.Command, env environment) error {
	path := scriptPath(s.run.Scratch)
	// Running the interpreter, not the file, works where scratch is mounted noexec.
	c.Argv = slices.Concat(interpreter(s.program.Script), []string{path}, s.program.Argv)
	c.Paths = c.Argv[:1]
	defer func() {
		for _, f := range c.Streams {
			if f != nil {
				_ = f.Close() // Nothing was written through it, and two of them may be one.
			}
		}
	}()
	if err := s.asUser(func() error { return s.openBatchFiles(&c.Streams) }); err != nil {
		return err
	}
	c.Env = s.withTempDir(env).with(s.taskVariables(0, 0))
	if !s.enter() { // The run may be over by now, and nothing would remove the file.
		return nil
	}
	err := writeScript(path, s.program.Script, s.run.job.User)
	s.leave()
	if err != nil {
		return err
	}
	p, err := s.start(c)
	if p != nil {
		go s.reap(0, p)
	}
	return err
}

// interpreter reads a #! line as the kernel does: a path, and at most one argument.
func interpreter(script string) []string {
	line, _, _ := strings.Cut(script, "\n")
	line, found := strings.CutPrefix(line, "#!")
	line = strings.Trim(line, " \t")
	if !found || line == "" {
		return []string{"/bin/sh"}
	}
	if at := strings.IndexAny(line, " \t"); at >= 0 {
		return []string{line[:at], strings.TrimLeft(line[at:], " \t")}
	}
	return []string{line}
}

// openBatchFiles opens the error file first, so that it can tell of trouble with the others.
func (s *step) openBatchFiles(files *[3]*os.File) (err error) {
	if err := s.checkWorkDir(); err != nil {
		return err
	}
	paths := s.batchPaths()
	options := s.batchFiles()
	if err := refuseOverwrite(paths); err != nil {
		return err
	}
	together := paths[1] == paths[2]
	if !together {
		files[2], err = s.openOutput(2, paths[2], options.Stderr)
		if err != nil {
			return err
		}
	}
	files[1], err = s.openOutput(1, paths[1], options.Stdout)
	if err != nil {
		return err
	}
	if together {
		files[2] = files[1]
	}
	files[0], err = s.open(paths[0], os.O_RDONLY)
	if err != nil {
		return unusableStream(&stepio.FileError{Stream: 0, Path: paths[0], Err: err})
	}
	return refuseOverwrite(paths) // An input that was missing may have just been made as the output.
}

func refuseOverwrite(paths [3]string) error {
	if paths[0] == os.DevNull {
		return nil
	}
	var inputs stepio.Inputs
	inputs.Add(paths[0])
	for _, fd := range []int{1, 2} {
		if err := inputs.Refuse(fd, paths[fd]); err != nil {
			return unusableStream(err)
		}
	}
	return nil
}

func (s *step) openOutput(fd int, path, pattern string) (*os.File, error) {
	// Appending keeps the script's lines and the supervisor's from overwriting each other.
	flag := os.O_WRONLY | os.O_CREATE | os.O_APPEND
	if s.run.job.EmptiesOutput(s.run.job.Request.Files, pattern) {
		flag |= os.O_TRUNC
	}
	f, err := s.open(path, flag)
	if err != nil {
		return nil, unusableStream(&stepio.FileError{Stream: fd, Path: path, Err: err})
	}
	return f, nil
}

func writeScript(path, script string, user job.User) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o500)
	if err != nil {
		return err
	}
	_, err = f.WriteString(script)
	if err == nil && privileged() {
		err = f.Chown(int(user.UID), int(user.GID))
	}
	return errors.Join(err, f.Close())
}
