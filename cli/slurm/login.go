package slurm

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

	"skerry/job"
)

// loginTimeout bounds a profile that waits for something.
const loginTimeout = 15 * time.Second

// loginEnvironment is what the caller's shell has after its profile, which is where `module` and the like come from.
// Slurm runs that shell on the job's node. Running it here needs no privilege, and fails where a person can see it.
func loginEnvironment(c *call) ([]string, error) {
	ctx, cancel := context.WithTimeout(c.ctx, loginTimeout)
	defer cancel()
	fields, err := passwdEntry(ctx, itoa(c.uid))
	if err != nil {
		return nil, err
	}
	const marker = "SKERRY_LOGIN_ENVIRONMENT"
	name := fields[0]
	home := fields[5]
	shell := cmp.Or(fields[6], "/bin/sh")
	cmd := exec.CommandContext(ctx, shell, "-c", "echo "+marker+"; exec /usr/bin/env -0")
	cmd.Args[0] = "-" + filepath.Base(shell) // The one way to ask for a login that every shell takes.
	cmd.Env = []string{"HOME=" + home, "USER=" + name, "LOGNAME=" + name, "SHELL=" + shell, "PATH=/usr/local/bin:/usr/bin:/bin"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.WaitDelay = time.Second
	output, err := cmd.Output()
	_, dump, found := strings.Cut(string(output), marker+"\n")
	if !found {
		return nil, fmt.Errorf("%s: %w", shell, cmp.Or(err, errors.New("it ran no command")))
	}
	env := slices.DeleteFunc(strings.Split(dump, "\x00"), func(entry string) bool {
		name, _, isEntry := strings.Cut(entry, "=")
		return !isEntry || job.DescribesJob(name) || slices.Contains([]string{"_", "SHLVL", "PWD", "OLDPWD"}, name)
	})
	// The job must find the srun that goes with this sbatch, wherever the two are installed.
	at := slices.IndexFunc(env, func(entry string) bool { return strings.HasPrefix(entry, "PATH=") })
	if own, err := exec.LookPath("sbatch"); err == nil && at >= 0 {
		if path := env[at][len("PATH="):]; !slices.Contains(filepath.SplitList(path), filepath.Dir(own)) {
			env[at] = "PATH=" + filepath.Dir(own) + ":" + path
		}
	}
	return env, nil
}
