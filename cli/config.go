package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/urfave/cli/v3"

	"skerry/node/api"
	"skerry/node/report"
)

func configCommand() *cli.Command {
	return &cli.Command{
		Name:      "config",
		Usage:     "print the settings in force, or an earlier version of them, as a config file",
		ArgsUsage: "[VERSION]",
		Description: "It leaves out the keys that each node reads from its own file, such as the secret,\n" +
			"and the URLs of webhooks. Each reload that changes something makes a new version.",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "list", Aliases: []string{"l"}, Usage: "list the versions that are kept"},
			&cli.BoolFlag{Name: "commands", Usage: "for admins: show commands too, which may hold passwords"},
		},
		Action: runConfig,
	}
}

func runConfig(ctx context.Context, cmd *cli.Command) error {
	request := api.ConfigRequest{Commands: cmd.Bool("commands")}
	if cmd.Args().Present() {
		number, err := strconv.Atoi(cmd.Args().First())
		if err != nil || number < 1 || cmd.NArg() > 1 {
			return errors.New("give one version by its number; `skerry config --list` shows those that are kept")
		}
		request.Number = number
	}
	versions, err := api.Config.Do(ctx, api.Local(), request)
	if err != nil {
		return err
	}
	write := report.ConfigFile
	if cmd.Bool("list") {
		write = report.ConfigList
	}
	_, err = fmt.Print(write(versions))
	return err
}
