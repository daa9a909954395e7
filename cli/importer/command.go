// Package importer turns a slurm.conf, with the topology.conf and gres.conf beside it, into a config file.
//
// Reading a setting takes it. Whatever is left untaken at the end is listed in
// the new file's comments, so nothing is dropped in silence.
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
		Action: func(_ context.Context, c *cli.Command) error {
			if c.NArg() != 1 {
				return errors.New("name one file, as in: skerry import /etc/slurm/slurm.conf >skerry.toml")
			}
			text, losses, err := convert(c.Args().First(), config.NewSecret())
			if err != nil {
				return err
			}
			if info, err := os.Stdout.Stat(); err == nil && info.Mode().IsRegular() {
				_ = os.Stdout.Chmod(0o600) // If the file is another's, loading it gives the remedy.
			}
			if _, err := fmt.Print(text); err != nil {
				return err
			}
			if losses > 0 {
				fmt.Fprintf(os.Stderr, "skerry: settings not carried over: %d; the comments at the end list them\n", losses)
			}
			return nil
		},
	}
}
