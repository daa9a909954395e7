package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/urfave/cli/v3"

	"skerry/node/api"
)

func logsCommand() *cli.Command {
	return &cli.Command{
		Name: "logs", Usage: "print a batch job's output, from any node", ArgsUsage: "JOB", UseShortOptionHandling: true,
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "follow", Aliases: []string{"f"}, Usage: "wait for the job to start, and print until it ends"},
			&cli.BoolFlag{Name: "stderr", Aliases: []string{"e"}, Usage: "print its error file instead"},
		},
		Action: func(ctx context.Context, c *cli.Command) error {
			ref, err := jobArgument(c)
			if err != nil {
				return err
			}
			if ref.Step != nil {
				return errors.New("a step's output goes to its srun; name the job alone")
			}
			conn, err := api.Logs.Open(ctx, api.Local(), api.LogsOf{Job: ref, Stderr: c.Bool("stderr"), Follow: c.Bool("follow")})
			if err != nil {
				return err
			}
			defer conn.Close()
			if _, err = io.Copy(os.Stdout, conn); err != nil {
				return fmt.Errorf("copying the output of job %s: %w", ref, err)
			}
			return nil
		},
	}
}
