package cli

import (
	"context"
	"fmt"
	"runtime/debug"

	"github.com/urfave/cli/v3"
)

// commit is set by the Makefile. A plain `go build` or `go install` of a clone records it by itself.
var commit string

func versionCommand() *cli.Command {
	return &cli.Command{
		Name: "version", Usage: "print the commit that this binary was built from",
		Action: func(context.Context, *cli.Command) error {
			_, err := fmt.Println("skerry version", version())
			return err
		},
	}
}

func version() string {
	if commit != "" {
		return commit
	}
	revision := "unknown"
	dirty := ""
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			switch {
			case setting.Key == "vcs.revision":
				revision = setting.Value[:min(12, len(setting.Value))]
			case setting.Key == "vcs.modified" && setting.Value == "true":
				dirty = "-dirty"
			}
		}
	}
	return revision + dirty
}
