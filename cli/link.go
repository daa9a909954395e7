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
		Name:      "link",
		Usage:     "put links with Slurm's command names in a directory",
		ArgsUsage: "DIR",
		Flags:     []cli.Flag{&cli.BoolFlag{Name: "force", Usage: "replace commands that are not skerry's"}},
		Action:    runLink,
	}
}

func runLink(_ context.Context, cmd *cli.Command) error {
	if cmd.NArg() != 1 {
		return errors.New("name one directory, as in: skerry link /usr/local/bin")
	}
	dir := cmd.Args().First()
	binary, err := os.Executable()
	if err != nil {
		return err
	}
	linked, err := slurm.Link(dir, binary, cmd.Bool("force"))
	if err != nil {
		return err
	}
	fmt.Printf("Linked %d commands in %s.\n", len(linked), dir)
	if len(linked) < len(slurm.Names()) {
		fmt.Println("This machine has its own qsub, qstat or qdel, so those are left alone. `skerry qsub` is skerry's.")
	}
	return nil
}
