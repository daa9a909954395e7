package cli

import (
	"encoding/json"
	"os"

	"github.com/urfave/cli/v3"
	"golang.org/x/term"

	"skerry/job"
	"skerry/node/report"
)

func jsonFlag() cli.Flag { return &cli.BoolFlag{Name: "json", Usage: "print JSON"} }

func printJSON(v any) error {
	document, err := json.MarshalIndent(v, "", "  ")
	if err != nil {
		return err
	}
	_, err = os.Stdout.Write(append(job.PrintableJSON(document), '\n'))
	return err
}

func onTerminal() bool { return term.IsTerminal(int(os.Stdout.Fd())) }

func palette() report.Palette {
	return report.Palette(onTerminal() && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb")
}
