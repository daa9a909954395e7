package importer

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/urfave/cli/v3"
	"golang.org/x/term"

	"skerry/node/config"
	"skerry/topology"
)

// failureText is not TOML. Without it a redirection would leave an empty file, with which a daemon founds a cluster.
const failureText = "skerry import failed, so this is not a config file.\n"

// Command is `skerry import`.
func Command() *cli.Command {
	return &cli.Command{
		Name:      "import",
		Usage:     "print the config file that says what a slurm.conf says",
		ArgsUsage: "SLURM_CONF",
		Description: "It follows Include lines, and reads topology.conf, gres.conf and cgroup.conf in the same\n" +
			"directory. What will behave differently is listed first, and on standard error. The output\n" +
			"holds a new secret, so a file that it is redirected to gets mode 600.",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "accounts", Usage: "take accounts and limits from this `FILE` of sacctmgr dump"},
		},
		Action: runImport,
	}
}

func runImport(_ context.Context, command *cli.Command) error {
	isRedirected := !term.IsTerminal(int(os.Stdout.Fd()))
	converted, err := convertArguments(command)
	if err != nil {
		if isRedirected {
			fmt.Print(failureText)
		}
		return err
	}
	if isRedirected {
		fmt.Fprint(os.Stderr, converted.summary)
	}
	return writePrivately(os.Stdout, converted.text)
}

func convertArguments(command *cli.Command) (result, error) {
	if command.NArg() != 1 {
		return result{}, errors.New("name one file, as in: skerry import /etc/slurm/slurm.conf >skerry.toml")
	}
	host, err := os.Hostname()
	if err != nil {
		return result{}, err
	}
	return convert(request{
		path:     command.Args().First(),
		dumpPath: command.String("accounts"),
		secret:   config.NewSecret(),
		thisHost: topology.ShortName(host),
	})
}

// writePrivately writes text that holds the secret. If the output is a regular file, only its owner may then read it,
// and a write that fails leaves no part of the text, since a part may be a valid config file.
func writePrivately(output *os.File, text string) error {
	before, err := output.Stat()
	isFile := err == nil && before.Mode().IsRegular()
	if isFile {
		_ = output.Chmod(0o600) // This fails for another user's file. Loading that later says what to do.
	}
	_, err = output.WriteString(text)
	if err != nil && isFile {
		return errors.Join(err, output.Truncate(before.Size()))
	}
	return err
}
