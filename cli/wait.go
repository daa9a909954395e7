package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/urfave/cli/v3"
	"golang.org/x/term"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/report"
)

const (
	// progressInterval is how often the line of progress is drawn.
	progressInterval = time.Second
	// maxRefreshed bounds the other jobs that are asked about for each line, beside the one that is waited for.
	maxRefreshed = 20
)

func waitCommand() *cli.Command {
	return &cli.Command{
		Name:      "wait",
		Usage:     "wait for jobs, arrays or elements to end, and fail if any of them did",
		ArgsUsage: "JOB...",
		Description: "A terminal shows their progress. The exit status is 0 only if all of them completed.\n" +
			"It outlasts an election and a restart of the daemon, and interrupting it leaves the jobs alone.",
		Action: runWait,
	}
}

func runWait(ctx context.Context, cmd *cli.Command) error {
	jobs, err := jobsToWaitFor(cmd.Args().Slice())
	if err != nil {
		return err
	}
	w := &waiter{jobs: jobs, client: api.Local()}
	w.showsProgress = term.IsTerminal(int(os.Stderr.Fd())) && os.Getenv("TERM") != "dumb"
	w.client.RetryForever = true
	w.client.Waiting = func(why string) {
		w.drawLine("")
		fmt.Fprintln(os.Stderr, "skerry:", job.Printable(why))
	}
	err = w.waitForAll(ctx)
	w.drawLine("")
	if err != nil {
		return err
	}
	if _, err := fmt.Print(w.jobs.Summary()); err != nil {
		return err
	}
	if w.jobs.Total().Failed > 0 {
		return cli.Exit("", 1)
	}
	return nil
}

// jobsToWaitFor reads the arguments, and keeps each job once.
func jobsToWaitFor(args []string) (report.Waits, error) {
	var jobs report.Waits
	isListed := map[string]bool{}
	for _, arg := range args {
		refs, err := job.ParseRefs(arg)
		if err != nil {
			return nil, err
		}
		if len(refs) == 0 { // It is most likely the empty output of an sbatch that failed.
			return nil, fmt.Errorf("%.40q is not a job id; write one like 42, 42_3 or 42_[1-9]", arg)
		}
		for _, ref := range refs {
			if !isListed[ref.String()] {
				isListed[ref.String()] = true
				jobs = append(jobs, &report.Wait{Ref: ref})
			}
		}
	}
	if len(jobs) == 0 {
		return nil, errors.New("name the jobs, as in `skerry wait 42 43_7`; squeue lists them")
	}
	return jobs, nil
}

// waiter waits for one job after another, so that it has one call open however many there are.
type waiter struct {
	jobs          report.Waits
	client        api.Client
	showsProgress bool
}

func (w *waiter) waitForAll(ctx context.Context) error {
	// A mistyped id must show now, and not after hours.
	if err := w.refresh(ctx, w.jobs); err != nil {
		return err
	}
	isDone := func(wait *report.Wait) bool { return wait.Done() }
	unfinished := slices.DeleteFunc(slices.Clone(w.jobs), isDone)
	var lastDrawn time.Time
	for len(unfinished) > 0 {
		request := api.ProgressOf{}
		if w.showsProgress {
			request.Timeout = progressInterval
		}
		if w.showsProgress && time.Since(lastDrawn) >= progressInterval {
			w.drawLine(w.jobs.ProgressText())
			lastDrawn = time.Now()
		}
		if err := w.ask(ctx, unfinished[0], request); err != nil {
			return err
		}
		if unfinished[0].Done() {
			unfinished = unfinished[1:]
			continue
		}
		// The timeout is up. Some of the others are asked about too, and then go to the back.
		batch := unfinished[1:min(len(unfinished), 1+maxRefreshed)]
		if err := w.refresh(ctx, batch); err != nil {
			return err
		}
		unfinished = slices.DeleteFunc(slices.Concat(unfinished[1+len(batch):], unfinished[:1+len(batch)]), isDone)
	}
	return nil
}

// refresh asks how far some jobs have got, and waits for none.
func (w *waiter) refresh(ctx context.Context, jobs report.Waits) error {
	for _, wait := range jobs {
		if err := w.ask(ctx, wait, api.ProgressOf{AtOnce: true}); err != nil {
			return err
		}
	}
	return nil
}

func (w *waiter) ask(ctx context.Context, wait *report.Wait, request api.ProgressOf) (err error) {
	request.Job = wait.Ref
	wait.JobProgress, err = api.Progress.Do(ctx, w.client, request)
	if isUnknownCall(err) {
		wait.JobProgress, err = progressFromListings(ctx, w.client, request)
	}
	return err
}

// drawLine replaces the terminal's last line. A text that wrapped could not be replaced, so it is cut to fit.
func (w *waiter) drawLine(text string) {
	if !w.showsProgress {
		return
	}
	if width, _, err := term.GetSize(int(os.Stderr.Fd())); err == nil && width > 0 {
		text = text[:min(len(text), width-1)]
	}
	fmt.Fprint(os.Stderr, "\r\x1b[K", text)
}
