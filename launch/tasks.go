package launch

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"skerry/job/wake"

	"golang.org/x/sys/unix"

	"skerry/job"
	"skerry/launch/cgroup"
	"skerry/launch/spawn"
	"skerry/launch/stepio"
)

// badLaunch is a failure that is the user's to put right.
type badLaunch struct {
	detail string
	code   int
}

func (b badLaunch) Error() string { return b.detail }

// launch starts the tasks. It may hang on the user's file system and be left behind.
func (s *step) launch() {
	var err error
	if s.spec.ID != job.ExternStep {
		err = s.startTasks()
		s.glanceAfter(firstGlance)
	}
	var bad badLaunch
	if errors.As(err, &bad) {
		s.abandon(&job.Cause{Kind: job.ByBadLaunch, Node: s.run.node, Detail: oneLine(bad.detail)}, exitFor(err))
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
		base.Env = env.with(s.taskVariables(0, 0))
		return s.startScript(&base)
	}

	ranks := s.spec.On(r.node).Ranks
	bind, err := job.ParseCPUBind(s.spec.Options.CPUBind)
	var bound [][]int
	if err == nil {
		bound, err = s.grant.bind(bind, len(ranks), s.spec.CPUsPerTask)
	}
	if err != nil {
		return badLaunch{err.Error(), 1}
	}
	if err := s.asUser(s.checkWorkDir); err != nil {
		return err
	}
	for local, rank := range ranks {
		if isClosed(s.stopped) {
			return nil
		}
		c := base
		if c.Argv, c.Threads = s.program.Argv, bound[local]; rank < len(s.program.RankArgv) {
			c.Argv = s.program.RankArgv[rank]
		}
		if len(c.Argv) == 0 || len(s.program.RankArgv) > 0 && rank >= len(s.program.RankArgv) {
			return badLaunch{fmt.Sprintf("task %d has no command", rank), 1}
		}
		task, err := s.streams.Task(local)
		if err != nil {
			return badLaunch{err.Error(), 1}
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
	c.Streams, c.Terminal = [3]*os.File{task.Stdin, task.Stdout, task.Stderr}, task.Terminal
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
	name, code := c.Argv[0], int(failure.Errno)
	switch {
	case failure.Errno == unix.ENOMEM && s.grant.memory > 0:
		return badLaunch{fmt.Sprintf("%s of memory is too little to start %s; raise --mem", s.grant.memory, name), code}
	case failure.Errno == unix.EAGAIN:
		return badLaunch{fmt.Sprintf("%s would be one process more than the job or its user may have", name), code}
	case failure.Stage == spawn.Chdir:
		return unusableDir(c.Dir, failure.Errno)
	case failure.Stage != spawn.Exec:
		return fmt.Errorf("starting a task: %w", err)
	case failure.Errno == unix.ENOEXEC:
		return badLaunch{fmt.Sprintf("%s is not a program for this machine; a script needs a first line such as #!/bin/sh", failure.Path), code}
	case failure.Errno != unix.ENOENT:
		return badLaunch{fmt.Sprintf("%s cannot be run (%v)", cmp.Or(failure.Path, name), failure.Errno), code}
	case s.spec.ID == job.BatchStep:
		return badLaunch{fmt.Sprintf("its interpreter %q was not found; correct the #! line", name), code}
	case strings.Contains(name, "/"):
		return badLaunch{fmt.Sprintf("the program %q, or the interpreter that it names, was not found (No such file or directory)", name), code}
	}
	return badLaunch{fmt.Sprintf("the program %q was not found on PATH (No such file or directory)", name), code}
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
	return badLaunch{fmt.Sprintf("its working directory %s is unusable (%v); choose another with --chdir", dir, bare(err)), 1}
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
		f, err = openMakingDirs(path, flag)
		return err
	})
	return f, err
}
