package submit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/format"
	"skerry/cli/slurm/userfile"
	"skerry/job"
)

// loginTimeout bounds a profile that waits for something.
const loginTimeout = 15 * time.Second

// loginReader finds the variables of the caller's login shell. Tests have one that runs no shell.
type loginReader func(*command.Invocation) ([]string, error)

// readLoginEnvironment returns what the caller's shell has after its profile, which is where `module` and the like
// come from. Slurm runs that shell on the job's node. Running it here needs no privilege, and fails where a person can
// see it.
func readLoginEnvironment(inv *command.Invocation) ([]string, error) {
	ctx, cancel := context.WithTimeout(inv.Ctx, loginTimeout)
	defer cancel()
	passwd, err := userfile.LookUpPasswd(ctx, format.Int(inv.UID))
	if err != nil {
		return nil, err
	}
	env, err := runLoginShell(ctx, passwd)
	if err != nil {
		return nil, err
	}
	env = slices.DeleteFunc(env, func(variable string) bool {
		name, _, hasValue := strings.Cut(variable, "=")
		describesShell := slices.Contains([]string{"_", "SHLVL", "PWD", "OLDPWD"}, name)
		return !hasValue || describesShell || job.DescribesJob(name)
	})
	addSbatchDirToPath(env)
	return env, nil
}

// runLoginShell starts the user's shell as a login does, and has it print its variables.
func runLoginShell(ctx context.Context, passwd userfile.Passwd) ([]string, error) {
	const separator = "SKERRY_LOGIN_ENVIRONMENT" // Whatever the profile prints comes before this line.
	shell := cmp.Or(passwd.Shell, "/bin/sh")
	cmd := exec.CommandContext(ctx, shell, "-c", "echo "+separator+"; exec /usr/bin/env -0")
	cmd.Args[0] = "-" + filepath.Base(shell) // This is the one way to ask for a login that every shell takes.
	cmd.Env = []string{
		"HOME=" + passwd.Home,
		"USER=" + passwd.Name,
		"LOGNAME=" + passwd.Name,
		"SHELL=" + shell,
		"PATH=/usr/local/bin:/usr/bin:/bin",
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // The profile then cannot use the caller's terminal.
	cmd.WaitDelay = time.Second                          // A daemon that the profile starts may keep the pipe open.
	output, err := cmd.Output()
	_, variables, found := strings.Cut(string(output), separator+"\n")
	if found {
		return strings.Split(variables, "\x00"), nil
	}
	if err == nil {
		err = errors.New("it ran no command")
	}
	return nil, fmt.Errorf("%s: %w", shell, err)
}

// addSbatchDirToPath lets the job find the srun that goes with this sbatch, wherever the two are installed.
func addSbatchDirToPath(env []string) {
	at := indexOfVariable(env, "PATH")
	sbatch, err := exec.LookPath("sbatch")
	if at < 0 || err != nil {
		return
	}
	path := strings.TrimPrefix(env[at], "PATH=")
	dir := filepath.Dir(sbatch)
	if !slices.Contains(filepath.SplitList(path), dir) {
		env[at] = "PATH=" + dir + ":" + path
	}
}
