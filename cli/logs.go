package cli

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"regexp"
	"sync"
	"time"

	"github.com/urfave/cli/v3"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/report"
)

// followPause is how long --follow waits before it asks again for a job that waits, or whose stream has ended.
const followPause = 250 * time.Millisecond

func logsCommand() *cli.Command {
	return &cli.Command{
		Name:                   "logs",
		Usage:                  "print a batch job's output, from any node",
		ArgsUsage:              "JOB",
		UseShortOptionHandling: true,
		Flags: []cli.Flag{
			&cli.BoolFlag{
				Name:    "follow",
				Aliases: []string{"f"},
				Usage:   "wait for the job to start, and print until it ends",
			},
			&cli.BoolFlag{Name: "stderr", Aliases: []string{"e", "err"}, Usage: "print its error file instead"},
			&cli.IntFlag{
				Name:        "lines",
				Aliases:     []string{"n"},
				Usage:       "start with the last `N` lines",
				HideDefault: true,
			},
		},
		Action: runLogs,
	}
}

// attachedCount matches -n with its number in the same word, as people write it for tail.
var attachedCount = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(-[ef]*n)([0-9]+)$`)
})

// detachCount turns the -n20 of `skerry logs` into two words, which is the only form that the library reads.
func detachCount(args []string) []string {
	if len(args) == 0 || args[0] != "logs" {
		return args
	}
	var words []string
	for _, arg := range args {
		if parts := attachedCount().FindStringSubmatch(arg); parts != nil {
			words = append(words, parts[1], parts[2])
		} else {
			words = append(words, arg)
		}
	}
	return words
}

func runLogs(ctx context.Context, cmd *cli.Command) error {
	if cmd.Int("lines") < 0 {
		return errors.New("-n takes a number of lines, such as 20")
	}
	found, step, err := findJob(ctx, cmd)
	if err != nil {
		return err
	}
	if step != nil {
		return errors.New("a step has no output of its own here; name the job alone")
	}
	j := found.First
	ref, _ := jobArgument(cmd) // findJob has checked it.
	output := jobOutput{
		request: api.LogsOf{Job: ref, Stderr: cmd.Bool("stderr")},
		escape:  stdoutIsTerminal() && int(j.User.UID) != os.Getuid(),
	}
	hasOneFile := j.Request.Batch && !found.IsArray() // If not, the daemon words the refusal.
	follow := cmd.Bool("follow") && hasOneFile
	allIsNew := follow && j.State == job.Pending
	if cmd.IsSet("lines") && !allIsNew {
		err = output.skipToLastLines(ctx, cmd.Int("lines"), follow)
	}
	switch {
	case err == nil && follow:
		err = output.follow(ctx, j)
	case err == nil:
		err = output.print(ctx)
	}
	if api.Is(err, api.Invalid) && !found.IsArray() {
		if launchErr := failedLaunch(ctx, ref); launchErr != nil {
			return launchErr
		}
	}
	return err
}

// failedLaunch says why a job could not be launched, which is then why it has no output. It is nil for other jobs.
func failedLaunch(ctx context.Context, ref job.Ref) error {
	var found report.Subject
	err := api.Why.EachPage(ctx, api.Local(), ref, found.AddPage)
	if err != nil || found.IsArray() {
		return nil
	}
	if cause := found.First.Cause; cause == nil || cause.Kind != job.ByBadLaunch {
		return nil
	}
	return errors.New(found.Why().Lines[0])
}

// jobOutput is a job's output file on its way to standard output.
type jobOutput struct {
	request api.LogsOf // Its Offset is where the printing has got to.
	start   int64      // It is where the printing began.
	printed checksum   // It covers the bytes between the two.
	escape  bool       // It keeps another user's job from driving the reader's terminal.
}

// checksum is the CRC of what is written to it.
type checksum uint32

func (c *checksum) Write(p []byte) (int, error) {
	*c = checksum(crc32.Update(uint32(*c), crc32.IEEETable, p))
	return len(p), nil
}

// skipToLastLines has the printing start so many lines before the end of the file.
func (o *jobOutput) skipToLastLines(ctx context.Context, lines int, follow bool) error {
	wanted := api.TailOf{LogsOf: o.request, Lines: lines}
	wanted.Follow = follow
	tail, err := api.LogsTail.Do(ctx, api.Local(), wanted)
	if err != nil {
		return err
	}
	if tail.Cut {
		fmt.Fprintln(os.Stderr, "skerry: warning: the lines start too far back, so some are left out; "+
			"without -n the whole file is printed")
	}
	o.start = tail.Offset
	o.request.Offset = tail.Offset
	return nil
}

// print prints the file from where the last call stopped.
func (o *jobOutput) print(ctx context.Context) error {
	stream, err := api.Logs.Open(ctx, api.Local(), o.request)
	if err != nil {
		return err
	}
	defer stream.Close()
	copyBytes := io.Copy
	if o.escape {
		copyBytes = copyEscaped
	}
	// Hiding the method ReadFrom keeps to plain writes, which end the command quietly when its reader is `head`.
	stdout := struct{ io.Writer }{os.Stdout}
	n, err := copyBytes(stdout, io.TeeReader(stream, &o.printed))
	o.request.Offset += n
	if err != nil {
		return fmt.Errorf("copying the output of job %s: %w", o.request.Job, err)
	}
	return nil
}

// follow prints until the job has ended. It outlasts a wait in the queue, a requeue, and the restart of either daemon.
func (o *jobOutput) follow(ctx context.Context, j *job.Job) error {
	if j.State == job.Pending && stdoutIsTerminal() {
		fmt.Fprintf(os.Stderr, "skerry: waiting for job %s to start\n", j.Label())
	}
	rerunTruncates := j.Request.Files.Truncate
	attempt := j.Attempt
	for j != nil {
		isRerun := j.Attempt != attempt && j.State != job.Pending
		if isRerun {
			attempt = j.Attempt
			if rerunTruncates || !o.fileStartsAsPrinted(ctx) {
				o.request.Offset = 0
				o.start = 0
				o.printed = 0
			}
		}
		if j.State.Ended() {
			break
		}
		if j.State != job.Pending {
			o.request.Follow = true
			if err := o.print(ctx); err != nil && !api.Is(err, api.Unreachable) {
				return err
			}
		}
		time.Sleep(followPause)
		var err error
		j, err = o.currentRecord(ctx)
		if err != nil {
			return err
		}
	}
	o.request.Follow = false
	return o.print(ctx)
}

// currentRecord waits for as long as there is no daemon or no leader. It returns nil for a job that ended long enough
// ago to have left the queue.
func (o *jobOutput) currentRecord(ctx context.Context) (*job.Job, error) {
	client := api.Local()
	client.RetryForever = true
	client.Waiting = func(why string) { fmt.Fprintln(os.Stderr, "skerry:", job.Printable(why)) }
	list, err := api.Jobs.Do(ctx, client, api.JobFilter{Refs: []job.Ref{o.request.Job}, Brief: true})
	if err != nil || len(list.Jobs) == 0 {
		return nil, err
	}
	return list.Jobs[0], nil
}

// fileStartsAsPrinted reports whether a rerun's file starts with what has been printed. On another node it may be
// another file. In doubt it says no, since printing something twice is better than skipping it.
func (o *jobOutput) fileStartsAsPrinted(ctx context.Context) bool {
	again := api.LogsOf{Job: o.request.Job, Stderr: o.request.Stderr, Offset: o.start}
	stream, err := api.Logs.Open(ctx, api.Local(), again)
	if err != nil {
		return false
	}
	defer stream.Close()
	var start checksum
	_, err = io.CopyN(&start, stream, o.request.Offset-o.start)
	hasCompared := o.request.Offset > o.start // With nothing printed yet, nothing shows that it is the same file.
	return err == nil && hasCompared && start == o.printed
}
