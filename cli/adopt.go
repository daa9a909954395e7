package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"skerry/node/api"
)

// adoptTimeout bounds how long a login waits for a daemon or a directory server that hangs.
const adoptTimeout = 15 * time.Second

func adoptCommand() *cli.Command {
	return &cli.Command{
		Name:  "adopt",
		Usage: "put an ssh login into its user's newest job on this node; for pam_exec",
		Description: "In PAM's session stage it moves the login. In the account stage it only checks. " +
			"It leaves root's logins alone.",
		Flags:  []cli.Flag{&cli.BoolFlag{Name: "require-job", Usage: "refuse a user who has no job here"}},
		Action: runAdopt,
	}
}

// runAdopt refuses the login by returning an error.
func runAdopt(ctx context.Context, cmd *cli.Command) error {
	user := os.Getenv("PAM_USER")
	stage := os.Getenv("PAM_TYPE")
	if user == "" || stage == "" {
		return errors.New("adopt is run by pam_exec, which sets PAM_USER and PAM_TYPE; " +
			"docs/ssh.md has the lines for /etc/pam.d/sshd")
	}
	var err error
	switch stage {
	case "account":
		err = adopt(ctx, user, 0)
	case "open_session":
		err = adopt(ctx, user, os.Getppid()) // The parent is the sshd that will fork the user's shell.
	case "close_session":
		return nil
	default:
		// In the stage "auth", a success could count as a right password.
		return fmt.Errorf("adopt belongs in PAM's account and session stages, not in %q", stage)
	}

	hasNoJob := api.Is(err, api.UnknownJob)
	requireJob := cmd.Bool("require-job")
	if hasNoJob && requireJob {
		return fmt.Errorf("%w; start one with salloc or sbatch first", err)
	}
	if !requireJob && (hasNoJob || api.Is(err, api.Unreachable)) {
		return nil
	}
	return err
}

// adopt has the daemon move a process into the user's job. With a pid of zero, it only asks whether there is a job.
func adopt(ctx context.Context, user string, pid int) error {
	if user == "root" {
		return nil // Nothing is asked, so that root gets in when everything is broken.
	}
	noAnswer := api.Errorf(api.Unreachable, "the skerry daemon does not answer")
	ctx, cancel := context.WithTimeoutCause(ctx, adoptTimeout, noAnswer)
	defer cancel()
	uid, err := lookUpUID(ctx, user)
	if err != nil {
		return fmt.Errorf("looking up the user %q with id: %w", user, err)
	}
	if uid == 0 {
		return nil
	}
	_, err = api.Adopt.Do(ctx, api.Local(), api.Adoption{UID: uid, PID: pid})
	return err
}

// lookUpUID runs a program because a static binary cannot load NSS modules, and gives its full path because pam_exec
// sets no PATH.
func lookUpUID(ctx context.Context, user string) (uint32, error) {
	output, err := exec.CommandContext(ctx, "/usr/bin/id", "-u", "--", user).Output()
	if err != nil {
		return 0, err
	}
	uid, err := strconv.ParseUint(strings.TrimSpace(string(output)), 10, 32)
	return uint32(uid), err
}
