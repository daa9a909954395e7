package importer

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/urfave/cli/v3"

	"skerry/node/config"
)

// Command is `skerry import`.
func Command() *cli.Command {
	return &cli.Command{
		Name:      "import",
		Usage:     "print the config file that says what a slurm.conf says",
		ArgsUsage: "SLURM_CONF",
		Description: "It follows Include lines, and reads topology.conf and gres.conf in the same directory.\n" +
			"Comments at the end list each setting that was not carried over. The output holds a\n" +
			"new secret, so a file that it is redirected to gets mode 600.",
		Action: runImport,
	}
}

func runImport(_ context.Context, command *cli.Command) error {
	if command.NArg() != 1 {
		return errors.New("name one file, as in: skerry import /etc/slurm/slurm.conf >skerry.toml")
	}
	text, lost, err := convert(command.Args().First(), config.NewSecret())
	if err != nil {
		return err
	}
	makePrivate(os.Stdout)
	if _, err := fmt.Print(text); err != nil {
		return err
	}
	if lost > 0 {
		fmt.Fprintf(os.Stderr, "skerry: settings not carried over: %d; the comments at the end list them\n", lost)
	}
	return nil
}

// makePrivate lets only its owner read the output, if that is a regular file, before the secret is written to it.
func makePrivate(output *os.File) {
	info, err := output.Stat()
	if err == nil && info.Mode().IsRegular() {
		_ = output.Chmod(0o600) // This fails for another user's file. Loading that later says what to do.
	}
}
