package cli

import (
	"encoding/json"
	"os"

	"github.com/urfave/cli/v3"
	"golang.org/x/term"

	"skerry/node/report"
)

func jsonFlag() cli.Flag { return &cli.BoolFlag{Name: "json", Usage: "print JSON"} }

func printJSON(v any) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	return encoder.Encode(v)
}

func onTerminal() bool { return term.IsTerminal(int(os.Stdout.Fd())) }

func palette() report.Palette {
	return report.Palette(onTerminal() && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb")
}
