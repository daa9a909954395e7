package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/report"
)

const lookAgainAfter = 250 * time.Millisecond

func logsCommand() *cli.Command {
	return &cli.Command{
		Name: "logs", Usage: "print a batch job's output, from any node", ArgsUsage: "JOB", UseShortOptionHandling: true,
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "follow", Aliases: []string{"f"}, Usage: "wait for the job to start, and print until it ends"},
			&cli.BoolFlag{Name: "stderr", Aliases: []string{"e"}, Usage: "print its error file instead"},
		},
		Action: func(ctx context.Context, c *cli.Command) error {
			found, step, err := findJob(ctx, c)
			if err != nil {
				return err
			}
			if step != nil {
				return errors.New("a step has no output of its own here; name the job alone")
			}
			j := found.Jobs[0]
			ref, _ := jobArgument(c) // findJob has checked it.
			log := logCopy{LogsOf: api.LogsOf{Job: ref, Stderr: c.Bool("stderr")}, escape: onTerminal() && int(j.User.UID) != os.Getuid()}
			if c.Bool("follow") && j.Request.Batch && !report.IsArray(found.Jobs) {
				err = log.follow(ctx, j)
			} else {
				err = log.print(ctx)
			}
			if api.Is(err, api.Invalid) {
				return cmp.Or(failedLaunch(ctx, ref), err)
			}
			return err
		},
	}
}

// failedLaunch says why a job never got to write its file, which is then not the file's fault. It is nil for other jobs.
func failedLaunch(ctx context.Context, ref job.Ref) error {
	found, err := api.Why.Do(ctx, api.Local(), ref)
	if err != nil || report.IsArray(found.Jobs) {
		return nil
	}
	if c := found.Jobs[0].Cause; c == nil || c.Kind != job.ByBadLaunch {
		return nil
	}
	return errors.New(report.NewWhy(found).Lines[0])
}

// logCopy is a job's output on its way to stdout. Its Offset is how far it has got.
type logCopy struct {
	api.LogsOf
	escape   bool     // Keeps another user's job from driving the reader's terminal.
	checksum checksum // Of the bytes before Offset.
}

// checksum is the CRC of what is written to it.
type checksum uint32

func (c *checksum) Write(p []byte) (int, error) {
	*c = checksum(crc32.Update(uint32(*c), crc32.IEEETable, p))
	return len(p), nil
}

// follow outlasts a wait in the queue, a requeue, and the restart of either daemon.
func (l *logCopy) follow(ctx context.Context, j *job.Job) error {
	if j.State == job.Pending && onTerminal() {
		fmt.Fprintf(os.Stderr, "skerry: waiting for job %s to start\n", j.Label())
	}
	truncates := j.Request.Files.Truncate
	for attempt := j.Attempt; ; {
		if j.Attempt != attempt && j.State != job.Pending {
			attempt = j.Attempt
			if truncates || !l.continuesFile(ctx) {
				l.Offset = 0
				l.checksum = 0
			}
		}
		l.Follow = !j.State.Ended()
		if j.State != job.Pending {
			if err := l.print(ctx); !l.Follow || err != nil && !api.Is(err, api.Unreachable) {
				return err
			}
		}
		time.Sleep(lookAgainAfter)
		patient := api.Local()
		patient.RetryForever = true
		patient.Waiting = func(why string) { fmt.Fprintln(os.Stderr, "skerry:", job.Printable(why)) }
		list, err := api.Jobs.Do(ctx, patient, api.JobFilter{Refs: []job.Ref{l.Job}, Brief: true})
		if err != nil {
			return err
		}
		if len(list.Jobs) == 0 { // It ended long enough ago to have left the queue.
			l.Follow = false
			return l.print(ctx)
		}
		j = list.Jobs[0]
	}
}

// continuesFile reports whether a rerun's file starts with what has been printed. On another node it may be
// another file. In doubt it says no, since printing something twice is better than skipping it.
func (l *logCopy) continuesFile(ctx context.Context) bool {
	conn, err := api.Logs.Open(ctx, api.Local(), api.LogsOf{Job: l.Job, Stderr: l.Stderr})
	if err != nil {
		return false
	}
	defer conn.Close()
	var start checksum
	_, err = io.CopyN(&start, conn, l.Offset)
	return err == nil && start == l.checksum
}

func (l *logCopy) print(ctx context.Context) error {
	conn, err := api.Logs.Open(ctx, api.Local(), l.LogsOf)
	if err != nil {
		return err
	}
	defer conn.Close()
	copyBytes := io.Copy
	if l.escape {
		copyBytes = copyEscaped
	}
	// Hiding ReadFrom keeps to plain writes, which end the command quietly when its reader is `head`.
	n, err := copyBytes(struct{ io.Writer }{os.Stdout}, io.TeeReader(conn, &l.checksum))
	l.Offset += n
	if err != nil {
		return fmt.Errorf("copying the output of job %s: %w", l.Job, err)
	}
	return nil
}

// copyEscaped writes control characters as escapes, except those that lay out lines. It counts what it read.
func copyEscaped(to io.Writer, from io.Reader) (n int64, err error) {
	in := bufio.NewReader(from)
	out := bufio.NewWriter(to)
	for {
		if in.Buffered() == 0 {
			if err := out.Flush(); err != nil {
				return n, err
			}
		}
		r, size, err := in.ReadRune()
		if errors.Is(err, io.EOF) {
			return n, out.Flush()
		} else if err != nil {
			return n, err
		}
		text := string(r)
		n += int64(size)
		if !strings.ContainsRune("\n\r\t", r) {
			text = job.Printable(text)
		}
		_, _ = out.WriteString(text) // Flush reports the error.
	}
}
