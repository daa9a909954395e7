package cli

import (
	"cmp"
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/urfave/cli/v3"

	"skerry/cli/slurm/rest"
	"skerry/node"
	"skerry/node/config"
	"skerry/node/daemonlog"
)

// defaultLogLevel also stands for an empty $SKERRY_LOG_LEVEL, as a template for a unit may leave it.
const defaultLogLevel = "info"

const logLevelVariable = "SKERRY_LOG_LEVEL"

const serveDescription = "SIGHUP reloads the config file, as `skerry reload` does.\n" +
	"The log goes to standard error. Under systemd, set its level with `systemctl edit skerry`:\n" +
	"  [Service]\n" +
	"  Environment=SKERRY_LOG_LEVEL=debug"

func serveCommand() *cli.Command {
	return &cli.Command{
		Name:        "serve",
		Usage:       "run this node's daemon, in the foreground",
		Description: serveDescription,
		Flags: []cli.Flag{
			&cli.StringFlag{
				Name:        "config",
				Usage:       "the config `FILE`; with none, the node is a cluster of one",
				DefaultText: config.DefaultPath,
			},
			&cli.StringFlag{
				Name:        "state",
				Usage:       "the `DIR` for this node's data",
				DefaultText: config.DefaultStateDir,
			},
			&cli.StringFlag{Name: "name", Usage: "this node's `NAME`", DefaultText: "the short host name"},
			&cli.StringFlag{
				Name:        "listen",
				Usage:       "the `HOST:PORT` for other nodes",
				DefaultText: "every address, at the file's port",
			},
			&cli.StringFlag{
				Name:    "log-level",
				Usage:   "log what is at least of this `LEVEL`: debug, info, warn or error",
				Value:   defaultLogLevel,
				Sources: cli.EnvVars(logLevelVariable),
			},
			&cli.DurationFlag{Name: "pretend-clock", Hidden: true}, // It is for tests.
		},
		Action: runServe,
	}
}

func runServe(ctx context.Context, cmd *cli.Command) error {
	return runDaemon(ctx, cmd.String("log-level"), func(ctx context.Context, options node.Options) error {
		options.ConfigFile = cmd.String("config")
		options.StateDir = cmd.String("state")
		options.Name = cmd.String("name")
		options.Listen = cmd.String("listen")
		options.PretendClock = cmd.Duration("pretend-clock")
		return node.Serve(ctx, options)
	})
}

// runSandboxDaemon is the sandbox.WithDaemonOptions of this binary.
func runSandboxDaemon(ctx context.Context, serve func(context.Context, node.Options) error) error {
	return runDaemon(ctx, os.Getenv(logLevelVariable), serve)
}

// runDaemon calls serve with what a daemon gets of its process: its version, its log level and its signals.
func runDaemon(ctx context.Context, level string, serve func(context.Context, node.Options) error) error {
	logLevel, err := daemonlog.ParseLevel(cmp.Or(level, defaultLogLevel))
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	// Unless SIGPIPE is caught, Go ends a program whose standard error has lost its reader. The next job's line in the
	// log would then end the daemon.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	return serve(ctx, node.Options{Version: version(), LogLevel: logLevel, Reload: hangUps, REST: rest.NewHandler})
}
