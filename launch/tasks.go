package launch

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"skerry/internal/wake"

	"golang.org/x/sys/unix"

	"skerry/job"
	"skerry/launch/cgroup"
	"skerry/launch/contract"
	"skerry/launch/spawn"
	"skerry/launch/stepio"
)

// badLaunch is a failure that is the user's to put right.
type badLaunch struct {
	detail string
	code   int
	path   string // What this node could not use, if another node might.
}

// unusableStream is the failure for an error about a task's input or output.
func unusableStream(err error) badLaunch {
	bad := badLaunch{detail: err.Error(), code: 1}
	if file, ok := errors.AsType[*stepio.FileError](err); ok {
		bad.path = file.Path
	}
	return bad
}

func cannotRun(code int, format string, args ...any) badLaunch {
	return badLaunch{detail: fmt.Sprintf(format, args...), code: code}
}

func (b badLaunch) Error() string { return b.detail }

// launch starts the tasks. It may hang on the user's file system and be left behind.
func (s *step) launch() {
	var err error
	if s.spec.ID != job.ExternStep {
		done := s.run.watchdog.watch(stuckAfter, s.slowLaunch())
		err = s.startTasks()
		done()
		s.glanceAfter(firstGlance)
	}
	var bad badLaunch
	if errors.As(err, &bad) {
		cause := &job.Cause{Kind: job.ByBadLaunch, Node: s.run.node, Detail: oneLine(bad.detail)}
		if s.check(func() bool { return len(s.tasks) == 0 }) {
			cause.Path = bad.path
		}
		s.abandon(cause, exitFor(err))
	} else if err != nil {
		s.abandon(s.run.fault(err), exitFor(err))
	}
	s.change(func() {
		s.launching = false
		for _, send := range s.held {
			send()
		}
	})
	wake.Nudge(s.changed)
}

func (s *step) slowLaunch() contract.Problem {
	return contract.Problem{
		What:   fmt.Sprintf("job %s is waiting for its directory, files or program to open", s.run.job.Label()),
		Remedy: "look for a hung file system there; the job goes on once it answers",
		Job:    s.run.job.ID,
	}
}

func exitFor(err error) job.Exit {
	bad := badLaunch{code: 1}
	errors.As(err, &bad)
	return job.Exit{Code: bad.code}
}

func (s *step) startTasks() error {
	r := s.run
	entrance, err := s.group.Entrance()
	if err != nil {
		return err
	}
	defer entrance.Close()
	base := spawn.Command{
		Dir: s.workDir(), Umask: s.program.Umask, Rlimits: rlimits(s.program.Rlimits, entrance.Mark),
		Threads: s.grant.threads, Cgroup: entrance.Dir, Join: entrance.Join,
	}
	if u := r.job.User; privileged() {
		base.User = &syscall.Credential{Uid: u.UID, Gid: u.GID, Groups: u.Groups}
	}
	env := s.environment()
	if s.spec.ID == job.BatchStep {
		return s.startScript(&base, env)
	}

	ranks := s.spec.On(r.node).Ranks
	bind, err := job.ParseCPUBind(s.spec.Options.CPUBind)
	var bound [][]int
	if err == nil {
		bound, err = s.grant.bind(bind, len(ranks), s.spec.CPUsPerTask)
	}
	if err != nil {
		return cannotRun(1, "%v", err)
	}
	if err := s.asUser(s.checkWorkDir); err != nil {
		return err
	}
	env = s.withTempDir(env)
	for local, rank := range ranks {
		if isClosed(s.stopped) {
			return nil
		}
		c := base
		c.Argv = s.program.Argv
		c.Threads = bound[local]
		if rank < len(s.program.RankArgv) {
			c.Argv = s.program.RankArgv[rank]
		}
		if len(c.Argv) == 0 || len(s.program.RankArgv) > 0 && rank >= len(s.program.RankArgv) {
			return cannotRun(1, "task %d has no command", rank)
		}
		task, err := s.streams.Task(local)
		if err != nil {
			return unusableStream(err)
		}
		if bind.Verbose {
			s.change(func() { s.notice(bindingLine(r.node, rank, local, c.Threads)) })
		}
		c.Env = env.with(append(s.taskVariables(local, rank), task.Env...))
		if err := s.startTask(local, &c, task); err != nil {
			return err
		}
	}
	return nil
}

func (s *step) startTask(local int, c *spawn.Command, task stepio.Task) error {
	c.Streams = [3]*os.File{task.Stdin, task.Stdout, task.Stderr}
	c.Terminal = task.Terminal
	c.Paths = candidates(c.Argv[0], c.Env)
	p, err := s.start(c)
	if p == nil {
		s.streams.Failed(local)
		return err
	}
	s.streams.Started(local)
	go s.reap(local, p)
	return nil
}

// start returns neither a process nor an error if the step has been stopped. The caller must reap the process.
func (s *step) start(c *spawn.Command) (*spawn.Process, error) {
	if !s.enter() {
		return nil, nil
	}
	p, err := spawn.Start(c)
	if err != nil {
		s.leave()
		return nil, s.explain(err, c)
	}
	s.change(func() {
		s.tasks = append(s.tasks, p)
		if s.cause != nil { // It may have missed the TERM.
			p.Signal(unix.SIGTERM, true)
		} else if s.run.suspended && !s.group.Can(cgroup.Freezer) {
			s.run.freeze()
		}
	})
	return p, nil
}

func (s *step) reap(local int, p *spawn.Process) {
	status, usage := p.Wait()
	exit := job.Exit{Code: status.ExitStatus()}
	if status.Signaled() {
		exit = job.Exit{Signal: int(status.Signal())}
	}
	s.countExit(&usage, exit)
	s.change(func() {
		if s.cause == nil {
			s.shutdownWait = max(s.shutdownWait, shutdownWait(exit))
		}
		if s.cause == nil || s.cause.Kind != job.ByBadLaunch { // Its own code says more than the KILL that followed.
			s.exit = new(exit.Worse(*cmp.Or(s.exit, &exit)))
		}
	})
	if s.streams != nil {
		s.streams.Exited(local, exit)
	}
	s.leave()
}

// explain tells the user's mistakes from the node's faults. As in Slurm, the exit code is the errno.
func (s *step) explain(err error, c *spawn.Command) error {
	var failure *spawn.Error
	if !errors.As(err, &failure) {
		return err
	}
	name := c.Argv[0]
	code := int(failure.Errno)
	switch {
	case failure.Errno == unix.ENOMEM && s.grant.memory > 0:
		return cannotRun(code, "%s of memory is too little to start %s; raise --mem", s.grant.memory, name)
	case failure.Errno == unix.EAGAIN:
		return cannotRun(code, "%s would be one process more than the job or its user may have", name)
	case failure.Stage == spawn.Chdir:
		return unusableDir(c.Dir, failure.Errno)
	case failure.Stage != spawn.Exec:
		return fmt.Errorf("starting a task: %w", err)
	case failure.Errno == unix.ENOEXEC:
		return cannotRun(code,
			"%s is not a program for this machine; a script needs a first line such as #!/bin/sh", failure.Path)
	case failure.Errno != unix.ENOENT:
		return cannotRun(code, "%s cannot be run (%v)", cmp.Or(failure.Path, name), failure.Errno)
	case s.spec.ID == job.BatchStep:
		bad := cannotRun(code, "its interpreter %q was not found; correct the #! line", name)
		bad.path = name
		return bad
	case strings.Contains(name, "/"):
		return cannotRun(code, "the program %q, or the interpreter that it names, was not found "+
			"(No such file or directory); a script that was saved on Windows needs dos2unix", name)
	}
	return cannotRun(code, "the program %q was not found on PATH (No such file or directory)", name)
}

// candidates lists where a command may be. As in Slurm, the working directory comes last.
func candidates(name string, env []string) (paths []string) {
	if strings.Contains(name, "/") || name == "" {
		return []string{name}
	}
	search := standardPath
	for _, entry := range env {
		if value, found := strings.CutPrefix(entry, "PATH="); found {
			search = value
		}
	}
	for dir := range strings.SplitSeq(search+":.", ":") {
		paths = append(paths, cmp.Or(dir, ".")+"/"+name)
	}
	return paths
}

func (s *step) workDir() string {
	return cmp.Or(s.spec.Options.WorkDir, s.run.job.Request.WorkDir, "/")
}

// checkWorkDir comes before the output files, whose missing directories are made: this one must not be.
func (s *step) checkWorkDir() error {
	if _, err := os.Stat(s.workDir() + "/."); err != nil {
		return unusableDir(s.workDir(), err)
	}
	return nil
}

func unusableDir(dir string, err error) error {
	bad := cannotRun(1, "its working directory %s is unusable (%v); choose another with --chdir", dir, bare(err))
	bad.path = dir
	return bad
}

// bare drops the path from an error, for a message that has it already.
func bare(err error) error {
	if withPath, ok := errors.AsType[*fs.PathError](err); ok {
		return withPath.Err
	}
	return err
}

func (s *step) asUser(f func() error) error {
	return withUmask(s.program.Umask, func() error { return asUser(s.run.job.User, f) })
}

func (s *step) openFile(path string, flag int) (f *os.File, err error) {
	err = s.asUser(func() error {
		f, err = s.open(path, flag)
		return err
	})
	return f, err
}

// open makes the missing directories of a new file. It needs the user's ids.
func (s *step) open(path string, flag int) (*os.File, error) {
	mode := maskMode(0o666, s.program.Umask)
	f, err := openPlainly(path, flag, mode)
	if !errors.Is(err, os.ErrNotExist) || flag&os.O_CREATE == 0 {
		return f, err
	}
	dir, _ := filepath.Split(path)
	if err := s.makeDirs(dir, 0o777); err != nil {
		return nil, err
	}
	return openPlainly(path, flag, mode)
}

func (s *step) makeDirs(path string, mode uint32) error {
	return stepio.MakeDirs(path, os.FileMode(maskMode(mode, s.program.Umask)), s.workDir(), s.run.job.Request.WorkDir)
}
