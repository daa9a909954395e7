// Package install is `skerry install` and `skerry uninstall`. They put in place, and remove, the binary, links with
// Slurm's names, the manual, a systemd unit and a setting of systemd-logind.
//
// These must always hold:
//
//   - Both may be run again, also after they failed half way.
//   - Neither touches the config file or the data.
//   - A file that skerry did not write is never lost. It is set aside, and uninstall puts it back.
package install

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/urfave/cli/v3"

	"skerry/cli/manual"
)

// Command is `skerry install`.
func Command() *cli.Command {
	return &cli.Command{
		Name:  "install",
		Usage: "make this machine a node, as a systemd service; or upgrade it",
		Description: "It copies this binary to " + usrLocal.binDir() + ", links Slurm's names there, " +
			"and starts " + unitName + ".\n" +
			"Run again, it restarts the daemon with this binary while jobs keep running.",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "force", Usage: "take Slurm's command names even though Slurm is installed"},
		},
		Action: func(ctx context.Context, cmd *cli.Command) error {
			if err := requireRootAndSystemd(cmd); err != nil {
				return err
			}
			return install(ctx, cmd.Root(), cmd.Bool("force"))
		},
	}
}

// UninstallCommand is `skerry uninstall`.
func UninstallCommand() *cli.Command {
	return &cli.Command{
		Name:  "uninstall",
		Usage: "stop the service and undo install, but keep the config file and the data",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "force", Usage: "go ahead though jobs run on this node; they are not killed"},
		},
		Action: func(ctx context.Context, cmd *cli.Command) error {
			if err := requireRootAndSystemd(cmd); err != nil {
				return err
			}
			return uninstall(ctx, cmd.Bool("force"))
		},
	}
}

// ManualCommand is the hidden `skerry manual`, which writes the man pages and completions that `make dist` ships.
func ManualCommand() *cli.Command {
	return &cli.Command{
		Name:      "manual",
		Hidden:    true,
		ArgsUsage: "PREFIX",
		Action: func(_ context.Context, cmd *cli.Command) error {
			if cmd.NArg() != 1 {
				return errors.New("name the one directory beneath which to write share/")
			}
			skerryNamed, _ := manual.Files(cmd.Root())
			return prefix(cmd.Args().First()).putManual(skerryNamed)
		},
	}
}

func requireRootAndSystemd(cmd *cli.Command) error {
	if os.Geteuid() != 0 {
		const needsRoot = "%s needs root, so run it with sudo; `skerry sandbox` gives a cluster to try without"
		return fmt.Errorf(needsRoot, cmd.Name)
	}
	if _, err := os.Stat("/run/systemd/system"); err != nil {
		return errors.New("systemd does not run this machine; " +
			"have its own init run `skerry serve`, and get Slurm's names with `skerry link DIR`")
	}
	return nil
}
