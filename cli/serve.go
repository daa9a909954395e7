package cli

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/urfave/cli/v3"

	"skerry/node"
	"skerry/node/config"
)

func serveCommand() *cli.Command {
	o := node.Options{Version: version(), Log: slog.New(slog.NewTextHandler(os.Stderr, nil))}
	return &cli.Command{
		Name:        "serve",
		Usage:       "run this node's daemon, in the foreground",
		Description: "SIGHUP reloads the config file, as `skerry reload` does.",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "config", Usage: "the config `FILE`; with none, the node is a cluster of one", DefaultText: config.DefaultPath, Destination: &o.Config},
			&cli.StringFlag{Name: "state", Usage: "the `DIR` for this node's data", DefaultText: config.DefaultStateDir, Destination: &o.State},
			&cli.StringFlag{Name: "name", Usage: "this node's `NAME`", DefaultText: "the short host name", Destination: &o.Name},
			&cli.StringFlag{Name: "listen", Usage: "the `HOST:PORT` for other nodes", DefaultText: "every address, at the file's port", Destination: &o.Listen},
			&cli.BoolFlag{Name: "throwaway", Hidden: true, Destination: &o.Throwaway}, // For the sandbox.
			&cli.DurationFlag{Name: "pretend-clock", Hidden: true, Destination: &o.PretendClock},
		},
		Action: func(ctx context.Context, _ *cli.Command) error {
			ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM)
			defer stop()
			hangUps := make(chan os.Signal, 1)
			signal.Notify(hangUps, syscall.SIGHUP)
			o.Reload = hangUps
			return node.Serve(ctx, o)
		},
	}
}
