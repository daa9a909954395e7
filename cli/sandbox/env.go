package sandbox

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"skerry/cli/sandbox/home"
)

func envCommand() *cli.Command {
	return &cli.Command{
		Name:        "env",
		Usage:       "print what a shell must export to use a sandbox",
		Description: `Use it as in: eval "$(skerry sandbox env DIR)"`,
		ArgsUsage:   "DIR",
		Flags:       []cli.Flag{&cli.BoolFlag{Name: "json", Usage: "print one JSON object of names and values"}},
		Action:      runEnv,
	}
}

func runEnv(_ context.Context, cmd *cli.Command) error {
	h, err := findOperand(cmd)
	if err != nil {
		return err
	}
	if err := checkLive(h); err != nil {
		// To other users, a sandbox that is closed to them looks as if it had stopped.
		if errOwner := h.CheckOwner(); errOwner != nil {
			return errOwner
		}
		return err
	}
	changes := h.Changes(os.Environ())
	if cmd.Bool("json") {
		encoder := json.NewEncoder(os.Stdout)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "  ")
		return encoder.Encode(changes.Set)
	}
	_, err = fmt.Print(forShell(changes))
	return err
}

func checkLive(h home.Home) error {
	if h.IsLive() {
		return nil
	}
	return fmt.Errorf("the sandbox in %s has stopped; start it again with `skerry sandbox start`", h.Dir())
}

// forShell leaves out a variable whose name a shell would take for code, since it cannot unset that anyway.
func forShell(changes home.Changes) string {
	isName := regexp.MustCompile(`^\w+$`).MatchString
	var script strings.Builder
	for _, name := range changes.Unset {
		if isName(name) {
			fmt.Fprintf(&script, "unset %s\n", name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(changes.Set)) {
		fmt.Fprintf(&script, "export %s=%s\n", name, home.ShellQuoted(changes.Set[name]))
	}
	return script.String()
}
