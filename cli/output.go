package cli

// This file has what the commands share for writing to standard output.

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/urfave/cli/v3"
	"golang.org/x/term"

	"skerry/job"
	"skerry/node/report"
)

func jsonFlag() cli.Flag { return &cli.BoolFlag{Name: "json", Usage: "print JSON"} }

func printJSON(value any) error {
	document, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	_, err = os.Stdout.Write(append(job.PrintableJSON(document), '\n'))
	return err
}

// textReport is a value of package report, which has a form as text beside that as JSON.
type textReport interface {
	Text(report.Palette) string
}

// printReport prints text, or JSON if the command was given --json.
func printReport(cmd *cli.Command, r textReport) error {
	if cmd.Bool("json") {
		return printJSON(r)
	}
	_, err := fmt.Print(r.Text(palette()))
	return err
}

func stdoutIsTerminal() bool { return term.IsTerminal(int(os.Stdout.Fd())) }

// palette has colours only for a terminal that shows them, and whose user has not turned them off.
func palette() report.Palette {
	useColour := stdoutIsTerminal() && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	return report.Palette(useColour)
}

// copyEscaped is io.Copy with control characters written as escapes, but for those that lay out lines.
// It returns the number of bytes that it read.
func copyEscaped(to io.Writer, from io.Reader) (read int64, err error) {
	in := bufio.NewReader(from)
	out := bufio.NewWriter(to)
	for {
		if in.Buffered() == 0 { // The next read may wait for the job, so what is here is shown first.
			if err := out.Flush(); err != nil {
				return read, err
			}
		}
		char, size, err := in.ReadRune()
		if errors.Is(err, io.EOF) {
			return read, out.Flush()
		}
		if err != nil {
			return read, err
		}
		read += int64(size)
		text := string(char)
		if !strings.ContainsRune("\n\r\t", char) {
			text = job.Printable(text)
		}
		_, _ = out.WriteString(text) // Flush reports the error.
	}
}
