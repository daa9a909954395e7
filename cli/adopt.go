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
		Name: "adopt", Usage: "put an ssh login into its user's newest job on this node; for pam_exec",
		Description: "In PAM's session stage it moves the login. In the account stage it only checks. It leaves root's logins alone.",
		Flags:       []cli.Flag{&cli.BoolFlag{Name: "require-job", Usage: "refuse a user who has no job here"}},
		Action: func(ctx context.Context, c *cli.Command) error {
			user := os.Getenv("PAM_USER")
			stage := os.Getenv("PAM_TYPE")
			if user == "" || stage == "" {
				return errors.New("adopt is run by pam_exec, which sets PAM_USER and PAM_TYPE; docs/limits.md has the lines for /etc/pam.d/sshd")
			}
			if stage == "close_session" {
				return nil
			}
			if stage != "account" && stage != "open_session" { // A success here could count as a right password.
				return fmt.Errorf("adopt belongs in PAM's account and session stages, not in %q", stage)
			}
			err := adopt(ctx, user, stage == "open_session")
			switch required := c.Bool("require-job"); {
			case api.Is(err, api.UnknownJob) && required:
				return fmt.Errorf("%w; start one with salloc or sbatch first", err)
			case api.Is(err, api.UnknownJob), api.Is(err, api.Unreachable) && !required:
				return nil
			}
			return err
		},
	}
}

func adopt(ctx context.Context, user string, move bool) error {
	if user == "root" { // Without asking anyone, so that root gets in when everything is broken.
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, adoptTimeout, api.Errorf(api.Unreachable, "the skerry daemon does not answer"))
	defer cancel()
	// A static binary cannot load NSS modules, and pam_exec sets no PATH.
	text, err := exec.CommandContext(ctx, "/usr/bin/id", "-u", "--", user).Output()
	var uid uint64
	if err == nil {
		uid, err = strconv.ParseUint(strings.TrimSpace(string(text)), 10, 32)
	}
	if err != nil {
		return fmt.Errorf("looking up the user %q with id: %w", user, err)
	}
	if uid == 0 {
		return nil
	}
	login := api.Adoption{UID: uint32(uid)}
	if move {
		login.PID = os.Getppid() // The sshd that will fork the user's shell.
	}
	_, err = api.Adopt.Do(ctx, api.Local(), login)
	return err
}
