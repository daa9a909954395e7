package cli

import (
	"context"
	"fmt"
	"runtime/debug"

	"github.com/urfave/cli/v3"
)

// shortCommitLength is how much of a commit's hash stands for it.
const shortCommitLength = 12

// commit is set by the Makefile. A plain `go build` or `go install` of a clone records it in the build info instead.
var commit string

func versionCommand() *cli.Command {
	return &cli.Command{
		Name:  "version",
		Usage: "print the commit that this binary was built from",
		Action: func(context.Context, *cli.Command) error {
			_, err := fmt.Println("skerry version", version())
			return err
		},
	}
}

// version is the commit that the binary was built from, with "-dirty" if the tree had changes.
func version() string {
	if commit != "" {
		return commit
	}
	revision := "unknown"
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return revision
	}
	suffix := ""
	for _, setting := range info.Settings {
		switch {
		case setting.Key == "vcs.revision":
			revision = setting.Value[:min(shortCommitLength, len(setting.Value))]
		case setting.Key == "vcs.modified" && setting.Value == "true":
			suffix = "-dirty"
		}
	}
	return revision + suffix
}
