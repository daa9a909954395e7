package sandbox

import (
	"context"

	"github.com/urfave/cli/v3"

	"skerry/cli/sandbox/home"
	"skerry/cli/sandbox/manager"
)

func stopCommand() *cli.Command {
	return &cli.Command{
		Name:      "stop",
		Usage:     "end every process of a sandbox, and remove its files",
		ArgsUsage: "DIR",
		Flags:     []cli.Flag{&cli.BoolFlag{Name: "keep-logs", Usage: "leave the logs in DIR/logs"}},
		Action: func(ctx context.Context, cmd *cli.Command) error {
			h, err := findOperand(cmd)
			if err != nil {
				return err
			}
			return stop(ctx, h, cmd.Bool("keep-logs"))
		},
	}
}

// findOperand returns the sandbox in the directory that a subcommand names.
func findOperand(cmd *cli.Command) (home.Home, error) {
	dir, err := operand(cmd)
	if err != nil {
		return "", err
	}
	return home.Find(dir)
}

func stop(ctx context.Context, h home.Home, keepLogs bool) error {
	if err := h.CheckOwner(); err != nil {
		return err
	}
	record, err := h.ReadRecord()
	if err != nil {
		return err
	}
	return manager.Stop(ctx, h, record, keepLogs)
}
