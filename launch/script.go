package launch

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"skerry/job"
	"skerry/launch/spawn"
)

// batchPaths gives the script's standard input, output and error.
func (s *step) batchPaths() (paths [3]string) {
	j := s.run.job
	files := j.BatchFiles(cmp.Or(s.spec.Options.Files, j.Request.Files))
	for fd, name := range []string{files.Stdin, files.Stdout, files.Stderr} {
		paths[fd] = job.ExpandPath(s.workDir(), name, j, job.Place{Step: job.BatchStep, Node: s.run.node})
		// A batch script has no streams of its own for these names to lead to.
		if slices.Contains([]string{"/dev/stdin", "/dev/stdout", "/dev/stderr"}, paths[fd]) {
			paths[fd] = choose(fd == 2, paths[1], os.DevNull)
		}
	}
	return paths
}

func (s *step) startScript(c *spawn.Command) error {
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
	if !s.enter() { // The run may be over by now, and nothing would remove the file.
		return nil
	}
	err := writeScript(path, s.program.Script, s.run.job.User)
	if s.leave(); err != nil {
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
	if line = strings.Trim(line, " \t"); !found || line == "" {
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
	// Appending keeps the script's lines and the supervisor's from overwriting each other.
	write := os.O_WRONLY | os.O_CREATE | os.O_APPEND
	if !s.spec.Options.Files.Append && !s.run.job.Request.Files.Append {
		write |= os.O_TRUNC
	}
	together := paths[1] == paths[2]
	for fd, option := range slices.Backward([]string{"input", "output", choose(together, "output", "error")}) {
		if fd == 1 && together {
			files[1] = files[2]
		} else if files[fd], err = openMakingDirs(paths[fd], choose(fd == 0, os.O_RDONLY, write)); err != nil {
			return badLaunch{fmt.Sprintf("its %s file %s is unusable (%v); choose another with --%[1]s", option, paths[fd], bare(err)), 1}
		}
	}
	return nil
}

func writeScript(path, script string, user job.User) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o500)
	if err != nil {
		return err
	}
	if _, err = f.WriteString(script); err == nil && privileged() {
		err = f.Chown(int(user.UID), int(user.GID))
	}
	return errors.Join(err, f.Close())
}
