package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/urfave/cli/v3"

	"skerry/cli/slurm"
)

func linkCommand() *cli.Command {
	return &cli.Command{
		Name: "link", Usage: "put links with Slurm's command names in a directory", ArgsUsage: "DIR",
		Flags: []cli.Flag{&cli.BoolFlag{Name: "force", Usage: "replace commands that are not skerry's"}},
		Action: func(_ context.Context, c *cli.Command) error {
			if c.NArg() != 1 {
				return errors.New("name one directory, as in: skerry link /usr/local/bin")
			}
			self, err := os.Executable()
			if err == nil {
				err = slurm.Link(c.Args().First(), self, c.Bool("force"))
			}
			if err == nil {
				fmt.Printf("Linked %d commands in %s.\n", len(slurm.Names()), c.Args().First())
			}
			return err
		},
	}
}
