package web

// This file gives a job's owner its script and its output. The daemon checks each call's right to them.

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/report"
	"skerry/node/web/page"
)

const (
	// maxShownBytes is how much a page has of a script's start, or of an output's end.
	maxShownBytes = 32 << 10
	// outputTimeout keeps a hung node or file system from hanging the page.
	outputTimeout = 2 * time.Second
)

func readScript(v visit, ref job.Ref) page.File {
	file := page.File{Title: "Script", Href: page.Path(ref) + "/script"}
	script, err := api.Script.Do(v.ctx, v.viewer.client, ref)
	if err != nil {
		file.Problem = err.Error()
	}
	file.IsCut = len(script) > maxShownBytes
	file.Text = printableLines(script[:min(len(script), maxShownBytes)])
	return file
}

// readOutputs reads the ends of the files that a job has.
func readOutputs(v visit, ref job.Ref, j *report.Job) []page.File {
	isBatch := slices.ContainsFunc(j.Steps, func(step report.Step) bool { return step.ID == job.BatchStep.String() })
	if !isBatch {
		return nil
	}
	ctx, cancel := context.WithTimeout(v.ctx, outputTimeout)
	defer cancel()
	files := []page.File{{Title: "Output", Path: j.Stdout, Href: page.Path(ref) + "/output"}}
	if j.Stderr != j.Stdout {
		files = append(files, page.File{Title: "Errors", Path: j.Stderr, Href: page.Path(ref) + "/errors"})
	}
	for i := range files {
		end, isCut, err := readEnd(ctx, v.viewer.client, api.LogsOf{Job: ref, Stderr: i > 0})
		files[i].Text = asOnTerminal(end)
		files[i].IsCut = isCut
		if ctx.Err() != nil {
			files[i].Problem = "the job's node or its file system does not answer"
		} else if err != nil {
			files[i].Problem = err.Error()
		}
	}
	return files
}

// readEnd returns the last lines that fit in maxShownBytes.
func readEnd(ctx context.Context, client api.Client, file api.LogsOf) (end string, isCut bool, err error) {
	noLines, err := api.LogsTail.Do(ctx, client, api.TailOf{LogsOf: file})
	if err != nil || noLines.Offset == 0 {
		return "", false, err
	}
	file.Offset = max(0, noLines.Offset-maxShownBytes)
	conn, err := api.Logs.Open(ctx, client, file)
	if err != nil {
		return "", false, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	text, err := io.ReadAll(io.LimitReader(conn, noLines.Offset-file.Offset))
	end = string(text)
	if _, rest, _ := strings.Cut(end, "\n"); file.Offset > 0 && rest != "" {
		end = rest
	}
	return end, file.Offset > 0, err
}

// asOnTerminal drops colours, and keeps only the last state of a progress bar.
func asOnTerminal(output string) string {
	lines := strings.Split(output, "\n")
	for i, line := range lines {
		line = strings.TrimRight(line, "\r")
		lines[i] = ansi.Strip(line[strings.LastIndexByte(line, '\r')+1:])
	}
	return printableLines(strings.Join(lines, "\n"))
}

// printableLines is job.Printable for a text whose line ends and tabs stay.
func printableLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		cells := strings.Split(line, "\t")
		for k, cell := range cells {
			cells[k] = job.Printable(cell)
		}
		lines[i] = strings.Join(cells, "\t")
	}
	return strings.Join(lines, "\n")
}

// serveJobFile sends a whole script or output, as it is.
func serveJobFile(w http.ResponseWriter, r *http.Request, v viewer) error {
	name := r.PathValue("file")
	if name != "script" && name != "output" && name != "errors" {
		return api.Errorf(api.UnknownJob, "a job has a script, output and errors, and no %.40q", name)
	}
	ref, err := parseOwnJob(r, v)
	if err != nil {
		return err
	}
	var content io.Reader
	if name == "script" {
		script, err := api.Script.Do(r.Context(), v.client, ref)
		if err != nil {
			return err
		}
		content = strings.NewReader(script)
	} else {
		conn, err := api.Logs.Open(r.Context(), v.client, api.LogsOf{Job: ref, Stderr: name == "errors"})
		if err != nil {
			return err
		}
		defer conn.Close()
		defer context.AfterFunc(r.Context(), func() { _ = conn.Close() })()
		content = conn
	}
	offerFile(w, fmt.Sprintf("%.40s-%s.txt", ref, name), plainText)
	if _, err := io.Copy(w, content); err != nil {
		panic(http.ErrAbortHandler) // The status is sent, so only a broken connection can say that the file is cut.
	}
	return nil
}

// parseOwnJob reads the id in the path of a request that only a user may make.
func parseOwnJob(r *http.Request, v viewer) (job.Ref, error) {
	if !v.isSignedIn() {
		return job.Ref{}, notSignedIn()
	}
	return parseJob(r.PathValue("id"))
}
