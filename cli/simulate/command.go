// Package simulate replays a job log through the real scheduler.
package simulate

import "github.com/urfave/cli/v3"

// Command is `skerry simulate`.
func Command() *cli.Command { return &cli.Command{Name: "simulate"} }
