package interactive

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"skerry/job"
	"skerry/node/api"
)

// Salloc runs a command inside a new allocation, and returns salloc's exit status.
func Salloc(options SallocOptions) int {
	c := newJobClient("salloc", options.CommonOptions)
	own, err := c.allocate(options.NewJob, "Job submit/allocate failed")
	if err != nil {
		return c.fail(err)
	}
	c.inform("Granted job allocation %d", own.ID)
	if options.Bell && own.wasQueued && term.IsTerminal(unix.Stderr) {
		fmt.Fprint(os.Stderr, "\a")
	}
	if options.NewJob.Detached {
		return 0
	}
	child := &sallocChild{client: c, options: &options, job: own}
	exit, err := child.run()
	if err != nil {
		exit = job.Exit{Code: c.fail(fmt.Errorf("Unable to exec command %q: %w", options.Argv[0], err))}
	}
	if !child.jobEnded {
		c.inform("Relinquishing job allocation %d", own.ID)
		c.releaseJob(own.ID, exit)
	}
	return exit.Status()
}

// sallocChild is the command that salloc runs on this machine.
//
// It stays in salloc's process group, so Ctrl-Z and fg act on both. An interactive shell makes a group of its own, and
// takes the terminal by itself.
type sallocChild struct {
	client  *jobClient
	options *SallocOptions
	job     ownJob

	cmd         *exec.Cmd
	hasTerminal bool // salloc is in the foreground of a terminal.
	jobEnded    bool // The job was revoked or cancelled while the command ran, and needs no release.
}

// run starts the command, and waits for it to exit. The end of the job does not end the wait.
func (s *sallocChild) run() (job.Exit, error) {
	s.cmd = s.command()
	restoreTerminal, hasTerminal := saveTerminal()
	s.hasTerminal = hasTerminal
	if hasTerminal {
		defer restoreTerminal()
	}
	if err := s.cmd.Start(); err != nil {
		return job.Exit{}, err
	}
	exited := make(chan error, 1)
	go func() { exited <- s.cmd.Wait() }()

	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	revoked := make(chan *job.Job, 1)
	go s.watchJob(ctx, revoked)

	for {
		select {
		case err := <-exited:
			if s.cmd.ProcessState == nil {
				return job.Exit{}, err
			}
			return exitOf(s.cmd.ProcessState), nil
		case j := <-revoked:
			s.handleRevocation(j)
		case sig := <-s.client.signals:
			s.handleSignal(sig)
		}
	}
}

func (s *sallocChild) command() *exec.Cmd {
	cmd := exec.Command(s.options.Argv[0], s.options.Argv[1:]...)
	if errors.Is(cmd.Err, exec.ErrDot) { // The user put "." on PATH, and a shell would honour that.
		cmd.Err = nil
	}
	cmd.Dir = s.options.Dir
	cmd.Stdin = os.Stdin
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	// The new job's variables replace all those of a job that salloc itself may be running in.
	inherited := slices.DeleteFunc(cmd.Environ(), job.DescribesJob)
	cmd.Env = append(inherited, s.job.Environment(s.job.cluster)...)
	return cmd
}

// watchJob sends the job once it has begun to stop. It runs in its own goroutine, which ends with ctx.
func (s *sallocChild) watchJob(ctx context.Context, revoked chan<- *job.Job) {
	list, err := api.Await.Do(ctx, s.client.daemon, api.Awaited{Job: s.job.ID, Until: api.Stopping})
	switch {
	case err == nil:
		revoked <- list.Jobs[0]
	case ctx.Err() == nil:
		s.client.printError(fmt.Errorf("job %d cannot be watched: %w", s.job.ID, err))
	}
}

func (s *sallocChild) handleRevocation(j *job.Job) {
	if s.jobEnded { // salloc cancelled the job itself.
		return
	}
	s.jobEnded = true
	fmt.Fprintln(os.Stderr, s.client.message("Job allocation %d has been revoked. %s", s.job.ID, whyEnded(j)))
	switch {
	case s.options.KillSignal != 0:
		s.signal(unix.Signal(s.options.KillSignal))
	case s.hasTerminal:
		s.signal(unix.SIGHUP)
	}
}

// handleSignal passes a signal that salloc got on to the command.
func (s *sallocChild) handleSignal(sig os.Signal) {
	isFromKeyboard := s.hasTerminal && (sig == unix.SIGINT || sig == unix.SIGQUIT)
	if isFromKeyboard { // The terminal has sent the command its own.
		return
	}
	s.signal(sig)
	if sig == unix.SIGHUP && !s.jobEnded { // The user is gone, so nobody is left to give the nodes back.
		s.jobEnded = true
		s.client.cancelJob(s.job.ID, interruption(unix.SIGHUP))
	}
}

func (s *sallocChild) signal(sig os.Signal) {
	_ = s.cmd.Process.Signal(sig) // It fails only once the command has exited.
}

func exitOf(state *os.ProcessState) job.Exit {
	status := state.Sys().(syscall.WaitStatus)
	if status.Signaled() {
		return job.Exit{Signal: int(status.Signal())}
	}
	return job.Exit{Code: state.ExitCode()}
}
